"""The cost of a span from Python, beside an empty `with` and torch's own mark with no profiler running."""

import contextlib
import tempfile
import time
import timeit

import laggard
import torch

CALLS = 20_000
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
        for name, statement in STATEMENTS.items():
            times = timeit.repeat(statement, timer=time.thread_time, number=CALLS, repeat=9, globals=scope)
            print(f"{name:32} {sorted(times)[4] / CALLS * 1e9:6.0f} ns")
        laggard.stop_recording()


if __name__ == "__main__":
    main()
