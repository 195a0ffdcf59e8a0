"""Putting a large table's rows in an order that depends only on what they hold."""

from ..compile.jit import Floats, Ints, Kernel, Rows
from ..simd.machine import offset, prefetch_to_write, shift_right, to_bits, wrapping_product

_SCRAMBLE = 0x9E3779B97F4A7C15 - 2**64
_AHEAD, _LINE = 12, 8  # in rows, and in numbers


@Kernel
def digest_rows(digests: Ints, columns: Floats, width: int, rows: int, whole: int) -> None:
    """Mix the columns into a hash for each row: by their values if they are `whole`, and otherwise by their bits."""
    for at in range(width):
        column = offset(columns, at * rows)
        for i in range(rows):  # adding 0.0 turns a negative zero positive
            mixed = wrapping_product(digests[i] ^ (int(column[i]) if whole else to_bits(column[i] + 0.0)), _SCRAMBLE)
            digests[i] = mixed ^ shift_right(mixed, 32)


@Kernel
def place_rows(table: Floats, places: Ints, columns: Floats, width: int, rows: int) -> None:
    """Write each row of the columns at its place in the table."""
    for i in range(rows):
        coming, row = places[min(i + _AHEAD, rows - 1)] * width, offset(table, places[i] * width)
        for at in range(0, width + _LINE - 1, _LINE):
            prefetch_to_write(table, coming + min(at, width - 1))
        for at in range(width):
            row[at] = columns[at * rows + i]


@Kernel
def centre_rows(table: Floats, squares: Floats, centres: Floats, weights: Rows, width: int, rows: int) -> None:
    """Take `centres` from each row, and add what is left, squared and weighted, to `squares`."""
    for i in range(rows):
        row, weight = offset(table, i * width), float(weights[i])
        for at in range(width):
            row[at] = gap = row[at] - centres[at]
            squares[at] += weight * gap * gap
