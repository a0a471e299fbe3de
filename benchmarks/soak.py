"""Mixed load on two workers while training repeats: python -m benchmarks.soak [MINUTES]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import row, train
from benchmarks.data import dataset
from benchmarks.load import post, wrk
from benchmarks.serving import Workload
from tests.processes import COMMAND, Process, Server


def main(minutes=10):
    data = dataset("lastfm")
    with TemporaryDirectory() as folder:
        models, catalog = Path(folder), ["--items", data.catalog()]
        train(data, models, *catalog)
        work = Workload(models)
        requests = [request for _, some in work.before_sign_ups() for request in some[:2000]]
        requests += work.lists(work.new) + work.lists(work.changed, "explain=true")[:200]
        requests += [post("/interactions", work.likes([user])) for user in work.new]
        work.random.shuffle(requests)
        retrain = [*COMMAND, "train", *data.arguments, *catalog, "--models", models]
        with Server(models, "--workers", 2, "--no-access-log") as server:
            work.prepare(server.http)
            with Process([*retrain, "--every", "45s", "--keep", 2]):
                for minute in range(1, int(minutes) + 1):
                    load = wrk(server, requests, seconds=60)
                    workers = psutil.Process(server.process.pid).children()
                    memory = sum(worker.memory_info().rss for worker in workers) / 1e6
                    loads = server.log.count("serving model")
                    row(
                        minute,
                        f"{load.per_second:,.0f}/s",
                        f"{memory:.0f} MB",
                        f"{loads} model loads",
                    )
            assert '"error"' not in server.log, server.log


if __name__ == "__main__":
    main(*sys.argv[1:])
