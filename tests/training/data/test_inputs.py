"""Files as people save them give the clean file's dataset, or an error that names the cause."""

import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.errors import InputError
from tests.helpers import ODD_IDS
from training.data.inputs import Sources, read_inputs
from training.data.table import ReadOptions

CLEAN = "user,item,rating\nu1,José,4.5\nu2,007,1.5\nu2,7,5\nu3,NA,3\n"
LIKES = {("u1", "José"), ("u2", "007"), ("u2", "7"), ("u3", "NA")}
ROWS = [dict(row) for row in csv.DictReader(io.StringIO(CLEAN))]
BODY = CLEAN.partition("\n")[2]


def parquet(data):
    buffer = io.BytesIO()
    pl.DataFrame(data).write_parquet(buffer)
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
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(interactions, friends=None, items=None, with_time=False, **options):
        paths = []
        for name, content in (("a", interactions), ("b", friends), ("c", items)):
            paths.append(None if content is None else folder / name)
            if content is not None:
                paths[-1].write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_inputs(Sources(*paths, ReadOptions(**options)), with_time)

    return read


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(read, variant):
    assert set(read(VARIANTS[variant]).likes.rows()) == LIKES
    strict = read(VARIANTS[variant], min_rating=3)
    assert (len(strict.likes), strict.seen.rows()) == (3, [("u2", "007")])


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)
ANY_ID = st.sampled_from(ODD_IDS) | (NAMES | st.text('ab,;\t" |', min_size=1)).filter(str.strip)


@settings(max_examples=300)
@given(st.sets(st.tuples(ANY_ID, ANY_ID), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_ids_that_a_csv_writer_writes_come_back(read, pairs, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item"), *sorted(pairs)])
    assert set(read(text.getvalue(), id_spaces="keep").likes.rows()) == pairs


def test_numbers_in_typed_formats_become_their_digits(read):
    assert read('{"user": 9223372036854775809, "item": 1}\n').likes.rows() == [
        (str(2**63 + 1), "1")
    ]
    assert read(parquet({"user": [1.0, None], "item": [2, 3]})).likes.rows() == [("1", "2")]


def test_every_row_is_accounted_for(read):
    inputs = read(
        "user,item,weight\na,x,1\na,x,2\nb,x,0\nb,y,-1\nb,z,\n,x,1\nc\n",
        "user,friend,trust\na,b,1\nb,a,1\na,b,1\na,a,1\na,c,1\nb,c,-1\nb,,1\n",
    )
    assert inputs.files["interactions"]["counts"] == {
        "rows": 6, "rows with an empty id": 1, "likes": 2, "seen but not liked": 2, "repeats": 1,
        "lines with one cell": 1, "blank weights, taken as yes": 1,
    }  # fmt: skip
    assert inputs.files["friends"]["counts"] == {
        "rows": 7, "rows with an empty id": 1, "friendships": 2, "one-way links made mutual": 1,
        "self-links": 1, "repeats": 1, "links of weight zero or less": 1,
    }  # fmt: skip


def test_less_usual_files(read):
    assert read("1 10 3,5\n2 10 2,5\n", min_rating=3).likes.rows() == [("1", "10")]
    assert read("user,item,liked\na,x,yes\na,y,\na,z,no\n").likes.rows() == [("a", "x")]
    assert read(CLEAN, items="7,Dune,book\n").catalog.rows() == [("7", "Dune", ["book"])]
    listed = {"id": "7", "genres": ["Arts, Crafts"]}
    for items in (json.dumps(listed), parquet([listed])):
        assert read(CLEAN, items=items).catalog.rows() == [("7", "", ["Arts, Crafts"])]


def test_stray_quotes_in_titles_are_text(read):
    titles = ['"Weird" Al', '"Opened', "Plain", 'Closed 12"', 'A "B" C', '"Never closed']
    items = "id\tname\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(titles))
    assert read(CLEAN, items=items).catalog.sort("item")["title"].to_list() == titles


def test_a_catalog_takes_lists_of_categories(read):
    items = 'movieId,title,genres\n7,"Up, Up\nand Away",Kids|Sci-Fi\n7,,"Old, Short"\nNA,,\n'
    (_, title, categories), last = read(CLEAN, items=items).catalog.sort("item").rows()
    assert (title, sorted(categories)) == ("Up, Up\nand Away", ["Kids", "Old", "Sci-Fi", "Short"])
    assert last == ("NA", "", [])


@pytest.mark.parametrize(
    ("early", "late", "options"),
    [
        ("1700000000", "1700000001", {}),
        ("2026-02-01", "2026-10-01T08:00:00+02:00", {}),
        ("13.01.2026", "01.02.2026 10:00", {}),
        ("1/13/26", "2/1/26 3:00 PM", {}),
        ("9 Feb 2026", "March 1, 2026", {}),
        ("02/01/2026", "01/02/2026", {"date_order": "dmy"}),
    ],
)
def test_dates_keep_their_order(read, early, late, options):
    likes = read(
        f"user;item;date\na;late;{late}\na;early;{early}\n", with_time=True, **options
    ).likes
    assert likes.sort("time")["item"].to_list() == ["early", "late"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "no rows"),
        ("user,item\n", {}, "no rows"),
        ("user\na\n", {}, "no item column"),
        ("who,what\n1,2\n", {}, "--interaction-columns user=NAME"),
        ("user,movie,artist\n1,2,3\n", {}, "'movie' or 'artist'"),
        ("user_id,song,artist_id\n1,2,3\n", {}, "'song' or 'artist_id'"),
        ("id1,id2\n1,2\n3,4\n", {}, "no user column"),
        ("user,item,time\na,b,23:00\n", {"with_time": True}, "is not a date"),
        ("user,friend_id\n1,2\n", {}, "wrong way round"),
        ("user,item\na,b\nc,d,e\n", {}, "line 3 has 3 cells"),
        ("user,item,rating\na,b,good\n", {}, "line 2: the weight 'good' is not a number"),
        ("user;item;rating\na;b;1,234\n", {"min_rating": 3}, "--decimal"),
        ("user,item\na,b\n", {"min_rating": 3}, "needs a rating column"),
        ("user,item,date\na,b,01/02/2026\n", {"with_time": True}, "--date-order"),
        ("user,item\na,b\na ,c\n", {}, "--id-spaces"),
        (f"user,item\na,{'b' * 513}\n", {}, "over 512"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "ended before"),
        (parquet(ROWS)[:-9], {}, "cannot read"),
        (b"PK\3\4\0\0", {}, "save it as CSV"),
        ('{"user": 1, "item": 2}\n{"user', {}, "line 2 is not a JSON object"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unclear_file_names_its_cause(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


def test_options_settle_unclear_files(read):
    named = {"interactions": {"user": "who", "item": "WHAT"}}
    assert read("what,who\n1,2\n", columns=named).likes.rows() == [("2", "1")]
    numbered = {"interactions": {"user": "3", "item": "1"}}
    assert read("x,y,z\n", columns=numbered).likes.rows() == [("z", "x")]
    assert (
        len(read("user,item,rating\na,b,good\n", columns={"interactions": {"weight": ""}}).likes)
        == 1
    )
    assert len(read("user;item;rating\na;b;1,234\n", min_rating=3, decimal=".").likes) == 1
    assert read("user,item\na,b\na ,b\n", id_spaces="strip").likes.rows() == [("a", "b")]


def test_files_that_do_not_belong_together_say_so(read, demo):
    assert "ids don't match" in read(CLEAN, "user,friend\n1,2\n").mismatch
    likes, links = (
        path.read_text().partition("\n")[2] for path in (demo.interactions, demo.friends)
    )
    assert read(likes, links).mismatch is None
    assert "wrong way round" in read(links, likes).mismatch
