"""Puts all the hooks in place, once torch is imported."""

from . import abi, collectives, device, launcher, loader, phases, process, safety, streams, training


def install() -> None:
    for module in (abi, collectives, device, loader, phases, process, safety, streams, training):
        safety.hide_from_compiler(module)
    # Half of the hooks would give a wrong verdict, so a torch that lacks a place for one is not recorded.
    try:
        for part in (process, training, loader, streams, launcher):
            part.install()
    except Exception:
        abi.close(None)
        raise
