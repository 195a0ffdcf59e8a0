"""People's values where they come and go: a row for each who was there, and none for a free row of the batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..planner.plan import Output
from .batch import Batch

__all__ = ["Roll", "Rows", "everyone", "joined", "panel_rows", "present_now"]


class Rows(NamedTuple):
    replicates: np.ndarray  # each row's number
    who: np.ndarray  # references
    values: dict[str, np.ndarray]  # as they are stored
    steps: np.ndarray | None = None


class Roll:
    """All who lived in any of several worlds' batches, each at one place of a `(replicate, person)` table."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._rows = {batch: everyone(batch, by_place=True) for batch in batches}
        replicates = np.concatenate([each.replicates for each in self._rows.values()])
        who = np.concatenate([each.who for each in self._rows.values()])
        order = np.lexsort([who, replicates])
        is_new = np.r_[True, (np.diff(who[order]) != 0) | (np.diff(replicates[order]) != 0)]
        counts, places = np.bincount(replicates[order][is_new]), np.empty_like(order)
        places[order] = np.cumsum(is_new) - 1 - (np.cumsum(counts) - counts)[replicates[order]]
        ends = np.cumsum([len(each.who) for each in self._rows.values()])[:-1]
        self._places = dict(zip(self._rows, np.split(places, ends), strict=True))
        self.who = np.full((len(counts), counts.max()), np.nan)
        self.who[replicates, places] = who

    def lived(self, batch: Batch) -> np.ndarray:
        return self._table(batch, np.ones(1, bool))

    def placed(self, batch: Batch, name: str) -> np.ndarray:
        """A variable's last values as they are stored, with 0 for whoever did not live in this batch's world."""
        return self._table(batch, self._rows[batch].values[name])

    def _table(self, batch: Batch, values: np.ndarray) -> np.ndarray:
        table = np.zeros(self.who.shape, values.dtype)
        table[self._rows[batch].replicates, self._places[batch]] = values
        return table


def everyone(batch: Batch, by_place: bool = False) -> Rows:
    """All who ever lived, in order of entry, with their last values. Replicates may go `by_place` in the batch."""
    lives = batch.plan.lives
    assert lives and lives.entered
    staying = batch.view(lives.staying) == 1
    gone = np.arange(batch.view(lives.departed_who).shape[1] if lives.departed_who else 0) < batch.view(lives.departed)

    def both(present: Output, departed: Output | None) -> np.ndarray:
        values = batch.values(present)[staying]
        return np.concatenate([values, batch.values(departed)[gone]]) if departed else values

    replicate, who = np.concatenate([staying.nonzero()[0], gone.nonzero()[0]]), batch.view(lives.who)[staying]
    if lives.departed_who:
        who = np.concatenate([who, batch.view(lives.departed_who)[gone]])
    order = np.lexsort([who, both(*lives.entered), replicate])
    values = {name: both(*outputs)[order] for name, outputs in lives.final.items()}
    return Rows(replicate[order] if by_place else batch.replicates[replicate[order]], who[order], values)


def present_now(batch: Batch, outputs: Mapping[str, Output]) -> Rows:
    """Those who are present at the batch's step, with their current values."""
    assert batch.plan.lives
    replicate, member = batch.view(batch.plan.lives.present).nonzero()
    who = batch.view(batch.plan.lives.who)[replicate, member]
    order = np.lexsort([who, replicate])
    replicate, member = replicate[order], member[order]
    values = {name: _for_everyone(batch.values(each), batch)[replicate, member] for name, each in outputs.items()}
    return Rows(batch.replicates[replicate], who[order], values)


def panel_rows(batch: Batch) -> Rows:
    """Each person at each step at which they were present, in order of replicate, entry and step."""
    assert batch.plan.lives and batch.plan.lives.panel_who
    history = batch.view(batch.plan.lives.panel_who)[: batch.step + 1].transpose(1, 2, 0)
    replicate, member, step = history.nonzero()
    who = history[replicate, member, step] - 1
    begins = np.r_[True, (who[1:] != who[:-1]) | (replicate[1:] != replicate[:-1])][: len(who)]  # nobody changes row
    order = np.lexsort([who, step[begins][np.cumsum(begins) - 1], replicate])
    at = step[order], replicate[order], member[order]
    values = {name: _for_everyone(batch.values(each), batch)[at] for name, each in batch.plan.panel.items()}
    return Rows(batch.replicates[replicate[order]], who[order], values, step[order])


def joined(parts: Sequence[Rows]) -> Rows:
    replicates, who, values, steps = zip(*parts, strict=True)
    columns = {name: np.concatenate([each[name] for each in values]) for name in values[0]}
    all_steps = None if steps[0] is None else np.concatenate(steps)
    return Rows(np.concatenate(replicates), np.concatenate(who), columns, all_steps)


def _for_everyone(values: np.ndarray, batch: Batch) -> np.ndarray:
    return np.broadcast_to(values, (*values.shape[:-1], batch.shape.people))
