"""What rows mean: events, ratings, deletions, statuses and directions."""

import json
from random import Random

import polars as pl
import pytest

from common.errors import InputError
from tests.training.data.helpers import after_advice, blocks, feedback, follows, likes, parquet

SOME = "user,item\na,x\nb,x\nc,x\n"


def table(header, *rows):
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        (
            "event_type",
            "Like|add_to_cart|click|impression|pass|unlike|pending",
            "like like view seen dislike - -",
        ),
        ("what", "purchase|view|dislike", "like view dislike"),
        ("stars", "5|3|2|1", "like like dislike dislike"),
        ("rating", "10|6|5|1", "like like dislike dislike"),
        ("rating", "1|1", "like like"),
        ("rating", "2|1|-1|0", "like like dislike seen"),
        ("rating", "9|5|3|-1", "like dislike dislike dislike"),
        ("plays", "300|2|1|0", "like like like seen"),
        ("quantity", "5|1|2", "like like like"),
        ("liked", "t|f|", "like dislike seen"),
        ("deleted_at", "|2024-03-05|NULL", "like - like"),
        ("isDeleted", "false|true|0|1", "like - like -"),
        ("is_active", "t|f", "like -"),
        ("order_status", "paid|refunded|failed|", "like - - like"),
        ("state", "CA|TX", "like like"),
        ("status", "|", "like like"),
        ("action,value", "rate,5|rate,2|like,0|view,|vote,-1", "like dislike like view dislike"),
        ("action,is_deleted", "like,0|like,1|view,0", "like - view"),
    ],
)
def test_a_column_says_what_its_rows_mean(read, header, cells, expected):
    rows = [f"a,i{n},{cell}" for n, cell in enumerate(cells.split("|"))]
    found = feedback(read(table(f"user,item,{header}", *rows)))
    assert [found.get(("a", f"i{n}"), "-") for n in range(len(rows))] == expected.split()


def test_a_nameless_third_column_is_counts_if_mostly_ones_and_else_ratings(read):
    assert len(likes(read("a x 1\na y 1\nb x 4\nb y 2\n"))) == 4
    assert len(likes(read("a x 5\na y 4\nb x 4\nb y 2\n"))) == 3


def test_counts_in_a_rating_column_are_not_taken_for_dislikes(read):
    content = table("user,item,rating", "a,x,40", *(f"a,i{n},1" for n in range(60)))
    with pytest.raises(InputError, match="--min-rating 0"):
        read(content)
    assert len(likes(read(content, min_rating=0))) == 61


def test_an_unknown_value_stops_the_run_until_it_has_a_meaning(read):
    content = "user,item,event\na,x,like\na,y,super like\nb,y,super like\nb,z,it's odd\n"
    with pytest.raises(InputError, match=r"'super like' \(2 rows\)"):
        read(content)
    assert likes(after_advice(read, content)) == {("a", "x")}
    means = [("super like", "like"), ("it's odd", "view"), ("like", "ignore")]
    assert sorted(feedback(read(content, means=means)).values()) == ["like", "like", "view"]
    assert len(likes(read(content, columns={"interactions": {"event": ""}}))) == 4
    with pytest.raises(InputError, match="the meanings are"):
        read(content, means=[("like", "love")])


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("like unlike", None),
        ("like unlike like", "like"),
        ("like dislike", "dislike"),
        ("like view", "like"),
    ],
)
def test_rows_without_times_are_settled_whatever_their_order(read, events, expected):
    for rows in (events.split(), events.split()[::-1]):
        found = read(table("user,item,event", "b,x,like", *(f"a,x,{event}" for event in rows)))
        assert feedback(found).get(("a", "x")) == expected


def test_a_deleted_row_does_not_undo_one_that_remains(read):
    rows = "a,x,2024-01-01,2024-03-01", "a,x,2024-02-01,"
    assert likes(read(table("user,item,created_at,deleted_at", *rows))) == {("a", "x")}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("user,friend\na,b", {}, "ab ba"),
        ("user,friend\na,b", {"links": "follows"}, "ab"),
        ("follower_id,following_id\na,b", {}, "ab"),
        ("follower,followee\na,b", {"links": "mutual"}, "ab ba"),
        ("user_id,follower_id\na,b", {}, "ba"),
        ("trustee,truster\na,b", {}, "ba"),
        ("source,target\na,b\na,c", {}, "ab ba ac ca"),
        ("source,target\na,b\nb,a\na,c", {}, "ab ba ac"),
        ("user,friend,status\na,b,accepted\na,c,pending\nb,c,declined", {}, "ab ba"),
        ("user,friend,accepted_at\na,b,2024-01-01\na,c,", {}, "ab ba"),
        ("user,friend,type\na,b,friend\na,c,follow", {}, "ab ba ac"),
        ("user,friend,status\na,b,accepted\nb,a,blocked", {}, ""),
        (
            "user,friend,status\na,b,1\na,c,0",
            {"means": [("1", "friend"), ("0", "ignore")]},
            "ab ba",
        ),
        ("follower,followee,unfollowed_at\na,b,2024-01-01\nb,a,", {}, "ba"),
    ],
)
def test_who_follows_whom(read, content, options, expected):
    assert {user + other for user, other in follows(read(SOME, content, **options))} == {
        *expected.split()
    }


def test_a_block_holds_until_the_one_who_blocked_links_again(read):
    rows = "a,b,accepted,1", "a,b,blocked,2", "b,a,accepted,3", "a,c,blocked,1", "a,c,accepted,2"
    found = read(SOME, table("user,friend,status,time", *rows))
    assert (blocks(found), follows(found)) == ({("a", "b")}, {("a", "c"), ("c", "a")})


def layouts(events, state):
    """One history, as apps of several designs would export it."""
    log = pl.DataFrame(events, ["user", "item", "event", "time"], orient="row")
    moment = pl.from_epoch("time")
    yield log.write_csv()
    yield log.write_csv(include_header=False, separator="\t")
    yield log.with_columns(pl.col("time") * 1_000).write_ndjson()
    yield parquet(
        log.with_columns(time=moment.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    )
    renamed = {"like": "Favorite", "view": "page_view", "seen": "impression", "unlike": "remove"}
    yield log.select(
        occurredAt=moment.dt.strftime("%d %b %Y %I:%M:%S %p"),
        action=pl.col("event").replace(renamed),
        productId="item",
        customerId="user",
    ).write_csv(separator=";", quote_style="always")
    gone = {(user, item) for user, item, *_ in events} - state.keys()
    rows = [{"user": u, "item": i, "kind": kind} for (u, i), kind in state.items()]
    rows += [{"user": u, "item": i, "kind": "like", "deleted": True} for u, i in gone]
    yield "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("seed", range(10))
def test_one_random_history_reads_the_same_in_every_layout(read, seed):
    random, events, state = Random(seed), [], {}
    for time in sorted(random.sample(range(1_700_000_000, 1_710_000_000), 200)):
        pair = f"u{random.randrange(6)}", f"i{random.randrange(12)}"
        event = random.choice(["like", "like", "view", "seen", "dislike", "unlike"])
        events.append((*pair, event, time))
        if event == "unlike":
            state.pop(pair, None)
        elif event == "dislike" or state.get(pair) != "like":
            state[pair] = event
    random.shuffle(events)
    for content in layouts(events, state):
        assert feedback(read(content)) == state
