"""A run watched step by step, so that its history can be logged or written out and need not be kept."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...kernels.tape.logs import order_by_row
from ...limits import MAX_STEPS, require_memory
from ...progress import Progress
from ..ir.stages import Phase
from .batch import Batch
from .recording import frame
from .runner import ROWS_PER_BATCH, World

__all__ = ["STEP_BITS", "STEP_OF", "Changes", "change_logs", "panel_pieces"]

STEP_BITS = (MAX_STEPS + 1).bit_length()
STEP_OF = 2**STEP_BITS - 1  # a mask
_ROWS_PER_PIECE = 1_000_000


class Changes(NamedTuple):
    """One variable's stored values at step 0 and at each change, in order of row and step."""

    moments: np.ndarray  # row << STEP_BITS | step
    values: np.ndarray
    times: np.ndarray | None = None  # in steps, if the plan has them


def change_logs(world: World, progress: Progress | None = None) -> Iterator[tuple[np.ndarray, dict[str, Changes]]]:
    """For each batch, its replicates' numbers and the changes of the plan's live variables."""
    steps = world.setting.steps
    for batch in _batches(world, progress):
        shape = batch.shape.replicates, batch.shape.people
        seen = {name: _for_everyone(view, shape).copy() for name, view in _live(batch).items()}
        logs = {name: [(np.arange(len(each)) << STEP_BITS, each.copy())] for name, each in seen.items()}
        live = world.plan.live.get(Phase.STEP, {})
        varying = {name: batch.view(each.column) for name, each in live.items() if each.column.varying}
        clocks = {name: batch.view(column).ravel() for name, column in world.plan.times.items()}
        times, count = {name: [np.zeros(len(each))] for name, each in clocks.items()}, 0
        for step in range(1, steps + 1):
            batch.advance(1)
            for name, view in varying.items():
                now, before = _for_everyone(view, shape), seen[name]
                (rows,) = (now != before).nonzero()
                if now.dtype.kind == "f":
                    rows = rows[~(np.isnan(now[rows]) & np.isnan(before[rows]))]
                if len(rows):
                    before[rows] = values = now[rows]
                    logs[name].append((rows << STEP_BITS | step, values))
                    count += len(rows)
                    if name in times:
                        times[name].append(clocks[name][rows])
            if step % 16 == 0:
                require_memory(80.0 * count, "The log of changes", "Leave out the variables that change at every step.")
        yield batch.replicates, {name: _in_order(log, times.get(name)) for name, log in logs.items()}


def panel_pieces(world: World, progress: Progress | None = None) -> Iterator[pd.DataFrame]:
    """The panel of the plan's live variables, for a few replicates and steps at a time."""
    plan, setting = world
    for batch in _batches(world, progress):
        length = max(1, _ROWS_PER_PIECE // batch.shape.rows)
        for first in range(0, setting.steps + 1, length):
            steps, layers = range(first, min(first + length, setting.steps + 1)), []
            for step in steps:
                batch.advance(step - batch.step)
                layers.append({name: view.copy() for name, view in _live(batch).items()})
            columns = {name: np.stack([each[name] for each in layers], axis=1) for name in layers[0]}
            several = batch.replicates if len(setting.replicates) > 1 else None
            piece = frame(columns, plan.live[Phase.START], several, len(steps) - 1, setting.population.ids)
            yield piece.assign(t=piece["t"] + first)


def _batches(world: World, progress: Progress | None) -> Iterator[Batch]:
    """Each at its step 0."""
    setting, batch = world.setting, None
    total, size = len(setting.replicates), max(1, ROWS_PER_BATCH // setting.people)
    for first in range(0, total, size):
        if not batch or total - first < size:
            batch = Batch(*world, min(size, total - first), setting.threads)
        batch.start(first)
        yield batch
        if progress:
            progress(min(first + size, total) / total)


def _live(batch: Batch) -> dict[str, np.ndarray]:
    outputs = batch.plan.live[Phase.STEP if batch.step else Phase.START]
    return {name: batch.view(each.column) for name, each in outputs.items()}


def _for_everyone(view: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return (view if view.shape == shape else np.broadcast_to(view, shape)).ravel()


def _in_order(log: Sequence[tuple[np.ndarray, np.ndarray]], times: Sequence[np.ndarray] | None) -> Changes:
    if len(log) == 1:
        return Changes(*log[0])
    moments, values = map(np.concatenate, zip(*log, strict=True))
    order, rows = np.empty_like(moments), len(log[0][0])
    order_by_row(order, np.zeros(rows + 1, np.int64), moments, len(moments), rows, STEP_BITS)
    return Changes(moments[order], values[order], np.concatenate(times)[order] if times else None)
