"""Later trainings: kept tuning, held-back versions, live writes, compaction and schedules."""

import json
import shutil
import time
from dataclasses import replace

import polars as pl
import pytest

from model_store.versions import ModelFolder
from tests.helpers import (
    QUICK,
    active,
    checksums,
    held,
    like,
    listed,
    ok,
    train,
    train_arguments,
    wait_for_version,
)
from tests.processes import COMMAND, Process, Server, run, wait_until
from tests.training.helpers import manifest, sources
from training.data.sources import Sources


def test_the_tuning_is_kept_until_the_data_has_changed_enough(timed_demo, timed_trained, tmp_path):
    models, rows = shutil.copytree(timed_trained, tmp_path / "models"), tmp_path / "rows.csv"
    first, likes = manifest(models), pl.read_csv(timed_demo.interactions)
    config = (models / "settings.toml").read_text()

    def is_kept(share, *arguments):
        """Trains on the rows without this share of them."""
        likes.filter(pl.int_range(pl.len()) % 100 >= 100 * share).write_csv(rows)
        before = manifest(models).tuning.made
        train(replace(timed_demo, interactions=rows), models, *arguments, config=config)
        return manifest(models).tuning.made == before

    assert is_kept(0) and checksums(models) == checksums(timed_trained)
    assert is_kept(0.12) and manifest(models).tuning.change == pytest.approx(0.12, abs=0.02)
    assert manifest(models).replay == first.replay
    assert manifest(models).counts["likes"] < 0.9 * first.counts["likes"]
    assert not is_kept(0.24)  # as the changes add up


def test_the_tuning_is_not_kept_against_the_users_wishes(tmp_path):
    files = sources(tmp_path, [(u, (u + n * n) % 50) for u in range(100) for n in range(12)])
    train(files, models := tmp_path / "models", config=QUICK)
    for change in (["--retune"], ["--seed", 1]):
        last = manifest(models)
        train(files, models, *change, config=QUICK)
        assert last.validation.ndcg is not None and manifest(models).tuning.made > last.tuning.made


def test_a_partial_dump_is_held_back_and_the_next_whole_one_goes_through(demo, models, tmp_path):
    good, likes = active(models), pl.read_csv(demo.interactions)
    likes.head(len(likes) * 3 // 10).write_csv(tmp_path / "part.csv")
    (tmp_path / "nobody.csv").write_text("user,friend\n")
    with Server(models) as server:
        for change, cause in (
            ({"interactions": tmp_path / "part.csv"}, "likes fell"),
            ({"friends": tmp_path / "nobody.csv"}, "links fell"),
        ):
            done = train(replace(demo, **change), models, "--keep", 1, config=QUICK, status=3)
            assert cause in done.stdout and active(models) == good
        wait_until(lambda: "socialjgcf_model_held_back 1" in server.http.get("/metrics").text)
        assert "models activate" in run("models", "prune", "--keep=1", "--models", models).stderr
        assert len(ModelFolder(models).versions()) == 2
        train(demo, models, "--keep", 2, config=QUICK)
        assert ModelFolder(models).versions() == [good, active(models)]
        wait_until(lambda: "socialjgcf_model_held_back 0" in server.http.get("/metrics").text)


def test_a_version_no_better_than_popularity_is_kept_but_not_activated(demo, models, tmp_path):
    before, likes = active(models), pl.read_csv(demo.interactions)
    likes.with_columns(pl.col("item").shuffle(0)).write_csv(tmp_path / "noise.csv")
    done = train(replace(demo, interactions=tmp_path / "noise.csv"), models, config=QUICK, status=3)
    assert "kept but not activated" in done.stdout and "little or no signal" in done.stdout
    old, new = json.loads(run("models", "list", "--json", "--models", models).stdout)
    assert (old["version"], old["active"], new["active"]) == (before, True, False)
    run("models", "activate", new["version"], env={"SOCIALJGCF_MODELS": str(models)})
    assert before in run("models", "rollback", "--models", models).stdout
    assert "no earlier version" in run("models", "rollback", "--models", models, status=2).stderr
    (models / "2026-12-01-backup").mkdir()
    run("models", "prune", "--keep", 1, "--models", models)
    assert sorted(path.name for path in models.glob("2*")) == ["2026-12-01-backup", before]


def test_retraining_takes_in_live_writes_and_leaves_out_the_erased(demo, models, state):
    with Server(models, "--state", state) as server:
        http, first = server.http, active(models)
        like(http, "new", "jazz-kit", "brand-new")
        ok(http.put("/users/new/friends/nobody-yet"), 204)
        ok(http.put("/items/brand-new", json={"title": "Brand new", "categories": ["fresh"]}))
        ok(http.delete("/users/film-1"), 204)
        command = [
            *COMMAND,
            *train_arguments(demo, models, QUICK),
            "--state",
            state,
            "--every",
            "1h",
        ]
        with Process(command) as trainer:
            wait_until(lambda: "Finding where to stop" in trainer.log)
            like(http, "new", "chess-kit")
            wait_until(lambda: "next run" in trainer.log)
        wait_for_version(http, active(models))
        users = ModelFolder(models).load().model.users
        assert [users.row(name) is None for name in ("new", "film-1", "nobody-yet")] == [
            False,
            True,
            True,
        ]
        assert ok(http.get("/users/new"))["items"] == ["brand-new", "chess-kit", "jazz-kit"]
        assert listed(http, "jazz-1", category="fresh") == ["brand-new"]
        run("models", "rollback", "--models", models)
        wait_for_version(http, first)
        assert http.get("/users/film-1").status_code == 404
        assert ok(http.get("/users/new"))["items"] == ["brand-new", "chess-kit", "jazz-kit"]


def test_a_complete_dump_replaces_only_what_it_carries_and_the_rest_is_deleted(
    demo, models, tmp_path
):
    catalog = pl.read_csv(demo.items).select("item", "title").filter(pl.col("item") != "film-kit")
    with Server(models) as server:
        http = server.http
        ok(
            http.post("/users", json={"id": "new", "friends": ["jazz-1"], "items": ["jazz-kit"]}),
            201,
        )
        like(http, "new", "chess-kit", kind="seen")
        disliked = ok(http.get("/users/jazz-1"))["items"][0]
        like(http, "jazz-1", disliked, kind="dislike")
        ok(
            http.put(
                "/items/jazz-kit", json={"title": "Mine", "categories": ["mine"], "hidden": True}
            )
        )
        time.sleep(0.05)  # files' times are coarse
        catalog.write_csv(tmp_path / "items.csv")
        like(http, "new", "baking-kit")  # after the dump
        files = Sources(shutil.copy(demo.interactions, tmp_path), items=tmp_path / "items.csv")
        options = "--complete-until", "0s", "--keep", 1
        train(files, models, *options, config=QUICK, status=3)  # since it has lost nearly all links
        run("models", "activate", ModelFolder(models).held_back(), "--models", models)
        assert "Deleted 2 events" in train(files, models, *options, config=QUICK).stdout
        wait_for_version(http, active(models))
        assert ok(http.get("/users/new")) == held(
            "new", friends=["jazz-1"], items=["baking-kit"], seen=["chess-kit"]
        )
        assert ok(http.get("/users/jazz-1"))["dislikes"] == [disliked]
        entry = ok(http.get("/items/jazz-kit"))
        assert (entry["title"], entry["categories"], entry["hidden"]) == (
            "Jazz kit",
            ["mine"],
            True,
        )
        assert "film-kit" not in listed(http, "new", k=1000)
        ok(http.put("/items/film-kit", json={}))
        assert "film-kit" in listed(http, "new", k=1000)


def test_events_stay_while_workers_may_still_serve_a_version_that_needs_them(
    demo, models, tmp_path
):
    with Server(models) as server:
        like(server.http, "jazz-1", "chess-kit")
    time.sleep(0.05)  # files' times are coarse
    files = Sources(*(shutil.copy(file, tmp_path) for file in (demo.interactions, demo.friends)))
    options = "--complete-until", "0s", "--keep", 1
    assert "Deleted" not in train(files, models, *options, config=QUICK).stdout
    assert "Deleted 1 events" in train(files, models, *options, config=QUICK).stdout


@pytest.mark.slow
def test_a_schedule_repeats_and_prunes(demo, tmp_path):
    command = [*COMMAND, *train_arguments(demo, tmp_path, QUICK), "--every", "1s", "--keep", 1]
    with Process(command) as trainer:
        wait_until(lambda: trainer.log.count("next run") >= 2)
    assert len(ModelFolder(tmp_path).versions()) == 1
