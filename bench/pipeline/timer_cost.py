"""The cost of the step timer beside that of Paddle's, in one process.

    python -m venv /tmp/paddle && /tmp/paddle/bin/pip install paddlepaddle setuptools
    PYTHONPATH=build/python /tmp/paddle/bin/python bench/pipeline/timer_cost.py

The environment's Python must be the version that Laggard was built for.
"""

import argparse
import contextlib
import importlib
import io
import statistics
import tempfile
import time
from collections.abc import Callable

import laggard

LOG_EVERY = 100


def timed(
    steps: int,
    before_reader: Callable[[], object],
    after_reader: Callable[[], object],
    step: Callable[[int], object],
    step_info: Callable[[str], object],
) -> float:
    """The CPU nanoseconds of a step that does nothing but time itself, and logs now and then."""
    start = time.process_time_ns()
    for _ in range(steps // LOG_EVERY):
        for _ in range(LOG_EVERY):
            before_reader()
            after_reader()
            step(32)
        step_info("images")
    return (time.process_time_ns() - start) / steps


def paddle_timer(steps: int) -> float:
    profiler = importlib.import_module("paddle.profiler")
    # Paddle's DataLoader makes the reader calls on this object.
    reader = importlib.import_module("paddle.profiler.timer").benchmark()
    with profiler.Profiler(timer_only=True) as timer:
        return timed(steps, reader.before_reader, reader.after_reader, timer.step, timer.step_info)


def laggard_timer(steps: int) -> float:
    with laggard.Timer() as timer:
        return timed(steps, timer.before_reader, timer.after_reader, timer.step, timer.step_info)


def laggard_timer_recording(steps: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        laggard.start_recording(folder)
        try:
            return laggard_timer(steps)
        finally:
            laggard.stop_recording()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    subjects = {
        f"Paddle {importlib.import_module('paddle').__version__}": paddle_timer,
        "Laggard": laggard_timer,
        "Laggard, recording": laggard_timer_recording,
    }
    with contextlib.redirect_stdout(io.StringIO()):
        rounds = [[measure(options.steps) for measure in subjects.values()] for _ in range(options.rounds)]
    for index, name in enumerate(subjects):
        cost = statistics.median(costs[index] for costs in rounds)
        ratio = statistics.median(costs[index] / costs[0] for costs in rounds)
        print(f"{name:20} {cost:7.0f} ns a step, {ratio:.2f} of Paddle's")


if __name__ == "__main__":
    main()
