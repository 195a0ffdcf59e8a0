"""The types of all of a sheet's columns. Short columns that start alike are read together, as one long one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import as_plain, as_text, holds, marked_numbers, present

__all__ = ["typed_columns"]

_CELLS_TOGETHER = 2**17
_FIRST_ROWS = 8
_UNCLEAR = "?"


class _Reading(NamedTuple):
    values: pa.ChunkedArray
    mark: str = ""  # the decimal mark, if the numbers are not as Python writes them


class _Kind(NamedTuple):
    """If a column has such a cell, and joined to others it is read in this way, then it would be so by itself."""

    cell: str
    type: pa.DataType | None
    mark: str = ""


_UNKNOWN, _TEXT = _Kind("", None), _Kind("", pa.string())
_KINDS = (  # a later one overrules an earlier one
    _Kind(r"^-?[0-9]+$", pa.int64()),
    _Kind(r"^-?[0-9]+\.[0-9]+$", pa.float64()),
    _Kind(r"^-?(0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,}))$", pa.float64(), ","),
    _Kind(r"(?i)^(true|false)$", pa.bool_()),
)
_NO_WORD = r"(?i)^[-+\x{2212}]?([0-9.,'\x{2019}\pZ]+(e[-+]?[0-9]+)?|inf.*|nan.*|true|false)$"


def typed_columns(columns: Sequence[pa.ChunkedArray], separator: str) -> list[pa.ChunkedArray]:
    """Each column in its own type. Where `1,250` or `1.250` could mean either thing, the others decide."""
    readings = _readings(columns)
    typed, marks = [each.values for each in readings], {each.mark for each in readings}
    if marks.isdisjoint({",", _UNCLEAR}):
        return typed
    commas, points = "," in marks, "." in marks
    for position, column in enumerate(columns):
        if typed[position].type == pa.float64() and not readings[position].mark and holds(present(column), "."):
            if len(marked_numbers(column)) < 2:
                points = True
            elif commas:
                typed[position] = as_text(present(column))
    if not points and (commas or separator == ";"):
        for position, column in enumerate(columns):
            if readings[position].mark == _UNCLEAR and holds(column, ","):
                typed[position] = marked_numbers(column)[","]
    return typed


def _readings(columns: Sequence[pa.ChunkedArray]) -> list[_Reading]:
    rows = len(columns[0])
    alike: dict[_Kind, list[int]] = {}
    for position, kind in enumerate(_kinds(columns)):
        alike.setdefault(kind, []).append(position)
    most = max(1, _CELLS_TOGETHER // max(rows, 1))
    jobs = [(kind, each[at : at + most]) for kind, each in alike.items() for at in range(0, len(each), most)]
    read = partial(_together, columns)
    if rows * len(columns) < _CELLS_TOGETHER:
        found = [read(*job) for job in jobs]
    else:
        jobs.sort(key=lambda job: -columns[job[1][0]].get_total_buffer_size())  # the slowest first
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = list(pool.map(read, *zip(*jobs, strict=True)))
    readings = {position: reading for each in found for position, reading in each.items()}
    return [readings[position] for position in range(len(columns))]


def _kinds(columns: Sequence[pa.ChunkedArray]) -> list[_Kind]:
    cells = present(_joined([column.slice(0, _FIRST_ROWS) for column in columns]))
    found = [pc.match_substring_regex(cells, kind.cell) for kind in _KINDS]
    found.append(pc.invert(pc.match_substring_regex(cells, _NO_WORD)))
    chosen = np.zeros(len(columns), int)
    for number, mask in enumerate(found, 1):
        chosen[mask.fill_null(False).to_numpy().reshape(len(columns), -1).any(axis=1)] = number
    return [(_UNKNOWN, *_KINDS, _TEXT)[number] for number in chosen]


def _together(columns: Sequence[pa.ChunkedArray], kind: _Kind, positions: list[int]) -> dict[int, _Reading]:
    if len(positions) == 1:
        return {positions[0]: _read(columns[positions[0]], kind)}
    if kind.type:
        values, mark = _read(_joined([columns[position] for position in positions]), kind)
        if (values.type, mark) == (kind.type, kind.mark):
            rows = len(columns[0])
            return {each: _Reading(values.slice(at * rows, rows), mark) for at, each in enumerate(positions)}
    half = len(positions) // 2
    return _together(columns, kind, positions[:half]) | _together(columns, kind, positions[half:])


def _read(column: pa.ChunkedArray, kind: _Kind) -> _Reading:
    if kind == _TEXT:
        return _Reading(as_text(column))
    if not kind.mark and (plain := as_plain(column)) is not None:
        return _Reading(plain)
    marked = marked_numbers(column)
    if len(marked) == 1:
        ((mark, numbers),) = marked.items()
        return _Reading(numbers, mark)
    return _Reading(as_text(column), _UNCLEAR if marked else "")


def _joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    chunks = [chunk for column in columns for chunk in column.chunks]
    return pa.chunked_array([pa.concat_arrays(chunks)] if chunks else [], pa.string())
