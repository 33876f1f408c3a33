"""A step timer for any training loop. docs/step-timer.md is its manual."""

import contextlib
import itertools
import time
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, SupportsFloat, TypedDict, TypeVar

from . import _native

__all__ = ["TimedIterable", "TimedStep", "Timer", "TimerHook", "TimerRow", "TimerSummary"]

T = TypeVar("T")
_CORE: Any = _native


class TimerRow(TypedDict):
    avg: float
    max: float
    min: float
    p50: float
    p90: float
    p99: float


class TimerSummary(TypedDict, total=False):
    """The steps after the warm-up. Costs are seconds a step. What was not measured is absent."""

    steps: int
    reader_cost: TimerRow
    batch_cost: TimerRow
    ips: TimerRow
    ips_unit: str
    reader_ratio_percent: float


class TimedStep(NamedTuple):
    number: int
    reader_cost: float
    batch_cost: float
    num_samples: float | None


class TimerHook:
    """Override what you need. Hooks run in the order they were added, and are silent during a pause."""

    def begin(self, timer: "Timer") -> None: ...
    def before_reader(self, timer: "Timer") -> None: ...
    def after_reader(self, timer: "Timer") -> None: ...
    def after_step(self, timer: "Timer", step: TimedStep) -> None: ...
    def end(self, timer: "Timer") -> None: ...


class Timer:
    """Times the steps of a loop and their waits for data. As a context manager, it starts and stops.

    `warmup` steps are left out of the summary. `clock` gives seconds. `unit` is what `step` counts.
    """

    def __init__(
        self,
        warmup: int = 10,
        clock: Callable[[], float] = time.perf_counter,
        *,
        unit: str = "samples",
        hooks: Iterable[TimerHook] = (),
    ) -> None:
        # perf_counter is the steady clock, which the core reads without a call into Python.
        self._core = _CORE.Timer(warmup, unit, None if clock is time.perf_counter else clock)
        self._hooks = list(hooks)

    def __enter__(self) -> "Timer":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def add_hook(self, hook: TimerHook) -> None:
        self._hooks.append(hook)

    def start(self) -> None:
        """Starts afresh. A timer that this thread started earlier stands still until this one stops."""
        self._core.start()
        for hook in self._hooks:
            hook.begin(self)

    def before_reader(self, dataset: Hashable = None) -> None:
        """Starts the wait for a batch. Name the `dataset` if the loop reads more than one."""
        if self._hooks:
            self._begin_read(_named_key(dataset))
        else:
            self._core.before_reader(0 if dataset is None else _named_key(dataset))

    def after_reader(self, exhausted: bool = False) -> None:
        """Ends the wait. `exhausted` says that the dataset had no more batches."""
        self._core.after_reader(exhausted)
        if self._hooks and self._core.measuring():
            for hook in self._hooks:
                hook.after_reader(self)

    def step(self, num_samples: SupportsFloat | None = None) -> None:
        """Ends a step. If no step gives `num_samples`, the speed is in steps/s."""
        if not self._hooks:
            self._core.step(num_samples)
        elif fields := self._core.timed_step(num_samples):
            step = TimedStep(*fields)
            for hook in self._hooks:
                hook.after_step(self, step)

    def step_info(self, unit: str | None = None) -> str:
        """The means since the last call, warm-up included. The summary takes on the `unit`."""
        return str(self._core.step_info(unit or ""))

    def summary(self) -> TimerSummary:
        summary: TimerSummary = self._core.summary()
        return summary

    def perf_summary(self) -> str:
        """The table that `stop` prints; empty if no step came after the warm-up."""
        return str(self._core.perf_summary())

    def stop(self, *, quiet: bool = False) -> None:
        """Stops and, unless `quiet`, prints the Perf Summary."""
        if not self._core.running():
            return
        self._core.finish()
        for hook in self._hooks:
            hook.end(self)
        if not quiet:
            print(self.perf_summary(), end="", flush=True)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves out the time, reads and steps of a block."""
        self._core.pause()
        try:
            yield
        finally:
            self._core.resume()

    def wrap(self, batches: Iterable[T] | AsyncIterable[T], dataset: Hashable = None) -> "TimedIterable[T]":
        """`batches`, with each read timed. Loaders of one `.dataset`, or given one name, count as one."""
        key = _object_key(getattr(batches, "dataset", batches)) if dataset is None else _named_key(dataset)
        return TimedIterable(self, batches, key)

    def _begin_read(self, key: int) -> None:
        if self._hooks and self._core.measuring():
            for hook in self._hooks:
                hook.before_reader(self)
        self._core.before_reader(key)


class TimedIterable(Generic[T]):
    """Stands in for a loader: its length and attributes are the loader's, and it can be read again."""

    def __init__(self, timer: Timer, batches: Any, key: int) -> None:
        self._timer = timer
        self._batches = batches
        self._key = key

    def __len__(self) -> int:
        return len(self._batches)

    def __bool__(self) -> bool:
        return bool(self._batches)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying and pickling ask before __init__ has run.
            raise AttributeError(name)
        return getattr(self._batches, name)

    def __next__(self) -> T:
        return self._read(self._batches.__next__)

    def __iter__(self) -> Iterator[T]:
        return _Reads(self)

    async def __aiter__(self) -> AsyncIterator[T]:
        batches = aiter(self._batches)
        while True:
            exhausted = False
            self._timer._begin_read(self._key)
            try:
                batch = await anext(batches)
            except StopAsyncIteration:
                exhausted = True
                return
            finally:
                self._timer.after_reader(exhausted)
            yield batch

    def _read(self, fetch: Callable[[], T]) -> T:
        exhausted = False
        self._timer._begin_read(self._key)
        try:
            return fetch()
        except StopIteration:
            exhausted = True
            raise
        finally:
            self._timer.after_reader(exhausted)


class _Reads(Generic[T]):
    """Unlike a generator, it keeps no batch alive, and goes on after a read that raised."""

    def __init__(self, source: TimedIterable[T]) -> None:
        self._source = source
        self._fetch: Callable[[], T] | None = None

    def __iter__(self) -> "_Reads[T]":
        return self

    def __next__(self) -> T:
        return self._source._read(self._fetch or self._start)

    def _start(self) -> T:
        """Starting the loader's workers is part of the first wait."""
        batches: Iterator[T] = iter(self._source._batches)
        self._fetch = batches.__next__
        return self._fetch()


_next_key = itertools.count(1)
_keys_by_id: dict[int, int] = {}


def _named_key(name: Hashable) -> int:
    return 0 if name is None else hash(name) % 2**63 + 2**63


def _object_key(dataset: object) -> int:
    """The same for one object, and never that of a dead one, whose id may come back."""
    if id(dataset) not in _keys_by_id:
        try:
            weakref.finalize(dataset, _keys_by_id.pop, id(dataset), None)
        except TypeError:  # A list's death cannot be seen, so each wrapping of it is a dataset of its own.
            return next(_next_key)
        _keys_by_id[id(dataset)] = next(_next_key)
    return _keys_by_id[id(dataset)]
