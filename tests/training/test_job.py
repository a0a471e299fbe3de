import json
import os
import pty
import resource
import shutil
import subprocess
import sys
import termios
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from model_store.storage import read_manifest
from model_store.versions import ModelFolder
from tests.helpers import (
    ODD_IDS,
    QUICK,
    active,
    checksums,
    held,
    ids,
    like,
    listed,
    ok,
    recommendations,
    train,
    train_arguments,
    wait_for_version,
)
from tests.processes import COMMAND, Process, Server, environment, free_port, run, wait_until
from training.data.sources import Sources


def sources(folder, likes, links=None):
    pl.DataFrame(likes, ["user", "item"], orient="row").write_csv(folder / "likes.csv")
    if links:
        pl.DataFrame(links, ["user", "friend"], orient="row").write_csv(folder / "links.csv")
    return Sources(folder / "likes.csv", folder / "links.csv" if links else None)


def manifest(models):
    return read_manifest(models / active(models))


def test_the_same_rows_in_any_order_give_the_same_model(demo, trained, tmp_path):
    pl.read_csv(demo.interactions).reverse().write_parquet(tmp_path / "likes.parquet")
    done = train(replace(demo, interactions=tmp_path / "likes.parquet"), tmp_path / "models")
    assert checksums(tmp_path / "models") == checksums(trained)
    scores = manifest(trained).validation
    assert scores.ndcg > 2 * scores.popularity_ndcg
    for text in ("600 users", "carries signal", "for popularity", "Next: socialjgcf serve"):
        assert text in done.stdout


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


@pytest.mark.parametrize("change", [["--retune"], ["--seed", 1]])
def test_the_tuning_is_not_kept_against_the_users_wishes(tmp_path, change):
    files = sources(tmp_path, [(u, (u + n * n) % 50) for u in range(100) for n in range(12)])
    train(files, models := tmp_path / "models", config=QUICK)
    first = manifest(models)
    train(files, models, *change, config=QUICK)
    assert first.validation.ndcg is not None and manifest(models).tuning.made > first.tuning.made


def test_a_misaligned_graph_gives_the_lists_of_no_graph(demo, tmp_path):
    people = pl.read_csv(demo.interactions)["user"]
    noise = pl.DataFrame({"user": people, "friend": people.shuffle(0)}).sample(3_000, seed=0)
    noise.extend(pl.DataFrame({"user": "a friend without likes", "friend": people[:3]}))
    noise.write_csv(tmp_path / "noise.csv")
    models = []
    for name, friends in (("noise", tmp_path / "noise.csv"), ("none", None)):
        train(replace(demo, friends=friends), tmp_path / name, config="embedding_size = 16")
        models.append(ModelFolder(tmp_path / name).load())
    noisy, alone = models
    assert np.allclose(noisy.model.tables.item_norms, alone.model.tables.item_norms, rtol=1e-3)
    lists = zip(noisy.shortcuts.top_rows[:-1, :20], alone.shortcuts.top_rows[:, :20], strict=True)
    assert np.mean([np.isin(*pair).mean() for pair in lists]) > 0.98


@pytest.mark.parametrize(("strangers", "passes"), [(2, True), (500, False)])
def test_check_objects_to_a_graph_whose_ids_barely_match(tmp_path, strangers, passes):
    links = [(1_000 + n, n % 5) for n in range(strangers)]
    files = sources(tmp_path, [(n, n % 7) for n in range(100)], [*links, (0, 1), (2, 3)])
    done = run("check", "--interactions", files.interactions, "--friends", files.friends, "--json")
    found = json.loads(done.stdout)
    assert (found["friend_signal"], found["ok"]) == (None, passes)


def test_a_checkerboard_gets_its_missing_squares(tmp_path):
    likes = [(u, i) for u in range(40) for i in range(40) if u % 2 == i % 2 and u != i]
    train(sources(tmp_path, likes), tmp_path)
    run("export", "--out", tmp_path / "top.csv", "--k", 1, "--models", tmp_path)
    top = pl.read_csv(tmp_path / "top.csv")
    assert len(top) == 40 and (top["user"] == top["item"]).all()


ODD_DATA = {
    "one like": ([("a", "x")], None),
    "three users, one with every item": (
        [("a", "x"), ("a", "y"), ("a", "z"), ("b", "x"), ("c", "y")],
        [("a", "b"), ("c", "only-a-friend")],
    ),
    "nobody with two items": ([(n, n % 7) for n in range(400)], [(n, n + 1) for n in range(400)]),
    "no item with two users": ([(n // 3, n) for n in range(900)], None),
    "many pieces": (
        [(n, n // 4 * 3 + step) for n in range(400) for step in (n % 3, (n + 1) % 3)],
        [(n, n + 1) for n in range(0, 500, 2)],
    ),
    "odd ids": ([(a, b) for a in ODD_IDS for b in ODD_IDS if a < b], [ODD_IDS[:2], ODD_IDS[6:8]]),
}


@pytest.mark.parametrize("name", ODD_DATA)
def test_odd_data_trains_and_serves(name, tmp_path):
    likes, links = ODD_DATA[name]
    train(sources(tmp_path, likes, links), tmp_path)
    catalog = {str(item) for _, item in likes}
    with Server(tmp_path) as server:
        for user in sorted({str(row[0]) for row in likes} | {str(b) for _, b in links or ()})[:15]:
            own = {str(item) for who, item in likes if str(who) == user}
            reply = recommendations(server.http, user, k=1000, explain=True)
            assert sorted(ids(reply)) == sorted(catalog - own)
            assert np.isfinite([item["score"] for item in reply["items"]]).all()
            visit = {"friends": [user], "k": 1000}
            assert len(ids(ok(server.http.post("/recommendations", json=visit)))) == len(catalog)


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        (None, ["--interactions", "missing.csv"], "missing.csv: No such file"),
        (None, ["--seed", "x"], "--seed"),
        (None, ["--state", "typo.db"], "no state file at typo.db"),
        (None, ["--state", "localhost:6379"], "redis://"),
        ("lerning_rate = 1", [], "lerning_rate: there is no such setting"),
        ("a = -3", [], "greater than -1"),
        ("tune = false\nlearning_rate = 1e30", [], "loss is not finite"),
    ],
)
def test_bad_input_is_one_line_and_leaves_the_model(demo, models, config, arguments, cause):
    before = active(models)
    done = train(demo, models, *arguments, config=config, status=2)
    assert cause in done.stderr.splitlines()[-1] and not done.stdout
    assert ModelFolder(models).versions() == [before] == [active(models)]
    assert not list(models.glob(".tmp-*"))


def test_a_fit_too_large_for_memory_says_so_first(tmp_path):
    files = sources(tmp_path, [(n // 2, n % 50_000) for n in range(200_000)])

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (16 * 2**30,) * 2)

    done = train(files, tmp_path, config="embedding_size = 4096", status=2, preexec_fn=cap)
    assert "training needs about 41" in done.stderr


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


def test_views_count_for_less_than_likes_unless_they_are_all_there_is(demo, trained, tmp_path):
    rows = pl.read_csv(demo.interactions)
    rows.with_columns(event=pl.lit("view")).write_csv(tmp_path / "views.csv")
    train(replace(demo, interactions=tmp_path / "views.csv"), tmp_path / "views")
    found, expected = manifest(tmp_path / "views").validation, manifest(trained).validation
    assert found.ndcg == pytest.approx(expected.ndcg, rel=0.02)

    things = ("guide", "kit", "club", "podcast")
    both = [
        (user, f"{hobby}-{thing}", "like" if hobby == user else "view")
        for user in ("jazz", "film")
        for hobby in ("jazz", "film")
        for thing in things
    ]
    mixed = pl.DataFrame(both, ["user", "item", "event"], orient="row")
    pl.concat([rows.with_columns(event=pl.lit("like")), mixed]).write_csv(tmp_path / "mixed.csv")
    train(replace(demo, interactions=tmp_path / "mixed.csv"), tmp_path, config=QUICK)
    with Server(tmp_path) as server:
        for user in ("jazz", "film"):
            assert sum(user in item for item in listed(server.http, user, k=10)) >= 8
            assert ok(server.http.get(f"/users/{user}"))["items"] == sorted(
                f"{user}-{t}" for t in things
            )


def test_followers_move_no_list_and_are_no_reason(demo, tmp_path):
    links = pl.read_csv(demo.friends).filter(pl.all_horizontal(pl.all() != "jazz-1"))
    fans = pl.DataFrame({"user": [f"film-{n}" for n in range(1, 41)], "friend": "jazz-1"})
    mutual = [links, links.select(user="friend", friend="user")]
    files, lists = replace(demo, friends=tmp_path / "follows.csv"), []
    for more in ([], [fans]):
        pl.concat([*mutual, *more]).write_csv(files.friends)
        train(files, tmp_path, "--links", "follows", config=QUICK.replace("blend = false", ""))
        version = ModelFolder(tmp_path).load()
        top = version.shortcuts.top_rows[version.model.users.row("jazz-1"), :20]
        lists.append(set(version.model.items.ids.take(top)))
    assert len(lists[0] & lists[1]) >= 19
    with Server(tmp_path) as server:
        items = recommendations(server.http, "jazz-1", explain=True)["items"]
        assert not any(item["because"]["friends"] for item in items)
        items = recommendations(server.http, "film-1", explain=True, k=600)["items"]
        assert any("jazz-1" in item["because"]["friends"] for item in items)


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


def test_a_terminal_gets_progress_bars_and_a_log_does_not(demo, tmp_path):
    config = QUICK.replace("steps = 0", "steps = 3")
    assert "step/s" not in train(demo, tmp_path, config=config).stderr
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [*COMMAND, *train_arguments(demo, tmp_path, config)]
    subprocess.run(command, stderr=theirs, env=environment(), check=True)
    assert b"step/s" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_a_schedule_repeats_and_prunes(demo, tmp_path):
    command = [*COMMAND, *train_arguments(demo, tmp_path, QUICK), "--every", "1s", "--keep", 1]
    with Process(command) as trainer:
        wait_until(lambda: trainer.log.count("next run") >= 2)
    assert len(ModelFolder(tmp_path).versions()) == 1


def test_two_processes_fit_the_model_that_one_does(demo, tmp_path):
    config = "tune = false\nsteps = 10\nembedding_size = 32\nfusion = 'learned'\nblend = false"
    train(demo, tmp_path / "one", config=config)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "socialjgcf"]
    command = [*torchrun, *train_arguments(demo, tmp_path / "two", config)]
    (tmp_path / "training").mkdir()  # the user's own
    (tmp_path / "training/__init__.py").touch()
    variables = environment(GLOO_SOCKET_IFNAME="lo")
    subprocess.run(command, env=variables, cwd=tmp_path, check=True, timeout=200)

    def scores(folder):
        model = ModelFolder(tmp_path / folder).load().model
        rows = np.argsort(model.items.ids.take(range(600)))
        return model.tables.user_vectors @ model.tables.item_vectors[rows].T

    assert np.corrcoef(scores("one").ravel(), scores("two").ravel())[0, 1] > 0.999
