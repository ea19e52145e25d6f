"""Replaces functions of other modules."""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Has a function or a method call `wrapper(original, ...)`, if this Python has it."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    # A built-in function does not become a method when a class keeps it, and nor may its replacement.
    setattr(owner, name, replacement if isinstance(owner, type) else replacement.__call__)


def after_import(name: str, patch: Callable[[Any], None]) -> None:
    """Calls `patch(module)` as soon as the module has been imported, if it ever is."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, patch))


class _Finder:
    def __init__(self, name: str, patch: Callable[[Any], None]) -> None:
        self._name, self._patch = name, patch

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                around(spec.loader, "exec_module", self._execute)
                return spec
        return None

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if module.__name__ == self._name:
            self._patch(module)
