"""Every collective of torch.distributed, and the moment from which the rank waits for it.

They are caught in the dispatcher, which DDP's C++ reducer, FSDP, compiled code and Python calls all pass through.
A communication hook would see DDP alone, displace the job's own, and change how gradients are rounded."""

import sys
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist

from . import abi
from .device import Mark
from .phases import loop
from .safety import guarded, is_traced, patch

_OPERATIONS = {
    abi.ALL_REDUCE: "allreduce_ allreduce_coalesced_",
    abi.ALL_GATHER: "allgather_ _allgather_base_ allgather_coalesced_ allgather_into_tensor_coalesced_",
    abi.REDUCE_SCATTER: "reduce_scatter_ _reduce_scatter_base_ reduce_scatter_tensor_coalesced_",
    abi.ALL_TO_ALL: "alltoall_ alltoall_base_",
    abi.BROADCAST: "broadcast_",
    abi.REDUCE: "reduce_",
    abi.GATHER: "gather_",
    abi.SCATTER: "scatter_",
    abi.BARRIER: "barrier monitored_barrier_",
    abi.SEND: "send",
    abi.RECEIVE: "recv_ recv_any_source_",
}
# From these files torch calls C++ that launches collectives and waits for them, out of Python's sight.
_WAITS_UNSEEN = ("torch/nn/parallel/distributed.py", "torch/distributed/utils.py")
_MOST_REMEMBERED = 4096
# Below autograd, tensor subclasses and tracing, and on the path of every call.
_KEY = torch._C.DispatchKey.BackendSelect
_engine: Any = torch.autograd.Variable._execution_engine


@dataclass(slots=True)
class _Group:
    ticket: int
    ranks: tuple[int, ...]
    runs_on_device: bool
    sequences: dict[tuple[int, int] | None, int]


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
class _Signature:
    """Where a dispatcher operator has its arguments."""

    operation: int
    group: int
    peer: int | None
    async_op: int | None
    returns_work: bool


@dataclass
class _State:
    groups: dict[str, _Group] = field(default_factory=dict)
    # These outlive destroy_process_group(), since group names start over after it.
    sequences: dict[Any, dict[tuple[int, int] | None, int]] = field(default_factory=dict)
    by_work: weakref.WeakKeyDictionary[Any, _Launch] = field(default_factory=weakref.WeakKeyDictionary)
    by_storage: dict[int, _Launch] = field(default_factory=dict)
    # While this lives, the caller is handed the same Python object, and so can be matched with its launch.
    latest_work: Any = None
    coalesced: list[_Launch] = field(default_factory=list)
    in_backward: list[_Launch] = field(default_factory=list)
    watched_task: int = -1
    drained_task: int | None = None
    callbacks: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)
    libraries: list[Any] = field(default_factory=list)


_state = _State()


def _find_group(boxed: Any) -> _Group:
    group = dist.ProcessGroup.unbox(boxed)
    try:
        name = group.group_name
    except RuntimeError:  # Made by hand, not by new_group().
        name = ""
    known = _state.groups.get(name)
    if known is None or not known.ticket:
        ranks = tuple(dist.distributed_c10d._world.pg_group_ranks.get(group, ()))
        label = group.group_desc if name and group.group_desc not in ("undefined", "default_pg") else ""
        sequences = _state.sequences.setdefault((name, ranks), {})
        ticket = abi.group(name, label, ranks) if name else 0
        known = _state.groups[name] = _Group(ticket, ranks, group.name() != "gloo", sequences)
    return known


def _tensors(argument: Any) -> list[Any]:
    if not isinstance(argument, list):
        return [argument]
    return argument[0] if argument and isinstance(argument[0], list) else argument


@guarded
def _before_launch(signature: _Signature, args: tuple[Any, ...], caller: str) -> _Launch | None:
    buffers = [_tensors(argument) for argument in args[: signature.group]]
    first = next((tensors[0] for tensors in buffers if tensors), None)
    if first is None or first.is_meta or type(first).__name__ == "FakeTensor":
        return None
    group = _find_group(args[signature.group])
    if first.is_cuda:
        loop.use_device(first.device)
        if not loop.device or loop.device.capturing():
            return None
    on_device = first.is_cuda and group.runs_on_device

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
    blocking = synchronous or (not loop.in_backward and caller.endswith(_WAITS_UNSEEN))
    size = max(sum(tensor.numel() * tensor.element_size() for tensor in tensors) for tensors in buffers)
    flags = (abi.BLOCKING if blocking else 0) | (abi.ON_DEVICE if on_device else 0)
    size = 0 if signature.operation == abi.BARRIER else size
    ticket = abi.collective_begin(group.ticket, signature.operation, sequence, size, peer, flags)
    launch = _Launch(ticket, signature.operation, blocking, on_device)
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
def _after_launch(launch: _Launch, result: Any) -> None:
    boxed = result[-1] if isinstance(result, tuple) else result
    work = None if boxed is None else dist.Work.unbox(boxed)
    if launch.on_device:
        _follow_on_device(launch, work)
    elif work is None:
        abi.collective_end(launch.ticket)
    else:
        point_to_point = launch.operation in (abi.SEND, abi.RECEIVE)
        launch.ends_at_wait = point_to_point or not _on_completion(work, _Completion(launch.ticket))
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
def _before_wait(handle: Any) -> tuple[list[_Launch], int | None]:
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
def _after_wait(launches: list[_Launch], interrupted_activity: int | None) -> None:
    for launch in launches:
        if launch.ends_at_wait:
            launch.ends_at_wait = False
            _complete_on_device(launch) if launch.on_device else abi.collective_end(launch.ticket)
    if loop.device:
        loop.device.resume(interrupted_activity)


def _after_backward() -> None:
    """DDP has waited for its buckets, which is all that is known of their end if nothing followed them."""
    launches, _state.in_backward, _state.drained_task = _state.in_backward, [], None
    _after_wait([launch for launch in launches if launch.operation == abi.ALL_REDUCE], None)


def _at_boundary() -> None:
    _state.latest_work = None
    if len(_state.coalesced) > _MOST_REMEMBERED:
        _state.coalesced.clear()


def _launching_kernel(operator: Any, operation: int) -> Callable[..., Any]:
    schema = operator._schema
    position = {argument.name: index for index, argument in enumerate(schema.arguments)}
    peer = position.get("dst", position.get("src"))
    signature = _Signature(
        operation, position["process_group"], peer, position.get("async_op"), bool(schema.returns)
    )

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        launch = _before_launch(signature, args, caller.f_code.co_filename if caller else "")
        result = operator.redispatch(keys.remove(_KEY), *args, **kwargs)
        if launch:
            _after_launch(launch, result)
        return result

    return kernel


def _waiting_kernel(keys: Any, tensor: Any) -> Any:
    waiting = _before_wait(tensor)
    result = torch.ops._c10d_functional.wait_tensor.default.redispatch(keys.remove(_KEY), tensor)
    if waiting:
        _after_wait(*waiting)
    return result


def _wrap_wait(function: Callable[..., Any]) -> Callable[..., Any]:
    # Named as the method is: that is how pybind11 tells a call of the base method from an override.
    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        waiting = None if is_traced() else _before_wait(self)
        result = function(self, *args, **kwargs)
        if waiting:
            _after_wait(*waiting)
        return result

    return wait


def finish_callbacks() -> None:
    """A backend's thread that needs the GIL while its group or the interpreter goes away would hang or abort."""
    _state.latest_work = None
    deadline = time.monotonic() + 1
    while _state.callbacks and time.monotonic() < deadline:
        time.sleep(0.001)


def forget_groups() -> None:
    _state.groups.clear()


def forget_parent() -> None:
    forget_groups()
    _state.callbacks.clear()


def install() -> None:
    if _state.libraries:
        return
    _state.libraries += [torch.library.Library(name, "IMPL") for name in ("c10d", "_c10d_functional")]
    for operation, names in _OPERATIONS.items():
        for name in names.split():
            if hasattr(torch.ops.c10d, name):
                kernel = _launching_kernel(getattr(torch.ops.c10d, name).default, operation)
                _state.libraries[0].impl(name, kernel, _KEY.name, with_keyset=True)
    _state.libraries[1].impl("wait_tensor", _waiting_kernel, _KEY.name, with_keyset=True)
    patch(dist.Work, "wait", _wrap_wait)
    loop.on_boundary, loop.after_backward = _at_boundary, _after_backward
