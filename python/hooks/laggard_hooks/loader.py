"""DataLoader: the loop's wait for it, its passes over the data, and the work inside its workers."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import dataloader
from torch.utils.data._utils import fetch, worker

from . import abi
from .phases import loop, thread, timed
from .safety import guarded, is_traced, patch, stand_in

_WAIT = abi.intern("loader wait", abi.INPUT)
_START = abi.intern("loader start-up", abi.INPUT)
_PASS = abi.intern("loader pass", abi.PASS)
_WORKER_START = abi.intern("worker start-up", abi.BACKGROUND)
_FETCH = abi.intern("fetch")
_COLLATE = abi.intern("collate")

Function = Callable[..., Any]


class _Pass:
    """From an iterator's first batch until it is exhausted, restarted or dropped."""

    def __init__(self) -> None:
        self.span = abi.begin(_PASS)
        self.backwards_before = loop.backwards
        self.samples = 0

    def __del__(self) -> None:
        if abi is None or loop is None:  # The interpreter is shutting down.
            return
        abi.end(self.span)
        if loop.backwards == self.backwards_before:  # An evaluation's samples are no step's.
            loop.samples = max(loop.samples - self.samples, 0)


_passes: weakref.WeakKeyDictionary[Any, _Pass] = weakref.WeakKeyDictionary()
_worker_start = 0


def _batch_size(iterator: Any, batch: Any) -> int:
    """The sampler's, or less if the batch's first tensor is shorter. 0 if unknown."""
    size = getattr(getattr(iterator, "_index_sampler", None), "batch_size", None)
    if not isinstance(size, int):
        return 0
    for _ in range(3):
        if type(batch) is torch.Tensor:
            return min(size, batch.shape[0]) if batch.dim() else size
        if type(batch) not in (list, tuple, dict) or not batch:
            break
        batch = next(iter(batch.values() if type(batch) is dict else batch))
    return size


@guarded
def _begin_batch(iterator: Any) -> None:
    if iterator not in _passes:
        _passes[iterator] = _Pass()


@guarded
def _count_batch(iterator: Any, batch: Any) -> None:
    size = _batch_size(iterator, batch)
    loop.samples += size
    if current := _passes.get(iterator):
        current.samples += size


@guarded
def _end_pass(iterator: Any) -> None:
    if isinstance(iterator, dataloader._BaseDataLoaderIter):
        _passes.pop(iterator, None)


def _wrap_next(function: Function) -> Function:
    def next_batch(self: Any) -> Any:
        if is_traced() or thread.busy:
            return function(self)
        _begin_batch(self)
        phase = loop.begin(_WAIT)
        try:
            thread.busy = True
            batch = function(self)
        except StopIteration:
            loop.end(phase)
            _end_pass(self)
            raise
        except BaseException as error:
            loop.end(phase, error)
            raise
        finally:
            thread.busy = False
        loop.end(phase)
        _count_batch(self, batch)
        return batch

    return next_batch


def _wrap_iter(function: Function) -> Function:
    start = stand_in(function, timed(_START)(function))

    def begin_iteration(self: Any) -> Any:
        if not is_traced():
            _end_pass(getattr(self, "_iterator", None))  # Persistent workers reuse their iterator.
        return start(self)

    return begin_iteration


def _collate(function: Function, samples: Any) -> Any:
    span = abi.begin(_COLLATE)
    try:
        return function(samples)
    finally:
        abi.end(span)


def _wrap_fetch(function: Function) -> Function:
    def fetch_batch(self: Any, *args: Any, **kwargs: Any) -> Any:
        global _worker_start
        if is_traced():
            return function(self, *args, **kwargs)
        if _worker_start:
            abi.end(_worker_start)
            _worker_start = 0
        # Only for this call, so that a loader that is pickled still holds the job's own function.
        collate = self.collate_fn
        span = abi.begin(_FETCH)
        try:
            self.collate_fn = functools.partial(_collate, collate)
            return function(self, *args, **kwargs)
        finally:
            self.collate_fn = collate
            abi.end(span)

    return fetch_batch


def _wrap_worker(function: Function) -> Function:
    def run_worker(*args: Any, **kwargs: Any) -> Any:
        global _worker_start
        abi.set_helper()
        loop.is_worker = thread.busy = True
        _worker_start = abi.begin(_WORKER_START)
        return function(*args, **kwargs)

    return run_worker


def install() -> None:
    patch(dataloader.DataLoader, "__iter__", _wrap_iter)
    patch(dataloader._BaseDataLoaderIter, "__next__", _wrap_next)
    patch(fetch._MapDatasetFetcher, "fetch", _wrap_fetch)
    patch(fetch._IterableDatasetFetcher, "fetch", _wrap_fetch)
    patch(worker, "_worker_loop", _wrap_worker)
