"""The contract that a models folder keeps, on a disk and in a bucket."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from common.errors import InputError, ModelError
from model_store.folders import folder_at
from model_store.versions import ModelFolder
from tests.helpers import ROOT
from tests.model_store.helpers import SMALL_VERSION, publish, raw_store, stage, stored_folders

KILLED_BEFORE_THE_COMMIT = """
import os, signal, sys
from model_store.folders import folder_at
from model_store.storage import seal
from tests.model_store.helpers import stage

folder = folder_at(sys.argv[1])
with folder.staging() as staging:
    seal(staging, manifest := stage(staging))
    with folder.sending(staging, manifest.version):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_an_empty_folder_says_so_and_keeps_small_files(location):
    folder, files = ModelFolder(location), folder_at(location)
    assert (folder.versions(), folder.active(), folder.held_back()) == ([], None, None)
    with pytest.raises(ModelError, match=f"no model in {location}"):
        folder.load()
    assert not files.exists()
    for content in (b"first", b"second"):
        files.write("note", content)
        assert files.read("note") == content
    assert files.exists()
    for _ in range(2):
        files.delete("note")
        assert files.read("note") is None


def test_publish_activate_rollback_and_prune(location):
    first, second, third = (publish(location) for _ in range(3))
    folder = ModelFolder(location)
    assert (folder.versions(), folder.active()) == ([first, second, third], third)
    vectors = np.load(SMALL_VERSION / "model.tables.item_vectors.npy")
    assert np.array_equal(folder.load().model.tables.item_vectors, vectors)
    assert folder.manifest(second).version == second
    folder.activate(first)
    assert folder.prune(2) == [second] and stored_folders(location) == [first, third]
    assert folder.rollback() == third == folder.active()
    with pytest.raises(InputError, match="no earlier version"):
        folder.rollback()
    for missing in (second, "../other"):
        with pytest.raises(ModelError, match="there is no version"):
            folder.activate(missing)


def test_a_version_is_held_back_until_it_is_activated(location):
    good, small, folder = publish(location), publish(location, likes=0), ModelFolder(location)
    assert (folder.active(), folder.held_back(), folder.prune(1)) == (good, small, [])
    folder.activate(small)
    assert (folder.held_back(), folder.prune(1)) == (None, [good])


def test_a_damaged_version_is_not_activated(location):
    bad, good, folder = publish(location), publish(location), ModelFolder(location)
    raw_store(location).put(f"{bad}/model.seen.rows.npy", b"other")
    for change in (folder.rollback, lambda: folder.activate(bad)):
        with pytest.raises(ModelError, match=f"{bad} is damaged: model.seen.rows.npy"):
            change()
    assert folder.active() == good


def test_of_two_trainers_one_wins_and_the_other_leaves_nothing(location):
    both_began = threading.Barrier(2, timeout=30)

    def train(number):
        folder = ModelFolder(location)
        try:
            with folder.staging() as staging:
                manifest = stage(staging).model_copy(
                    update={"version": f"20300101-000000-00{number}"}
                )
                with suppress(threading.BrokenBarrierError):
                    both_began.wait()
                folder.publish(staging, manifest)
        except InputError as error:
            both_began.abort()  # a disk refuses the second before it begins
            assert "another `train`" in str(error)
            return None
        return manifest.version

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(train, (1, 2)))
    assert stored_folders(location) == [winner] == [ModelFolder(location).load().manifest.version]


def test_the_lock_admits_one_at_a_time(location):
    def count(_):
        files = folder_at(location)
        for _ in range(5):
            with files.lock():
                files.write("tally", (files.read("tally") or b"") + b"1")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert len(folder_at(location).read("tally")) == 20


def test_a_killed_publish_is_never_seen_and_the_next_clears_it(location, tmp_path):
    first, folder = publish(location), ModelFolder(location)
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_COMMIT, location], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL and len(stored_folders(location)) == 2
    assert folder.versions() == [first] == [folder.active()] and list(tmp_path.rglob(".tmp-*"))
    second = publish(location)
    assert stored_folders(location) == [first, second] and not list(tmp_path.rglob(".tmp-*"))


def test_pruning_spares_a_version_on_its_way(location):
    files = folder_at(location)
    with files.staging() as staging:
        version = stage(staging).version
        (staging / "manifest.json").write_text("{}")
        with files.sending(staging, version):
            ModelFolder(location).prune(1)
            with files.lock():
                files.commit(staging, version)
    assert files.versions() == [version]
