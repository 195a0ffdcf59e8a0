"""The bootstrap particle filter (Gordon, Salmond and Smith 1993), whose likelihood is unbiased.

A particle is a replicate, and one batch holds the particles of several filters, each with its own parameters.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.data.keys import digest
from ..engine.data.past import NOISE_NUMBERS
from ..engine.data.setting import Options
from ..engine.ir.stages import Phase
from ..engine.planner import make_plan
from ..engine.planner.plan import Plan, Request
from ..engine.runtime.batch import Batch
from ..kernels.statistics.weights import LOST, UNEVEN, resample, take_evenly, weigh
from ..model import Model, prepare
from .observation import Current, Datum, Observation, obstacle
from .observed import Observed

__all__ = ["Filter", "Pass", "live_values", "systematic"]

Steering = Callable[[int, np.ndarray | None], Mapping[str, np.ndarray]]


class Pass(NamedTuple):
    """What a pass through the data gives, for each filter."""

    loglik: np.ndarray
    losses: dict[int, Datum]  # for each filter that lost every particle, what none of them could produce
    before_loss: np.ndarray  # the log likelihood of the steps that each survived
    hardest: Datum  # the observation that the first filter found least likely
    mcse: np.ndarray  # of `loglik`, from how unevenly the first particles' families share the last weights
    weights: np.ndarray  # of each filter's particles, at the end; their mean is 1
    lineages: np.ndarray  # if they were traced: the noise number of each step, on one path drawn from each filter
    forecasts: dict[str, np.ndarray]  # if any were made: those of each column of data, from the steps before


class Filter:
    """Filters of one model and its data.

    The caller can set the `steered` variables anew before each step. Each filter makes so many `forecasts` of each
    observation, before it takes in that step's.
    """

    def __init__(
        self, model: Model, observed: Observed, options: Options, steered: Sequence[str] = (), forecasts: int = 0
    ) -> None:
        (model,), setting = prepare([model], options)
        system, population = model.typed(setting), setting.population
        if problem := obstacle(system, observed):
            raise problem
        self._observation = observation = Observation(system, observed, population.columns)
        self._forecasts, self.seed = forecasts, digest(f"{setting.seed} filter")
        inputs = {**setting.inputs, **observation.inputs}
        self._setting = replace(setting, seed=self.seed, inputs=inputs, are_particles=True)
        live = *observation.for_densities, *steered, *(observation.for_replicas if forecasts else ())
        details = Request(live=live, resumable=True), setting.basis
        shapes = [(*draw.groups, *draw.arguments) for draw in observation.draws]
        self._plan: Plan = model.remembered(
            ("filter", *shapes, *details), lambda: make_plan(observation.system, *details)
        )
        self.people, self.steps = population.size, observation.last_step
        self._rng = np.random.default_rng([setting.seed, digest("resampling")])
        self._batches: list[Batch] = []
        self._noise_used = 0

    def run(
        self,
        params: Mapping[str, np.ndarray],
        filters: int,
        particles: int,
        steer: Steering | None = None,
        trace: bool = False,
    ) -> Pass:
        """One pass of each filter, on noise that no recent pass has used.

        `params` have a value for each filter, or for each particle. `steer` hears the coming step, and the
        particles' ancestors if they were just resampled, and gives the steered variables' values.
        """
        batch, spare = self._started(params, filters, particles)
        weights, families = _Weights(filters, particles), _Families(batch.replicates)
        forecasts: dict[str, np.ndarray] = {}
        for step in range(self.steps + 1):
            if step:
                ancestors = weights.resampled(self._rng)
                if ancestors is not None:
                    batch, spare = batch.select(ancestors, into=spare), batch
                for name, values in (steer(step, ancestors) if steer else {}).items():
                    live_values(batch)(name)[:, 0] = values
                if ancestors is not None or steer:  # it also makes the engine forget what it had cached
                    batch.diverge(self._parted(batch.replicates))
                if ancestors is not None and trace:
                    families.add(step, ancestors, batch.replicates)
                batch.advance(1)
            current = live_values(batch)
            if self._forecasts:
                self._forecast(forecasts, step, current, weights.pick(self._rng, self._forecasts, alive=True))
            for draw in self._observation.draws:
                if step in draw.steps:
                    weights.update(*draw.log_density(step, current))
            if len(weights.losses) == filters:
                break
        lineages = (
            families.traced(weights.pick(self._rng, 1), self.steps) if trace else np.empty((filters, 0), np.uint32)
        )
        made = [
            draw.by_column(forecasts[draw.replica]) for draw in self._observation.draws if draw.replica in forecasts
        ]
        return weights.result(lineages, dict(ChainMap(*made)))

    def _forecast(self, forecasts: dict[str, np.ndarray], step: int, current: Current, chosen: np.ndarray) -> None:
        for draw in self._observation.draws:
            if step in draw.steps:
                replicas = np.where(chosen[:, None] < 0, np.nan, draw.by_group(current)(draw.replica)[chosen])
                if draw.replica not in forecasts:
                    forecasts[draw.replica] = np.full((len(chosen), *draw.values.shape), np.nan)
                forecasts[draw.replica][:, step] = replicas

    def _started(self, params: Mapping[str, np.ndarray], filters: int, particles: int) -> list[Batch]:
        count = filters * particles
        if not self._batches or self._batches[0].shape.replicates != count or any(b.failed for b in self._batches):
            self._batches.clear()
            self._batches += [Batch(self._plan, self._setting, count, self._setting.threads) for _ in range(2)]
        each = {name: np.repeat(values, count // len(values)) for name, values in params.items()}
        setting = replace(self._setting, params={**self._setting.params, **each}, replicates=self._fresh_noise(count))
        for batch in self._batches:
            batch.setting = setting
        self._batches[0].start()
        return self._batches

    def _parted(self, numbers: np.ndarray) -> np.ndarray:
        """Noise numbers with no repeats. The first copy of a particle keeps its own, so its future is not redrawn."""
        numbers, copies = numbers.copy(), (numbers[1:] == numbers[:-1]).nonzero()[0] + 1
        numbers[copies] = self._fresh_noise(len(copies))
        return numbers

    def _fresh_noise(self, count: int) -> np.ndarray:
        """After billions, the numbers come round again. A new seed would leave a posterior's pasts on several."""
        self._noise_used += count
        return np.arange(self._noise_used - count, self._noise_used) & (NOISE_NUMBERS - 1)


def live_values(batch: Batch) -> Current:
    phase = Phase.STEP if batch.step else Phase.START
    outputs = ChainMap(*(each.live.get(phase, {}) for each in batch.plan.every_kind.values()))
    return lambda name: batch.view(outputs[name].column)


class _Families:
    """Who descends from whom, and the noise that each particle took from then on."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._first = numbers
        self._generations: list[tuple[int, np.ndarray, np.ndarray]] = []

    def add(self, step: int, ancestors: np.ndarray, numbers: np.ndarray) -> None:
        self._generations.append((step, ancestors.astype(np.int32), numbers.astype(np.uint32)))

    def traced(self, particles: np.ndarray, last_step: int) -> np.ndarray:
        lineages, end = np.empty((len(particles), last_step + 1), np.uint32), last_step + 1
        for step, ancestors, numbers in reversed(self._generations):
            lineages[:, step:end] = numbers[particles, None]
            particles, end = ancestors[particles], step
        lineages[:, :end] = self._first[particles, None]
        return lineages


class _Weights:
    """The weights of each filter's particles, which average 1, and the likelihood so far."""

    def __init__(self, filters: int, particles: int) -> None:
        self._logs, self._weights = np.zeros((filters, particles)), np.ones((filters, particles))
        self._gains, self._loglik, self._states = np.zeros(filters), np.zeros(filters), np.zeros(filters, np.int64)
        self._founders = np.arange(filters * particles)
        self._addresses = [each.ctypes.data for each in (self._logs, self._weights, self._gains, self._states)]
        self.losses: dict[int, Datum] = {}
        self._hardest: tuple[float, Datum | None] = 0.0, None

    def update(self, datum: Datum, density: np.ndarray) -> None:
        logs, weights, gains, states = self._addresses
        if weigh(logs, weights, density.reshape(self._logs.shape), gains, states, *self._logs.shape):
            for lost in np.flatnonzero(self._states == LOST).tolist():
                self.losses.setdefault(lost, datum)
        if self.losses:
            self._gains[list(self.losses)] = 0
        self._loglik += self._gains
        if self._hardest[1] is None or self._gains[0] < self._hardest[0]:
            self._hardest = self._gains[0], datum

    def resampled(self, rng: np.random.Generator) -> np.ndarray | None:
        """Each particle's ancestor, if any filter's weights have grown uneven. Those weights are levelled."""
        if not (uneven := np.count_nonzero(self._states == UNEVEN)):
            return None
        (logs, weights, _, states), ancestors = self._addresses, np.empty_like(self._founders)
        resample(ancestors, logs, weights, states, rng.random(uneven), *self._logs.shape)
        self._founders = self._founders.take(ancestors)
        return ancestors

    def pick(self, rng: np.random.Generator, count: int, alive: bool = False) -> np.ndarray:
        """So many particles of each filter, by weight. If they must be `alive`, a filter that is lost gives -1."""
        filters, particles = self._weights.shape
        chosen = systematic(self._weights, rng, count) + np.arange(filters)[:, None] * particles
        chosen[list(self.losses) if alive else []] = -1
        return chosen.ravel()

    def result(self, lineages: np.ndarray, forecasts: dict[str, np.ndarray]) -> Pass:
        assert self._hardest[1]
        loglik, weights = self._loglik.copy(), self._weights
        loglik[list(self.losses)] = -np.inf
        families = np.bincount(self._founders, weights.ravel(), weights.size).reshape(weights.shape)
        mcse = np.sqrt(families.var(axis=1) / weights.shape[1])
        return Pass(loglik, self.losses, self._loglik, self._hardest[1], mcse, weights, lineages, forecasts)


def systematic(weights: np.ndarray, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
    """For each row of weights, `count` positions in order, each taken in proportion to its weight, give or take one.

    >>> systematic(np.array([[0.0, 3.0, 0.0, 1.0]]), np.random.default_rng(1)).tolist()
    [[1, 1, 1, 3]]
    """
    rows, size = weights.shape
    chosen = np.empty((rows, count or size), np.int64)
    take_evenly(chosen, count or size, np.ascontiguousarray(weights, float), size, rng.random(rows), rows)
    return chosen
