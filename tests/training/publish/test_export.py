import polars as pl
import pytest

from tests.helpers import listed, ok
from tests.processes import Server, run


def test_lists_and_vectors(reader, trained, tmp_path):
    run("export", "--out", tmp_path / "lists.parquet", "--k", 7, "--models", trained)
    lists = pl.read_parquet(tmp_path / "lists.parquet")
    assert len(lists) == 600 * 7
    assert lists.filter(user="film-3").sort("rank")["item"].to_list() == listed(
        reader, "film-3", k=7
    )
    for name in ("vectors.parquet", "vectors.csv"):
        run("export", "--out", tmp_path / name, "--vectors", "--models", trained)
    vectors = pl.read_parquet(tmp_path / "vectors.parquet")
    numbers = vectors["vector"].to_numpy()
    assert pl.read_csv(tmp_path / "vectors.csv").drop("kind", "id").to_numpy() == pytest.approx(
        numbers
    )
    scores = numbers[600:] @ numbers[vectors["id"].index_of("film-3")]
    assert "film" in vectors["id"][600 + int(scores.argmax())]
    assert (
        ".csv" in run("export", "--out", tmp_path / "x.txt", "--models", trained, status=2).stderr
    )


def test_a_csv_runs_no_formula(models, tmp_path):
    with Server(models) as server:
        for user in ("=1+1", "@x", "-5", "\t+2"):
            ok(server.http.post("/users", json={"id": user}), 201)
        ok(
            server.http.put(
                f"/items/{listed(server.http, '-5')[0]}", json={"title": "=cmd|' /c'!A1"}
            )
        )
    run("export", "--out", tmp_path / "out.csv", "--k", 1, "--models", models)
    table = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert {"'=1+1", "'@x", "-5", "'\t+2"} <= set(table["user"])
    assert table.filter(user="-5")["title"].item() == "'=cmd|' /c'!A1"
