"""A simulated job of 4 ranks (tp=2, dp=2), written as Ascend databases, Ascend text or Kineto traces.

A step: wait for data, 10 ms of forward, a 1 ms tp all-reduce, then 20 ms of backward, whose last 5 ms run
beside the dp all-reduce, and a 1 ms update.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

US, MS = 1_000, 1_000_000
ORIGIN = 1_764_549_738_657_315_358
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
GROUPS = {
    "group_name_1": ("tp", [0, 1]),
    "group_name_2": ("tp", [2, 3]),
    "group_name_3": ("dp", [0, 2]),
    "group_name_4": ("dp", [1, 3]),
}
ELEMENTS = 1 << 20


@dataclass
class Task:
    name: str
    launch: int
    start: int
    end: int
    group: str = ""
    step: int = 0


@dataclass
class Rank:
    rank: int
    steps: list = field(default_factory=list)
    loads: list = field(default_factory=list)
    syncs: list = field(default_factory=list)
    tasks: list = field(default_factory=list)

    def groups(self):
        return {name: group for name, group in GROUPS.items() if self.rank in group[1]}

    def group_info(self):
        info = {"group_name_0": ("default_group", [0, 1, 2, 3])} | self.groups()
        return {
            name: {"group_name": label, "group_rank": ranks.index(self.rank), "global_ranks": ranks}
            for name, (label, ranks) in info.items()
        }


def simulate(
    steps=12, load=lambda rank: MS // 2, backward=lambda rank: 20 * MS, transfer=lambda group: 6 * MS, lag=0
):
    """With `lag`, the device runs that far behind a host that never waits for it."""
    ranks, now = [Rank(n) for n in range(4)], [ORIGIN] * 4
    for step in range(10, 10 + steps):
        loaded = [now[n] + load(n) for n in range(4)]
        device = [time + lag + 20 * US for time in loaded]

        def add(n, order, name, start, end, group="", step=step, loaded=loaded):
            ranks[n].tasks.append(Task(name, loaded[n] + order * 10 * US, start, end, group, step))
            return end

        def ends(label, arrivals, length):
            return {
                n: (name, max(arrivals[m] for m in members) + length(name))
                for name, (mode, members) in GROUPS.items()
                if mode == label
                for n in members
            }

        forward = [add(n, 0, "Forward", device[n], device[n] + 10 * MS) for n in range(4)]
        tp = ends("tp", forward, lambda _: MS)
        reduced = [add(n, 1, "allReduce", forward[n], tp[n][1], tp[n][0]) for n in range(4)]
        ready = [add(n, 2, "Backward", reduced[n], reduced[n] + backward(n) - 5 * MS) for n in range(4)]
        dp = ends("dp", ready, transfer)
        for n, rank in enumerate(ranks):
            add(n, 3, "allReduce", ready[n], dp[n][1], dp[n][0])
            done = max(add(n, 4, "BackwardTail", ready[n], ready[n] + 5 * MS), dp[n][1])
            end = add(n, 5, "Update", done, done + MS) - lag + 10 * US
            rank.steps.append((step, now[n], end))
            rank.loads.append((now[n], loaded[n]))
            if not lag:
                rank.syncs.append((loaded[n] + 60 * US, end))
            now[n] = end
    return ranks


def operator_name(task):
    high = low = 0
    for letter in task.group.encode():
        high, low = (high * 29 + letter) % 2**32, (low * 131 + letter) % 2**32
    return f"hcom_{task.name}__{(high << 32 | low) % 1000:03}_{task.step - 10}_1"


SCHEMA = """
CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE META_DATA (name TEXT, value TEXT);
CREATE TABLE HOST_INFO (hostUid TEXT, hostName TEXT);
CREATE TABLE ENUM_HCCL_DATA_TYPE (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE STEP_TIME (id INTEGER, startNs INTEGER, endNs INTEGER);
CREATE TABLE TASK (depth INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER, globalTaskId INTEGER,
                   streamId INTEGER, taskType INTEGER);
CREATE TABLE COMPUTE_TASK_INFO (name INTEGER, globalTaskId INTEGER PRIMARY KEY);
CREATE TABLE COMMUNICATION_OP (opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER,
                               groupName INTEGER, dataType INTEGER, count NUMERIC);
CREATE TABLE CANN_API (startNs INTEGER, endNs INTEGER, type INTEGER, globalTid INTEGER,
                       connectionId INTEGER PRIMARY KEY, name INTEGER);
CREATE TABLE PYTORCH_API (startNs TEXT, endNs TEXT, globalTid INTEGER, name INTEGER, type INTEGER);
INSERT INTO ENUM_HCCL_DATA_TYPE VALUES (4, 'FP32');
"""


def write_database(path, rank, labels=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    strings = {}
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA synchronous = OFF;" + SCHEMA)

        def insert(table, *row):
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

        def text(value):
            return strings.setdefault(value, len(strings))

        insert("HOST_INFO", "1", f"node{rank.rank // 2}")
        if labels:
            insert("META_DATA", "parallel_group_info", json.dumps(rank.group_info()))
        for step in rank.steps:
            insert("STEP_TIME", *step)
            insert("PYTORCH_API", *step[1:], 7, text(f"ProfilerStep#{step[0]}"), 50001)
        for start, end in rank.loads:
            insert("PYTORCH_API", start, end, 7, text(LOADER), 50001)
            insert(
                "PYTORCH_API", start + 1, end, 7, text("torch/utils/data/dataloader.py(626): __next__"), 50003
            )
        for n, task in enumerate(rank.tasks):
            insert("CANN_API", task.launch, task.launch + 5 * US, 10000, 7, n, text("launch"))
            insert(
                "TASK",
                0,
                task.start,
                task.end,
                n,
                n,
                2,
                text("Notify Wait" if task.group else "KERNEL_AICORE"),
            )
            if task.group:
                insert(
                    "COMMUNICATION_OP",
                    text(operator_name(task)),
                    task.start,
                    task.end,
                    n,
                    text(task.group),
                    4,
                    ELEMENTS,
                )
            else:
                insert("COMPUTE_TASK_INFO", text(task.name), n)
        for start, end in rank.syncs:
            insert("CANN_API", start, end, 20000, 7, None, text("aclrtSynchronizeStream"))
        for value, number in strings.items():
            insert("STRING_IDS", number, value)
    return path


def output_folder(root, rank, stamp=20251127123437000):
    return root / f"node_{400 + rank}_{stamp}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"


def write_cluster(root, ranks, stamp=20251127123437000, **options):
    return [
        write_database(
            output_folder(root, rank.rank, stamp) / f"ascend_pytorch_profiler_{rank.rank}.db", rank, **options
        )
        for rank in ranks
    ]


def write_trace_view(root, rank):
    def stamp(time):
        return f"{time // US}.{time % US:03}"

    def span(name, pid, tid, start, end, **more):
        return {
            "ph": "X",
            "name": name,
            "pid": pid,
            "tid": tid,
            "ts": stamp(start),
            "dur": (end - start) / US,
        } | more

    def name(kind, pid, tid, value):
        return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": value}}

    events = [span(f"ProfilerStep#{n}", 1, 7, start, end, cat="cpu_op") for n, start, end in rank.steps]
    events += [span(LOADER, 1, 7, *load, cat="cpu_op") for load in rank.loads]
    events += [span("AscendCL@aclrtSynchronizeStream", 5, 7, *sync) for sync in rank.syncs]
    lanes = {group: 2 * n for n, group in enumerate(rank.groups())}
    for task in rank.tasks:
        place = (3, lanes[task.group]) if task.group else (2, 2)
        events.append(span("aclnn" + task.name, 1, 7, task.launch, task.launch + 5 * US, cat="cpu_op"))
        if task.group:
            events.append(
                span(
                    operator_name(task),
                    *place,
                    task.start,
                    task.end,
                    args={"count": ELEMENTS, "data_type": "FP32"},
                )
            )
            events.append(span("Notify_Wait", 3, place[1] + 1, task.start, task.end))
            events.append(span("Notify Wait", 2, 4, task.start, task.end, args={"Task Type": "Notify Wait"}))
            events.append(span("Communication", 4, 1, task.start, task.end))
        else:
            events.append(span(task.name, *place, task.start, task.end, args={"Task Type": "AI_CORE"}))
        flow = {"name": "torch_to_npu", "cat": "async_npu", "id": task.launch}
        events.append(flow | {"ph": "s", "pid": 1, "tid": 7, "ts": stamp(task.launch)})
        events.append(flow | {"ph": "f", "pid": place[0], "tid": place[1], "ts": stamp(task.start)})
    processes = ["Python", "Ascend Hardware", "HCCL", "Overlap Analysis", "CANN"]
    events += [name("process_name", pid, 0, process) for pid, process in enumerate(processes, 1)]
    events.append(name("thread_name", 4, 1, "Communication"))
    for lane in lanes.values():
        events += [
            name("thread_name", 3, lane, f"Group {lane // 2} Communication"),
            name("thread_name", 3, lane + 1, "Plane 0"),
        ]

    folder = output_folder(root, rank.rank)
    folder.mkdir(parents=True, exist_ok=True)
    (folder.parent / f"profiler_info_{rank.rank}.json").write_text("{}")
    (folder.parent / "profiler_metadata.json").write_text(
        json.dumps({"parallel_group_info": rank.group_info()})
    )
    (folder / "trace_view.json").write_text(json.dumps(events))
    return folder / "trace_view.json"


def write_kineto(root, rank, descriptions):
    def span(name, category, start, end, tid=7, **arguments):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 1,
            "tid": tid,
            "ts": (start - ORIGIN) / US,
            "dur": (end - start) / US,
            "args": arguments,
        }

    events = [span(f"ProfilerStep#{n}", "user_annotation", start, end) for n, start, end in rank.steps]
    events += [span(LOADER, "user_annotation", *load) for load in rank.loads]
    events += [span("cudaStreamSynchronize", "cuda_runtime", *sync) for sync in rank.syncs]
    for n, task in enumerate(rank.tasks, 1):
        events.append(
            span("cudaLaunchKernel", "cuda_runtime", task.launch, task.launch + 5 * US, correlation=n)
        )
        stream = 20 + int(task.group[-1]) if task.group else 2
        kernel = span(
            task.name, "kernel", task.start, task.end, stream, correlation=n, device=0, stream=stream
        )
        if task.group:
            kernel["name"] = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
            kernel["args"] |= {
                "Collective name": "allreduce",
                "dtype": "Float",
                "In msg nelems": ELEMENTS,
                "Out msg nelems": ELEMENTS,
                "Group size": 2,
                "Process Group Name": task.group[-1],
            }
        events.append(kernel)
    groups = [
        {"pg_name": name[-1], "pg_desc": descriptions.get(label, "undefined"), "pg_size": 2, "ranks": ranks}
        for name, (label, ranks) in rank.groups().items()
    ]
    info = {"backend": "nccl", "rank": rank.rank, "world_size": 4, "pg_config": groups}
    root.mkdir(exist_ok=True)
    trace = {
        "schemaVersion": 1,
        "distributedInfo": info,
        "baseTimeNanoseconds": ORIGIN,
        "traceEvents": events,
    }
    (root / f"rank{rank.rank}.json").write_text(json.dumps(trace))
