"""One thread's share of a phase, as a table of calls that the compiled player runs."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...distributions import Rare
from ...kernels.compile.alignment import aligned_rows
from ...kernels.compile.jit import Kernel
from ...kernels.contacts import pairs
from ...kernels.tape import control
from ...threads import Abandoned
from ..data.keys import stream_key
from ..ir.failures import failure
from ..ir.memory import Column, Scratch, Slot
from ..ir.stages import Arg, Call, Loop, Reach, Stage, Stream
from ..planner.loops import TESTS, Apply, Constant, Fail, Register

if TYPE_CHECKING:
    from .batch import Batch

__all__ = ["Part", "Tape"]

_REGISTER_WIDTH = control.TILE + 24  # padded, which also keeps registers from sharing cache sets
_SHORTEST_NAP, _LONGEST_NAP = 2e-5, 1e-3


class Part:
    """One thread's rows of a batch, and its working space."""

    def __init__(self, number: int, count: int, low: int, high: int, people: int, registers: int) -> None:
        self.number, self.low, self.high = number, low, high
        self.cells = np.zeros(control.PART_SIZE, np.int64)
        self.cells[control.LOW], self.cells[control.HIGH], self.cells[control.PEOPLE] = low, high, people
        self.cells[control.THREAD], self.cells[control.THREADS] = number, count
        self.address: int = self.cells.ctypes.data
        self.registers = aligned_rows(registers, _REGISTER_WIDTH)
        self.registers.fill(0)  # lanes past the end of a tile are read too, and stray bits can be slow
        self.first_register: int = self.registers.ctypes.data
        self.waiting = 0, 0.0  # the last barrier at which it slept, and since when
        self._constants: dict[str, tuple[np.ndarray, int]] = {}

    def constant(self, value: float) -> tuple[np.ndarray, int]:
        """A register full of one value, and its address."""
        if value.hex() not in self._constants:
            self._constants[value.hex()] = _constant(value.hex())
        return self._constants[value.hex()]

    def lanes(self, operand: Register | Constant) -> np.ndarray:
        """An operand's values for the current tile."""
        register = self.constant(operand.value)[0] if isinstance(operand, Constant) else self.registers[operand.number]
        return register[: self.cells[control.COUNT]]


class Tape:
    """The stages, once or (if `repeats`) for each step up to the part's `STOP`."""

    def __init__(self, batch: "Batch", part: Part, stages: Sequence[Stage], repeats: bool) -> None:
        self._part = part
        self._rows: list[list[int]] = []
        self._hosts: dict[int, Callable[[Batch], None]] = {}
        self.slot_cells: list[tuple[Slot, int, int]] = []
        if repeats:
            self._call(batch, control.next_step, Arg.PART)
        previous = stages[-1].reach if repeats and stages else None
        for stage in stages:
            if previous is not None and (stage.reach != previous or previous == Reach.SHARED):
                self._barrier(batch)
            previous = stage.reach
            if stage.reach != Reach.SERIAL or part.number == 0:
                self._stage(batch, stage)
        if repeats:
            self._call(batch, control.settle, Arg.PART)
            self._rows[-1][1:3] = 0, 0
            self._rows[0][2] = len(self._rows)
        self._end = len(self._rows)
        self._row(control.HOST)
        self.table = np.array(self._rows, np.int64)
        self._address = self.table.ctypes.data

    def play(self, batch: "Batch") -> None:
        at = 0
        while at != self._end:
            if batch.cancelled.is_set():
                raise Abandoned
            if at in self._hosts:
                self._hosts[at](batch)
                at = self._rows[at][1]
            at = control.play(self._address, at)

    def _row(self, address: int, words: Sequence[int] = ()) -> list[int]:
        following = len(self._rows) + 1
        row = [address, following, following, *words, *[0] * (control.TAPE_WIDTH - 3 - len(words))]
        self._rows.append(row)
        return row

    def _call(self, batch: "Batch", kernel: Kernel, *arguments: Any) -> list[int]:
        words: list[int] = []
        for dtype, argument in zip(kernel.dtypes, arguments, strict=True):
            kind = type(argument)
            if kind is Register:
                argument = self._part.first_register + argument.number * _REGISTER_WIDTH * 8
            elif kind is Constant:
                argument = self._part.constant(argument.value)[1]
            elif kind is Arg:
                argument = self._known(batch, argument)
            elif kind is Column or kind is Scratch or kind is np.ndarray:
                if argument.dtype != dtype:
                    raise TypeError(f"`{kernel.name}` needs {dtype}, not {argument.dtype}.")
                argument = argument.ctypes.data if kind is np.ndarray else batch.addresses[argument]
            elif kind is Stream:
                argument = stream_key(batch.setting.seed, argument.name)
            elif kind is Slot:
                self.slot_cells.append((argument, len(self._rows), 3 + len(words)))
                argument = 0
            elif callable(argument):
                argument = argument(batch.shape)
            words.append(argument)
        return self._row(kernel.address, words)

    def _known(self, batch: "Batch", argument: Arg) -> int:
        if argument is Arg.PART:
            return self._part.address
        return getattr(self._part if argument in (Arg.LOW, Arg.HIGH) else batch.shape, argument.name.lower())

    def _host(self, function: Callable[["Batch"], None]) -> list[int]:
        self._hosts[len(self._rows)] = function
        return self._row(control.HOST)

    def _barrier(self, batch: "Batch") -> None:
        if len(batch.parts) > 1:
            self._call(batch, control.arrive, Arg.PART, batch.arrivals)
            waiting = len(self._rows)
            self._call(batch, control.all_arrived, Arg.PART, batch.arrivals)[2] += 1
            self._host(partial(_nap, self._part))[1] = waiting

    def _stage(self, batch: "Batch", stage: Stage) -> None:
        if isinstance(stage, Call):
            self._call(batch, stage.kernel, *stage.arguments)
        elif isinstance(stage, Loop):
            self._loop(batch, stage)
        else:
            self._host(stage.function)

    def _loop(self, batch: "Batch", loop: Loop) -> None:
        top = len(self._rows)
        if loop.pairs:
            head = self._call(batch, pairs.next_pair_tile, Arg.PART, loop.rows, *loop.pairs)
        elif loop.rows:
            head = self._call(batch, control.next_marked_tile, Arg.PART, loop.rows)
        else:
            extent = (Arg.LOW, Arg.HIGH, Arg.PEOPLE) if loop.personal else (0, Arg.REPLICATES, 1)
            head = self._call(batch, control.next_tile, Arg.PART, *extent)
        tests: list[list[int]] = []  # those that do not yet know where to branch to
        for action, operands, _ in loop.program:
            if isinstance(action, Fail):
                self._host(partial(_fail, self._part, action, operands, loop.personal))
                skipping = action.tests
            elif isinstance(action, Apply):
                self._host(partial(_apply, self._part, action, operands))
                skipping = isinstance(action.function, Rare)
            else:
                row, skipping = self._call(batch, action, Arg.PART, *operands), 0
                tests += [row] * (action in TESTS)
            for _ in range(skipping):
                tests.pop()[2] = len(self._rows)
        self._row(control.JUMP)[1] = top
        head[2] = len(self._rows)


@lru_cache(maxsize=1024)
def _constant(value: str) -> tuple[np.ndarray, int]:
    register = aligned_rows(1, _REGISTER_WIDTH)[0]
    register.fill(float.fromhex(value))
    return register, register.ctypes.data


def _nap(part: Part, batch: "Batch") -> None:
    """Sleep at a barrier, for longer as the wait goes on, so that whoever is working gets the processor."""
    if batch.failed:
        raise Abandoned
    barrier, now = batch.arrivals[part.number * control.SLOT_SPACING], time.perf_counter()
    if barrier != part.waiting[0]:
        part.waiting = barrier, now
    time.sleep(min(_SHORTEST_NAP + (now - part.waiting[1]) / 8, _LONGEST_NAP))


def _apply(part: Part, action: Apply, operands: tuple[Any, ...], _: "Batch") -> None:
    out, *arguments = map(part.lanes, operands)
    with np.errstate(all="ignore"):
        out[:] = action.function(*arguments)


def _fail(part: Part, action: Fail, operands: tuple[Any, ...], personal: bool, batch: "Batch") -> None:
    condition, *shown = map(part.lanes, operands)
    failed = condition != 1
    failed[part.cells[control.ROWS :][: part.cells[control.ABSENT]]] = False
    lane, first = int(np.argmax(failed)), part.cells[control.FIRST]
    row = int(first + lane if first >= 0 else part.cells[control.ROWS + lane])
    raise failure(batch, action.check, int(part.cells[control.STEP]), row, personal, [each[lane] for each in shown])
