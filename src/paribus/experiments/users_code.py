"""Telling the user's own code, which may be edited between jobs, from installed libraries."""

import dis
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

__all__ = ["global_generator", "imported_within", "is_users", "library_of"]

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    *(each for each in sys.path if each.endswith("-packages")),  # as `pip install --user` and a cluster's modules add
)


def is_users(thing: Any) -> bool:
    """Whether a module, function or class is the user's own."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    return _is_users(name, getattr(sys.modules.get(name), "__file__", None) or "")


def imported_within(function: FunctionType) -> list[ModuleType]:
    """The user's modules that a function imports as it runs."""
    modules = []
    for code in _nested(function.__code__):
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            with suppress(Exception, SystemExit):  # the run will meet the same error, and report it
                name = importlib.util.resolve_name(
                    "." * level.argval + step.argval, function.__globals__.get("__package__")
                )
                top = importlib.util.find_spec(name.partition(".")[0])
                if top and _is_users(name, top.origin or next(iter(top.submodule_search_locations or ()), "")):
                    __import__(name, fromlist=members.argval or ())
                    modules.append(sys.modules[name])
    return modules


def global_generator(library: str) -> Any:
    return importlib.import_module(library).shuffle.__self__


def library_of(generator: Any) -> str | None:
    """The library whose global random generator this is, if any. Each process has its own."""
    return next((each for each in ("random", "numpy.random") if generator is global_generator(each)), None)


def _is_users(module: str, file: str) -> bool:
    top = module.partition(".")[0]
    return top != "paribus" and top not in sys.stdlib_module_names and not file.startswith(_INSTALLED)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each)
