"""Runs code right after a module's import. Every process loads this, so it imports next to nothing."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, Callable[[Any], None]] = {}


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Absent while the other finders are asked, in case one of them asks this one in turn.
        action = _waiting.pop(name, None)
        if action is None:
            return None
        try:
            for finder in sys.meta_path:
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    _watch(spec.loader, name)
                    return spec
            return None
        finally:
            _waiting[name] = action


def _watch(loader: Any, name: str) -> None:
    """Shadows a method on the loader itself, since some tools check a loader's type."""
    if not hasattr(loader, "exec_module") or not hasattr(loader, "__dict__") or isinstance(loader, type):
        return
    execute = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        execute(module)
        if module.__name__ == name and name in _waiting:
            vars(loader).pop("exec_module", None)
            _waiting.pop(name)(module)

    loader.exec_module = exec_module


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
        return
    _waiting[name] = action
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
