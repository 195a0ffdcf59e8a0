"""Runs every replicate of one or more worlds, a batch at a time, on all threads."""

import math
import threading
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from ...limits import memory_limit
from ...progress import Progress
from ...threads import run_together
from ..data.setting import Setting
from ..ir.sizes import Shape
from ..planner.plan import Plan
from .batch import Batch
from .room import first_rows
from .storage import memory_needed

__all__ = ["World", "run_worlds"]

ROWS_PER_BATCH = 131_072
_LEAST_ROW_STEPS_PER_THREAD, _LEAST_REPLICATES_PER_THREAD = 100_000, 8  # to split what would fit in one batch

_Result = TypeVar("_Result")


class World(NamedTuple):
    plan: Plan
    setting: Setting


def run_worlds(
    worlds: Sequence[World], harvest: Callable[[list[Batch]], _Result], progress: Progress | None = None
) -> list[_Result]:
    """`harvest` of each batch, in order of replicate. It gets the same replicates of every world.

    A batch's memory is reused, so `harvest` must copy what it keeps, unless the batch holds every replicate.
    """
    setting = worlds[0].setting
    total = len(setting.replicates)
    size, workers = _division(worlds)
    firsts = iter(range(0, total, size))
    results: dict[int, _Result] = {}
    failures: dict[int, Exception] = {}
    cancelled, lock, done = threading.Event(), threading.Lock(), [0]

    def report(replicate_steps: int) -> None:
        if progress:
            with lock:
                done[0] += replicate_steps
                progress(done[0] / (total * (setting.steps + 1) * len(worlds)))

    def work() -> None:
        batches: list[Batch] = []
        try:
            for first in takewhile(lambda each: not failures or each < min(failures), firsts):
                count = min(size, total - first)
                if not batches or batches[0].shape.replicates != count:
                    batches.clear()
                    batches += [Batch(*world, count, setting.threads // workers, cancelled) for world in worlds]
                _start(batches, first)
                for batch in batches:
                    report(count * batch.step)
                    batch.finish(lambda steps, count=count: report(steps * count))  # type: ignore[misc]
                    report(count)
                results[first] = harvest(batches)
        except Exception as error:
            failures[first] = error

    run_together([work] * workers, cancelled)
    if failures:  # earlier batches were left to finish, so that the error does not depend on the threads
        raise failures[min(failures)]
    return [results[first] for first in sorted(results)]


def _start(batches: list[Batch], first: int) -> None:
    """Start each batch. Scenarios that share steps are copied from the one that goes its own way last."""
    sharing = sorted((each for each in batches if each.setting.shared_steps), key=lambda b: -b.setting.shared_steps)
    for batch in batches:
        if batch not in sharing[1:]:
            batch.start(first)
    for batch in reversed(sharing[1:]):
        sharing[0].advance(batch.setting.shared_steps - sharing[0].step)
        sharing[0].branch(batch)


def _division(worlds: Sequence[World]) -> tuple[int, int]:
    """The replicates in a batch, and how many batches run at once. Spare threads share a batch's rows."""
    setting = worlds[0].setting
    total, rows = len(setting.replicates), setting.population.rows
    batches = math.ceil(total / max(1, ROWS_PER_BATCH // rows))
    worth_a_thread = total * rows * (setting.steps + 1) // _LEAST_ROW_STEPS_PER_THREAD
    workers = min(setting.threads, max(batches, min(total // _LEAST_REPLICATES_PER_THREAD, worth_a_thread)))
    turns = math.ceil(batches / workers)
    size = math.ceil(total / (turns * workers))
    if rows > ROWS_PER_BATCH and workers > 1:
        each = sum(
            memory_needed(
                plan,
                Shape(first_rows(plan, setting.population), 1, setting.steps, 1, plan.lags.longest(setting.params)),
            )
            for plan, _ in worlds
        )
        workers = max(1, int(min(workers, memory_limit() / 4 / (each + 1))))
    return size, workers
