"""A large live state, a swap and a celebrity: python -m benchmarks.state [SQLite|Redis] [SCALE]"""

import asyncio
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import row, train
from benchmarks.data import dataset
from benchmarks.load import wrk
from benchmarks.serving import Workload
from common.events import Kind
from live_state.events import SHARED, Change, Statement
from live_state.location import store_at
from model_store.versions import ModelFolder
from tests.helpers import add_version, like, ok, wait_for_version
from tests.processes import RedisServer, Server

EVENTS, EDITED_ITEMS, ERASURES, CELEBRITY_FRIENDS = 5_000_000, 1_000_000, 50_000, 50_000
EVENTS_EACH, AT_ONCE = 50, 5_000


async def fill(state, models, work, scale):
    """Straight into the store, as HTTP would only take longer. Half of the events are sightings."""
    items = [work.liked_item() for _ in range(100_000)]
    async with store_at(state, models) as store:
        for first in range(0, int(EVENTS * scale) // EVENTS_EACH, AT_ONCE // EVENTS_EACH):
            change = Change()
            for user in (f"busy-{first + n}" for n in range(AT_ONCE // EVENTS_EACH)):
                change.statements.append(Statement(Kind.MEMBER, SHARED, user, ""))
                for n, item in enumerate(work.random.sample(items, EVENTS_EACH)):
                    change.add_feedback(user, item, "seen" if n % 2 else "like")
            await store.write(change)
        trained = work.model.items.ids
        for first in range(0, int(EDITED_ITEMS * scale), AT_ONCE):
            change = Change()
            for n in range(first, first + AT_ONCE):
                item = trained[n] if n < len(trained) else f"new-item-{n}"
                change.add_shared(Kind.TITLE, item, f"A new title for {item}")
                change.add_shared(Kind.CATEGORIES, item, f'["{n % 20}"]')
            await store.write(change)
        erasures = (Change(erase=f"busy-{n}") for n in range(int(ERASURES * scale)))
        await asyncio.gather(*map(store.write, erasures))


def measure(name, state, models, scale):
    work = Workload(models)
    asyncio.run(fill(state, models, work, scale))
    began = time.monotonic()
    with Server(models, "--state", state) as server, ThreadPoolExecutor() as pool:
        http, memory = server.http, psutil.Process(server.process.pid).memory_maps
        private = sum(part.anonymous for part in memory()) / 1e6
        row(
            name,
            "A new worker is ready after",
            f"{time.monotonic() - began:.1f} s",
            f"{private:.0f} MB",
        )

        work.prepare(http)
        fans, bystanders = work.lists(work.new), work.lists(work.trained)
        usual, alone = wrk(server, fans, 4), wrk(server, bystanders, 4)
        contacts = [f"contact-{n}" for n in range(CELEBRITY_FRIENDS - len(work.new))]
        ok(http.post("/users", json={"id": "star", "friends": work.new + contacts}), 201)
        like(http, "star", *(work.liked_item() for _ in range(100)))
        share = wrk(server, fans, 4).per_second / usual.per_second
        row(name, "The celebrity's fans", f"{share:.0%} of their rate before")

        def report(label, load):
            row(
                name,
                f"A bystander's p99 {label}",
                f"{load.p99_ms:.1f} ms",
                f"alone {alone.p99_ms:.1f} ms",
            )

        for label, others in (
            ("beside a fan", fans),
            ("beside the celebrity", work.lists(["star"])),
        ):
            beside = pool.submit(wrk, server, others, seconds=5, connections=1)
            report(label, wrk(server, bystanders, 4))
            beside.result()

        def swap():
            ModelFolder(models).activate(version)
            wait_for_version(http, version, 600)
            time.sleep(1)  # to take in the freeing of the old version

        version, began = add_version(models), time.monotonic()
        load = wrk(server, bystanders, 600, during=swap)  # raises if any request fails
        report(f"over a swap of {time.monotonic() - began:.0f} s", load)


def main(stores="SQLite,Redis", scale=1.0):
    data = dataset("epinions")
    if not ModelFolder(data.models).active():
        train(data, data.models, "--items", data.catalog())
    for name in stores.split(","):
        with TemporaryDirectory() as folder:
            models = shutil.copytree(data.models, Path(folder, "models"))
            if name == "SQLite":
                measure(name, f"{folder}/state.db", models, float(scale))
                continue
            with RedisServer(folder) as redis:
                measure(name, redis.url, models, float(scale))
                row(name, "Memory", redis.call("INFO", "memory")["used_memory_human"])


if __name__ == "__main__":
    main(*sys.argv[1:])
