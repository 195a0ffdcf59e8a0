"""A model as a job, which takes a design and gives its outputs, many runs at a time."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.data.past import PAST
from ..engine.data.setting import Options, Setting
from ..engine.planner import make_plan
from ..engine.planner.plan import Plan, Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.runner import ROWS_PER_BATCH, World, run_worlds
from ..errors import ModelError, suggest
from ..language import PERSON, Kind, Role, System
from ..language.declarations import SETTINGS
from ..model import Model, prepare
from .abreast import blocks, copy_of, rows_by_code, side_by_side
from .fingerprint import Identity, identity
from .outputs import declared_outcomes, series_sources
from .runs import Design, Outputs, plain_column
from .workers import Parallelism

__all__ = ["ModelJob"]

_WIDEST = 16  # conditions in one plan
_MOST_ROWS_ABREAST = 8_000_000  # people times conditions, since each condition has columns of its own
_FEWEST_PEOPLE_ABREAST = 50
_WORTH_PLANNING = 50_000  # people times replicates
_FIRST_ROW_STEPS = 4_000_000  # seldom more than a few tenths of a second
_MOST_SPARE = 6  # batches
_ROWS_PER_KEPT_RUN = 32  # what a run counts as at least, since its series take room too


class _Reader(NamedTuple):
    """A world, and the names under which its plan holds each outcome: one for each condition that runs abreast."""

    world: World
    model: Model
    values: dict[str, list[str]]
    series: tuple[str, ...]

    def read(self, batches: list[Batch]) -> Outputs:
        (batch,), plan = batches, self.world.plan
        results = plan.final | plan.means
        values = {
            name: np.hstack([batch.numbers(results[x]) for x in keys]).ravel() for name, keys in self.values.items()
        }
        series = {name: batch.numbers(plan.series[name])[..., 0].T.copy() for name in self.series}
        return Outputs(len(next(iter((values | series).values()))), values, series)


class ModelJob:
    """Runs a model in batches: all the runs of a piece that share an intervention and a size go through at once.

    Where it repays a plan, runs that share their noise go abreast.
    """

    parallelism: Parallelism = "own"

    def __init__(self, model: Model, outcomes: Sequence[str] | None, series: Sequence[str], options: Options) -> None:
        self.outcomes = tuple(declared_outcomes(model) if outcomes is None else outcomes)
        if not self.outcomes and not series:
            raise ModelError("The model has no outcome.", hint="Name one, or add a line such as `outcome y = ...`.")
        self.model, self.series, self.options = model, tuple(series), options
        self._settings: dict[object, tuple[Model, Setting]] = {}
        self._readers: dict[object, _Reader] = {}
        self._joined: dict[object, _Reader | None] = {}
        self._demand: Counter[object] = Counter()
        self._kinds: dict[str, int] = {}
        self._spare: dict[object, Batch] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelJob, (self.model, self.outcomes, self.series, self.options)

    def identity(self) -> Identity:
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
            if not variable and name not in (*SETTINGS, PAST):
                hint = suggest(name, self.model.params, "parameters")
                raise ModelError(f"The model has no parameter `{name}`.", hint=hint)
            if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
                raise ModelError(f"The parameter `{name}` must be a finite number in every run.")
            if variable and variable.type.kind == Kind.TRUTH and not np.isin(values, (0, 1)).all():
                raise ModelError(f"The parameter `{name}` is true or false.", hint="Pass True, False, 1 or 0.")
        for rows in _groups(design):
            self._reader(design.take(rows[:1]))
        return design

    def first_piece(self, design: Design) -> int:
        """How many runs to make before any has been timed."""
        if self.model.functions or design.params.keys() & SETTINGS:  # then its size says little of its time
            return 1
        setting = self._reader(design).world.setting
        return _FIRST_ROW_STEPS // (setting.people * (setting.steps + 1))

    def order(self, design: Design) -> np.ndarray | None:
        """The order in which to cut the runs into pieces, if those that share noise gain by staying together."""
        width = self._width(design)
        return np.argsort(self._partners(design, width)[0], kind="stable") if width > 1 else None

    def __call__(self, design: Design) -> Outputs:
        outputs, alone = Outputs(len(design.replicates)), np.ones(len(design.replicates), bool)
        if (width := self._width(design)) > 1:
            for block in blocks(*self._partners(design, width), width):
                with suppress(ModelError):  # one by one, they will show which of them fails
                    alone[block] = not self._ran_abreast(design, block, outputs)
        left = np.flatnonzero(alone)
        pending = [left[each] for each in _groups(design.take(left))] if len(left) else []
        while pending:
            part = design.take(rows := pending.pop())
            try:
                _put(outputs, rows, self._run(self._reader(part), part.params, part.replicates))
            except ModelError as error:  # one run stops its whole batch, so halve until it stands alone
                if len(rows) > 1:
                    pending += np.array_split(rows, 2)
                else:
                    outputs.errors[int(rows[0])] = str(error)
        return outputs

    def _run(self, reader: _Reader, params: Mapping[str, np.ndarray], replicates: np.ndarray) -> list[Outputs]:
        plan, setting = reader.world
        varied = {name: values.astype(np.float64) for name, values in params.items() if name not in SETTINGS}
        setting = replace(setting, params={**setting.params, **varied}, replicates=replicates)
        if max(setting.people, _ROWS_PER_KEPT_RUN) * len(replicates) > ROWS_PER_BATCH:
            return run_worlds([World(plan, setting)], reader.read)
        key = id(reader), len(replicates)  # searches repeat small rounds, which take less to run than to lay out
        batch = self._spare.pop(key, None) or Batch(plan, setting, len(replicates), setting.threads)
        batch.setting = setting
        batch.start()
        batch.finish()
        done = reader.read([batch])
        self._spare[key] = batch
        for oldest in list(self._spare)[:-_MOST_SPARE]:
            self._spare.pop(oldest, None)  # an executor's other thread may have taken it
        return [done]

    def _width(self, design: Design) -> int:
        """How many runs may go abreast."""
        if self.series or design.params.keys() & SETTINGS:
            return 1
        first = self._reader(design)
        people, numbers = first.world.setting.people, design.replicates
        if people < _FEWEST_PEOPLE_ABREAST or people * len(numbers) < _WORTH_PLANNING or pd.Index(numbers).is_unique:
            return 1
        last = self._reader(design.take(slice(-1, None)))
        joinable = first.model.remembered(
            ("joinable", last.model, *design.params), lambda: [_side_by_side([first, last], design.params) is not None]
        )
        return min(_WIDEST, _MOST_ROWS_ABREAST // people) if joinable[0] else 1

    def _partners(self, design: Design, width: int) -> tuple[np.ndarray, np.ndarray]:
        """A number that runs share if they may go abreast, and one for each run's intervention.

        Interventions keep to fixed bands, so that each band is planned once.
        """
        if design.do is None:
            return design.replicates, np.zeros_like(design.replicates)
        codes, texts = pd.factorize(design.do)
        kinds = np.array([self._kinds.setdefault(text, len(self._kinds)) for text in texts])[codes]
        return ((kinds // width) << 32) + design.replicates, kinds

    def _ran_abreast(self, design: Design, block: np.ndarray, outputs: Outputs) -> bool:
        readers = [self._reader(design.take(row)) for row in block[:1].T]
        key, people = tuple(map(id, readers)), readers[0].world.setting.people
        if key not in self._joined and len(key) > 1:
            for extra in range(1, len(key) + 1):  # a wider plan will do, with the last condition repeated
                if self._joined.get(key + key[-1:] * extra):
                    return self._ran_abreast(design, np.pad(block, ((0, 0), (0, extra)), "edge"), outputs)
            worlds, rows = frozenset(key), people * len(block)
            self._demand[worlds] += rows
            wanted = _WORTH_PLANNING * min(len(worlds), 3)  # sets of interventions come back less often
            if self._demand[worlds] >= wanted and 5 * rows >= wanted:
                self._joined[key] = _joined(readers, design.params)
        if joined := self._joined.get(key):
            columns = list(enumerate(block.T))
            params = {copy_of(name, at): x[rows] for name, x in design.params.items() for at, rows in columns}
            _put(outputs, block.ravel(), self._run(joined, params, design.replicates[block[:, 0]]))
        return bool(joined)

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
            self._readers[do, size] = self._make_reader(model, do, setting)
        return self._readers[do, size]

    def _make_reader(self, model: Model, do: str, setting: Setting) -> _Reader:
        variables = model.system.variables
        varying = {name for name, each in variables.items() if each.role == Role.VARYING}
        values = {name: f"the outcome `{name}`" for name in self.outcomes}
        texts = {key: f"{name}[t]" if name in varying else name for name, key in values.items()}
        measured = model.remembered(("measuring", do, *texts), lambda: model.do(do).measuring(texts))
        system = measured.typed(setting)
        for name, key in values.items():
            if levels := system.variables[key].type.levels:
                example = f'{system.variables[key].span.text} == "{levels[0]}"'
                raise ModelError(f"`{name}` is a category.", hint=f"Name a level, as in `{example}`.")
        series = tuple(dict.fromkeys(_series_source(system, name) for name in self.series))
        world = measured.world(setting, _request(system, values.values(), series))
        return _Reader(world, measured, {name: [key] for name, key in values.items()}, self.series)


def _request(system: System, outcomes: Collection[str], series: tuple[str, ...] = ()) -> Request:
    personal = tuple(key for key in outcomes if system.variables[key].type.domain == PERSON)
    return Request(final=tuple(key for key in outcomes if key not in personal), means=personal, series=series)


def _side_by_side(readers: list[_Reader], varied: Collection[str]) -> tuple[System, list[dict[str, str]]] | None:
    systems = [each.model.typed(each.world.setting) for each in readers]
    return side_by_side(systems, varied, [keys[0] for keys in readers[0].values.values()])


def _joined(readers: list[_Reader], varied: Collection[str]) -> _Reader | None:
    (_, setting), model, own, _ = readers[0]

    def planned() -> tuple[Plan, dict[str, list[str]]] | None:
        if not (joined := _side_by_side(readers, varied)):
            return None
        values = {name: [called[keys[0]] for called in joined[1]] for name, keys in own.items()}
        request = _request(joined[0], {key: None for keys in values.values() for key in keys})
        return make_plan(joined[0], request, setting.basis), values

    found = model.remembered(("abreast", *(each.model for each in readers), *varied, setting.basis), planned)
    return _Reader(World(found[0], setting), model, found[1], ()) if found else None


def _put(outputs: Outputs, rows: np.ndarray, parts: list[Outputs]) -> None:
    first = 0
    for part in parts:
        outputs.put(rows[first : first + len(part)], part)
        first += len(part)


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
    return rows_by_code(codes)
