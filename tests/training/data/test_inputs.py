"""Files as people save them give the clean file's dataset, or an error that names the cause."""

import csv
import gzip
import io
import json
import uuid
import zipfile
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from common.errors import InputError
from common.events import NO_TIME
from tests.helpers import ODD_IDS
from tests.training.data.helpers import after_advice, feedback, follows, likes, parquet, titles
from training.data.inputs import read_inputs
from training.data.sources import Sources

CLEAN = "user,item,rating\nu1,José,4.5\nu2,007,1.5\nu2,7,5\nu3,NA,3\n"
FEEDBACK = {
    ("u1", "José"): "like",
    ("u2", "007"): "dislike",
    ("u2", "7"): "like",
    ("u3", "NA"): "like",
}
ROWS = [dict(row) for row in csv.DictReader(io.StringIO(CLEAN))]
BODY = CLEAN.partition("\n")[2]


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas without a header": BODY.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", "   "),
    "spaces without a header": BODY.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "no header": BODY,
    "usual names": "userID,Artist ID,Stars\n" + BODY,
    "an unusual item name": "user_id,restaurant_id,rating\n" + BODY,
    "another order, and extra columns": "".join(
        f"{c},x,{b},{a}\n" for a, b, c in csv.reader(io.StringIO(CLEAN))
    ),
    "an index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    "a title": "User item export, March\n\n" + CLEAN,
    "a title without a header": "Export\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "two exports joined": CLEAN + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "a footer": CLEAN + "(4 rows)\n",
    "exponents": CLEAN.replace("4.5", "4.5E+00").replace("1.5", "1.5E+00"),
    "backslash escapes": '"user","item","rating","note"\n'
    + "".join('"' + line.replace(",", '","') + '","a \\"b\\" c"\n' for line in BODY.split()),
    "a long note": "user,item,rating,note\n" + BODY.replace("\n", ',"' + "x," * 70_000 + '"\n'),
    "notes of several lines": "user,item,rating,note\n" + BODY.replace("\n", ',"a\nb, c, d, e"\n'),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "".join(
        json.dumps(row | {"rating": float(row["rating"])}) + "\n" for row in ROWS
    ),
    "Parquet": parquet(ROWS),
    "double colons": BODY.replace(",", "::"),
    "comments": "% an export\n% 4 3 4\n" + BODY.replace(",", " "),
    "RecBole's header": "user_id:token,item_id:token,rating:float\n" + BODY,
    "a rating with a longer name": '"User-ID","ISBN","Book-Rating"\n' + BODY,
    "zip": zipped(**{"likes.csv": CLEAN, "__MACOSX/._likes.csv": "x"}),
    "xlsx": workbook(
        notes=[["Hello"]], likes=[["Export"], [], list(ROWS[0]), *(r.values() for r in ROWS)]
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(read, variant):
    assert feedback(read(VARIANTS[variant])) == FEEDBACK
    assert likes(read(VARIANTS[variant], min_rating=5)) == {("u2", "7")}


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)
ANY_ID = st.sampled_from(ODD_IDS) | (NAMES | st.text('ab,;\t" |', min_size=1)).filter(str.strip)


@settings(max_examples=300)
@given(st.sets(st.tuples(ANY_ID, ANY_ID), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_ids_that_a_csv_writer_writes_come_back(read, pairs, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item"), *sorted(pairs)])
    assert likes(read(text.getvalue(), id_spaces="keep")) == pairs


ONE = uuid.UUID(int=2**100 + 1)


@pytest.mark.parametrize(
    ("content", "user"),
    [
        ('{"user": 9223372036854775809, "item": 2}\n', str(2**63 + 1)),
        ('{"user": {"$oid": "aa01"}, "item": {"$numberLong": "2"}, "note": NaN}\n', "aa01"),
        (parquet({"user": [1.0, None], "item": [2, 3]}), "1"),
        (
            parquet({"user": [Decimal("123456789012345678901.00")], "item": [2]}),
            "123456789012345678901",
        ),
        (parquet({"user": [ONE.bytes], "item": [2]}), str(ONE)),
        (",user,item\n0,1.0,2\n1,,3\n", "1"),
        ("1\t2\n\\N\t3\n4\t\\N\n", "1"),
        ("user,item\n1.10,2\n", "1.10"),
        (workbook(a=[["user", "item"], [123456789012345, 2]]), "123456789012345"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_id_is_the_text_that_the_app_knows_it_by(read, content, user):
    assert likes(read(content)) == {(user, "2")}


def test_every_row_and_column_is_accounted_for(read):
    accounts = read(
        "user,item,weight,ip\na,x,1,\na,x,2,\nb,x,0,\nb,y,-1,\nb,z,,\n,x,1,\nc\n",
        "user,friend,trust\na,b,1\nb,a,1\na,b,1\na,a,1\na,c,1\nb,c,-1\nb,,1\n",
    ).accounts
    assert accounts["interactions"]["unused_columns"] == ["ip"]
    assert accounts["interactions"]["counts"] == {
        "rows": 6, "rows with an empty id": 1, "likes": 2, "sightings": 1, "dislikes": 1,
        "repeated or undone rows": 1, "lines with one cell": 1, "blank weights, taken as yes": 1,
    }  # fmt: skip
    assert accounts["friends"]["counts"] == {
        "rows": 7, "rows with an empty id": 1, "friendships": 2, "one-way links made mutual": 1,
        "self-links": 1, "repeats": 1, "links of weight zero or less": 1,
    }  # fmt: skip


def test_less_usual_files(read):
    assert likes(read("1 10 3,5\n2 10 2,5\n", min_rating=3)) == {("1", "10")}
    assert titles(read(CLEAN, items="7,Dune,book\n")) == [("7", "Dune", ["book"])]
    assert titles(read(CLEAN, items="7|Dune|01-Jan-1965||x|0\n")) == [("7", "Dune", [])]
    listed = {"id": "7", "genres": ["Arts, Crafts"]}
    in_text = 'id,genres\n7,"{""Arts, Crafts""}"\n'
    for items in (json.dumps(listed), parquet([listed]), in_text):
        assert titles(read(CLEAN, items=items)) == [("7", None, ["Arts, Crafts"])]


def test_a_catalog_has_authors_dates_and_deletions(read):
    items = "id,user_id,created_at,deleted_at\n7,u1,1970-01-02,\nNA,,,2024-01-01\n"
    found = read(CLEAN, items=items).catalog.sort("item").select("author", "published", "hidden")
    assert found.rows() == [("u1", 86_400_000, False), (None, None, True)]


def test_a_folder_of_parts_keeps_its_partition_columns(tmp_path):
    for event, item in (("like", "x"), ("dislike", "y")):
        (tmp_path / f"event={event}").mkdir()
        (tmp_path / f"event={event}/part-0").write_bytes(parquet({"user": ["a"], "item": [item]}))
    (tmp_path / "_SUCCESS").write_text("done")
    assert feedback(read_inputs(Sources(tmp_path))) == {("a", "x"): "like", ("a", "y"): "dislike"}
    (tmp_path / "friends.csv").write_text("user,item,rating\na,b,1\n")
    with pytest.raises(InputError, match=r"friends\.csv has other columns"):
        read_inputs(Sources(tmp_path))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a x y z\nb x\nc y z\n", "ax ay az bx cy cz"),
        ("1 21 22\n2 21\n", "121 122 221"),
        ("a\t2025-05-01T09:00:00Z\t1.5\t2.5\tx\nb\t2025-05-02T09:00:00Z\t3.5\t2.5\ty\n", "ax by"),
        ("a,purchase,x\na,dislike,y\nb,purchase,y\n", "ax by"),
        ("1,a,x\n2,a,y\n5,b,x\n", "ax ay bx"),
        ("1,1700000000,31\n1,1700000001,32\n", "131 132"),
    ],
)
def test_an_unclear_file_without_a_header_is_read_right_after_its_advice(read, content, expected):
    assert {user + item for user, item in likes(after_advice(read, content))} == {*expected.split()}


@pytest.mark.parametrize(
    "friends",
    [
        '{"user_id": "u1", "friend_id": ["u2", "u3"]}\n{"user_id": "u4", "friend_id": []}',
        'user,friends\nu1,"u2, u3"\nu4,None\n',
        "user,friend\nu1,\"['u2', 'u3']\"\n",
        "id,requester_id,addressee_id\n1,u1,u2\n2,u3,u1\n",
    ],
)
def test_ways_to_list_friends(read, friends):
    assert follows(read(CLEAN, friends)) == {("u1", "u2"), ("u2", "u1"), ("u1", "u3"), ("u3", "u1")}


def test_stray_quotes_in_titles_are_text(read):
    names = ['"Weird" Al', '"Opened', "Plain", 'Closed 12"', 'A "B" C', '"Never closed']
    items = "id\tname\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(names))
    assert read(CLEAN, items=items).catalog.sort("item")["title"].to_list() == names


def test_a_catalog_takes_lists_of_categories(read):
    items = 'movieId,title,genres\n7,"Up, Up\nand Away",Kids|Sci-Fi\n7,,"Old, Short"\nNA,,\n'
    (_, title, categories), last = titles(read(CLEAN, items=items))
    assert (title, sorted(categories)) == ("Up, Up\nand Away", ["Kids", "Old", "Sci-Fi", "Short"])
    assert last == ("NA", None, [])


@pytest.mark.parametrize(
    "time",
    [
        "1709294400", "1709294400.0", "1709294400000", "1709294400000000", "1709294400000000000",
        "45352.5", "45352,5", "20240301120000", "20240301T120000Z",
        "2024-03-01 12:00", "2024-03-01T12:00:00Z",
        "2024-03-01 14:00:00+02", "2024-03-01T06:30:00.000-05:30", "2024/03/01 12:00:00 UTC",
        "Fri Mar 01 2024 21:00:00 GMT+0900 (Japan Standard Time)", "Fri Mar 01 12:00:00 +0000 2024",
        "Fri, 01 Mar 2024 04:00:00 PST", "March 1, 2024 at 12:00 PM", "2/29/24 7:00 pm -1700",
        "29.02.2024 23:00 -13:00",
    ],
)  # fmt: skip
def test_a_time_is_the_same_instant_however_it_is_written(read, time):
    found = read(f"user;item;created_at\na;x;{time}\nb;x;\n").likes.sort("user")
    assert found["time"].to_list() == [1_709_294_400_000, NO_TIME]


def test_a_date_takes_its_order_and_its_clock_from_elsewhere(read):
    found = read("user,item,date,time\na,x,01/03/2024,12:00\n", date_order="dmy")
    assert found.likes["time"].item() == 1_709_294_400_000
    assert read("user,item,time\na,x,23:00\n").accounts["interactions"]["unused_columns"] == [
        "time"
    ]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "no rows"),
        ("user,item\n", {}, "no rows"),
        ("user,item,event,rating,time\n", {}, "no rows"),
        ("user\na\n", {}, "no item column"),
        ("who,what\n1,2\n", {}, "--interaction-columns user=NAME"),
        ("user,movie,artist\n1,2,3\n", {}, "'movie' or 'artist'"),
        ("user_id,song,artist_id\n1,2,3\n", {}, "'song' or 'artist_id'"),
        ("id1,id2\n1,2\n3,4\n", {}, "no user column"),
        ("user,item,time\na,b,soon\n", {}, "is not a date"),
        ("user,item,time\na,b,2024-03-01 12:00 IST\n", {}, "zone is ambiguous"),
        ("user,item,time\na,b,2999-01-01\n", {}, "in the future"),
        ("user,item\n1.23457E+15,b\n", {}, "lost digits"),
        (parquet(pl.DataFrame({"user": [2.0**25], "item": 1}).cast(pl.Float32)), {}, "lost digits"),
        (workbook(a=[["user", "item"], [2**62, 2]]), {}, "lost digits"),
        ('{"user": {"id": 1}, "item": 2}', {}, "is a record"),
        ("user,item,rating,liked\na,b,5,no\n", {}, "'rating' or 'liked'"),
        (zipped(a=CLEAN, b=CLEAN), {}, "one table"),
        (gzip.compress(b"a,b\n" * 5_000_000), {}, "expands to over"),
        (zipped(a="a,b\n" * 5_000_000), {}, "expands to over"),
        (b"a," * 9_000_000, {}, "a line of over 16 MiB"),
        ("a," * 500_000, {}, "no header"),
        ("user,friend_id\n1,2\n", {}, "wrong way round"),
        ("user,item\na,b\nc,d,e\n", {}, "line 3 has 3 cells"),
        ("user,item,rating\na,b,good\n", {}, "line 2: the weight 'good' is not a number"),
        ("user;item;rating\na;b;1,234\n", {"min_rating": 3}, "--decimal"),
        ("user,item\na,b\n", {"min_rating": 3}, "needs a rating column"),
        ("user,item,date\na,b,01/02/2026\n", {}, "--date-order"),
        ("user,item\na,b\na ,c\n", {}, "--id-spaces"),
        (f"user,item\na,{'b' * 513}\n", {}, "over 512"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "ended before"),
        (parquet(ROWS)[:-9], {}, "cannot read"),
        (b"\xd0\xcf\0\0", {}, "save it as CSV"),
        ('{"user": 1, "item": 2}\n{"user', {}, "line 2 is not a JSON object"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unclear_file_names_its_cause(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


def test_options_settle_unclear_files(read):
    named = {"interactions": {"user": "who", "item": "WHAT"}}
    assert likes(read("what,who\n1,2\n", columns=named)) == {("2", "1")}
    numbered = {"interactions": {"user": "3", "item": "1"}}
    assert likes(read("x,y,z\n", columns=numbered)) == {("z", "x")}
    assert (
        len(read("user,item,rating\na,b,good\n", columns={"interactions": {"weight": ""}}).likes)
        == 1
    )
    assert len(read("user;item;rating\na;b;1,234\n", min_rating=3, decimal=".").likes) == 1
    assert likes(read("user,item\na,b\na ,b\n", id_spaces="strip")) == {("a", "b")}


def test_files_that_do_not_belong_together_say_so(read, demo):
    assert "ids don't match" in read(CLEAN, "user,friend\n1,2\n").mismatch
    liked, links = (
        path.read_text().partition("\n")[2] for path in (demo.interactions, demo.friends)
    )
    assert read(liked, links).mismatch is None
    assert "wrong way round" in read(links, liked).mismatch
