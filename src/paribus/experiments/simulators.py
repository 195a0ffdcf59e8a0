"""A model, a function and a command behind one interface: a design goes in, and its outputs come out."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..engine.batch import Batch
from ..engine.plan import Request
from ..engine.runner import World, run_worlds
from ..engine.setting import Options, Setting
from ..errors import ModelError, ParibusError, suggest
from ..language import Kind, Role, System
from ..language.declarations import SETTINGS
from ..model import Model, prepare
from ..tables import find_column, read_table
from .command import Command, Launcher
from .fingerprint import identity
from .outputs import declared_outcomes, series_sources
from .runs import Design, Outputs, plain_column
from .workers import PIECE_SECONDS, Parallelism

__all__ = ["FunctionJob", "ModelJob", "Simulator", "fixed_params", "function_seeds", "with_tables_read"]

Simulator = Model | Callable[[dict[str, Any], int], Mapping[str, Any]] | Sequence[str]

_SEED_MASK = 2**31 - 1  # NetLogo, R and most C programs take a signed 32-bit seed


def function_seeds(seed: int, replicates: np.ndarray) -> np.ndarray:
    """The seed that a function or command gets for each replicate. Numbers below 2**31 never share one."""
    values = replicates.astype(np.uint64)
    for key in np.random.SeedSequence(seed).generate_state(3, np.uint64):  # each step is one-to-one on 31 bits
        values = ((values + (key >> 33)) * 0x2C1B3C6D) & _SEED_MASK
        values ^= values >> 15
    return values.astype(np.int64)


def fixed_params(simulator: object, options: Options) -> Mapping[str, Any]:
    """The caller's `params`, which every run shares."""
    fixed = {} if options.get("params") is None else options["params"]
    if not isinstance(fixed, Mapping) or (isinstance(simulator, Model) and any(map(np.ndim, fixed.values()))):
        hint = 'Write `params={"beta": 0.1}`.'
        raise ModelError("Here `params` gives the values that every run shares, one for each parameter.", hint=hint)
    return fixed


def with_tables_read(model: Model, options: Options) -> Options:
    """The options with frames for files, and only the population's columns that the model reads.

    A worker may not see the files, and neither it nor a store has any business with the other columns.
    """
    read: dict[str, Any] = dict(options)
    if (source := options.get("population")) is not None:
        table = read_table(source, "population", names := ["id", *model.system.given])
        found = [find_column(table, name, "population") for name in names]
        if all(column is not None for column in found[1:]):  # else the engine will name what is lacking
            table = table[[column.name for column in found if column is not None]]
        read["population"] = table
    for kind, what in (("contacts", "contact table"), ("inputs", "look-up table")):
        if isinstance(sources := read.get(kind), Mapping):
            read[kind] = dict(sources)
            for name, source in sources.items():
                wanted = [*model.system.tables.get(name, ()), name] if kind == "inputs" else ["source", "target"]
                if isinstance(source, str | os.PathLike):
                    read[kind][name] = read_table(source, f"{what} `{name}`", wanted)
    return cast("Options", read)


class FunctionJob:
    """Calls `function(params, seed)` for each run, and keeps every number and the series that are asked for."""

    def __init__(
        self, function: Callable[..., Any], series: Sequence[str], seed: int, fixed: Mapping[str, Any]
    ) -> None:
        self.function, self.series, self.seed, self.fixed = function, tuple(series), seed, dict(fixed)
        self._call = Launcher(function) if isinstance(function, Command) else function
        self.parallelism: Parallelism = "threads" if isinstance(function, Command) else "processes"

    def identity(self) -> dict[str, str]:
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
            except Exception as error:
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
            if name in self.series:
                kept[name] = np.asarray(value, np.float64).ravel().tolist()
            elif isinstance(value, float | int) or _is_number(value):
                kept[str(name)] = float(value)
            elif value is None or value is pd.NA:
                kept[str(name)] = np.nan
        return kept


class _Reader(NamedTuple):
    """A world, and the names under which its plan holds each outcome and series."""

    world: World
    values: dict[str, str]
    series: dict[str, str]

    def read(self, batches: list[Batch]) -> Outputs:
        (batch,), plan = batches, self.world.plan
        results = plan.final | plan.means
        values = {name: batch.numbers(results[key])[:, 0].copy() for name, key in self.values.items()}
        series = {name: batch.numbers(plan.series[key])[..., 0].T.copy() for name, key in self.series.items()}
        return Outputs(batch.shape.replicates, values, series)


class ModelJob:
    """Runs a model in batches: all the runs of a piece that share an intervention and a size go through at once."""

    parallelism: Parallelism = "own"

    def __init__(self, model: Model, outcomes: Sequence[str] | None, series: Sequence[str], options: Options) -> None:
        self.outcomes = tuple(declared_outcomes(model) if outcomes is None else outcomes)
        if not self.outcomes and not series:
            raise ModelError("The model has no outcome.", hint="Name one, or add a line such as `outcome y = ...`.")
        self.model, self.series, self.options = model, tuple(series), options
        self._settings: dict[object, tuple[Model, Setting]] = {}
        self._readers: dict[object, _Reader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelJob, (self.model, self.outcomes, self.series, self.options)

    def identity(self) -> dict[str, str]:
        settings = {
            name: value
            for name, value in self.options.items()
            if name not in ("seed", "threads") and (not isinstance(value, Mapping) or value)
        }
        return identity(self.model, {"outcome": sorted(self.outcomes), "series": sorted(self.series), **settings})

    def checked(self, design: Design) -> Design:
        """Raise what is wrong with the model or the design, so that it is not taken for a failed run."""
        design = design._replace(params={name: plain_column(values) for name, values in design.params.items()})
        for name, values in design.params.items():
            variable = self.model.system.variables.get(name)
            if not variable and name not in SETTINGS:
                hint = suggest(name, self.model.params, "parameters")
                raise ModelError(f"The model has no parameter `{name}`.", hint=hint)
            if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
                raise ModelError(f"The parameter `{name}` must be a finite number in every run.")
            if variable and variable.type.kind == Kind.TRUTH and not np.isin(values, (0, 1)).all():
                raise ModelError(f"The parameter `{name}` is true or false.", hint="Pass True, False, 1 or 0.")
        for rows in _groups(design):
            self._reader(design.take(rows[:1]))
        return design

    def __call__(self, design: Design) -> Outputs:
        outputs = Outputs(len(design.replicates))
        pending = _groups(design)
        while pending:
            rows = pending.pop()
            try:
                first = 0
                for part in self._run(design.take(rows)):
                    outputs.put(rows[first : first + len(part)], part)
                    first += len(part)
            except ModelError as error:  # one run stops its whole batch, so halve until it stands alone
                if len(rows) > 1:
                    pending += np.array_split(rows, 2)
                else:
                    outputs.errors[int(rows[0])] = str(error)
        return outputs

    def _run(self, design: Design) -> list[Outputs]:
        reader = self._reader(design)
        plan, setting = reader.world
        varied = {name: values.astype(np.float64) for name, values in design.params.items() if name not in SETTINGS}
        setting = replace(setting, params={**setting.params, **varied}, replicates=design.replicates)
        return run_worlds([World(plan, setting)], reader.read)

    def _reader(self, design: Design) -> _Reader:
        """For the design's first run, and all that have its intervention and size."""
        first = {name: values[0].item() for name, values in design.params.items()}
        size = tuple((name, value if name in SETTINGS else None) for name, value in first.items())
        do = "" if design.do is None else design.do[0]
        if (do, size) not in self._readers:
            if size not in self._settings:
                options = self.options | {"params": {**(self.options.get("params") or {}), **first}}
                for name in first.keys() & {"n", "steps"}:
                    options.pop(name, None)
                (model,), setting = prepare([self.model], options)
                self._settings[size] = model, setting
            model, setting = self._settings[size]
            self._readers[do, size] = self._make_reader(model.do(do), setting)
        return self._readers[do, size]

    def _make_reader(self, model: Model, setting: Setting) -> _Reader:
        variables = model.system.variables
        varying = {name for name, each in variables.items() if each.role == Role.VARYING}
        values = {name: f"the outcome `{name}`" for name in self.outcomes}
        measured = model.measuring({key: f"{name}[t]" if name in varying else name for name, key in values.items()})
        system = measured.typed(setting)
        for name, key in values.items():
            if levels := system.variables[key].type.levels:
                example = f'{system.variables[key].span.text} == "{levels[0]}"'
                raise ModelError(f"`{name}` is a category.", hint=f"Name a level, as in `{example}`.")
        personal = tuple(key for key in values.values() if system.variables[key].type.personal)
        request = Request(
            final=tuple(key for key in values.values() if key not in personal),
            means=personal,
            series=tuple(dict.fromkeys(_series_source(system, name) for name in self.series)),
        )
        return _Reader(measured.world(setting, request), values, {name: name for name in self.series})


def _series_source(system: System, name: str) -> str:
    sources = series_sources(system)
    if name not in sources:
        raise ModelError(f"The model has no series `{name}`.", hint=suggest(name, sources, "series"))
    return sources[name]


def _groups(design: Design) -> list[np.ndarray]:
    """The rows that can share a batch."""
    columns = [values for name, values in design.params.items() if name in SETTINGS]
    columns += [] if design.do is None else [design.do]
    if not columns:
        return [np.arange(len(design.replicates))]
    codes = np.zeros(len(design.replicates), np.int64)
    for values in columns:
        codes = pd.factorize(codes * len(codes) + pd.factorize(values)[0])[0]
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.shape == () and value.dtype.kind in "biuf"
    return isinstance(value, Real | Decimal) or getattr(value, "shape", None) == ()  # as another library's scalar has


def _worded(error: Exception) -> str:
    return (str(error) if isinstance(error, ParibusError) else f"{type(error).__name__}: {error}")[:2000]
