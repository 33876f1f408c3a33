"""include/laggard/recorder.h through ctypes, which every CPython has."""

import ctypes
import os
from ctypes import c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64
from typing import Any

LABEL, INPUT, COMPUTE, OPTIMIZER, CHECKPOINT, PAUSE, BACKGROUND, PASS = range(1, 9)
ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, BROADCAST, REDUCE = range(1, 7)
GATHER, SCATTER, BARRIER, SEND, RECEIVE = range(7, 12)
BLOCKING, ON_DEVICE = 1, 2

# PyDLL keeps the GIL: to give it up for 50 ns could cost the training thread 5 ms.
_library = ctypes.PyDLL(os.path.normpath(os.path.join(__file__, "../../../../liblaggard.so.1")))


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = _library["laggard_" + name]
    function.restype = result
    function.argtypes = arguments
    return function


close = _function("close", None, c_char_p)
set_rank = _function("set_rank", None, c_int, c_int)
set_helper = _function("set_helper", None)
begin = _function("begin", c_uint64, c_uint32)
end = _function("end", None, c_uint64)
begin_at = _function("begin_at", c_uint64, c_uint32, c_int64)
end_at = _function("end_at", None, c_uint64, c_int64)
update = _function("update", None, c_uint32, c_uint64)
collective_begin = _function(
    "collective_begin", c_uint64, c_uint64, c_int, c_uint64, c_int64, c_int32, c_uint32
)
collective_await = _function("collective_await", None, c_uint64)
collective_end = _function("collective_end", None, c_uint64)
collective_on_device = _function("collective_on_device", None, c_uint64, c_int64, c_int64)
device_name = _function("device_name", None, c_char_p)
device_work = _function("device_work", None, c_uint32, c_int64, c_int64, c_int64)

_intern = _function("intern", c_uint32, c_char_p, c_size_t, c_int)
_set_text = _function("set_text", None, c_uint64, c_uint32, c_char_p, c_size_t)
_group = _function("group", c_uint64, c_char_p, c_char_p, ctypes.POINTER(c_int32), c_size_t)


def encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def intern(text: str, kind: int = LABEL) -> int:
    data = encode(text)
    return int(_intern(data, len(data), kind))


def set_text(span: int, key: str, text: str) -> None:
    data = encode(text)
    _set_text(span, intern(key), data, len(data))


def group(name: str, label: str, ranks: tuple[int, ...]) -> int:
    return int(_group(encode(name), encode(label), (c_int32 * len(ranks))(*ranks), len(ranks)))
