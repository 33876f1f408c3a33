"""Measures the stages of a data pipeline, with threads or asyncio. docs/pipelines.md is its manual."""

import asyncio
import atexit
import functools
import inspect
import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from . import _native

__all__ = ["AsyncQueue", "Pipeline", "Queue", "Stage", "StageStats", "Task", "size_of"]

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_CORE: Any = _native
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageStats:
    """One stage over one interval. Times are seconds. What was not measured is None."""

    stage: str
    position: int
    concurrency: int
    seconds: float
    tasks: int
    failures: int
    task_seconds: float | None
    task_p90_seconds: float | None
    task_p99_seconds: float | None
    item_size: float | None
    size_correlation: float | None
    items_per_second: float | None
    readiness: float | None
    put_wait_seconds: float | None
    get_wait_seconds: float | None
    line: str = field(repr=False)

    def __str__(self) -> str:
        return self.line


def size_of(item: object) -> float | None:
    """The bytes of a buffer, an array or a tensor; None for anything else."""
    if isinstance(item, bytes | bytearray):
        return len(item)
    try:
        size = getattr(item, "nbytes", None)
    except Exception:  # Sparse and lazy tensors raise.
        return None
    return size if isinstance(size, int) else None


class Task:
    """Times a block. It counts as failed if an Exception leaves it, and not at all if it is cancelled."""

    __slots__ = ("_core", "_start", "failed", "size")

    def __init__(self, stage: "Stage", size: float | None) -> None:
        self._core = stage._core
        self.size = size
        self.failed = False

    def __enter__(self) -> "Task":
        self._start = self._core.now()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or (issubclass(kind, Exception) and kind not in (StopIteration, StopAsyncIteration)):
            self._core.record_task(self._core.now() - self._start, self.size, self.failed or kind is not None)


class Stage:
    """A step of a pipeline. As a decorator, it times each call of a function or a coroutine function."""

    def __init__(self, core: Any, name: str) -> None:
        self._core = core
        self.name = name

    def task(self, size: float | None = None) -> Task:
        """Times a `with` block. Set the result's `size` or `failed` inside it if they are known only then."""
        return Task(self, size)

    def __call__(self, function: F) -> F:
        """The item's size is that of the first argument that has one, or else of the result."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator does its work after the call: use `with stage.task():` inside it")

        def task_for(arguments: tuple[Any, ...]) -> Task:
            return Task(self, next((size for size in map(size_of, arguments) if size is not None), None))

        def sized(task: Task, result: T) -> T:
            if task.size is None:
                task.size = size_of(result)
            return result

        @functools.wraps(function)
        def timed(*arguments: Any, **options: Any) -> Any:
            with task_for(arguments) as task:
                return sized(task, function(*arguments, **options))

        @functools.wraps(function)
        async def timed_coroutine(*arguments: Any, **options: Any) -> Any:
            with task_for(arguments) as task:
                return sized(task, await function(*arguments, **options))

        return cast(F, timed_coroutine if inspect.iscoroutinefunction(function) else timed)

    def end_of_input(self) -> None:
        """Says that no more items will come, so that an empty queue is no longer a stall."""
        self._core.end_of_input()


class Pipeline:
    """The stages of one data pipeline. A thread reports them every `interval` seconds until `close`.

    Reports go to the recording, if there is one, and to `on_report`. With an interval of 0 there is no
    thread, and you call `report`. `name` tells a process's pipelines apart.
    """

    def __init__(
        self,
        name: str = "",
        *,
        interval: float = 10.0,
        on_report: Callable[[list[StageStats]], object] | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        if not (math.isfinite(interval) and interval >= 0):
            raise ValueError("interval must be 0 or more seconds")
        self._core = _CORE.Pipeline(name, None if clock is time.perf_counter else clock)
        self._on_report = on_report
        self._closed = threading.Event()
        if interval > 0:
            atexit.register(self.close)
            threading.Thread(target=self._tick, args=(interval,), name="laggard-stages", daemon=True).start()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_stage(self, name: str, concurrency: int = 0, position: int | None = None) -> Stage:
        """Add stages in their order, or give positions: the last feeds training."""
        return Stage(self._core.add_stage(name, concurrency, position), name)

    def report(self) -> list[StageStats]:
        """Ends the interval. A forked child reports nothing."""
        return self._publish(self._core.report())

    def close(self) -> None:
        """Reports once more, and stops."""
        self._closed.set()
        atexit.unregister(self.close)
        self._publish(self._core.close())

    def _publish(self, stages: list[dict[str, Any]]) -> list[StageStats]:
        report = [StageStats(**fields) for fields in stages]
        if report and self._on_report:
            self._on_report(report)
        return report

    def _tick(self, interval: float) -> None:
        while not self._closed.wait(min(interval, threading.TIMEOUT_MAX)):
            try:
                self.report()
            except Exception:
                _LOG.exception("a pipeline's report failed")


class Queue(queue.Queue[T]):
    """A `queue.Queue` at the exit of a stage. With a `maxsize` of 1, readiness never reaches 1."""

    def __init__(self, stage: Stage, maxsize: int = 2) -> None:
        super().__init__(maxsize)
        self._stage = stage._core
        self._stage.queue_changed(False, 0)

    def put(self, item: T, block: bool = True, timeout: float | None = None) -> None:
        succeeded = False
        self._stage.begin_put()
        try:
            super().put(item, block, timeout)
            succeeded = True
        finally:
            self._stage.end_put(succeeded)

    def get(self, block: bool = True, timeout: float | None = None) -> T:
        succeeded = False
        self._stage.begin_get()
        try:
            item = super().get(block, timeout)
            succeeded = True
            return item
        finally:
            self._stage.end_get(succeeded)

    # The base class calls these two under its lock.
    def _put(self, item: T) -> None:
        super()._put(item)
        self._stage.queue_changed(True, 0)

    def _get(self) -> T:
        item = super()._get()
        self._stage.queue_changed(self._qsize() > 0, 1)
        return item


class AsyncQueue(asyncio.Queue[T]):
    """An `asyncio.Queue` at the exit of a stage."""

    def __init__(self, stage: Stage, maxsize: int = 2) -> None:
        super().__init__(maxsize)
        _measure_async_queue(self, stage)


def _measure_async_queue(target: Any, stage: Stage, *, get_blocks: bool = True) -> None:
    """Measures one asyncio queue in place, so that it may be of any subclass."""
    core = stage._core
    store, remove, put, get = target._put, target._get, target.put, target.get

    def measured_store(item: object) -> None:
        store(item)
        core.queue_changed(True, 0)

    def measured_remove() -> object:
        item = remove()
        core.queue_changed(target.qsize() > 0, 1)
        return item

    async def measured_put(item: object) -> None:
        succeeded = False
        core.begin_put()
        try:
            await put(item)
            succeeded = True
        finally:
            core.end_put(succeeded)

    async def measured_get() -> object:
        succeeded = False
        core.begin_get()
        try:
            item = await get()
            succeeded = True
            return item
        finally:
            core.end_get(succeeded)

    core.queue_changed(False, 0)
    target._put, target._get, target.put = measured_store, measured_remove, measured_put
    if get_blocks:
        target.get = measured_get
