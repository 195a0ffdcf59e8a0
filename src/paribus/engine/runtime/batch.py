"""Some replicates of one world in memory, and the threads that advance them."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from ...kernels.tape import control
from ...limits import require_memory
from ...threads import run_together
from ..data.setting import Setting
from ..ir.memory import Column, Resource, Shape, Slot
from ..lowering.builder import Phase
from ..planner.plan import Output, Plan
from .tape import Part, Tape

__all__ = ["Batch", "memory_needed"]

_HUGE_PAGE = 2**21
_LEAST_ROWS_PER_THREAD = 16_384
_ROW_STEPS_PER_TURN = 30_000_000  # between reports of progress


def memory_needed(plan: Plan, shape: Shape) -> int:
    return sum(each.size(shape) * np.dtype(each.dtype).itemsize for each in plan.resources)


class Batch:
    """Room for `replicates` replicates, which `start` fills, as often as wanted."""

    def __init__(
        self, plan: Plan, setting: Setting, replicates: int, threads: int = 1, cancelled: threading.Event | None = None
    ) -> None:
        assert setting.steps <= plan.horizon
        self.plan, self.setting, self.threads = plan, setting, threads
        count = max(1, min(threads, setting.people * replicates // _LEAST_ROWS_PER_THREAD))
        self.shape = shape = Shape(setting.people, replicates, setting.steps, count)
        require_memory(memory_needed(plan, shape), "This run", "Simulate fewer people, or record less.")
        self.arrays = _allocate(plan, shape)
        self.addresses = {each: array.ctypes.data for each, array in self.arrays.items()}
        edges = [min(shape.words * each // count * 64, shape.rows) for each in range(count + 1)]
        self.parts = [Part(i, count, *rows, shape.people, plan.registers) for i, rows in enumerate(pairwise(edges))]
        self.arrivals = np.zeros(count * control.SLOT_SPACING, np.int64)
        self.cancelled, self.failed = cancelled or threading.Event(), False
        self.replicates = np.zeros(replicates, np.int64)  # their numbers
        self._views: dict[Column, np.ndarray] = {}
        self._tapes: dict[Phase, list[Tape]] = {}
        for name, (column, _, codes) in plan.inputs.items():
            if column.personal:
                self.view(column)[:] = setting.population.values(name, codes, column.dtype)

    @property
    def step(self) -> int:
        return int(self.parts[0].cells[control.STEP])

    def view(self, column: Column) -> np.ndarray:
        """A column as `(replicate, person)`, with one person if it is common to all; a history has steps first."""
        if column not in self._views:
            shape = self.shape
            values = self.arrays[column][: column.layers(shape) * column.width(shape)]
            layers = () if column.depth == 1 else (column.layers(shape),)
            self._views[column] = values.reshape(*layers, shape.replicates, -1)
        return self._views[column]

    def numbers(self, output: Output) -> np.ndarray:
        """A result as floats, with NaN for missing."""
        values = self.view(output.column)
        if values.dtype.kind == "i" and output.column.missing:
            return np.where(values == -1, np.nan, values)
        return values.astype(np.float64, copy=False)

    def fill(self, slot: Slot, array: np.ndarray) -> None:
        self.arrays[slot], self.addresses[slot] = array, array.ctypes.data
        for tapes in self._tapes.values():
            self._point_to_slots(tapes)

    def fill_all(self, slots: Iterable[Slot], arrays: Iterable[np.ndarray]) -> None:
        for slot, array in zip(slots, arrays, strict=True):
            self.fill(slot, array)

    def start(self, first: int = 0) -> None:
        """Compute step 0 of the setting's replicates, from its `first` one on."""
        chosen = slice(first, first + self.shape.replicates)
        self.replicates = self.setting.replicates[chosen]
        for name, (column, _, _) in self.plan.inputs.items():
            if not column.personal:
                self.view(column)[:, 0] = self.setting.value(name, chosen)
        self._tell(control.STEP, 0)
        self._play(Phase.START)

    def advance(self, steps: int, progress: Callable[[int], None] | None = None) -> None:
        """Run more steps, but not past the last. `progress` hears how many have just been done."""
        last = min(self.step + steps, self.shape.steps)
        while (now := self.step) < last:
            self._tell(control.STOP, min(last, now + max(1, _ROW_STEPS_PER_TURN // self.shape.rows)))
            self._play(Phase.STEP)
            if progress:
                progress(self.step - now)

    def finish(self, progress: Callable[[int], None] | None = None) -> None:
        """Run to the last step, and compute the outcomes."""
        self.advance(self.shape.steps, progress)
        self._play(Phase.END)

    def select(self, replicates: Sequence[int] | np.ndarray, into: "Batch | None" = None) -> "Batch":
        """A batch of copies of these replicates, given by position. Each goes on exactly as its original."""
        chosen = np.asarray(replicates, np.int64)
        copy = into or Batch(self.plan, self.setting, len(chosen), self.threads)
        for column in self.plan.resources:
            if isinstance(column, Column):
                so_far = slice(self.step + 1) if column.depth is None else slice(None)
                self.view(column)[so_far].take(chosen, axis=-2, out=copy.view(column)[so_far], mode="clip")
        copy.replicates = self.replicates[chosen]
        copy._tell(control.STEP, self.step)
        copy._play(Phase.REBUILD)
        return copy

    def branch(self, into: "Batch") -> None:
        """Copy the run so far into the batch of another scenario of the same plan."""
        self.select(range(self.shape.replicates), into)
        if switch := self.plan.inputs.get("the scenario"):
            into.view(switch.column)[:] = into.setting.scenario

    def diverge(self, replicates: np.ndarray) -> None:
        """Take the future noise of these replicate numbers, and where they are new, redraw what is unspent."""
        if renewing := self.plan.inputs.get("is renewed"):
            self.view(renewing.column)[:, 0] = replicates != self.replicates
        self.replicates = replicates
        if noise := self.plan.inputs.get("noise replicate"):
            self.view(noise.column)[:, 0] = replicates
        self._play(Phase.RENEW)

    def _tell(self, cell: int, value: int) -> None:
        for part in self.parts:
            part.cells[cell] = value

    def _play(self, phase: Phase) -> None:
        stages, repeats = self.plan.stages[phase], phase == Phase.STEP
        if not repeats:
            self._tell(control.FRESH, 1)
        if not stages and not repeats:
            return
        if phase not in self._tapes:
            self._tapes[phase] = [Tape(self, part, stages, repeats) for part in self.parts]
            self._point_to_slots(self._tapes[phase])
        try:
            run_together([partial(self._play_part, tape) for tape in self._tapes[phase]], self.cancelled)
        finally:
            self.failed |= self.cancelled.is_set()

    def _play_part(self, tape: Tape) -> None:
        try:
            tape.play(self)
        except BaseException:
            self.failed = True
            raise

    def _point_to_slots(self, tapes: list[Tape]) -> None:
        for tape in tapes:
            for slot, row, cell in tape.slot_cells:
                tape.table[row, cell] = self.addresses.get(slot, 0)


def _allocate(plan: Plan, shape: Shape) -> dict[Resource, np.ndarray]:
    """Results get arrays of their own, for frames to keep. All else shares one zeroed block."""
    kept = {each.column for table in (plan.final, plan.means, plan.series, plan.panel) for each in table.values()}
    sizes = {each: each.size(shape) * np.dtype(each.dtype).itemsize for each in plan.resources}
    arrays: dict[Resource, np.ndarray] = {each: _bytes(sizes.pop(each), np.empty).view(each.dtype) for each in kept}
    block, at = _bytes(sum(sizes.values()) + 64 * len(sizes), np.zeros), 0
    for each, size in sizes.items():
        arrays[each], at = block[at : at + size].view(each.dtype), at + size + -size % 64
    return arrays


def _bytes(size: int, make: Callable[..., np.ndarray]) -> np.ndarray:
    """Memory that starts on a cache line or, if large, lies on whole huge pages, which are far quicker to touch."""
    unit = _HUGE_PAGE if size >= 2 * _HUGE_PAGE else 64
    space = make(size + -size % unit + unit, np.uint8)
    first = -space.ctypes.data % unit
    return space[first : first + size]
