"""CUDA calls that change what the device's timeline may do or mean."""

from collections.abc import Callable
from typing import Any

import torch

from .phases import loop
from .safety import guarded, is_traced, patch

Function = Callable[..., Any]


@guarded
def _begin_wait(stream: Any) -> int | None:
    return loop.device.begin_wait(stream) if loop.device else None


@guarded
def _resume(activity: int | None) -> None:
    if loop.device:
        loop.device.resume(activity)


def _wrap_wait_event(function: Function) -> Function:
    """FSDP runs its collectives on streams of its own, and waits for them this way."""

    def wait_event(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_traced() or loop.device is None:
            return function(self, *args, **kwargs)
        activity = _begin_wait(self)
        result = function(self, *args, **kwargs)
        _resume(activity)
        return result

    return wait_event


def _count_captures(change: int) -> Callable[[Function], Function]:
    """While any stream captures a graph, even a query of an event on another would spoil the capture."""

    def wrap(function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if loop.device:
                loop.device.captures = max(loop.device.captures + change, 0)
            return function(*args, **kwargs)

        return call

    return wrap


def install() -> None:
    patch(torch.cuda.Stream, "wait_event", _wrap_wait_event)
    patch(torch.cuda.CUDAGraph, "capture_begin", _count_captures(+1))
    patch(torch.cuda.CUDAGraph, "capture_end", _count_captures(-1))
