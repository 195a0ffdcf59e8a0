"""Some people's values at some steps of a run. People are named by id, since not all are in every world or step."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.data.setting import Setting
from ..engine.ir.stages import Phase
from ..engine.planner.plan import Output, Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.recording import presented
from ..language import Kind, Type
from ..limits import require_memory
from ..progress import Progress

if TYPE_CHECKING:
    from ..model import Model

__all__ = ["Snapshots", "Values", "sampled", "spaced", "take"]

_MOST_ON_A_MAP, _MOST_IN_A_GRID, _MOST_CELLS = 10_000, 2_500, 3_000_000


class Values(NamedTuple):
    """One variable as `(frame, person)`, with one frame if it never changes. A level is its position in the type's."""

    array: np.ndarray  # NaN where missing
    type: Type


class Snapshots(NamedTuple):
    """One world. `present` and `values` are of the people who were asked for, and `outcomes` of `everyone`."""

    present: np.ndarray  # (frame, person), with one frame if nobody comes or goes
    values: dict[str, Values]
    everyone: "pd.Index[Any]"
    outcomes: dict[str, Values]

    def outcome_of(self, name: str, ids: "pd.Index[Any]") -> tuple[Values, np.ndarray]:
        """These people's outcome, and whether each ever lived in this world."""
        array, kind = self.outcomes[name]
        places = np.arange(len(ids)) if ids.equals(self.everyone) else self.everyone.get_indexer(ids)
        return Values(np.where(places < 0, np.nan, array.take(places, axis=1, mode="clip")), kind), places[None] >= 0


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, at even gaps from the first, and always the last.

    >>> spaced(11, 5).tolist()
    [0, 3, 6, 9, 10]
    """
    return np.unique(np.append(np.arange(0, count, max(1, -(-(count - 1) // max(most - 1, 1)))), count - 1))


def sampled(ids: "pd.Index[Any]", frames: int, on_map: bool) -> "pd.Index[Any]":
    """The people to draw: everyone if they fit, or else a sample that is the same each time."""
    most = min(_MOST_ON_A_MAP if on_map else _MOST_IN_A_GRID, _MOST_CELLS // frames)
    return ids if len(ids) <= most else ids[np.sort(np.random.default_rng(0).choice(len(ids), most, False))]


def take(
    model: "Model",
    setting: Setting,
    names: Sequence[str],
    ids: "pd.Index[Any]",
    steps: np.ndarray,
    outcomes: Sequence[str] = (),
    progress: Progress | None = None,
) -> Snapshots:
    """The setting's first replicate: these people's `names` at each of `steps`, and everyone's `outcomes`."""
    require_memory(16.0 * len(names) * len(steps) * len(ids), "These histories", "Run fewer steps.")
    variables = model.typed(setting).variables
    plan, _ = model.world(setting, Request(live=tuple(names), final=tuple(outcomes)))
    batch = Batch(plan, setting, 1, setting.threads)
    batch.start()
    everyone = setting.population.ids
    rows = everyone.get_indexer(ids)

    def now(output: Output) -> np.ndarray:
        return batch.view(output.column)[0].take(rows, mode="clip")  # a column that is common to all has one entry

    starts = plan.live[Phase.START]
    values = {name: _values(now(starts[name])[None], starts[name]) for name in names}
    varying = {name: plan.live[Phase.STEP][name] for name in names if setting.steps and variables[name].step}
    later = {name: np.empty((len(steps) - 1, len(rows)), output.column.dtype) for name, output in varying.items()}
    for frame, (before, step) in enumerate(pairwise(steps.tolist())):
        batch.advance(step - before)
        for name, output in varying.items():
            later[name][frame] = now(output)
        if progress:
            progress(step / setting.steps)
    batch.finish()
    for name, output in varying.items():
        start = values[name].array if variables[name].start else np.full((1, len(rows)), np.nan)
        values[name] = Values(np.concatenate([start, _values(later.pop(name), output).array]), output.type)
    ends = {name: _values(batch.view(output.column), output) for name, output in plan.final.items()}
    return Snapshots(rows[None] >= 0, values, everyone, ends)


def _values(stored: np.ndarray, output: Output) -> Values:
    shown = presented(stored.ravel(), output)
    if output.type.kind == Kind.CATEGORY:
        numbers = np.where(shown.codes < 0, np.nan, shown.codes)
    else:
        numbers = shown.astype(float) if isinstance(shown, np.ndarray) else shown.to_numpy(float, na_value=np.nan)
    return Values(numbers.reshape(stored.shape), output.type)
