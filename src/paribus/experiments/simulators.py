"""What a simulator is; what a job is; and a function or a command as one."""

import signal
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError, ParibusError
from ..uncertainty.ensemble import Source
from .command import Command, Launcher
from .fingerprint import Identity, identity
from .runs import Design, Outputs
from .workers import PIECE_SECONDS, Parallelism

__all__ = ["CRASHED", "FunctionJob", "Job", "Simulator", "function_seeds"]

Simulator = Source | Callable[[dict[str, Any], int], Mapping[str, Any]] | Sequence[str]

CRASHED = "It crashed its process"

_SEED_MASK = 2**31 - 1  # NetLogo, R and most C programs take a signed 32-bit seed


def function_seeds(seed: int, replicates: np.ndarray) -> np.ndarray:
    """The seed that a function or command gets for each replicate. Numbers below 2**31 never share one."""
    values = replicates.astype(np.uint64)
    for key in _mixing_keys(seed):  # each step is one-to-one on 31 bits
        values = ((values + (key >> 33)) * 0x2C1B3C6D) & _SEED_MASK
        values ^= values >> 15
    return values.astype(np.int64)


class Job(ABC):
    """What a `Runner` spreads over its workers."""

    parallelism: Parallelism = "own"

    @abstractmethod
    def __call__(self, design: Design) -> Outputs:
        """What at least the first of these runs gives."""

    @abstractmethod
    def identity(self) -> Identity:
        """What must be the same for a store's runs to serve."""

    def crashed(self, how: str) -> Outputs:
        """What a run gave that ended its process."""
        return Outputs(1, errors={0: f"{CRASHED} ({how})."})

    def checked(self, design: Design) -> Design:
        """Raise what is wrong with the simulator or the design, so that it is not taken for a failed run."""
        return design

    def first_piece(self, design: Design) -> int:
        """How many runs to make before any has been timed."""
        return 1

    def order(self, design: Design) -> np.ndarray | None:
        """The order in which to cut the runs into pieces, if those that share noise gain by staying together."""
        return None


class FunctionJob(Job):
    """Calls `function(params, seed)` for each run, and keeps every number and the series that are asked for."""

    def __init__(
        self, function: Callable[..., Any], series: Sequence[str], seed: int, fixed: Mapping[str, Any]
    ) -> None:
        self.function, self.series, self.seed, self.fixed = function, tuple(series), seed, dict(fixed)
        self._call = Launcher(function) if isinstance(function, Command) else function
        self.parallelism = "threads" if isinstance(function, Command) else "processes"

    def identity(self) -> Identity:
        return identity(self.function, {"series": sorted(self.series), "params": self.fixed})

    def stop(self) -> None:
        if isinstance(self._call, Launcher):
            self._call.stop()

    def checked(self, design: Design) -> Design:
        if design.do is not None:
            hint = 'Give it parameters, as in `{"dose": [0, 1, 2]}`.'
            raise ModelError("Only a `Model` takes interventions as text.", hint=hint)
        return design

    def __call__(self, design: Design) -> Outputs:
        deadline = time.perf_counter() + 2 * PIECE_SECONDS
        records: list[dict[str, Any]] = []
        errors = {}
        for params, seed in zip(design.records(), function_seeds(self.seed, design.replicates).tolist(), strict=True):
            try:
                records.append(self._kept(self._call(self.fixed | params, seed)))
            except (Exception, SystemExit) as error:
                if _came_from_a_signal(error):
                    raise
                errors[len(records)] = _worded(error)
                records.append({})
            if time.perf_counter() > deadline:
                break
        return Outputs.from_records(records, errors)

    def _kept(self, result: Any) -> dict[str, Any]:
        if not hasattr(result, "items"):
            raise ParibusError(f'It returned a {type(result).__name__}, not a dict such as {{"deaths": 12}}.')
        kept: dict[str, Any] = {}
        for name, value in result.items():
            if name in self.series or (name == "t" and self.series and _is_numbers(value)):
                kept[name] = np.asarray(value, np.float64).ravel().tolist()
            elif isinstance(value, float | int) or _is_number(value):
                kept[str(name)] = float(value)
            elif value is None or value is pd.NA:
                kept[str(name)] = np.nan
        return kept


@lru_cache(maxsize=8)
def _mixing_keys(seed: int) -> np.ndarray:
    return np.random.SeedSequence(seed).generate_state(3, np.uint64)


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.shape == () and value.dtype.kind in "biuf"
    return isinstance(value, Real | Decimal) or getattr(value, "shape", None) == ()  # as another library's scalar has


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index) and (
        getattr(value, "ndim", 1) == 1 and all(map(_is_number, value))
    )


def _came_from_a_signal(error: BaseException) -> bool:
    """A script's handler may call `sys.exit` in the middle of a run, and means the whole job."""
    if not isinstance(error, SystemExit):
        return False
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _worded(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"It called `sys.exit({'' if error.code is None else repr(error.code)})`."[:2000]
    return (str(error) if isinstance(error, ParibusError) else f"{type(error).__name__}: {error}")[:2000]
