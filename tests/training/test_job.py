"""One training, from the inputs to a version."""

import json
import os
import pty
import resource
import subprocess
import sys
import termios
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from model_store.versions import ModelFolder
from tests.helpers import (
    ODD_IDS,
    QUICK,
    active,
    checksums,
    ids,
    listed,
    ok,
    recommendations,
    train,
    train_arguments,
)
from tests.processes import COMMAND, Server, environment, free_port, run
from tests.training.helpers import manifest, sources


def test_the_same_rows_in_any_order_give_the_same_model(demo, trained, tmp_path):
    pl.read_csv(demo.interactions).reverse().write_parquet(tmp_path / "likes.parquet")
    done = train(replace(demo, interactions=tmp_path / "likes.parquet"), tmp_path / "models")
    assert checksums(tmp_path / "models") == checksums(trained)
    scores = manifest(trained).validation
    assert scores.ndcg > 2 * scores.popularity_ndcg
    for text in ("600 users", "carries signal", "for popularity", "Next: socialjgcf serve"):
        assert text in done.stdout


@pytest.mark.slow
def test_a_misaligned_graph_gives_the_lists_of_no_graph(demo, tmp_path):
    people = pl.read_csv(demo.interactions)["user"]
    noise = pl.DataFrame({"user": people, "friend": people.shuffle(0)}).sample(3_000, seed=0)
    noise.extend(pl.DataFrame({"user": "a friend without likes", "friend": people[:3]}))
    noise.write_csv(tmp_path / "noise.csv")
    # At the default learning rate the two fits score alike, but drift apart.
    models, config = [], "embedding_size = 16\nlearning_rate = 0.02\nmax_steps = 70"
    for name, friends in (("noise", tmp_path / "noise.csv"), ("none", None)):
        train(replace(demo, friends=friends), tmp_path / name, config=config)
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


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if len(likes) > 300 else name
        for name, (likes, _) in ODD_DATA.items()
    ],
)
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


@pytest.mark.slow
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


@pytest.mark.slow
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
