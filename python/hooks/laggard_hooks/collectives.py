"""Each collective's launch and end, and the moment from which the rank waits for it."""

import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist

from . import abi, groups
from .device import Mark
from .phases import loop
from .safety import guarded

# From these files torch calls C++ that launches collectives and waits for them, out of Python's sight.
_WAITS_UNSEEN = ("torch/nn/parallel/distributed.py", "torch/distributed/utils.py")
_MOST_REMEMBERED = 4096
_engine: Any = torch.autograd.Variable._execution_engine


@dataclass(slots=True)
class _Launch:
    ticket: int
    operation: int
    blocking: bool
    on_device: bool
    arrival: Mark | None = None
    interrupted_activity: int | None = None
    # Set if nothing tells its end but the return of a wait for it.
    ends_at_wait: bool = False
    was_awaited: bool = False


@dataclass(frozen=True, slots=True)
class Signature:
    """Where a dispatcher operator has its arguments."""

    operation: int
    group: int
    peer: int | None
    async_op: int | None
    returns_work: bool


@dataclass
class _State:
    by_work: weakref.WeakKeyDictionary[Any, _Launch] = field(default_factory=weakref.WeakKeyDictionary)
    by_storage: dict[int, _Launch] = field(default_factory=dict)
    # While this lives, the caller is handed the same Python object, and so can be matched with its launch.
    latest_work: Any = None
    coalesced: list[_Launch] = field(default_factory=list)
    in_backward: list[_Launch] = field(default_factory=list)
    uses_ddp: bool = False
    watched_task: int = -1
    drained_task: int | None = None
    callbacks: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)


_state = _State()


def _tensors(argument: Any) -> list[Any]:
    if not isinstance(argument, list):
        return [argument]
    return argument[0] if argument and isinstance(argument[0], list) else argument


@guarded
def before_launch(signature: Signature, args: tuple[Any, ...], caller: str) -> _Launch | None:
    buffers = [_tensors(argument) for argument in args[: signature.group]]
    first = next((tensors[0] for tensors in buffers if tensors), None)
    if first is None or first.is_meta or type(first).__name__ == "FakeTensor":
        return None
    group = groups.find(args[signature.group])
    on_device = False
    if first.is_cuda:
        if signature.operation != abi.BARRIER:  # A barrier's device may be a guess.
            loop.use_device(first.device)
        if loop.device.capturing() if loop.device else torch.cuda.is_current_stream_capturing():
            return None
        on_device = group.runs_on_device and loop.device is not None

    peer, channel = -1, None
    if signature.operation in (abi.SEND, abi.RECEIVE):
        if signature.peer is not None and 0 <= args[signature.peer] < len(group.ranks):
            peer = group.ranks[args[signature.peer]]
        channel = signature.operation, peer
    sequence = group.sequences.get(channel, 0)
    group.sequences[channel] = sequence + 1

    # The dispatcher leaves out trailing arguments that have their default, which for async_op is True.
    index = signature.async_op
    synchronous = not signature.returns_work or (index is not None and index < len(args) and not args[index])
    from_ddp = caller.endswith(_WAITS_UNSEEN)
    _state.uses_ddp |= from_ddp
    blocking = synchronous or (from_ddp and not loop.in_backward)
    size = max(sum(tensor.numel() * tensor.element_size() for tensor in tensors) for tensors in buffers)
    flags = (abi.BLOCKING if blocking else 0) | (abi.ON_DEVICE if on_device else 0)
    size = 0 if signature.operation == abi.BARRIER else size
    ticket = abi.collective_begin(group.ticket, signature.operation, sequence, size, peer, flags)
    launch = _Launch(ticket, signature.operation, blocking, on_device)
    launch.ends_at_wait = not on_device and (channel is not None or (first.is_cuda and group.runs_on_device))
    if loop.device and on_device:
        launch.arrival, launch.interrupted_activity = loop.device.arrive(synchronous)
    if not blocking:
        _remember(launch, buffers[0])
    return launch


def _remember(launch: _Launch, outputs: list[Any]) -> None:
    if len(_state.by_storage) > _MOST_REMEMBERED:
        _state.by_storage.clear()
    for tensor in outputs:
        if not tensor.is_sparse:
            _state.by_storage[tensor.untyped_storage().data_ptr()] = launch
    if not loop.in_backward:
        return
    task = torch._C._current_graph_task_id()
    if _state.drained_task is not None and task in (-1, _state.drained_task):
        abi.collective_await(launch.ticket)
        return
    _state.in_backward.append(launch)
    if task not in (-1, _state.watched_task):
        # DDP queues its wait after it has launched its last bucket, so this runs just before that wait.
        _state.watched_task, _state.drained_task = task, None
        _engine.queue_callback(_end_own_backward)


@guarded
def _end_own_backward() -> None:
    _state.drained_task = _state.watched_task
    unawaited = [launch for launch in _state.in_backward if not launch.was_awaited]
    for launch in unawaited:
        abi.collective_await(launch.ticket)
    if unawaited and loop.device:
        loop.device.begin_wait()


@guarded
def after_launch(launch: _Launch, result: Any) -> None:
    boxed = result[-1] if isinstance(result, tuple) else result
    work = None if boxed is None else dist.Work.unbox(boxed)
    if launch.on_device:
        _follow_on_device(launch, work)
    elif work is None:
        abi.collective_end(launch.ticket)
    elif not launch.ends_at_wait:
        launch.ends_at_wait = not _on_completion(work, _Completion(launch.ticket))
    if work is not None and (launch.ends_at_wait or not launch.blocking):
        _state.by_work[work] = launch
        _state.latest_work = work


def _follow_on_device(launch: _Launch, work: Any) -> None:
    device = loop.device
    assert device
    if work is None and launch.blocking:  # It ran on the current stream.
        device.complete(launch.ticket, launch.arrival)
    elif work is None:  # It is part of a batch, which has one handle.
        launch.ends_at_wait = True
        _state.coalesced.append(launch)
    else:
        # NCCL runs the callback at once, on a stream that waits for the collective.
        def mark_end(_future: Any) -> None:
            _complete_on_device(launch, holds_stream=launch.blocking)

        launch.ends_at_wait = not (device.may_follow and _on_completion(work, mark_end))
        if launch.blocking and not device.may_follow:
            work.get_future().wait()  # Only orders the current stream behind it, as the caller is about to.
            launch.ends_at_wait = False
            _complete_on_device(launch, holds_stream=True)
    device.resume(launch.interrupted_activity)


@guarded
def _complete_on_device(launch: _Launch, holds_stream: bool = False) -> None:
    if loop.device:
        loop.device.complete(launch.ticket, launch.arrival, holds_stream)


class _Completion:
    """Called by the backend's thread."""

    __slots__ = ("__weakref__", "ticket")

    def __init__(self, ticket: int) -> None:
        self.ticket = ticket
        _state.callbacks.add(self)

    def __call__(self, future: Any) -> None:
        try:
            future.value()
        except Exception:
            return
        abi.collective_end(self.ticket)


def _on_completion(work: Any, callback: Callable[[Any], None]) -> bool:
    try:
        work.get_future().add_done_callback(callback)
    except (RuntimeError, AttributeError):  # The backend has no futures.
        return False
    return True


@guarded
def before_wait(handle: Any) -> tuple[list[_Launch], int | None]:
    """`handle` is a Work, or the output of a functional collective."""
    _state.latest_work = None
    if isinstance(handle, torch.Tensor):
        launch = None if handle.is_meta else _state.by_storage.pop(handle.untyped_storage().data_ptr(), None)
        launches = [launch] if launch else []
    elif launch := _state.by_work.pop(handle, None):
        launches = [launch]
    else:
        launches, _state.coalesced = _state.coalesced, []
    for launch in launches:
        launch.was_awaited = True
        if not launch.blocking:
            abi.collective_await(launch.ticket)
    return launches, loop.device.begin_wait() if loop.device else None


@guarded
def after_wait(launches: list[_Launch], interrupted_activity: int | None) -> None:
    for launch in launches:
        if launch.ends_at_wait:
            launch.ends_at_wait = False
            _complete_on_device(launch) if launch.on_device else abi.collective_end(launch.ticket)
    if loop.device:
        loop.device.resume(interrupted_activity)


def after_backward() -> None:
    """DDP has waited for its buckets, which is all that is known of their end if nothing followed them."""
    launches, _state.in_backward, _state.drained_task = _state.in_backward, [], None
    if _state.uses_ddp:
        after_wait([launch for launch in launches if launch.operation == abi.ALL_REDUCE], None)


def at_boundary() -> None:
    _state.latest_work = None
    if len(_state.coalesced) > _MOST_REMEMBERED:
        _state.coalesced.clear()


def finish_callbacks() -> None:
    """A backend's thread that wants the GIL as its group or Python goes away would hang or abort."""
    _state.latest_work = None
    deadline = time.monotonic() + 1
    while _state.callbacks and time.monotonic() < deadline:
        time.sleep(0.001)


def forget_parent() -> None:
    _state.callbacks.clear()
