"""One rank of a job on a real SPDL pipeline: spdl_job.py FOLDER MODE RANK. On rank 1, decode is slow."""

import logging
import sqlite3
import sys
import time
from dataclasses import asdict
from functools import partial

from spdl.pipeline import PipelineBuilder, StatsQueue, TaskStatsHook

folder, mode, rank = sys.argv[1], sys.argv[2], int(sys.argv[3])
INTERVAL = 0.4
rows = []


def download(index):
    return bytes(100 + index)


def decode(data):
    time.sleep(0.06 if rank == 1 else 0.001)
    return data


def keep(table, info, stats):
    rows.append((table, {"timestamp": time.time(), "name": str(info), **asdict(stats)}))


class StoredQueue(StatsQueue):
    async def interval_stats_callback(self, stats):
        keep("queue_stats", self.info, stats)


class StoredHook(TaskStatsHook):
    async def interval_stats_callback(self, stats):
        keep("task_stats", self.info, stats)


options = {"report_stats_interval": INTERVAL}
if mode == "log":
    logging.basicConfig(
        filename=f"{folder}/rank{rank}.log", level=logging.INFO, format="%(asctime)s %(message)s"
    )
elif mode == "database":
    options = {
        "queue_class": partial(StoredQueue, interval=INTERVAL),
        "task_hook_factory": lambda info: [StoredHook(info, interval=INTERVAL)],
    }
elif mode != "unmodified":
    import laggard.spdl

    laggard.start_recording(folder)
    laggard.set_rank(rank, 2)
    if mode == "install":
        laggard.spdl.install(interval=INTERVAL)
    else:
        options = laggard.spdl.instrument(interval=INTERVAL)

builder = PipelineBuilder().add_source(range(60)).pipe(download).pipe(decode).aggregate(2).add_sink(2)
pipeline = builder.build(num_threads=2, **options)
sizes = []
with pipeline.auto_stop():
    for batch in pipeline.get_iterator(timeout=60):
        sizes += map(len, batch)
        time.sleep(0.02 if rank == 1 else 0.12)  # Rank 0 waits for rank 1.
assert sizes == list(range(100, 160))

if mode == "database":
    with sqlite3.connect(f"{folder}/stats_{rank}.db") as database:
        for table, row in rows:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY, {', '.join(row)})")
            database.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(row)})", list(row.values()))
