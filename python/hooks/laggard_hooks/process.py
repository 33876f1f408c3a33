"""The process around the training loop: its rank, its pauses and its end."""

import atexit
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from . import abi, collectives, dispatcher, groups
from .phases import loop
from .safety import guarded, patch

_COLLECTION = abi.intern("garbage collection", abi.PAUSE)
# Python collects its youngest objects many times a step; those would fill the record.
_SHORTEST_PAUSE_NS = 1_000_000

Function = Callable[..., Any]
_collection_start = 0


def _on_collection(stage: str, _details: dict[str, int]) -> None:
    global _collection_start
    now = time.monotonic_ns()
    if stage == "start":
        _collection_start = now
    elif now - _collection_start >= _SHORTEST_PAUSE_NS and loop.has_begun:
        abi.end_at(abi.begin_at(_COLLECTION, _collection_start), now)


@guarded
def _on_default_group(group: Any) -> None:
    groups.forget()
    if group is None:
        collectives.finish_callbacks()
    elif isinstance(group, torch.distributed.ProcessGroup):
        rank, world_size = group.rank(), group.size()
        if os.environ.get("RANK") != str(rank):
            # For spawned loader workers, which know only their environment.
            os.environ.update(LAGGARD_RANK=str(rank), LAGGARD_WORLD_SIZE=str(world_size))
        abi.set_rank(rank, world_size)
        dispatcher.install()


def _wrap_default_group(function: Function) -> Function:
    def update_default_group(group: Any) -> None:
        function(group)
        _on_default_group(group)

    return update_default_group


@guarded
def _on_exit() -> None:
    """Unless an exception ended the job, the recorder's own exit handler learns the status later."""
    if _on_collection in gc.callbacks:
        gc.callbacks.remove(_on_collection)
    collectives.finish_callbacks()
    error = getattr(sys, "last_value", None)
    if loop.device and error is None:
        loop.device.read()
    if error is not None:
        abi.close(abi.encode(": ".join([type(error).__name__, *str(error).splitlines()[:1]])))


def _wrap_exit(function: Function) -> Function:
    """Forked children of multiprocessing, loader workers among them, leave this way."""

    def exit_at_once(status: int) -> None:
        abi.close(abi.encode(f"exit status {status}") if status else None)
        function(status)

    return exit_at_once


def _forget_parent() -> None:
    loop.forget_parent()
    collectives.forget_parent()
    groups.forget()


def install() -> None:
    gc.callbacks.append(_on_collection)
    atexit.register(_on_exit)
    patch(os, "_exit", _wrap_exit)
    os.register_at_fork(after_in_child=_forget_parent)
    if torch.distributed.is_available():
        patch(torch.distributed.distributed_c10d, "_update_default_pg", _wrap_default_group)
