"""People's values where they come and go: a row for each who was there, and none for a free row of the batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..planner.plan import Output
from .batch import Batch

__all__ = ["Rows", "everyone", "joined", "panel_rows", "present_now"]


class Rows(NamedTuple):
    replicates: np.ndarray  # each row's number
    who: np.ndarray  # references
    values: dict[str, np.ndarray]  # as they are stored
    steps: np.ndarray | None = None


def everyone(batch: Batch) -> Rows:
    """All who ever lived, in order of entry, with their last values."""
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
    return Rows(batch.replicates[replicate[order]], who[order], values)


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
