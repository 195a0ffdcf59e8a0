"""Worlds that run side by side, and compute once what they have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..branching import Fork
from ..engine.data.setting import Setting
from ..engine.planner.plan import Output, Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.runner import World
from ..errors import ModelError
from ..language import Kind, System, Variable
from ..language.rewriting import rebuilt
from ..language.worlds import Names, in_one_system
from .worlds import OUTCOME, world_of

__all__ = ["Seen", "Worlds", "together"]

_Join = Callable[[Sequence[System]], tuple[dict[str, Variable], list[Names]]]
_MOST_IN_A_PLAN = 8  # worlds that take steps together; with more, they push each other out of the cache


class Seen:
    """One world's results in a batch."""

    def __init__(self, batch: Batch, names: Mapping[str, str]) -> None:
        self.batch, self._names = batch, names

    def output(self, name: str) -> Output:
        return self.batch.plan.final[self._names[name]]

    def values(self, name: str) -> np.ndarray:
        """A variable's last values, as `(replicate, person)`: bytes if it is always 0 or 1, and otherwise floats."""
        output = self.output(name)
        stored = self.batch.view(output.column)
        is_plain = stored.itemsize == 1 and not (output.column.missing and stored.min() < 0)
        return stored if is_plain else self.batch.numbers(output)

    def holds(self, name: str) -> np.ndarray:
        values = self.values(name)
        return values.view(bool) if values.itemsize == 1 else np.abs(values) > 0

    def series(self, name: str) -> np.ndarray:
        """A value of the whole population, as `(replicate, step)`."""
        return self.batch.numbers(self.batch.plan.series[self._names[name]])[:, :, 0].T

    def outcomes(self, counted: np.ndarray | None, text: str, world: str) -> np.ndarray:
        """The values of `OUTCOME`, unless someone who counts has none. `text` and `world` name it in the error."""
        outcomes, lacking = self._outcomes
        if lacking is None or (counted is not None and not (lacking := lacking & counted).any()):
            return outcomes
        replicate, person = np.unravel_index(np.argmax(lacking), lacking.shape)
        ids, value = self.batch.setting.population.ids, np.broadcast_to(outcomes, lacking.shape)[replicate, person]
        who = f" for the person with id {ids[int(person)]}" if outcomes.shape[1] > 1 else ""
        raise ModelError(
            f"`{text}` is {'missing' if np.isnan(value) else 'infinite'}{who}, "
            f"in replicate {self.batch.replicates[replicate]} {world}.",
            hint="Give it a value for everyone, as in `0 if is_missing(x) else x`, or leave people out with `among`.",
        )

    @cached_property
    def _outcomes(self) -> tuple[np.ndarray, np.ndarray | None]:
        outcomes = self.values(OUTCOME)
        return outcomes, None if outcomes.itemsize == 1 or (usable := np.isfinite(outcomes)).all() else ~usable


class Worlds(NamedTuple):
    """What to run; and for each world, which of `runs` holds it, and under what names."""

    runs: Sequence[World]
    places: Sequence[tuple[int, Mapping[str, str]]]

    @property
    def setting(self) -> Setting:
        return self.runs[0].setting

    def seen(self, batches: Sequence[Batch]) -> list[Seen]:
        return [Seen(batches[run], names) for run, names in self.places]


def together(
    systems: Sequence[System],
    setting: Setting,
    requests: Sequence[Request],
    fork: Fork | None = None,
    join: _Join = in_one_system,
    copies: int = 1,
) -> Worlds:
    """Those in the `fork` share their first steps. The rest share plans, and so whatever no intervention reaches.

    `join` puts some systems into one, and may add what the requests need. `copies` is how many of the systems
    stand for each world, and differ only in what they measure.
    """
    runs: list[World] = []
    places: dict[int, tuple[int, Names]] = {}

    def planned(group: Sequence[System], asked: Sequence[Request]) -> tuple[World, list[Names]]:
        variables, names = join(group)
        final = [own[name] for own, request in zip(names, asked, strict=False) for name in request.final]
        series = [own[name] for own, request in zip(names, asked, strict=False) for name in request.series]
        for name in final:  # as true or false it takes a byte, and not the eight that a table of people wants
            if (kind := variables[name].type).kind == Kind.BINARY:
                variables[name] = replace(variables[name], type=kind._replace(kind=Kind.TRUTH))
        request = Request(final=tuple(dict.fromkeys(final)), series=tuple(dict.fromkeys(series)))
        return world_of(rebuilt(group[0], variables), setting, request), names

    if fork:
        world, (names, *_) = planned([fork.system], [fork.request(requests)])
        for number, each in fork.worlds(world).items():
            places[number] = len(runs), names
            runs.append(each)
    rest = [number for number in range(len(systems)) if number not in places]
    size = _MOST_IN_A_PLAN * copies if setting.steps else len(systems)
    for first in range(0, len(rest), size):
        group = rest[first : first + size]
        world, every = planned([systems[k] for k in group], [requests[k] for k in group])
        places |= {number: (len(runs), names) for number, names in zip(group, every, strict=False)}
        runs.append(world)
    return Worlds(runs, [places[number] for number in range(len(systems))])
