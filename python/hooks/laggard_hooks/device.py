"""Times a CUDA device with events that are read only once they have happened."""

import os
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from . import abi

# What the training stream does between two marks: one of these, or the interned name of a phase.
UNTRACED = -1
WAITING = -2

_MOST_MARKS = 8192
_ANCHOR_INTERVAL_NS = 100_000_000
# How fast the device's clock may gain on the host's.
_DRIFT = 50e-6
_OTHER_WORK = abi.intern("other work", abi.COMPUTE)


@dataclass(slots=True)
class Mark:
    """A point in a stream. Once the device has passed it, `reached` says when, on the host's clock."""

    event: Any
    recorded: int
    reached: int = 0
    # The stretch of the training stream that ends here.
    since: "Mark | None" = None
    activity: int = WAITING
    # The collective that ends here.
    collective: int = 0
    arrival: "Mark | None" = None
    holds_stream: bool = False
    is_anchor: bool = False


class Timeline:
    """`cuda` is torch.cuda. Nothing here waits for the device."""

    def __init__(self, cuda: Any, device: int) -> None:
        self._cuda = cuda
        self._device = device
        self._idle_stream = cuda.Stream(device)
        self._stream = cuda.current_stream(device)
        self._unread: deque[Mark] = deque()
        self._spare_events: list[Any] = []
        self._last: Mark | None = None
        self._last_anchor = 0
        self._held_until = 0
        # The device's clock counts from the first event. `_base` is a recent one: a float measures from it.
        self._base: Any = None
        self._base_time = 0
        self._offset = 0.0
        self._offset_time = 0
        self.activity = UNTRACED
        self.captures = 0
        # With one hardware queue, a stream that waits for a collective would hold up the training stream.
        self.may_follow = os.environ.get("CUDA_DEVICE_MAX_CONNECTIONS") != "1"
        abi.device_name(abi.encode(cuda.get_device_name(device)))
        self.read()

    def capturing(self) -> bool:
        return self.captures > 0 or bool(self._cuda.is_current_stream_capturing())

    def switch(self, activity: int) -> int:
        """The current stream becomes the training stream, and turns to `activity`. Returns the last one."""
        before = self.activity
        self._stream = self._cuda.current_stream(self._device)
        self._split(activity)
        return before

    def arrive(self, blocking: bool) -> tuple[Mark | None, int | None]:
        """Marks a collective's launch. If the training stream waits for it, also returns what that did."""
        stream = self._cuda.current_stream(self._device)
        if stream != self._stream:
            return self._mark(stream), None
        before = self.activity
        return self._split(WAITING if blocking else before), before if blocking else None

    def begin_wait(self, stream: Any = None) -> int | None:
        """`stream`, or the current one, is about to wait. Returns what to give to resume()."""
        if stream is None:
            stream = self._cuda.current_stream(self._device)
        before = self.activity
        if stream != self._stream or before == WAITING:
            return None
        self._split(WAITING)
        return before

    def resume(self, activity: int | None) -> None:
        if activity is not None:
            self._split(activity)

    def complete(self, collective: int, arrival: Mark | None, holds_stream: bool = False) -> None:
        """The current stream is behind the collective's end. `holds_stream`: training waits for it unseen."""
        mark = self._record(self._cuda.current_stream(self._device)) if arrival else None
        if mark:
            mark.collective, mark.arrival, mark.holds_stream = collective, arrival, holds_stream
            self._unread.append(mark)

    def read(self) -> None:
        """Reports what the device has finished. For the training thread only."""
        if self.capturing():
            return
        while self._unread and self._unread[0].event.query():
            mark = self._unread.popleft()
            self._date(mark)
            self._report(mark)
        if time.monotonic_ns() - self._last_anchor > _ANCHOR_INTERVAL_NS:
            self._last_anchor = time.monotonic_ns()
            anchor = self._mark(self._idle_stream)
            if anchor:
                anchor.is_anchor = True

    def _record(self, stream: Any) -> Mark | None:
        if len(self._unread) >= _MOST_MARKS or self.capturing():
            return None
        event = self._spare_events.pop() if self._spare_events else self._cuda.Event(enable_timing=True)
        mark = Mark(event, time.monotonic_ns())
        event.record(stream)
        return mark

    def _mark(self, stream: Any) -> Mark | None:
        mark = self._record(stream)
        if mark:
            self._unread.append(mark)
        return mark

    def _split(self, activity: int) -> Mark | None:
        mark = self._record(self._stream)
        if mark:
            mark.since, mark.activity = self._last, self.activity
            self._unread.append(mark)
        self._last, self.activity = mark, activity
        return mark

    def _date(self, mark: Mark) -> None:
        """No event happens before it is recorded, and one on an idle stream happens at once: so the clocks'
        offset is the largest that any recent event implies."""
        event, mark.event = mark.event, None
        if self._base is None:
            self._base, self._offset = event, mark.recorded
            mark.reached = mark.recorded
            return
        on_device = self._base_time + round(self._base.elapsed_time(event) * 1e6)
        if on_device > self._offset_time:
            self._offset -= _DRIFT * (on_device - self._offset_time)
            self._offset_time = on_device
        self._offset = max(self._offset, mark.recorded - on_device)
        mark.reached = on_device + round(self._offset)
        if mark.is_anchor:
            event, self._base, self._base_time = self._base, event, on_device
        self._spare_events.append(event)

    def _report(self, mark: Mark) -> None:
        if mark.arrival:
            abi.collective_on_device(mark.collective, mark.arrival.reached, mark.reached)
            if mark.holds_stream:
                self._held_until = mark.reached
        since, mark.since = mark.since, None
        if since is None or mark.activity == WAITING:
            return
        # Between phases the device is known to be busy only if all that work was queued before it began.
        if mark.activity == UNTRACED and since.reached < mark.recorded:
            return
        start = max(since.reached, self._held_until)
        if start < mark.reached:
            name = _OTHER_WORK if mark.activity == UNTRACED else mark.activity
            abi.device_work(name, since.recorded, start, mark.reached)
