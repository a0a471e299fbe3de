import io
import re
import shlex

import polars as pl
import pytest

from common.errors import InputError
from common.events import Kind, Value
from socialjgcf.options import column_names, meaning
from training.data.interactions import unliked_contacts
from training.data.links import follows_in_force
from training.data.statements import pairs_with


def parquet(data):
    buffer = io.BytesIO()
    pl.DataFrame(data).write_parquet(buffer)
    return buffer.getvalue()


def pairs(frame):
    return set(frame.select("user", "target").rows())


def likes(inputs):
    return pairs(inputs.likes)


def feedback(inputs):
    """What stands for each pair: like, view, seen or dislike."""
    others = unliked_contacts(inputs.statements).rows()
    found = {(user, item): Value(value).name.lower() for user, item, value, *_ in others}
    return found | dict.fromkeys(likes(inputs), "like")


def follows(inputs):
    return pairs(follows_in_force(inputs.statements))


def blocks(inputs):
    return pairs(pairs_with(inputs.statements[Kind.BLOCK], Value.ON))


def titles(inputs):
    return inputs.catalog.sort("item").select("item", "title", "categories").rows()


def after_advice(read, *contents):
    """Reads inputs that are refused, with the options that the message suggests."""
    with pytest.raises(InputError) as refusal:
        read(*contents)
    message = str(refusal.value).partition(" (to ignore")[0]
    words = shlex.split(message[re.search(r"(perhaps|as in:) ", message).end() :])
    if words[0] == "--means":
        return read(*contents, means=[meaning(word) for word in words[1::2]])
    name = "friends" if words[0] == "--friend-columns" else "interactions"
    return read(*contents, columns={name: column_names(words[1])})
