"""Writes the profiler traces of a made-up data-parallel GPU job, laid out as PyTorch writes them."""

import argparse
import gzip
import json
import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

LAYERS = 48
OPERATORS = ["linear", "layer_norm", "softmax", "bmm", "gelu", "dropout", "add", "mul"]
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{0}_functor<float>, "
    "at::Array<char*, 3> >(int, {0})"
)
STEP_US = 120_000
START_US = 1_700_000_000_000_000


def interval(category: str, name: str, lane: tuple[int, int], start: int, length: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {lane[0]}, "tid": {lane[1]},\n'
        f'    "ts": {start}, "dur": {length},\n    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow(phase: str, identity: int, lane: tuple[int, int], time: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {identity}, "pid": {lane[0]}, "tid": {lane[1]}, "ts": {time},\n'
        f'    "cat": "ac2g", "name": "ac2g"\n  }},\n'
    )


class Rank:
    def __init__(self, rank: int) -> None:
        self.random = random.Random(rank)
        self.thread = (40_000 + rank, 40_000 + rank)
        self.identity = 0
        self.host = self.device = START_US

    def operator(self, name: str, length: int) -> str:
        self.identity += 1
        width = self.random.choice([1024, 4096])
        args = (
            f'"External id": {self.identity},"Concrete Inputs": ["", "", "1"], '
            f'"Input type": ["c10::Half", "c10::Half", "Scalar"], '
            f'"Input Dims": [[2048, 4, {width}], [{width}], []], "Ev Idx": {self.identity - 1}'
        )
        return interval("cpu_op", name, self.thread, self.host, length, args)

    def kernel(self, name: str, stream: int, end: int | None = None) -> Iterator[str]:
        self.identity += 1
        ids = f'"External id": {self.identity}, "correlation": {self.identity}'
        start = max(self.device, self.host + 9) + self.random.randint(1, 3)
        self.device = end or start + self.random.randint(60, 130)
        args = (
            f'{ids},\n      "queued": 0, "device": 0, "context": 1, "stream": {stream},\n'
            f'      "registers per thread": 32, "shared memory": 0, '
            f'"blocks per SM": 75.85, "warps per SM": 303.4,\n'
            f'      "grid": [8192, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 100'
        )
        yield interval("kernel", name, (0, stream), start, self.device - start, args)
        yield flow("f", self.identity, (0, stream), start)
        yield interval(
            "cuda_runtime", "cudaLaunchKernel", self.thread, self.host + 2, 6, f'{ids}, "cbid": 211'
        )
        yield flow("s", self.identity, self.thread, self.host + 2)

    def step(self, number: int) -> Iterator[str]:
        self.host = start = START_US + number * STEP_US
        yield interval(
            "user_annotation", f"ProfilerStep#{number}", self.thread, start, STEP_US, '"Ev Idx": 0'
        )
        for _ in range(2 * LAYERS):
            for name in OPERATORS:
                self.host += self.random.randint(3, 12)
                yield self.operator(f"aten::{name}", 50)
                for inner in ("view", "empty", "as_strided"):
                    self.host += self.random.randint(1, 4)
                    yield self.operator(f"aten::{inner}", 1)
                    self.host += 2
                yield from self.kernel(KERNEL.format(name), 7)
                self.host += 45
        yield from self.kernel("ncclKernel_AllReduce_RING_LL_Sum_half(ncclWork*)", 20, start + STEP_US - 500)


def write_rank(folder: Path, rank: int, world: int, size: int) -> None:
    job = Rank(rank)
    header = {
        "schemaVersion": 1,
        "deviceProperties": [{"id": 0, "name": "made-up GPU"}],
        "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": world},
    }
    # Every rank writes the same number of steps, whatever its random digits add up to.
    steps = max(1, round(size / len("".join(Rank(0).step(0)))))
    with gzip.open(folder / f"rank{rank}.json.gz", "wt", compresslevel=6) as file:
        file.write(json.dumps(header)[:-1] + ',\n  "traceEvents": [\n')
        for number in range(steps):
            file.write("".join(job.step(number + 10)))
        file.write(
            f'  {{"name": "Record Window End", "ph": "i", "s": "g", '
            f'"pid": "", "tid": "", "ts": {job.device}}}\n]}}\n'
        )


def make_traces(folder: Path, ranks: int, megabytes: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        for done in [
            pool.submit(write_rank, folder, rank, ranks, int(megabytes * 1e6)) for rank in range(ranks)
        ]:
            done.result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--megabytes", type=float, default=100, help="of JSON a rank")
    arguments = parser.parse_args()
    make_traces(arguments.folder, arguments.ranks, arguments.megabytes)
