"""The bootstrap particle filter (Gordon, Salmond and Smith 1993), whose likelihood is unbiased.

A particle is a replicate, and one batch holds the particles of several filters, each with its own parameters.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.data.keys import digest
from ..engine.data.setting import Options
from ..engine.ir.stages import Phase
from ..engine.planner.plan import Plan, Request, make_plan
from ..engine.runtime.batch import Batch
from ..kernels.statistics.weights import LOST, UNEVEN, resample, take_evenly, weigh
from ..model import Model, prepare
from .observation import Observation, held, obstacle
from .observed import Observed

__all__ = ["Datum", "Filter", "Pass", "systematic"]

_NOISE_NUMBERS = 2**32

Steering = Callable[[int, np.ndarray | None], Mapping[str, np.ndarray]]


class Datum(NamedTuple):
    """One observation."""

    step: int
    name: str
    value: float

    def __str__(self) -> str:
        return f"`{self.name}` = {self.value:.12g} at t = {self.step}"


class Pass(NamedTuple):
    """What a pass through the data gives, for each filter."""

    loglik: np.ndarray
    losses: dict[int, Datum]  # for each filter that lost every particle, what none of them could produce
    before_loss: np.ndarray  # the log likelihood of the steps that each survived
    hardest: Datum  # the observation that the first filter found least likely
    mcse: np.ndarray  # of `loglik`, from how unevenly the first particles' families share the last weights
    weights: np.ndarray  # of each filter's particles, at the end; their mean is 1


class Filter:
    """Filters of one model and its data. The caller can set the `steered` variables anew before each step."""

    def __init__(self, model: Model, observed: Observed, options: Options, steered: Sequence[str] = ()) -> None:
        (model,), self._setting = prepare([model], options)
        system, population = model.typed(self._setting), self._setting.population
        if problem := obstacle(system, observed):
            raise problem
        self._observation = observation = Observation(system, observed)
        request = Request(live=(*observation.wanted, *steered), resumable=True)
        details = request, self._setting.basis
        key = "filter", *observed.columns, tuple(observation.at.get(0, ())), *details
        self._plan: Plan = model.remembered(key, lambda: make_plan(observation.system, *details))
        self.people, self.steps = population.size, max(observation.at)
        self._rng = np.random.default_rng([self._setting.seed, digest("resampling")])
        self._batches: list[Batch] = []
        self._noise_used = _NOISE_NUMBERS

    def run(
        self, params: Mapping[str, np.ndarray], filters: int, particles: int, steer: Steering | None = None
    ) -> Pass:
        """One pass of each filter, on noise that no other pass has used.

        `params` have a value for each filter, or for each particle. `steer` hears the coming step, and the
        particles' ancestors if they were just resampled, and gives the steered variables' values.
        """
        batch, spare = self._started(params, filters, particles)
        observation, weights = self._observation, _Weights(filters, particles)
        for step in range(self.steps + 1):
            if step:
                ancestors = weights.resampled(self._rng)
                if ancestors is not None:
                    batch, spare = batch.select(ancestors, into=spare), batch
                changes = {held(name): observation.at.get(step, {}).get(name, np.nan) for name in observation.read_back}
                for name, values in (changes | dict(steer(step, ancestors) if steer else {})).items():
                    self._current(batch, name)[:] = values
                if ancestors is not None or changes or steer:  # it also makes the engine forget what it had cached
                    batch.diverge(self._parted(batch.replicates))
                batch.advance(1)
            for name, density in observation.log_density(step, partial(self._current, batch)).items():
                weights.update(density, Datum(step, name, observation.at[step][name]))
            if len(weights.losses) == filters:
                break
        return weights.result()

    def _started(self, params: Mapping[str, np.ndarray], filters: int, particles: int) -> list[Batch]:
        count = filters * particles
        if self._noise_used + count * (self.steps + 1) > _NOISE_NUMBERS:  # a new seed has new numbers
            self._setting = replace(self._setting, seed=digest(f"{self._setting.seed} filter"))
            self._noise_used, self._batches = 0, []
        if not self._batches or self._batches[0].shape.replicates != count or any(b.failed for b in self._batches):
            self._batches.clear()
            self._batches += [Batch(self._plan, self._setting, count, self._setting.threads) for _ in range(2)]
        first = {held(name) + "[0]": value for name, value in self._observation.at.get(0, {}).items()}
        each = {name: np.repeat(values, count // len(values)) for name, values in params.items()}
        values = {**self._setting.params, **first, **each}
        setting = replace(self._setting, params=values, replicates=self._fresh_noise(count))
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
        self._noise_used += count
        return np.arange(self._noise_used - count, self._noise_used) & (_NOISE_NUMBERS - 1)

    def _current(self, batch: Batch, name: str) -> np.ndarray:
        live = self._plan.live
        output = live[Phase.STEP if batch.step else Phase.START][name]
        return batch.view(output.column)[:, 0]


class _Weights:
    """The weights of each filter's particles, which average 1, and the likelihood so far."""

    def __init__(self, filters: int, particles: int) -> None:
        self._logs, self._weights = np.zeros((filters, particles)), np.ones((filters, particles))
        self._gains, self._loglik, self._states = np.zeros(filters), np.zeros(filters), np.zeros(filters, np.int64)
        self._founders = np.arange(filters * particles)
        self._addresses = [each.ctypes.data for each in (self._logs, self._weights, self._gains, self._states)]
        self.losses: dict[int, Datum] = {}
        self._hardest: tuple[float, Datum | None] = 0.0, None

    def update(self, density: np.ndarray, datum: Datum) -> None:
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

    def result(self) -> Pass:
        assert self._hardest[1]
        loglik, weights = self._loglik.copy(), self._weights
        loglik[list(self.losses)] = -np.inf
        families = np.bincount(self._founders, weights.ravel(), weights.size).reshape(weights.shape)
        mcse = np.sqrt(families.var(axis=1) / weights.shape[1])
        return Pass(loglik, self.losses, self._loglik, self._hardest[1], mcse, weights)


def systematic(weights: np.ndarray, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
    """For each row of weights, `count` positions in order, each taken in proportion to its weight, give or take one.

    >>> systematic(np.array([[0.0, 3.0, 0.0, 1.0]]), np.random.default_rng(1)).tolist()
    [[1, 1, 1, 3]]
    """
    rows, size = weights.shape
    chosen = np.empty((rows, count or size), np.int64)
    take_evenly(chosen, count or size, np.ascontiguousarray(weights, float), size, rng.random(rows), rows)
    return chosen
