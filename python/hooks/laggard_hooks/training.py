"""Forward, backward, optimizers and checkpoints.

Classes are wrapped, never instances: a hook on a model would be pickled, copied and scripted with it."""

import io
from collections.abc import Callable
from typing import Any

import torch

from . import abi
from .imports import when_imported
from .phases import loop, thread, timed
from .safety import guarded, is_traced, patch, stand_in

_SAVE = abi.intern("save checkpoint", abi.CHECKPOINT)
_COMPILED = abi.intern("compiled graph", abi.COMPUTE)
_REPLAY = abi.intern("CUDA graph", abi.COMPUTE)

Function = Callable[..., Any]


def _wrap_forward(function: Function) -> Function:
    def call_module(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_traced() or thread.busy:
            return function(self, *args, **kwargs)
        phase = loop.begin_forward()
        try:
            thread.busy = True
            result = function(self, *args, **kwargs)
        except BaseException as error:
            loop.end_forward(phase, error)
            raise
        finally:
            thread.busy = False
        loop.end_forward(phase)
        return result

    return call_module


def _wrap_backward(function: Function) -> Function:
    def run_backward(*args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return function(*args, **kwargs)
        phase = loop.begin_backward(args[0] if args else ())
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            loop.end_backward(phase, error)
            raise
        loop.end_backward(phase)
        return result

    return run_backward


def _wrap_update(function: Function) -> Function:
    def step(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return function(self, *args, **kwargs)
        phase = loop.begin_update()
        try:
            result = function(self, *args, **kwargs)
        except BaseException as error:
            loop.end_update(phase, self, error)
            raise
        loop.end_update(phase, self)
        return result

    return stand_in(function, step)


def _wrap_save(function: Function) -> Function:
    timed_save = timed(_SAVE)(function)
    stand_in(function, timed_save)

    def save(*args: Any, **kwargs: Any) -> Any:
        # Pickling a tensor saves it to memory, which is no checkpoint.
        in_memory = isinstance(args[1] if len(args) > 1 else kwargs.get("f"), io.BytesIO)
        return (function if in_memory else timed_save)(*args, **kwargs)

    return save


@guarded
def _hook_distributed_checkpoint(module: Any) -> None:
    for name in ("save", "async_save", "save_state_dict"):
        if hasattr(module, name):
            patch(module, name, timed(_SAVE))


@guarded
def _hook_safetensors(module: Any) -> None:
    patch(module, "save_file", timed(_SAVE))


@guarded
def _hook_inductor(module: Any) -> None:
    """A compiled function calls no modules, so its graphs stand for its forward pass."""
    patch(module.CompiledFxGraph, "__call__", timed(_COMPILED, on_device=True))


def install() -> None:
    patch(torch.nn.Module, "__call__", _wrap_forward)
    patch(torch.autograd, "_engine_run_backward", _wrap_backward)

    # Every optimizer class passes its step() through this, once.
    optimizer: Any = torch.optim.Optimizer
    add_torch_hooks = optimizer.profile_hook_step
    optimizer.profile_hook_step = staticmethod(lambda step: _wrap_update(add_torch_hooks(step)))

    patch(torch.serialization, "save", _wrap_save)
    torch.save = torch.serialization.save
    patch(torch.cuda.CUDAGraph, "replay", timed(_REPLAY, on_device=True))
    when_imported("torch.distributed.checkpoint.state_dict_saver", _hook_distributed_checkpoint)
    when_imported("safetensors.torch", _hook_safetensors)
    when_imported("torch._inductor.output_code", _hook_inductor)
