"""Records an unmodified PyTorch job. Nothing is loaded or changed until the job imports torch."""

import os
import sys

from .imports import when_imported


def install() -> None:
    if os.environ.get("LAGGARD_DIR"):
        when_imported("torch", _hook_torch)


def _hook_torch(_torch: object) -> None:
    try:
        from . import pytorch

        pytorch.install()
    except Exception as error:
        sys.stderr.write(f"laggard: warning: {sys.executable} runs unrecorded: {error}\n")
