"""Times `laggard masking` on generated Ascend profiles, beside a bare SQLite scan and msprof-analyze.

Exits with 1 if a target is missed, or if the two programs' tables differ.
"""

import argparse
import json
import random
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

RANKS, STEPS, TASKS = 8, 20, 200_000
MAX_VERSUS_SCAN, MAX_PEAK_MIB, MAX_GROWTH = 2.0, 100, 1.3
ORIGIN, TASK_NS = 1_764_549_738_657_315_358, 50_000
LABELS = ["dp", "edp", "tp", "pp", "ep", "mp"]
SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE META_DATA (name TEXT, value TEXT);
CREATE TABLE ENUM_HCCL_DATA_TYPE (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE STEP_TIME (id INTEGER, startNs INTEGER, endNs INTEGER);
CREATE TABLE TASK (startNs INTEGER, endNs INTEGER, deviceId INTEGER DEFAULT 0, connectionId INTEGER,
    globalTaskId INTEGER, globalPid INTEGER DEFAULT 410000, taskType INTEGER DEFAULT 10,
    contextId INTEGER DEFAULT 4294967295, streamId INTEGER, taskId INTEGER DEFAULT 7,
    modelId INTEGER DEFAULT 4294967295);
CREATE TABLE COMPUTE_TASK_INFO (name INTEGER DEFAULT 11, globalTaskId INTEGER PRIMARY KEY,
    blockDim INTEGER DEFAULT 24, taskType INTEGER DEFAULT 10, opType INTEGER DEFAULT 11,
    inputShapes INTEGER DEFAULT 12, outputShapes INTEGER DEFAULT 12);
CREATE TABLE COMMUNICATION_OP (opName INTEGER DEFAULT 13, startNs INTEGER, endNs INTEGER,
    connectionId INTEGER, groupName INTEGER, opId INTEGER PRIMARY KEY, dataType INTEGER DEFAULT 4,
    count NUMERIC DEFAULT 1048576, opType INTEGER DEFAULT 13);
INSERT INTO ENUM_HCCL_DATA_TYPE VALUES (4, 'FP32');
INSERT INTO STRING_IDS VALUES (10, 'KERNEL_AICORE'), (11, 'MatMul'), (12, 'N/A'), (13, 'hcom_allReduce_');
"""


def intervals(count: int, spacing: int, generator: random.Random) -> Iterator[tuple[int, int, int]]:
    """In nearly the order of time, as streams side by side give them; some overlap, and some cross a step."""
    for number in range(count):
        start = ORIGIN + int((number + 1.5 * generator.random()) * spacing)
        yield start, start + int(spacing * (0.1 + generator.random())), number


def write_rank(file: Path, tasks: int, generator: random.Random) -> None:
    file.parent.mkdir(parents=True)
    step = tasks * TASK_NS // STEPS
    groups = {f"group_{label}": {"group_name": label, "global_ranks": list(range(RANKS))} for label in LABELS}
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(SCHEMA)
        database.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", enumerate(groups))
        database.execute("INSERT INTO META_DATA VALUES ('parallel_group_info', ?)", [json.dumps(groups)])
        database.executemany(
            "INSERT INTO STEP_TIME VALUES (?, ?, ?)",
            [(n, ORIGIN + n * step, ORIGIN + (n + 1) * step) for n in range(STEPS)],
        )
        database.executemany(
            "INSERT INTO TASK (startNs, endNs, globalTaskId, connectionId, streamId) "
            "VALUES (?1, ?2, ?3, ?3, 2 + ?3 % 2)",
            intervals(tasks, TASK_NS, generator),
        )
        database.execute("INSERT INTO COMPUTE_TASK_INFO (globalTaskId) SELECT globalTaskId FROM TASK")
        database.executemany(
            "INSERT INTO COMMUNICATION_OP (startNs, endNs, groupName) VALUES (?, ?, ?)",
            [
                (start, end, generator.randrange(len(LABELS)))
                for start, end, _ in intervals(tasks // 10, 10 * TASK_NS, generator)
            ],
        )


def write_cluster(folder: Path, tasks: int) -> list[Path]:
    files = [
        folder
        / f"node_{rank}_20251127123437000_ascend_pt/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_{rank}.db"
        for rank in range(RANKS)
    ]
    if not folder.exists():
        for rank, file in enumerate(files):
            write_rank(file, tasks, random.Random(rank))
    return files


def measure(command: Sequence[object]) -> tuple[float, float]:
    """CPU seconds and peak MiB. Forked by GNU time, the command does not inherit this process's peak."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        ["time", "-f", "%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, int(done.stderr.split()[-1]) / 1024


def table(output: Path) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(output / "cluster_analysis_output/cluster_analysis.db")) as database:
        return sorted(database.execute("SELECT * FROM ComputationalOperatorMaskingLinearity"))


def beside_scan(build: Path, work: Path, tasks: int, runs: int) -> tuple[float, float, float]:
    """Medians of CPU seconds and of their ratio to the scan, run in turn, and the highest peak."""
    files = write_cluster(work / str(tasks), tasks)
    command = [build / "bin/laggard", "masking", "-d", work / str(tasks), "-o", work / "ours"]
    pairs = [(measure(command), measure([build / "bench/bin/bare_scan", *files])[0]) for _ in range(runs)]
    cpu = statistics.median(ours[0] for ours, _ in pairs)
    ratio = statistics.median(ours[0] / scan for ours, scan in pairs)
    peak = max(ours[1] for ours, _ in pairs)
    scan = statistics.median(scan for _, scan in pairs)
    print(
        f"{RANKS} ranks of {tasks:,} tasks: {cpu:.3f} s of CPU, "
        f"bare scan {scan:.3f} s, ratio {ratio:.2f}; peak {peak:.0f} MiB"
    )
    return cpu, ratio, peak


def beside_peer(build: Path, work: Path, peer: str, tasks: int) -> bool:
    write_cluster(work / str(tasks), tasks)
    same = True
    for flags in [], ["--step_id", "7", "--parallel_types", "edp,dp;dp;edp"]:
        common = ["-m", "computational_op_masking", "-d", work / str(tasks), *flags, "-o"]
        (work / "theirs").mkdir(exist_ok=True)
        theirs, _ = measure([peer, *common, work / "theirs", "--force"])
        ours, _ = measure([build / "bin/laggard", "masking", *common, work / "ours"])
        equal = table(work / "ours") == table(work / "theirs")
        print(
            f"{RANKS} ranks of {tasks:,} tasks {flags or ''}: {ours:.3f} s of CPU, "
            f"msprof-analyze {theirs:.1f} s, {theirs / ours:.0f} times as much; "
            f"{len(table(work / 'ours'))} rows {'are equal' if equal else 'DIFFER'}"
        )
        same = same and equal
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peer", default=shutil.which("msprof-analyze"), help="pip install msprof-analyze")
    parser.add_argument("--peer-tasks", type=int, default=4_000, help="compute tasks a rank beside the peer")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="keep the generated input here, and use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.keep or Path(scratch)
        cpu, ratio, peak = beside_scan(arguments.build, work, TASKS, arguments.runs)
        growth = beside_scan(arguments.build, work, 2 * TASKS, arguments.runs)[0] / cpu / 2
        print(f"at twice the size, a task costs {growth:.2f} times as much")
        met = ratio <= MAX_VERSUS_SCAN and peak < MAX_PEAK_MIB and growth <= MAX_GROWTH
        if arguments.peer:
            met = beside_peer(arguments.build, work, arguments.peer, arguments.peer_tasks) and met
        else:
            print("msprof-analyze is not installed, so it was not run")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
