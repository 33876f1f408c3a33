import asyncio
import queue
import threading

import pytest
from laggard import pipeline


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_a_decorated_stage_and_its_queue():
    clock = Clock()
    stages = pipeline.Pipeline(interval=0, clock=clock)
    stage = stages.add_stage("decode", concurrency=2)
    output = pipeline.Queue(stage, maxsize=0)

    @stage
    def decode(data):
        clock.now += len(data)
        return 1 / len(data)

    for size in range(1, 11):
        output.put(decode(bytes(size)))
    with pytest.raises(ZeroDivisionError):
        decode(b"")
    assert [output.get() for _ in range(10)][1] == 0.5
    with pytest.raises(queue.Empty):
        output.get_nowait()
    (stats,) = stages.report()
    assert (stats.tasks, stats.failures, stats.task_seconds, stats.item_size) == (11, 1, 5.5, 5.5)
    assert (stats.readiness, stats.items_per_second) == (54 / 55, 10 / 55)
    assert "explains the task time" in str(stats)


def test_asyncio_waits_are_booked_while_they_last():
    clock = Clock()
    stages = pipeline.Pipeline(interval=0, clock=clock)
    stage = stages.add_stage("download")

    @stage
    async def download():
        await asyncio.sleep(0)
        clock.now += 2
        return b"1234"

    async def main():
        output = pipeline.AsyncQueue(stage)
        getter = asyncio.create_task(output.get())
        await asyncio.sleep(0)
        clock.now += 10
        (stalled,) = stages.report()
        await output.put(await download())
        assert await getter == b"1234"
        cancelled = asyncio.create_task(stage(asyncio.sleep)(60))
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.gather(cancelled, return_exceptions=True)
        return stalled, *stages.report()

    stalled, moving = asyncio.run(main())
    assert (stalled.readiness, stalled.get_wait_seconds, stalled.task_seconds) == (0, 10, None)
    assert (moving.tasks, moving.task_seconds, moving.item_size, moving.get_wait_seconds) == (1, 2, 4, 2)


def test_the_thread_reports_a_stall_and_outlives_a_failing_callback():
    readiness, twice = [], threading.Event()

    def on_report(report):
        readiness.append(report[0].readiness)
        if len(readiness) == 1:
            raise RuntimeError("the dashboard is down")
        if readiness[-1] is not None:
            twice.set()

    with pipeline.Pipeline(interval=0.01, on_report=on_report) as stages:
        pipeline.Queue(stages.add_stage("stuck"))
        assert twice.wait(60)
    assert readiness[-1] == 0
    assert stages.report() == []
