"""A job as bytes for another process, with lambdas and with the user's own modules as they now stand.

A worker may not have those files, and importing one would lose whatever has been set in it since.
"""

import functools
import io
import pickle
import random
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from ..errors import ParibusError
from .users_code import global_generator, imported_within, is_users, library_of

__all__ = ["pickled", "unpickled"]

_ORIGIN = "__package__", "__path__", "__file__"
_CACHED = type(functools.cache(abs))


def pickled(job: Any, with_imports: bool = False, most_bytes: float = float("inf")) -> bytes:
    """`with_imports` adds the modules that its functions import as they run: only for a process of our own."""
    import cloudpickle

    spaces: dict[ModuleType, _Call] = {}  # an empty module for each, which it shares with its functions
    registered: list[ModuleType] = []
    imported: dict[str, ModuleType] = {}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, random.Random | np.random.RandomState | np.random.Generator):
                return _reduced_generator(thing)
            if rebuilt := _reduced_decorator(thing):
                return rebuilt
            if with_imports and isinstance(thing, FunctionType) and is_users(thing):
                imported.update({each.__name__: each for each in imported_within(thing)})
            module = sys.modules.get(thing.__module__) if isinstance(thing, FunctionType | type) else thing
            if not _is_source(module):
                return super().reducer_override(thing)
            if module not in spaces:
                origin = {name: vars(module)[name] for name in _ORIGIN if name in vars(module)}
                spaces[module] = _Call(_empty_module, module.__name__, origin)
                # Left to itself, cloudpickle gives functions a copy, which `module.rate = 2` would not reach.
                self.globals_ref[id(vars(module))] = _Call(vars, spaces[module])
                if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(module)
                    registered.append(module)
            if thing is module:
                return _itself, (spaces[module],), {k: v for k, v in vars(module).items() if k != "__builtins__"}
            return super().reducer_override(thing)

    try:
        (pickler := Pickler(file := _Bounded(most_bytes))).dump(job)
        sent = 0
        while len(imported) > sent:  # those modules' functions may import more
            sent = len(imported)
            pickler.dump({name: sys.modules[name] for each in sorted(imported) for name in _lineage(each)})
    except Exception as error:
        hint = "Make files, locks, connections and random generators inside the function, not outside it."
        raise ParibusError(f"The simulator cannot be sent to other processes: {error}.", hint=hint) from error
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def unpickled(data: bytes) -> Any:
    unpickler = pickle.Unpickler(file := io.BytesIO(data))
    job = unpickler.load()
    while file.tell() < len(data):
        for name, module in unpickler.load().items():
            sys.modules[name] = module
            package, _, member = name.rpartition(".")
            if package:
                vars(sys.modules[package]).setdefault(member, module)
    return job


class _Bounded(io.BytesIO):
    def __init__(self, most_bytes: float) -> None:
        self._most_bytes = most_bytes

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self._most_bytes:
            raise pickle.PicklingError("it is too large")
        return super().write(data)


class _Call:
    """Unpickles as the result of a call, made once."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _empty_module(name: str, origin: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(origin)
    return module


def _itself(thing: Any) -> Any:
    return thing


def _lineage(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: at + 1]) for at in range(len(parts))]


def _reduced_generator(generator: Any) -> tuple[Any, ...]:
    """A library's global generator stands for the worker's own. Copies of any other would repeat each other."""
    if library := library_of(generator):
        return global_generator, (library,)
    raise pickle.PicklingError("it holds a random generator, whose draws every worker would repeat")


def _reduced_decorator(thing: Any) -> tuple[Any, ...] | None:
    """Pickle knows these by name alone, or not at all. A cache arrives empty: it may hold this process's own things."""
    if isinstance(thing, _CACHED) and (is_users(thing) or "<locals>" in getattr(thing, "__qualname__", "<locals>")):
        return _cached, (thing.__wrapped__, thing.cache_parameters())
    if isinstance(thing, functools.cached_property):
        return type(thing), (thing.func,), {"attrname": thing.attrname}
    if isinstance(thing, FunctionType) and {"dispatch", "registry"} <= vars(thing).keys() and is_users(thing):
        return functools.singledispatch, (vars(thing)["__wrapped__"],), dict(vars(thing)["registry"]), None, None, _fill
    return None


def _cached(function: Callable[..., Any], settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def _fill(dispatcher: Any, registry: dict[type, Callable[..., Any]]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def _is_source(module: Any) -> TypeGuard[ModuleType]:
    return isinstance(module, ModuleType) and str(getattr(module, "__file__", "")).endswith(".py") and is_users(module)
