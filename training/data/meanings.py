"""The plain meanings of the words in event and status columns."""

import re
from collections.abc import Sequence

import polars as pl

from training.data.columns import FRIENDS, INTERACTIONS, Layout

_NOT_YET = "pending requested invited waiting draft failed declined rejected denied ignored spam"
_VOIDED = "deleted removed cancelled canceled inactive revoked expired"
_IN_FORCE = "active accepted approved confirmed complete completed done ok success valid"

# Weakest first: where a row's columns disagree, the later meaning wins. Besides those that
# `--means` takes, `rated` leaves it to the weight, `link` to --links, and `void` is a deleted row.
_WORDS = {
    INTERACTIONS.name: {
        "like": "like liked favorite favorited favourite fav fave love loved heart upvote upvoted "
        "up thumbsup swiperight right star starred save saved bookmark bookmarked wishlist "
        "purchase purchased buy bought order ordered transaction checkout addtocart cart share "
        "shared repost retweet checkin follow subscribe download install positive "
        f"paid shipped delivered published {_IN_FORCE}",
        "rated": "rate rated rating review reviewed vote voted",
        "view": "view viewed pageview pv detailview click clicked open opened read watch watched "
        "play played listen listened visit visited",
        "seen": "seen impression shown displayed served skip skipped",
        "dislike": "dislike disliked downvote downvoted down thumbsdown swipeleft left pass passed "
        "hate hide notinterested negative",
        "void": f"{_VOIDED} refunded returned",
        "undo": "undo unlike unliked unfavorite unfavourite unsave unstar unbookmark unfollow "
        "unsubscribe unvote remove delete refund",
        "ignore": _NOT_YET,
    },
    FRIENDS.name: {
        "link": _IN_FORCE,
        "friend": "friend friends friendship mutual",
        "follow": "follow follows following followed subscribe subscribed trust",
        "block": "block blocked",
        "unblock": "unblock unblocked",
        "unfollow": "unfollow unfollowed unsubscribe unsubscribed",
        "unfriend": "unfriend unfriended",
        "void": f"{_VOIDED} ended remove delete",
        "ignore": _NOT_YET,
    },
}
CHOICES = {
    INTERACTIONS.name: ("like", "view", "seen", "dislike", "undo", "ignore"),
    FRIENDS.name: ("friend", "follow", "block", "unfriend", "unfollow", "ignore"),
}
_MOST_EVENTS = 30  # distinct values


def ordered(layout: Layout) -> pl.Enum:
    return pl.Enum([*_WORDS[layout.name]])


def _plain(value: str) -> str:
    """`Add to cart` and `add_to_cart` are one word, but -1 and 1 are two."""
    return re.sub(r"[\s_]|(?<=\w)-", "", value.lower())


def meanings_of(
    values: Sequence[str], layout: Layout, given: Sequence[tuple[str, str]] = ()
) -> dict[str, str | None]:
    """Each value's meaning, or None. `given` holds the user's `--means`, for both inputs."""
    known = {w: meaning for meaning, words in _WORDS[layout.name].items() for w in words.split()}
    known |= {_plain(value): meaning for value, meaning in given if meaning in CHOICES[layout.name]}
    return {value: known.get(_plain(value)) for value in values}


def are_events(sample: pl.Series, layout: Layout) -> bool:
    """Whether at least half of a column's few distinct values are words with a meaning."""
    values = sample.drop_nulls().unique()
    values = values.filter(values != "")
    if layout.name not in _WORDS or not 0 < len(values) <= _MOST_EVENTS:
        return False
    return 2 * sum(map(bool, meanings_of(values.to_list(), layout).values())) >= len(values)
