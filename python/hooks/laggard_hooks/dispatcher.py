"""Catches collectives in the dispatcher, where DDP's C++, FSDP, compiled code and Python calls all pass.

A communication hook would see DDP alone, displace the job's own, and change how gradients are rounded."""

import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from . import abi
from .collectives import (
    Signature,
    after_backward,
    after_launch,
    after_wait,
    at_boundary,
    before_launch,
    before_wait,
)
from .phases import loop
from .safety import is_traced, patch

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
# Below autograd, tensor subclasses and tracing, and on the path of every call.
_KEY = torch._C.DispatchKey.BackendSelect
# The kernels stay registered for as long as these live.
_libraries: list[Any] = []


def _launching_kernel(operator: Any, operation: int) -> Callable[..., Any]:
    schema = operator._schema
    position = {argument.name: index for index, argument in enumerate(schema.arguments)}
    peer = position.get("dst", position.get("src"))
    signature = Signature(
        operation, position["process_group"], peer, position.get("async_op"), bool(schema.returns)
    )

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        launch = before_launch(signature, args, caller.f_code.co_filename if caller else "")
        result = operator.redispatch(keys.remove(_KEY), *args, **kwargs)
        if launch:
            after_launch(launch, result)
        return result

    return kernel


def _waiting_kernel(keys: Any, tensor: Any) -> Any:
    waiting = before_wait(tensor)
    result = torch.ops._c10d_functional.wait_tensor.default.redispatch(keys.remove(_KEY), tensor)
    if waiting:
        after_wait(*waiting)
    return result


def _wrap_wait(function: Callable[..., Any]) -> Callable[..., Any]:
    # Named as the method is: that is how pybind11 tells a call of the base method from an override.
    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        waiting = None if is_traced() else before_wait(self)
        result = function(self, *args, **kwargs)
        if waiting:
            after_wait(*waiting)
        return result

    return wait


def install() -> None:
    if _libraries:
        return
    library: Any = torch.library.Library
    _libraries.extend(library(name, "IMPL") for name in ("c10d", "_c10d_functional"))
    for operation, names in _OPERATIONS.items():
        for name in names.split():
            if hasattr(torch.ops.c10d, name):
                kernel = _launching_kernel(getattr(torch.ops.c10d, name).default, operation)
                _libraries[0].impl(name, kernel, _KEY.name, with_keyset=True)
    _libraries[1].impl("wait_tensor", _waiting_kernel, _KEY.name, with_keyset=True)
    patch(dist.Work, "wait", _wrap_wait)
    loop.on_boundary, loop.after_backward = at_boundary, after_backward
