"""The cost of a span from Python, beside an empty `with` and torch's own mark with no profiler running."""

import contextlib
import statistics
import tempfile
import time
import timeit

import laggard
import torch

CALLS = 20_000
ROUNDS = 31
STATEMENTS = {
    "laggard.span": "with laggard.span('decode'): pass",
    "laggard.span with a value": "with laggard.span('decode', size=3): pass",
    "laggard.span as a decorator": "decorated()",
    "contextlib.nullcontext": "with contextlib.nullcontext(): pass",
    "torch.profiler.record_function": "with torch.profiler.record_function('decode'): pass",
}


def main() -> None:
    names = {"laggard": laggard, "contextlib": contextlib, "torch": torch}
    scope = names | {"decorated": laggard.span("decode")(lambda: None)}
    with tempfile.TemporaryDirectory() as folder:
        laggard.start_recording(folder)
        timers = [timeit.Timer(it, timer=time.thread_time, globals=scope) for it in STATEMENTS.values()]
        # In turns, so that a change in the machine's load touches all alike.
        rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
        laggard.stop_recording()
    for name, times in zip(STATEMENTS, zip(*rounds, strict=True), strict=True):
        print(f"{name:32} {statistics.median(times) / CALLS * 1e9:6.0f} ns")


if __name__ == "__main__":
    main()
