"""A killed rank cannot say what killed it, but its launcher can: see docs/recording-format.md."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from .imports import when_imported
from .safety import guarded, patch

Function = Callable[..., Any]


def _note_failure(pid: Any, exit_code: Any) -> None:
    host = (os.environ.get("LAGGARD_HOST") or os.uname().nodename).replace("/", "_")
    with (
        contextlib.suppress(Exception),
        open(os.path.join(os.environ["LAGGARD_DIR"], ".ends-" + host), "a") as notes,
    ):
        notes.write(f"1 {time.time_ns()} {int(pid)} {max(-exit_code, 0)}\n")


def _noting(pid: str, exit_code: str) -> Callable[[Function], Function]:
    def wrap(function: Function) -> Function:
        def initialise(self: Any, /, *args: Any, **kwargs: Any) -> None:
            function(self, *args, **kwargs)
            _note_failure(getattr(self, pid, None), getattr(self, exit_code, None))

        return initialise

    return wrap


@guarded
def _hook_torchrun(errors: Any) -> None:
    patch(errors.ProcessFailure, "__init__", _noting("pid", "exitcode"))


@guarded
def _hook_spawn(spawn: Any) -> None:
    patch(spawn.ProcessExitedException, "__init__", _noting("error_pid", "exit_code"))


def install() -> None:
    when_imported("torch.distributed.elastic.multiprocessing.errors", _hook_torchrun)
    when_imported("torch.multiprocessing.spawn", _hook_spawn)
