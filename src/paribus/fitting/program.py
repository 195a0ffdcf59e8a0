"""Formulas as a program of lane kernels, with what they have in common computed once."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..distributions.operations import Value
from ..kernels.compile.alignment import aligned_rows
from ..kernels.maths.lanes import LANE_KERNELS
from ..kernels.tape.control import COUNT, TILE
from ..kernels.tape.programs import STEP_WIDTH, run_steps
from .symbols import Formula, compute, in_postorder

__all__ = ["Program"]

_NUMBERS_AT_ONCE, _MOST_ROWS = 2**18, 2**14  # what fits in the cache


class _Step(NamedTuple):
    op: Any
    registers: tuple[int, ...]  # its result, then its arguments


class Program:
    """Computes `outputs` from `inputs`, and from the `columns` that they read. A `uniform` input is alike in all rows.

    Runs of lane kernels keep their temporaries in single tiles. Any other function is called on whole rows.
    """

    def __init__(self, inputs: Sequence[Formula], uniform: Sequence[bool], outputs: Sequence[Value]) -> None:
        self._numbers: dict[Any, int] = {"part": 0} | {each: 1 + at for at, each in enumerate(inputs)}
        self._uniform, self._count = {1 + at for at, each in enumerate(uniform) if each}, 1 + len(inputs)
        self._constants, self._columns, steps = dict[int, float](), dict[int, np.ndarray](), list[_Step]()
        for node in in_postorder(*(each for each in outputs if isinstance(each, Formula))):
            if node.op == "column":
                self._numbers[node] = number = self._number(("column", id(node.args[0])))
                self._columns[number] = node.args[0]
            elif node not in self._numbers:
                arguments = tuple(map(self._register, node.args))
                if (node.op, arguments) not in self._numbers:
                    steps.append(_Step(node.op, (self._number((node.op, arguments)), *arguments)))
                    if self._uniform.issuperset(arguments):
                        self._uniform.add(self._count - 1)
                self._numbers[node] = self._numbers[node.op, arguments]
        results = list(map(self._register, outputs))
        self._lay_out(len(inputs), steps, results)

    @property
    def columns(self) -> list[np.ndarray]:
        return list(self._columns.values())

    def run(self, rows: int, inputs: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The outputs. `columns` are some `rows` of the program's own, as contiguous floats."""
        whole, tiles = aligned_rows(len(self._whole), rows), aligned_rows(self._tile_count, TILE)
        part, addresses = np.zeros(COUNT + 1, np.int64), self._offsets + tiles.ctypes.data
        values: dict[int, Any] = dict(zip(self._whole, whole, strict=True))
        values |= zip(self._columns, columns, strict=True)
        addresses[self._whole] = whole.ctypes.data + whole.strides[0] * np.arange(len(whole))
        addresses[list(self._constants)] = self._filled.ctypes.data + 8 * TILE * np.arange(len(self._filled))
        addresses[[0, *self._columns]] = [each.ctypes.data for each in (part, *columns)]
        for at, each in enumerate(inputs):
            values[1 + at][:] = each
        for stage in self._stages:
            if isinstance(stage, _Step):
                result, *arguments = stage.registers
                used = slice(1 if result in self._uniform else None)
                given = (values[each][used] if each in values else self._constants[each] for each in arguments)
                values[result][:] = compute(stage.op, *given)
            else:
                run_steps(stage, len(stage), addresses, self._strides, part, rows)
        return [values[each] if each in values else np.full(rows, self._constants[each]) for each in self._results]

    def _number(self, key: Any) -> int:
        if key not in self._numbers:
            self._numbers[key], self._count = self._count, self._count + 1
        return self._numbers[key]

    def _register(self, value: Value) -> int:
        if isinstance(value, Formula):
            return self._numbers[value]
        number = self._number(float(value).hex())
        self._constants[number] = float(value)
        self._uniform.add(number)
        return number

    def _lay_out(self, inputs: int, steps: list[_Step], results: list[int]) -> None:
        """Give whole rows to the registers that outlive a run of lane kernels, and let the rest share tiles."""
        runs = [(lanes, list(run)) for lanes, run in groupby(steps, lambda step: step.op in LANE_KERNELS)]
        whole, first_run, last_step = {*range(1, 1 + inputs), *results}, dict[int, int](), dict[int, _Step]()
        for number, (lanes, run) in enumerate(runs):
            for step in run:
                whole.update(
                    each for each in step.registers if first_run.setdefault(each, number) < number or not lanes
                )
                last_step.update(dict.fromkeys(step.registers, step))
        self._whole, self._results = sorted(whole - self._constants.keys() - self._columns.keys()), results
        self._offsets, self._strides = np.zeros((2, self._count), np.int64)
        self._strides[[*self._whole, *self._columns]] = 8
        self._filled = aligned_rows(len(self._constants), TILE)
        self._filled.T[:] = list(self._constants.values())
        tile_of, free, self._tile_count = dict[int, int](), list[int](), 0
        for step in steps:
            if step.registers[0] not in whole:
                tile_of[step.registers[0]] = tile = free.pop() if free else self._tile_count
                self._offsets[step.registers[0]], self._tile_count = 8 * TILE * tile, max(self._tile_count, tile + 1)
            free += [tile_of.pop(each) for each in step.registers[1:] if each in tile_of and last_step[each] is step]
        self._stages: list[Any] = []
        for lanes, run in runs:
            self._stages += [np.array(list(map(_words, run)), np.int64)] if lanes else run
        self.rows_at_once = min(max(_NUMBERS_AT_ONCE // len(self._whole) // TILE, 1) * TILE, _MOST_ROWS)


def _words(step: _Step) -> list[int]:
    return [LANE_KERNELS[step.op].address, len(step.registers), *step.registers, *[0] * STEP_WIDTH][:STEP_WIDTH]
