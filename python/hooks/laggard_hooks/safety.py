"""What keeps the hooks from changing a job: their errors stay here, and torch.compile leaves them alone."""

import contextlib
import functools
import inspect
import signal
import sys
import traceback
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar

import torch

from . import abi

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_frames: Any = torch._C._dynamo.eval_frame
_broken = False

# True only while torch.compile traces. A wrapper that it may trace asks this first, and steps aside.
is_traced: Callable[[], bool] = torch.compiler.is_dynamo_compiling


def warn(message: str) -> None:
    with contextlib.suppress(Exception):
        sys.stderr.write(f"laggard: warning: {message}\n")


def guarded(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result | None]:
    """For bookkeeping that runs none of the job's code. Its first error ends the recording, not the job."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result | None:
        global _broken
        if _broken:
            return None
        try:
            return function(*args, **kwargs)
        except Exception as error:
            # An error of a signal handler can surface in any frame, and belongs to the job.
            if _raised_by_signal_handler(error):
                raise
            _broken = True
            abi.close(None)
            warn(f"recording stops, and the job goes on: {function.__name__}: {error!r}")
            return None

    return call


def _raised_by_signal_handler(error: Exception) -> bool:
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def _skip_frames(code: CodeType, callees_too: bool) -> None:
    if hasattr(_frames, "set_code_exec_strategy"):
        actions = _frames._FrameAction
        callees = actions.SKIP if callees_too else actions.DEFAULT
        _frames.set_code_exec_strategy(code, _frames._FrameExecStrategy(actions.SKIP, callees))
    else:
        _frames.skip_code(code)


def hide_from_compiler(module: ModuleType) -> None:
    """Inside a compiled function, torch.compile takes on every frame whose code does not opt out."""

    def hide_code(code: CodeType) -> None:
        _skip_frames(code, callees_too=True)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                hide_code(constant)

    def hide_members(owner: object) -> None:
        for member in vars(owner).values():
            if isinstance(member, type | FunctionType) and member.__module__ == module.__name__:
                if isinstance(member, type):
                    hide_members(member)
                else:
                    hide_code(inspect.unwrap(member).__code__)

    hide_members(module)


def stand_in(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `wrapper` pass for `original`. What it calls is still compiled, if it was going to be."""
    _skip_frames(wrapper.__code__, callees_too=False)
    return functools.update_wrapper(wrapper, original)


def patch(owner: Any, name: str, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, stand_in(original, wrap(original)))
