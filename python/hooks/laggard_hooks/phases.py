"""The training loop's phases, on the host and on the device."""

import itertools
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch

from . import abi
from .device import Timeline
from .safety import guarded, is_traced

FORWARD = abi.intern("forward", abi.COMPUTE)
BACKWARD = abi.intern("backward", abi.COMPUTE)
OPTIMIZER = abi.intern("optimizer", abi.OPTIMIZER)

# A job that calls model.forward() shows each of its layers as a model. After this many calls in a row,
# the rest share one span.
_SEPARATE_FORWARDS = 4

# A span's ticket, and what the device did before it, if the span changed that.
Phase = tuple[int, int | None]


class ThreadState(threading.local):
    # Set where a module's call is not a forward pass of its own: inside another, or in a loader.
    busy = False


class Loop:
    def __init__(self) -> None:
        self.device: Timeline | None = None
        self.is_worker = False
        self.has_begun = False
        self.in_backward = False
        self.backwards = 0
        self.samples = 0
        # Called when the training loop passes from one phase to another.
        self.on_boundary: Callable[[], None] = lambda: None
        self.after_backward: Callable[[], None] = lambda: None
        self._device_chosen = False
        self._trainer: int | None = None
        self._forwards = 0
        self._shared_forward: Phase | None = None
        self._shared_forward_end = 0
        self._updating = False
        self._updated_in_backward = False
        self._optimizers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._optimizer_numbers = itertools.count(1)

    def forget_parent(self) -> None:
        """After fork: the parent's CUDA context is of no use, and its threads are gone."""
        _inherited.append(self.device)
        self.device = self._trainer = self._shared_forward = None
        self.has_begun = False

    def use_device(self, device: Any) -> None:
        if self._device_chosen or device.type in ("cpu", "meta"):
            return
        if device.type != "cuda":
            abi.device_name(abi.encode(device.type))
        elif torch.cuda.is_current_stream_capturing():
            return
        else:
            self.device = Timeline(torch.cuda, device.index)
        self._device_chosen = True

    def _trains(self) -> bool:
        return self._trainer is None or self._trainer == threading.get_ident()

    def _begin(self, name: int, on_device: bool) -> Phase:
        self.has_begun = True
        return abi.begin(name), self.device.switch(name) if on_device and self.device else None

    def _end(self, phase: Phase, error: BaseException | None, when: int | None = None) -> None:
        span, before = phase
        if error is not None:
            abi.set_text(span, "error", type(error).__name__)
        abi.end(span) if when is None else abi.end_at(span, when)
        if before is not None and self.device and error is None:
            self.device.switch(before)

    def _end_forwards(self) -> None:
        self._forwards = 0
        if self._shared_forward:
            self._end(self._shared_forward, None, self._shared_forward_end)
            self._shared_forward = None
        self.on_boundary()

    @guarded
    def begin(self, name: int, on_device: bool = False) -> Phase:
        trains = self._trains()
        if trains:
            self._end_forwards()
        return self._begin(name, on_device and trains)

    @guarded
    def end(self, phase: Phase | None, error: BaseException | None = None) -> None:
        if phase:
            self._end(phase, error)

    @guarded
    def begin_forward(self) -> Phase | None:
        if self.in_backward or self.is_worker or not self._trains():
            return None
        self._forwards += 1
        if self.device:
            self.device.read()
        return self._shared_forward or self._begin(FORWARD, True)

    @guarded
    def end_forward(self, phase: Phase | None, error: BaseException | None = None) -> None:
        if phase and error is None and self._forwards > _SEPARATE_FORWARDS:
            self._shared_forward, self._shared_forward_end = phase, time.monotonic_ns()
        elif phase:
            self._shared_forward = None
            self._end(phase, error)

    @guarded
    def begin_backward(self, roots: Any) -> Phase | None:
        # Reentrant checkpointing runs a backward pass inside another.
        if self.in_backward or self.is_worker or _is_fake(roots):
            return None
        self._trainer = threading.get_ident()
        self._end_forwards()
        if not self._device_chosen and roots and isinstance(roots[0], torch.Tensor):
            self.use_device(roots[0].device)
        self.in_backward = True
        self.backwards += 1
        return self._begin(BACKWARD, True)

    @guarded
    def end_backward(self, phase: Phase | None, error: BaseException | None = None) -> None:
        if not phase:
            return
        self.in_backward = False
        if error is None:
            self.after_backward()
        self._end(phase, error)
        if self._updated_in_backward:
            self._updated_in_backward = False
            self._count_update(0)

    @guarded
    def begin_update(self) -> Phase | None:
        # An optimizer for each parameter, stepped from gradient hooks, makes one update.
        if self.in_backward:
            self._updated_in_backward = True
        if self.in_backward or self._updating or self.is_worker:
            return None
        self._trainer = threading.get_ident()
        self._end_forwards()
        self._updating = True
        return self._begin(OPTIMIZER, True)

    @guarded
    def end_update(self, phase: Phase | None, optimizer: Any, error: BaseException | None = None) -> None:
        if not phase:
            return
        self._updating = False
        self._end_forwards()
        self._end(phase, error)
        if error is None:
            if optimizer not in self._optimizers:
                self._optimizers[optimizer] = next(self._optimizer_numbers)
            self._count_update(self._optimizers[optimizer])

    def _count_update(self, optimizer: int) -> None:
        if self.device:
            if self.device.capturing():
                return
            self.device.read()
        abi.update(optimizer, max(self.samples, 0))
        self.samples = 0


def _is_fake(roots: Any) -> bool:
    """Whether this backward pass is a compiler's trace of one."""
    return bool(roots) and type(roots[0]).__name__ in ("FakeTensor", "FunctionalTensor")


# Never freed: destroying a CUDA event in a forked child is an error.
_inherited: list[Timeline | None] = []
loop = Loop()
thread = ThreadState()


def timed(name: int, on_device: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Wraps a function as a phase, unless it is called inside a model, a loader or another of these."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_traced() or thread.busy or loop.in_backward:
                return function(*args, **kwargs)
            phase = loop.begin(name, on_device)
            try:
                thread.busy = True
                result = function(*args, **kwargs)
            except BaseException as error:
                loop.end(phase, error)
                raise
            finally:
                thread.busy = False
            loop.end(phase)
            return result

        return call

    return wrap
