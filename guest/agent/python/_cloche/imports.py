"""Adapts a module when it has been imported, so that the kernel itself need not import it."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class AfterImport:
    def __init__(self, adapters: dict[str, Callable[[Any], None]]) -> None:
        self._adapters = adapters
        for name in adapters.keys() & sys.modules.keys():
            adapters[name](sys.modules[name])

    def find_spec(self, name: str, path: Any = None, _target: object = None) -> ModuleSpec | None:
        if name not in self._adapters or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        # An archive's loader is shared among its modules, and a namespace has none.
        if getattr(loader, "name", None) == name:

            def exec_module(module: object) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self._adapters[name](module)

            loader.exec_module = exec_module
        return spec
