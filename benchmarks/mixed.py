"""Nine lists to one write, with times and a million recent events: python -m benchmarks.mixed"""

import asyncio
from tempfile import TemporaryDirectory

from benchmarks.commands import measure, row, train
from benchmarks.load import post
from benchmarks.replay import timed
from benchmarks.serving import Workload, beside, own_folder, report, yardsticks
from common.events import Kind
from live_state.events import SHARED, Change, Statement
from live_state.location import store_at
from model_store.versions import ModelFolder
from tests.processes import COMMAND, RedisServer, Server

EVENTS, EVENTS_EACH, USERS_AT_ONCE = 1_000_000, 20, 250
REQUESTS = 40_000


async def fill(state, models, work):
    """Every trained user, and new ones who each follow five, have ten likes and ten sightings."""
    trained = work.trained + work.changed
    users = trained + [f"new-{n}" for n in range(EVENTS // EVENTS_EACH - len(trained))]
    work.random.shuffle(users)
    async with store_at(state, models) as store:
        for start in range(0, len(users), USERS_AT_ONCE):
            change = Change()
            for user in users[start : start + USERS_AT_ONCE]:
                change.statements.append(Statement(Kind.MEMBER, SHARED, user, ""))
                for other in work.random.sample(trained, 5 * user.startswith("new-")):
                    change.add_link(user, other, "follow")
                for n in range(EVENTS_EACH):
                    change.add_feedback(user, work.liked_item(), "seen" if n % 2 else "like")
            await store.write(change)
    return users


def main(name="ciao"):
    data, catalog = timed(name)
    if not ModelFolder(data.models).active():
        train(data, data.models, *catalog)
    work = Workload(data.models)
    with TemporaryDirectory() as folder, yardsticks(data) as peers, RedisServer(folder) as redis:
        for store, state in (("SQLite", f"{folder}/state.db"), ("Redis", redis.url)):
            models = own_folder(data.models)
            users = asyncio.run(fill(state, models, work))
            requests = work.lists(work.random.choices(users, k=REQUESTS * 9 // 10))
            writers = work.random.choices(users, k=REQUESTS // 10)
            requests += [post("/interactions", work.likes([user])) for user in writers]
            work.random.shuffle(requests)
            with Server(models, "--state", state) as server:
                # One long turn, since each starts with the same users, whom the worker remembers.
                report(data.name, store, "The mixed load", beside(peers, server, requests, 1, 8))
            where, backup = ["--models", models, "--state", state], f"{folder}/backup.parquet"
            cost = measure([*COMMAND, "state", "export", "--out", backup, *where])
            row(data.name, store, "state export", f"{cost.seconds:.1f} s")
        where = ["--models", f"{folder}/none", "--state", f"{folder}/restored.db"]
        cost = measure([*COMMAND, "state", "import", backup, *where])
        row(data.name, "SQLite", "state import", f"{cost.seconds:.1f} s")


if __name__ == "__main__":
    main()
