"""One worker beside its yardsticks: python -m benchmarks.serving [DATASET ...]"""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import row, train
from benchmarks.data import SHAPES, WORK, dataset
from benchmarks.load import get, post, wrk
from benchmarks.replay import timed
from model_store.versions import ModelFolder
from tests.helpers import ok
from tests.processes import HttpProcess, RedisServer, Server, free_port, wait_until

LIVE_USERS = 2_000
SIGN_UP_SHARE = 0.1  # of the trained users' number, since the last training
BATCH = 1_000
MOST_LIGHT_REQUESTS = 30_000  # wrk takes seconds to load many more


class Workload:
    """Requests for uniformly random users and items of a model."""

    def __init__(self, models):
        self.model, self.random = ModelFolder(models).load().model, Random(0)
        everyone = self.model.users.ids.take(range(len(self.model.users)))
        self.random.shuffle(everyone)
        changed = min(LIVE_USERS, len(everyone) // 2)
        self.changed, self.trained = everyone[:changed], everyone[changed:]
        self.new = [f"new-{n}" for n in range(min(LIVE_USERS, int(len(everyone) * SIGN_UP_SHARE)))]

    def item(self):
        return self.model.items.ids[self.random.randrange(len(self.model.items))]

    def liked_item(self):
        return self.model.items.ids[self.random.choice(self.model.tables.like_rows)]

    def likes(self, users, each=1):
        return [{"user": user, "item": self.liked_item()} for user in users for _ in range(each)]

    def prepare(self, http):
        """Each newcomer has a random trained user's friends and three likes."""
        for user in self.new:
            friends = self.model.tables.follows[self.random.randrange(len(self.model.users))]
            body = {"id": user, "friends": self.model.users.ids.take(friends.tolist())}
            ok(http.post("/users", json=body), 201)
        ok(http.post("/interactions", json=self.likes(self.new, 3)))

    def lists(self, users, query="k=20"):
        return [
            get(f"/users/{u}/recommendations?{query.format(n % 20)}") for n, u in enumerate(users)
        ]

    def after_sign_ups(self):
        yield "Trained users, after others have written", self.lists(self.trained)
        yield "Trending", [get("/trending")]
        yield "Newcomers", self.lists(self.new)
        yield "Trained users with newcomers as friends", self.lists(self.changed)
        yield (
            "Writes, one a call",
            [
                post("/interactions", self.likes([f"w{self.random.random()}"]))
                for _ in range(100_000)
            ],
        )

    def other_calls(self, http):
        users, follow = self.changed[:500], "/users/{}/follows/{}".format
        pages = {user: ok(http.get(f"/users/{user}/recommendations")) for user in users}
        after = "/users/{}/recommendations?cursor={}".format
        yield "A second page", [get(after(u, page["next_cursor"])) for u, page in pages.items()]
        yield "exclude_category", self.lists(users, "exclude_category={}")
        yield "With reasons", self.lists(users, "explain=true")
        visitors = (
            {"follows": self.random.sample(users, 5), "items": [self.item()]} for _ in users
        )
        yield "Visitors", [post("/recommendations", body) for body in visitors]
        yield "Latest", [get("/latest")]
        pairs = (self.random.sample(self.trained, 2) for _ in range(20_000))
        yield "Follows", [post(follow(*pair), None, "PUT") for pair in pairs]

    def before_sign_ups(self):
        """A sign-up changes its friends too, and they would no longer count as merely trained."""
        yield "Trained users", self.lists(self.trained)
        yield "Category filter", self.lists(self.trained, "k=20&category={}")
        yield "Similar items", [get(f"/items/{self.item()}/similar") for _ in range(20_000)]

    def heavy(self):
        tables = self.model.tables
        yield "k=1,000", self.lists(self.trained, "k=1000")
        yield "batches of 500", [post("/recommendations/batch", {"users": self.trained[:500]})]
        for what, offsets in (("items", tables.like_offsets), ("friends", tables.follow_offsets)):
            counts = offsets[1:] - offsets[:-1]
            user = self.model.users.ids[counts.argmax()]
            yield f"a user with {counts.max():,} {what}", self.lists([user], "k=100")


def own_folder(models):
    """The same version in another folder, since a folder remembers which state it goes with."""
    folder, version = WORK / "served", ModelFolder(models).active()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / version).symlink_to((models / version).resolve())
    ModelFolder(folder).activate(version)
    return folder


def yardsticks(data):
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.peers", data.models, port]
    return HttpProcess(command, port, ready="/empty")


def beside(empty, server, requests, rounds, seconds=2):
    """Our load in each round, and its share of the empty route's rate. The two take turns."""
    pairs = [
        (wrk(server, requests, seconds), wrk(empty, [get("/empty")], 1)) for _ in range(rounds)
    ]
    return [(ours, ours.per_second / yardstick.per_second) for ours, yardstick in pairs]


def report(name, store, label, rounds):
    """The medians, and the worst tail, which is mostly that of the first round."""
    rates, shares = [load.per_second for load, _ in rounds], [share for _, share in rounds]
    tails = [load.p99_ms / load.p50_ms for load, _ in rounds]
    figures = f"{median(rates):,.0f}/s", f"{median(shares):.0%} of empty"
    row(name, store, label, *figures, f"p99/p50 {median(tails):.1f}", f"at worst {max(tails):.1f}")


def throughput(data, work, peers, store, state):
    models = own_folder(data.models)
    rounds = 3 if data.name in ("epinions", "ten-x", "flat") else 1
    is_thorough = store == "SQLite" and data.name not in SHAPES
    with Server(models, "--state", state) as server:
        for label, requests in work.before_sign_ups():
            report(data.name, store, label, beside(peers, server, requests, rounds))
        if store == "SQLite":
            light = work.lists(work.trained[:MOST_LIGHT_REQUESTS])
            ours, plain = wrk(server, light), wrk(peers, light)
            row(
                data.name,
                "Plain flat FAISS server",
                f"{plain.per_second:,.0f}/s",
                f"ours {ours.per_second / plain.per_second:.1f}x",
            )
            searched = work.lists(work.trained, "k=81")  # one past the stored start of each list
            row(
                data.name,
                "The same, with a search for each",
                f"ours {wrk(server, searched).per_second / plain.per_second:.1f}x",
            )
            for label, heavy in work.heavy():
                with ThreadPoolExecutor() as pool:
                    slow = pool.submit(wrk, server, heavy, seconds=3, connections=1)
                    load = wrk(server, light)
                    assert not slow.done(), "the heavy requests ended before the light ones"
                    slow.result()  # raises if any of them failed
                row(
                    data.name,
                    f"Beside {label}",
                    f"p99 {load.p99_ms:.1f} ms",
                    f"alone {ours.p99_ms:.1f} ms",
                )
        ok(server.http.post("/interactions", json=work.likes(work.changed, 2)))
        report(
            data.name,
            store,
            "Users with fresh likes",
            beside(peers, server, work.lists(work.changed), rounds),
        )
        work.prepare(server.http)
        for label, requests in work.after_sign_ups():
            report(data.name, store, label, beside(peers, server, requests, rounds))
        for label, requests in work.other_calls(server.http) if is_thorough else ():
            report(data.name, store, label, beside(peers, server, requests, 1))
        users = ([f"b{work.random.random()}" for _ in range(BATCH // 10)] for _ in range(600))
        batches = [post("/interactions", work.likes(some, 10)) for some in users]
        rate = wrk(server, batches, 2, connections=4).per_second * BATCH
        row(data.name, store, f"Writes, {BATCH:,} a call", f"{rate:,.0f} interactions/s")
        edits = (
            [{"id": work.item(), "title": "Renamed"} for _ in range(BATCH)] for _ in range(100)
        )
        rate = wrk(server, [post("/items", e, "PUT") for e in edits], 2, 4).per_second * BATCH
        row(data.name, store, f"Catalog edits, {BATCH:,} a call", f"{rate:,.0f} items/s")


def footprint(data, work, state):
    models = own_folder(data.models)

    def time_to_ready():
        began = time.monotonic()
        with Server(models, "--state", state):
            return time.monotonic() - began

    row(data.name, "Ready after", f"{median(time_to_ready() for _ in range(3)):.2f} s")
    with Server(models, "--state", state, "--workers", 2) as server:
        wait_until(lambda: server.log.count("serving model") == 2)
        wrk(server, work.lists(work.trained, "k=60"), connections=32)
        workers = psutil.Process(server.process.pid).children()
        # Mapped model pages are page cache, which all workers share.
        private = max(sum(m.anonymous for m in w.memory_maps()) for w in workers)
        row(
            data.name,
            "Private memory of a worker",
            f"{private / 1e6:.0f} MB",
            ok(server.http.get("/model"))["search"],
        )


def main(name):
    data = timed(name.removeprefix("timed-"))[0] if name.startswith("timed-") else dataset(name)
    if not ModelFolder(data.models).active():
        train(data, data.models, "--items", data.catalog())
    work = Workload(data.models)
    with TemporaryDirectory() as folder:
        with yardsticks(data) as peers:
            row(name, "Empty route", f"{wrk(peers, [get('/empty')]).per_second:,.0f}/s")
            throughput(data, work, peers, "SQLite", f"{folder}/state.db")
            with RedisServer(folder) as redis:
                throughput(data, work, peers, "Redis", redis.url)
        footprint(data, work, f"{folder}/state.db")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("lastfm", "epinions", "timed-gowalla"):
        main(name)
