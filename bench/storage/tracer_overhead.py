"""What the I/O tracer adds to a call, in CPU time and in bytes, beside DFTracer.

    python -m venv dftracer-env && dftracer-env/bin/pip install dftracer
    python bench/storage/tracer_overhead.py --dftracer dftracer-env

Exits with status 1 if Laggard misses its limits.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

MOST_NANOSECONDS = 150
MOST_BYTES = 48
FILES = 1000
WORKLOADS = {"pread": "pread of 4 KiB", "sample": "open, fstat, read, close", "stat": "stat"}


@dataclass(frozen=True)
class Cost:
    added_ns: float
    bare_ns: float
    trace_bytes: float


def tracers(build: Path, dftracer: Path | None, data: Path, out: Path) -> dict[str, dict[str, str]]:
    ours = {"LD_PRELOAD": str(build / "lib/liblaggard_io.so"), "LAGGARD_IO": "1", "LAGGARD_DIR": str(out)}
    found = {"none": {}, "laggard": ours, "laggard, thread": ours | {"LAGGARD_IO_WRITER": "thread"}}
    if dftracer:
        library = next(dftracer.resolve().rglob("libdftracer_preload.so"))
        version = next(dftracer.rglob("dftracer-*.dist-info")).stem.removeprefix("dftracer-")
        found[f"dftracer {version}"] = {
            "LD_PRELOAD": str(library),
            "DFTRACER_ENABLE": "1",
            "DFTRACER_INIT": "PRELOAD",
            "DFTRACER_INC_METADATA": "1",
            "DFTRACER_DATA_DIR": str(data),
            "DFTRACER_LOG_FILE": str(out / "trace"),
        }
    return found


def measure(command: list[str], environment: dict[str, str], out: Path) -> Cost:
    done = subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True)
    added, bare, calls = map(float, done.stdout.split()[-3:])
    size = 0
    for trace in out.iterdir():
        size += trace.stat().st_size
        trace.unlink()
    return Cost(added, bare, size / calls)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--dftracer", type=Path, help="a virtual environment with dftracer")
    parser.add_argument("--batches", type=int, default=100, help="of 500 rounds each")
    parser.add_argument("--repeats", type=int, default=11)
    options = parser.parse_args()
    build = options.build.resolve()

    within_limits = True
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "datasets/imagenet/train"), Path(scratch, "out")
        data.mkdir(parents=True)
        out.mkdir()
        for index in range(FILES):
            (data / f"sample-{index}.bin").write_bytes(bytes(4096))
        print(f"{'workload':26}{'tracer':18}{'bare ns':>9}{'added ns':>10}{'bytes':>8}")
        for workload, label in WORKLOADS.items():
            command = [
                str(build / "bench/bin/io_calls"),
                workload,
                str(data),
                str(FILES),
                str(options.batches),
            ]
            floor = 0.0
            for name, environment in tracers(build, options.dftracer, data, out).items():
                costs = [measure(command, environment, out) for _ in range(options.repeats)]
                added = statistics.median(cost.added_ns for cost in costs) - floor
                if not environment:
                    floor = added  # what the C library itself adds to a bare system call
                    continue
                bare = statistics.median(cost.bare_ns for cost in costs)
                size = statistics.median(cost.trace_bytes for cost in costs)
                seen = f"{added:10.0f}{size:8.1f}" if size >= 1 else f"{'not traced':>18}"
                print(f"{label:26}{name:18}{bare:9.0f}{seen}")
                if name.startswith("laggard"):
                    within_limits &= added <= MOST_NANOSECONDS and 1 <= size <= MOST_BYTES
    return 0 if within_limits else 1


if __name__ == "__main__":
    sys.exit(main())
