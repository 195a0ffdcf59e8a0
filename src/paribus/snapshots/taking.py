"""Some people's values at some steps of a run.

People go by their references, which are the same in every world. A row is not: it may be free, or used again.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..engine.data.setting import Setting
from ..engine.ir.stages import Phase
from ..engine.planner.plan import Output, Request
from ..engine.runtime import lives
from ..engine.runtime.batch import Batch
from ..engine.runtime.recording import presented
from ..language import PERSON, Domain, Kind, Type
from ..limits import require_memory
from ..progress import Progress

if TYPE_CHECKING:
    from ..model import Model

__all__ = ["Snapshots", "Values", "everyone_in", "merged", "sampled", "spaced", "take"]

_MOST_ON_A_MAP, _MOST_IN_A_GRID, _MOST_CELLS = 10_000, 2_500, 3_000_000


class Values(NamedTuple):
    """One variable as `(frame, person)`, with one frame if it never changes. A level is its position in the type's."""

    array: np.ndarray  # NaN where missing
    type: Type


class Snapshots(NamedTuple):
    """One world. `present` and `values` are of the people who were asked for, and `last` of `everyone`."""

    present: np.ndarray  # (frame, person), with one frame if nobody comes or goes
    values: dict[str, Values]
    everyone: np.ndarray  # who ever lived, in order of entry
    last: dict[str, Values]  # where people come and go, also `entered`, `left` and `parent`

    def last_of(self, name: str, people: np.ndarray) -> tuple[Values, np.ndarray]:
        """These people's last value, and whether each ever lived in this world."""
        array, kind = self.last[name]
        is_everyone = np.array_equal(people, self.everyone)
        places = np.arange(len(people)) if is_everyone else pd.Index(self.everyone).get_indexer(pd.Index(people))
        return Values(np.where(places < 0, np.nan, array.take(places, axis=1, mode="clip")), kind), places[None] >= 0


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, at even gaps from the first, and always the last.

    >>> spaced(11, 5).tolist()
    [0, 3, 6, 9, 10]
    """
    return np.unique(np.append(np.arange(0, count, max(1, -(-(count - 1) // max(most - 1, 1)))), count - 1))


def everyone_in(
    model: "Model", setting: Setting, progress: Progress | None = None, kind: Domain = PERSON
) -> np.ndarray:
    """Who ever lived in the setting's first replicate. Where people come and go, that takes a run."""
    if not model.system.turnover_of(kind):
        return np.arange(setting.of(kind).people, dtype=float)
    return take(model, setting, (), np.empty(0), np.unique([0, setting.steps]), (), progress, kind).everyone


def merged(worlds: Sequence[np.ndarray]) -> np.ndarray:
    """The people of the first world, and then any others."""
    return worlds[0] if np.array_equal(worlds[0], worlds[-1]) else pd.unique(np.concatenate(worlds))


def sampled(people: np.ndarray, frames: int, on_map: bool) -> np.ndarray:
    """Those to draw: everyone if they fit, or else a sample that is the same each time."""
    most = min(_MOST_ON_A_MAP if on_map else _MOST_IN_A_GRID, _MOST_CELLS // frames)
    return people if len(people) <= most else people[np.sort(np.random.default_rng(0).choice(len(people), most, False))]


def take(
    model: "Model",
    setting: Setting,
    names: Sequence[str],
    people: np.ndarray,
    steps: np.ndarray,
    last: Sequence[str] = (),
    progress: Progress | None = None,
    kind: Domain = PERSON,
) -> Snapshots:
    """The setting's first replicate: these people's `names` at each of `steps`, and everyone's `last` values.

    With a `kind`, its rows stand for the people.
    """
    require_memory(16.0 * len(names) * len(steps) * len(people), "These histories", "Run fewer steps.")
    system = model.typed(setting)
    variables, is_open = system.variables, bool(system.turnover_of(kind))
    anything = [each.name for each in variables.values() if each.type.domain == kind][:is_open]  # to list everyone
    request = Request(live=tuple(names), final=(*dict.fromkeys([*last, *anything]),), by_id=True)
    batch = Batch(model.world(setting, request).plan, setting, 1, setting.threads)
    plan = batch.plan.every_kind[kind]
    batch.start()
    seats, outputs = _Seats(people, setting.of(kind).people), plan.live[Phase.START] if names else {}
    present = np.empty((len(steps) if is_open else 1, len(people)), bool)
    varying = [name for name in names if variables[name].step or is_open]  # a newcomer brings a baseline value
    stored = {
        name: np.empty((len(steps) if name in varying else 1, len(people)), outputs[name].column.dtype)
        for name in names
    }
    for frame, step in enumerate(steps.tolist()):
        batch.advance(step - batch.step)
        if is_open or not frame:
            present[frame] = seats.find(batch.of(kind))
        for name in varying if step else names:
            output = plan.live[Phase.STEP if step else Phase.START][name]
            stored[name][frame] = batch.values(output)[0].take(seats.rows, mode="clip")  # a common value has one entry
        if progress:
            progress(step / max(setting.steps, 1))
    batch.finish()
    values = {name: _values(stored.pop(name), outputs[name]) for name in names}
    for name, (array, its_type) in values.items():
        if not variables[name].start:
            array[0] = np.nan
        elif not variables[name].step:
            values[name] = Values(np.take_along_axis(array, present.argmax(axis=0)[None], axis=0), its_type)
    return Snapshots(present, values, *_at_the_end(batch.of(kind)))


class _Seats:
    """The row that each of some people has in a batch. Nobody changes row, so only new holders need looking up."""

    def __init__(self, people: np.ndarray, founders: int) -> None:
        self._people, self._holders = pd.Index(people), np.empty(0)
        self.rows = np.where(people < founders, people, 0).astype(np.int64)

    def find(self, batch: Batch) -> np.ndarray:
        """Brings `rows` up to the batch's step, and tells who is present."""
        people = self._people.to_numpy()
        if not (roster := batch.plan.lives):
            return people < batch.setting.people
        holders = np.where(batch.view(roster.present)[0], batch.view(roster.who)[0], -1)
        known = len(self._holders)
        changed = np.append(np.flatnonzero(holders[:known] != self._holders), np.arange(known, len(holders)))
        places, self._holders = self._people.get_indexer(pd.Index(holders[changed])), holders
        self.rows[places[places >= 0]] = changed[places >= 0]
        return holders[self.rows] == people


def _at_the_end(batch: Batch) -> tuple[np.ndarray, dict[str, Values]]:
    plan = batch.plan
    values = {name: _values(batch.values(output), output) for name, output in plan.final.items()}
    if not plan.lives:
        return np.arange(batch.setting.people, dtype=float), values
    rows = lives.everyone(batch)
    return rows.who, values | {
        name: _values(rows.values[name][None], own) for name, (own, _) in plan.lives.final.items()
    }


def _values(stored: np.ndarray, output: Output) -> Values:
    shown = presented(stored.ravel(), output)
    if output.type.kind == Kind.CATEGORY:
        numbers = np.where(shown.codes < 0, np.nan, shown.codes)
    else:
        numbers = shown.astype(float) if isinstance(shown, np.ndarray) else shown.to_numpy(float, na_value=np.nan)
    return Values(numbers.reshape(stored.shape), output.type)
