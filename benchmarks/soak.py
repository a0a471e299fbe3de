"""Mixed load on two workers while training repeats: python -m benchmarks.soak [MINUTES]"""

import re
import sys
import time
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import row, train
from benchmarks.load import post, wrk
from benchmarks.replay import timed
from benchmarks.serving import Workload
from tests.processes import COMMAND, Process, Server


def main(minutes=10):
    """The data has times, so every signal is live. Each dump is complete, so events are deleted."""
    data, _ = timed("lastfm")
    with TemporaryDirectory() as folder:
        dumps = [Path(copy(file, folder)) for file in (data.train, data.friends, data.catalog())]
        data, catalog = data._replace(train=dumps[0], friends=dumps[1]), ["--items", dumps[2]]
        train(data, models := Path(folder, "models"), *catalog)
        work = Workload(models)
        lists = [request for _, some in work.before_sign_ups() for request in some[:2000]]
        lists += work.lists(work.new) + work.lists(work.changed, "explain=true")[:200]
        retrain = [*COMMAND, "train", *data.arguments, *catalog, "--models", models, "--keep", 2]

        def dump_for_a_minute():
            for _ in range(6):
                time.sleep(10)
                for dump in dumps:
                    dump.touch()

        with Server(models, "--workers", 2, "--no-access-log") as server:
            work.prepare(server.http)
            with Process([*retrain, "--every", "45s", "--complete-until", "5s"]) as trainer:
                for minute in range(1, int(minutes) + 1):
                    writers = work.random.choices(work.new + work.changed, k=len(lists) // 9)
                    requests = lists + [post("/interactions", work.likes([u])) for u in writers]
                    work.random.shuffle(requests)
                    load = wrk(server, requests, seconds=600, during=dump_for_a_minute)
                    workers = psutil.Process(server.process.pid).children()
                    memory = sum(worker.memory_info().rss for worker in workers) / 1e6
                    deleted = re.findall(r"Deleted ([\d,]+)", trainer.log)
                    row(
                        minute,
                        f"{load.per_second:,.0f}/s",
                        f"{memory:.0f} MB",
                        f"{server.log.count('serving model')} model loads",
                        f"{sum(int(count.replace(',', '')) for count in deleted):,} events deleted",
                    )
            assert '"error"' not in server.log, server.log


if __name__ == "__main__":
    main(*sys.argv[1:])
