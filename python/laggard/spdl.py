"""Measures SPDL pipelines. docs/pipelines.md is its manual."""

import contextlib
import functools
import importlib
import logging
import re
import threading
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Any

from . import _native
from .pipeline import Pipeline, Stage, StageStats, _measure_async_queue, size_of

__all__ = ["install", "instrument"]

OnReport = Callable[[list[StageStats]], object]
Size = Callable[[Any], float | None]


class _Measured:
    """The meters of one SPDL pipeline. They run from its first stage's start to its last one's end."""

    def __init__(self, make_pipeline: Callable[[], Pipeline]) -> None:
        self._make_pipeline = make_pipeline
        self._pipeline: Pipeline | None = None
        self._stages: dict[tuple[str, str], Stage] = {}
        self._running = 0

    def stage(self, info: Any) -> Stage:
        key = (str(info.stage_id), info.stage_name)
        if key not in self._stages:
            self._pipeline = self._pipeline or self._make_pipeline()
            position = re.match(r"\d+", key[0])
            self._stages[key] = self._pipeline.add_stage(
                info.stage_name, info.concurrency or 1, int(position[0]) if position else None
            )
        return self._stages[key]

    def watch(self, queue: Any, *, get_blocks: bool) -> None:
        """Measures the queue from the start of its stage, which may be long after the pipeline was built."""
        stage_hook = queue.stage_hook

        @contextlib.asynccontextmanager
        async def measured_stage_hook() -> AsyncIterator[None]:
            stage = self.stage(queue.info)
            _measure_async_queue(queue, stage, get_blocks=get_blocks)
            self._running += 1
            try:
                async with stage_hook():
                    yield
            finally:
                stage.end_of_input()
                self._running -= 1
                if self._running == 0 and self._pipeline:
                    try:
                        self._pipeline.close()
                    except Exception:  # SPDL would take it for the stage's own failure.
                        logging.getLogger(__name__).exception("a pipeline's report failed")

        queue.stage_hook = measured_stage_hook


class _Adapter:
    """Finds the meters of each pipeline that SPDL builds."""

    def __init__(
        self,
        name: str | None,
        interval: float,
        on_report: OnReport | None,
        size: Size,
    ) -> None:
        self.configure(interval, on_report, size)
        self._name = name
        self._lock = threading.Lock()
        self._pipelines: weakref.WeakValueDictionary[int, _Measured] = weakref.WeakValueDictionary()

    def configure(self, interval: float, on_report: OnReport | None, size: Size) -> None:
        if not interval > 0:
            raise ValueError("interval must be more than 0 seconds")
        self._options: dict[str, Any] = {"interval": interval, "on_report": on_report}
        self._size = size

    def measured(self, info: Any) -> _Measured:
        name = str(info.pipeline_id) if self._name is None else self._name
        with self._lock:
            fresh = _Measured(functools.partial(Pipeline, name, **self._options))
            return self._pipelines.setdefault(info.pipeline_id, fresh)

    def hook(self, info: Any, inner: Any = None) -> Any:
        return _TaskHook(self.measured(info), info, self._size, inner)


class _TaskHook:
    """An SPDL task hook, around the one that the job would have had."""

    def __init__(self, measured: _Measured, info: Any, size: Size, inner: Any) -> None:
        self._measured = measured
        self._info = info
        self._size = size
        self._inner = inner

    def stage_hook(self) -> Any:
        return self._inner.stage_hook() if self._inner else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def task_hook(self, input_item: Any = None) -> AsyncIterator[None]:
        try:
            size = self._size(input_item)
        except Exception:  # SPDL would drop the item, and the function sees the items of every stage.
            size = None
        async with self._inner.task_hook(input_item) if self._inner else contextlib.nullcontext():
            with self._measured.stage(self._info).task(size):
                yield


def _import_spdl() -> Any:
    spdl = importlib.import_module("spdl.pipeline")
    if not hasattr(spdl, "StageInfo"):
        raise ImportError("this version of SPDL has no StageInfo; Laggard is tested with SPDL 0.8")
    return spdl


def instrument(
    name: str = "",
    *,
    interval: float = 10.0,
    on_report: OnReport | None = None,
    size: Size = size_of,
) -> dict[str, Any]:
    """The arguments that measure a pipeline: `builder.build(num_threads=8, **laggard.spdl.instrument())`.

    `size` gives the size of a task's input.
    """
    spdl = _import_spdl()
    adapter = _Adapter(name, interval, on_report, size)
    # SPDL serves training from a copy of the sink unless its class is a foreign one; then the waits are real.
    foreign = type("MeasuredQueue", (spdl.AsyncQueue,), {})

    def make_queue(info: Any, **options: Any) -> Any:
        queue = foreign(info, **options)
        adapter.measured(info).watch(queue, get_blocks=True)
        return queue

    return {"queue_class": make_queue, "task_hook_factory": lambda info: [adapter.hook(info)]}


_installed: _Adapter | None = None


def install(
    *,
    interval: float = 10.0,
    on_report: OnReport | None = None,
    size: Size = size_of,
) -> None:
    """Measures every pipeline built from now on with SPDL's default queues and hooks, which keep working.

    It also marks the training loop's waits for those pipelines in the recording. A later call only
    changes the settings.
    """
    global _installed
    if _installed:
        _installed.configure(interval, on_report, size)
        return
    spdl = _import_spdl()
    config = importlib.import_module("spdl.pipeline.config")
    adapter = _Adapter(None, interval, on_report, size)
    queue_class, hook_class = config.get_default_queue_class(), config.get_default_hook_class()
    get_item = spdl.Pipeline.get_item

    def make_queue(info: Any, **options: Any) -> Any:
        queue = queue_class(info, **options)
        copied = info.stage_name == "sink" and type(queue) in (spdl.AsyncQueue, spdl.StatsQueue)
        adapter.measured(info).watch(queue, get_blocks=not copied)
        return queue

    def make_hook(info: Any, **options: Any) -> Any:
        return adapter.hook(info, hook_class(info, **options) if hook_class else None)

    @functools.wraps(get_item)
    def marked_get_item(*arguments: Any, **options: Any) -> Any:
        # On another thread, one pipeline feeds the next.
        if threading.current_thread() is not threading.main_thread():
            return get_item(*arguments, **options)
        with _native.span("spdl.get_item", kind="input"):
            return get_item(*arguments, **options)

    config.set_default_queue_class(make_queue)
    config.set_default_hook_class(make_hook)
    spdl.Pipeline.get_item = marked_get_item
    _installed = adapter
