"""`Simulation`: a run that is still under way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .engine.data.dates import with_dates
from .engine.data.setting import Options
from .engine.ir.stages import Phase
from .engine.runtime.batch import Batch
from .engine.runtime.lives import present_now
from .engine.runtime.recording import (
    frame,
    frame_of,
    harvest,
    request_for,
    require_room,
)
from .engine.runtime.runner import World
from .errors import ModelError
from .histories import Replay, recordable
from .language import PERSON, Role
from .limits import MAX_STEPS
from .model import prepare
from .run import Run, as_run, as_tables, dated_people, table_of_kind
from .validation import replicate_numbers, whole_number

if TYPE_CHECKING:
    from .model import Model

__all__ = ["Simulation"]


class Simulation:
    """A run that can be advanced, looked at, copied and resumed. `Model.start` makes one.

    >>> import paribus as pb
    >>> simulation = pb.example("sir").start(n=500, seed=1).advance(30)
    >>> twin = simulation.copy()
    >>> simulation.finish().series.equals(twin.finish().series)
    True
    """

    def __init__(self, model: Model, batch: Batch, replay: Replay | None = None) -> None:
        self.model, self._batch, self._replay = model, batch, replay

    @classmethod
    def start(cls, model: Model, options: Options, record: Sequence[str] | str) -> Simulation:
        (prepared,), setting = prepare([model], options)
        system = prepared.typed(setting)
        live = tuple(each.name for each in system.visible if each.type.domain == PERSON and each.role != Role.OUTCOME)
        request = replace(request_for(system, True, recordable(model, record)), live=live, resumable=True)
        world = prepared.world(setting, request)
        require_room(*world)
        batch = Batch(*world, len(setting.replicates), setting.threads)
        batch.start()
        return cls(model, batch, Replay.of(prepared, setting, request.panel, options))

    @property
    def t(self) -> int:
        """The last step that has been computed."""
        return self._batch.step

    @property
    def seed(self) -> int:
        return self._batch.setting.seed

    @property
    def people(self) -> pd.DataFrame:
        """Each person's values at step `t`."""
        return dated_people(self._people, Replay(self.model, self._sound.setting))

    def _people(self) -> pd.DataFrame:
        batch = self._sound
        outputs = batch.plan.live.get(Phase.STEP if self.t else Phase.START, batch.plan.live[Phase.START])
        if batch.plan.lives:
            return frame_of(present_now(batch, outputs), outputs, batch.setting.population, len(batch.replicates) > 1)
        columns = {name: batch.view(each.column)[:, None].copy() for name, each in outputs.items()}
        replicates = batch.replicates if len(batch.replicates) > 1 else None
        return frame(
            columns, outputs, replicates, ids=batch.setting.population.ids, population=batch.setting.population
        )

    @property
    def series(self) -> pd.DataFrame:
        """The series up to step `t`."""
        batch = self._sound
        series = frame(
            harvest(batch, copy=True).series,
            batch.plan.series,
            batch.replicates,
            self.t,
            population=batch.setting.population,
        )
        return with_dates(series, self.model.system, batch.setting.params)

    def advance(self, steps: int = 1) -> Simulation:
        """Run more steps, in place, but not past the last."""
        self._sound.advance(whole_number("steps", steps, 0, MAX_STEPS))
        return self

    def copy(self, replicates: int | Sequence[int] | None = None) -> Simulation:
        """An independent copy, which goes on exactly as this one would.

        With `replicates`, a new number for each replicate, it keeps the past and has a future of its own.
        """
        batch = self._sound
        copy = batch.select(range(batch.shape.replicates))
        if replicates is not None:
            numbers = replicate_numbers([replicates] if isinstance(replicates, int | np.integer) else replicates)
            if len(numbers) != batch.shape.replicates:
                raise ModelError(f"The copy needs a number for each of its {batch.shape.replicates:,} replicates.")
            copy.diverge(numbers)
        return Simulation(self.model, copy, self._replay if replicates is None else None)

    def finish(self) -> Run:
        """Run to the last step, and give the results."""
        batch = self._sound
        batch.finish()
        world = World(batch.plan, batch.setting)
        tables = as_tables(self.model, world, harvest(batch, copy=True), people=True)
        for kind in (kind for kind, own in batch.plan.kinds.items() if own.final):
            tables |= table_of_kind(self.model, world, kind, harvest(batch.of(kind), copy=True))
        return as_run(self.model, batch.setting, tables, list(batch.plan.panel), self._replay)

    @property
    def _sound(self) -> Batch:
        if self._batch.failed:
            raise ModelError("This simulation stopped in the middle of a step.", hint="Start again, or use a copy.")
        return self._batch

    def __repr__(self) -> str:
        return f"Simulation at step {self.t:,} of {self._batch.shape.steps:,}, seed {self.seed}"
