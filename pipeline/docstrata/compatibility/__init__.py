"""Keeps programs and pickles of the first release working. The rest of the library uses none of it.

A released module gets its old names back as it is imported, from the tables in `moved`.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from docstrata.compatibility.additions import ADDITIONS
from docstrata.compatibility.moved import MOVED, RENAMED, RENAMED_WITHIN
from docstrata.system.runtime import LIBRARY


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        own = name.removeprefix("docstrata.")
        if own == name or own not in {*MOVED, *RENAMED_WITHIN, *ADDITIONS}:
            return None
        # A logged MLflow model brings a copy of the library, which may be the released one.
        if not any(Path(folder).resolve().is_relative_to(LIBRARY) for folder in path or ()):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            spec = ModuleSpec(
                name, _MovedLoader(), is_package=any(each.startswith(f"{own}.") for each in MOVED)
            )
        elif isinstance(spec.loader, SourceFileLoader):
            spec.loader = _ChangedLoader(name, spec.origin)
        return spec


class _MovedLoader(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if hasattr(module, "__path__"):
            module.__path__ = [str(LIBRARY / "compatibility")]


class _MovedModule(ModuleType):
    """It reads and sets each name where that now lives."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for home in _homes(self.__name__) for each in vars(home) if each[0] != "_"]
        return _moved_value(self.__name__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(*found, value) if (found := _find(self.__name__, name)) else super().__setattr__(name, value)


class _ChangedLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        own = module.__name__.removeprefix("docstrata.")
        if own in MOVED:
            vars(module)["__getattr__"] = partial(_moved_value, module.__name__)
        _restore_names(module, module.__name__, RENAMED_WITHIN.get(own, {}))
        if own in ADDITIONS:
            ADDITIONS[own](module)


def _homes(module: str) -> Any:
    return (import_module(f"docstrata.{each}") for each in MOVED[module.removeprefix("docstrata.")].split())


def _find(module: str, name: str) -> tuple[ModuleType, str] | None:
    name, homes = RENAMED.get(name, name), () if name.startswith("__") else _homes(module)
    return next(((home, name) for home in homes if name in vars(home)), None)


def _moved_value(module: str, name: str) -> Any:
    if (found := _find(module, name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(*found)


def _restore_names(holder: Any, module: str, renamed: dict[str, str]) -> None:
    """Its functions take their old keywords, and its classes answer to their old attributes."""
    for name, value in list(vars(holder).items()):
        if getattr(value, "__module__", None) != module:
            continue
        if isinstance(value, type):
            _restore_names(value, module, renamed)
            for old, new in renamed.items():
                if not hasattr(value, old):
                    method = vars(value).get(new)
                    setattr(value, old, method if isinstance(method, FunctionType) else _alias(new))
        elif isinstance(value, FunctionType):
            code = getattr(value, "__wrapped__", value).__code__
            if own := {
                old: new for old, new in renamed.items() if new in code.co_varnames[: code.co_argcount]
            }:
                setattr(holder, name, _taking(own, value))


def _alias(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def _taking(renamed: dict[str, str], function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **{renamed.get(key, key): value for key, value in keywords.items()})

    vars(call)["released_keywords"] = renamed
    return call
