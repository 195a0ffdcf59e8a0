"""A posterior's pasts: for each draw, the noise of the path or run that was accepted with it."""

import hashlib
import threading
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.data.past import PAST, Past
from ..engine.data.setting import Options
from ..engine.planner import make_plan
from ..engine.planner.plan import Plan, Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.runner import ROWS_PER_BATCH
from ..errors import ModelError
from ..experiments import Runner
from ..experiments.outputs import series_sources
from ..language import System
from ..language.dates import START_DATE
from ..language.nodes import Builtin, BuiltinName, Episode, Transitions
from ..language.tree import contains, find
from ..language.written import Statement
from ..model import Model, prepare
from .conditioning import on_observed_noise
from .exactness import require_exact, unkept_noise
from .observation import Observation
from .observed import Observed
from .outputs import varies_in_time, with_group_outputs
from .particles import live_values
from .stay_tables import StayTables

__all__ = ["Pasts"]

_WITNESSES = 8

_Recalled = dict[object, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Pasts(Past):
    """`model`, `options` and `draws` are those of the factual runs."""

    model: Model
    options: Options
    observed: Observed
    draws: Mapping[str, np.ndarray]
    lineages: np.ndarray
    seed: int
    is_filtered: bool  # whether they came from a particle filter, and so take the observed values; else from ABC
    saved_witness: np.ndarray | None = None  # `witness`, as it was when they were saved

    def __reduce__(self) -> tuple[Any, ...]:
        return Pasts, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def digest(self) -> str:
        arrays = self.lineages, self.observed.values, *self.draws.values()
        parts = f"{self.model}\n{self.seed} {self.is_filtered}".encode(), *(each.tobytes() for each in arrays)
        return hashlib.blake2b(b"".join(parts), digest_size=16).hexdigest()

    @cached_property
    def recalls_stays(self) -> bool:
        return unkept_noise(self._factual.system) is None

    @cached_property
    def rests_on(self) -> frozenset[str]:
        """The parameters that reach the data, and `start` if it dates them."""
        return frozenset((self._behind_data & self.model.params.keys()) | self._dating)

    @cached_property
    def reads_steps(self) -> bool:
        equations = (each for name in self._behind_data for each in self.model.system.variables[name].equations)
        return any(each.name == BuiltinName.STEPS for each in find(Builtin, *equations))

    @cached_property
    def witness(self) -> np.ndarray:
        """Some values that only these pasts give."""
        return self.counterparts(np.arange(min(_WITNESSES, len(self.lineages))))

    def require_faithful(self) -> None:
        if self.saved_witness is not None and not _alike(self.witness, self.saved_witness):
            raise ModelError(
                "This posterior's runs no longer pass through its data as they did when it was saved.",
                hint="Load it with the `functions` that it had. If it has those, this version of Paribus runs its "
                "model in another way: calibrate again, or use `posterior.afresh()`.",
            )

    def holds_at(self, params: Mapping[str, float]) -> bool:
        own = dict(self.options.get("params") or {})
        changed = {name: x for name, x in params.items() if x != own.get(name, self.model.params[name])}
        if params.keys() & self.draws.keys() or changed.keys() & self._dating:
            return False
        return not changed or self.hold_under(Options(params=own | changed))

    def hold_under(self, changes: Options) -> bool:
        """Whether every past would bear on the data just as it does, under other options."""
        return _alike(self.counterparts(np.arange(len(self.lineages)), changes), self._all_counterparts)

    def counterparts(self, pasts: np.ndarray, changes: Options | None = None) -> np.ndarray:
        """A row for each past, with the replica of each observation."""
        replicas = self.replicas(pasts, changes, to_the_end=False)
        return self.observed.matching(replicas, np.arange(self.last_step + 1))

    def admit(self, statements: Sequence[Statement], params: Mapping[str, float | np.ndarray]) -> None:
        require_exact(self.model, self._behind_data, self.last_step, statements, params)

    def conditioned(self, system: System) -> System:
        observation = self._factual.observation
        return on_observed_noise(system, observation.draws) if observation else system

    def recalled(self, pasts: np.ndarray, futures: np.ndarray) -> _Recalled:
        """A batch asks once for each array, and its other worlds follow on the same thread, so each keeps its last."""
        key, kept = (pasts.tobytes(), futures.tobytes()), self._last_recalled
        if getattr(kept, "key", None) != key:
            kept.arrays = self._recall(pasts, futures)
            kept.key = key
        return kept.arrays

    def replicas(self, pasts: np.ndarray, changes: Options | None, to_the_end: bool = True) -> dict[str, np.ndarray]:
        """What each of the data's columns might have been on these pasts, or under other options, at every step."""
        options: Any = self.options | (changes or {})
        if not self.is_filtered:
            return self._outputs(pasts, options)
        factual = _Factual(self, options) if changes else self._factual
        pieces = np.array_split(pasts, 1 + (len(pasts) - 1) * factual.setting.people // ROWS_PER_BATCH)
        steps = factual.setting.steps if to_the_end else self.last_step
        found = [self._replicas(factual, each, steps) for each in pieces if len(each)]
        return {label: np.concatenate([each[label] for each in found]) for label in found[0]}

    @cached_property
    def _behind_data(self) -> set[str]:
        sources, observed = series_sources(self.model.system), map(self.observed.source, self.observed.columns)
        return self.model.system.ancestors(sources.get(name, name) for name in observed)

    @property
    def _dating(self) -> set[str]:
        return {START_DATE} if self.observed.timeline else set()

    @cached_property
    def _all_counterparts(self) -> np.ndarray:
        return self.counterparts(np.arange(len(self.lineages)))

    @cached_property
    def _factual(self) -> "_Factual":
        return _Factual(self, self.options)

    @cached_property
    def _last_recalled(self) -> threading.local:
        return threading.local()

    def _outputs(self, pasts: np.ndarray, options: Any) -> dict[str, np.ndarray]:
        model, names = with_group_outputs(self.model, self.observed)
        series = [name for name in names.values() if varies_in_time(model, name)]
        outcomes = [name for name in names.values() if name not in series]
        with Runner(model, outcomes, series, **options | {"past": self, "seed": 0, "threads": 1}) as runner:
            runs = runner.run({PAST: pasts, **{name: each[pasts] for name, each in self.draws.items()}}, pasts)
        return {label: {**runs.values, **runs.series}[name] for label, name in names.items()}

    def _replicas(self, factual: "_Factual", pasts: np.ndarray, steps: int) -> dict[str, np.ndarray]:
        assert factual.observation
        draws = factual.observation.draws
        found = [np.full((len(pasts), steps + 1, len(draw.labels)), np.nan) for draw in draws]
        request = Request(live=factual.observation.for_replicas, resumable=True)
        for batch in factual.retraced(request, pasts, self.futures(pasts, pasts, 0, steps), steps):
            current = live_values(batch)
            for draw, values in zip(draws, found, strict=True):
                values[:, batch.step] = draw.by_group(current)(draw.replica)
        return dict(ChainMap(*(draw.by_column(values) for draw, values in zip(draws, found, strict=True))))

    def _recall(self, pasts: np.ndarray, futures: np.ndarray) -> _Recalled:
        factual, stays, found = self._factual, StayTables(self._factual.system), _Recalled()
        draws = factual.observation.draws if factual.observation else []
        live = factual.observation.for_arguments if factual.observation else ()
        if self.recalls_stays:  # those that bear on no data are a part of the past too
            live += tuple(
                name for name, x in factual.system.variables.items() if contains((Transitions, Episode), x.step)
            )
        request = Request(live=live, resumable=True, stay_noise=self.recalls_stays)
        for draw in draws:
            shape = len(pasts), *draw.values.shape
            found |= {name: np.full(shape, np.nan) for name in draw.arguments.values()}
            found[draw.evidence] = np.broadcast_to(draw.values, shape)
        for batch in factual.retraced(request, pasts, futures, self.last_step):
            stays.keep(batch, is_last=batch.step == self.last_step)
            current = live_values(batch)
            for draw in (each for each in draws if batch.step in each.steps):
                read = draw.by_group(current)
                for name in (name for (_, at_start), name in draw.arguments.items() if at_start == (batch.step == 0)):
                    found[name][:, batch.step] = read(name)
                if draw.is_grouped and draw.group not in found:
                    found[draw.group] = current(draw.group).reshape(-1, 1).copy()
        return {key: values.reshape(len(values), -1) for key, values in found.items()} | stays.tables


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    """But for the last digits, which differ between processors."""
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-12, equal_nan=True)


class _Factual:
    """The model as it was calibrated, ready to follow lineages as the filter made them."""

    def __init__(self, pasts: Pasts, options: Options) -> None:
        (model,), setting = prepare([pasts.model], options | {"seed": 0, "threads": 1})  # it runs within a batch's own
        self._pasts, self.system = pasts, model.typed(setting)
        self.observation, self.setting = None, replace(setting, seed=pasts.seed)
        if pasts.is_filtered:
            self.observation = Observation(self.system, pasts.observed, setting.population.columns)
            self.setting = replace(self.setting, inputs={**setting.inputs, **self.observation.inputs})
        self._plans: dict[Request, Plan] = {}

    def retraced(self, request: Request, pasts: np.ndarray, futures: np.ndarray, steps: int) -> Iterator[Batch]:
        """The runs after each step from 0, each with its noise for the next."""
        if request not in self._plans:
            system = self.observation.system if self.observation else self.system
            self._plans[request] = make_plan(system, request, self.setting.basis)
        numbers = np.column_stack([self._pasts.lineages[pasts], futures])
        params = {**self.setting.params, **{name: x[pasts].astype(float) for name, x in self._pasts.draws.items()}}
        setting = replace(self.setting, params=params, replicates=numbers[:, 0].copy())
        batch = Batch(self._plans[request], setting, len(pasts), setting.threads)
        batch.start()
        for step in range(steps + 1):
            batch.advance(step - batch.step)
            if step + 1 < numbers.shape[1]:
                batch.diverge(numbers[:, step + 1].copy())
            yield batch
