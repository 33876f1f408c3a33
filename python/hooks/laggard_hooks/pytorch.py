"""Puts all the hooks in place, once torch is imported."""

import sys

from . import abi, launcher, loader, process, safety, streams, training


def install() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}."):
            safety.hide_from_compiler(module)
    # Half of the hooks would give a wrong verdict, so a torch that lacks a place for one is not recorded.
    try:
        for part in (process, training, loader, streams, launcher):
            part.install()
    except Exception:
        abi.close(None)
        raise
