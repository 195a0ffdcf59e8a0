"""Aggregates over everyone within a distance, in the plane, on a torus, or (with a third axis) on a sphere.

Only the *sources*, whose values count, are binned. Cells are a little wider than a disc, so a source's disc
touches at most four, and it is listed in each. A person then searches one list, their own cell's, which is
in order of row: so no sum depends on the grid. Cells are hashed into at most four buckets a source, which
bounds memory however small the radius or wide the world.

Bucket `b` holds entries `starts[b]` to `starts[b+1]`. An entry's coordinates, and then its row, lie `stride` apart.
"""

import math

import numpy as np

from ...rounding import ROUNDING
from ..compile.jit import Cells, Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import (
    count_ones,
    lowest_one,
    offset,
    shift_right,
    to_bits,
    without_lowest_one,
    wrapping_product,
)
from ..simd.wide import POINTS_AT_ONCE, points_within
from ..tape.control import HIGH, LOW, PEOPLE, TILE, bits_between, is_set, list_ones, tile_of_floats, tile_of_ints
from ..tape.reductions import combine, identity

COPIES = 4
SPARE_BUCKETS = 3  # for each replicate
LIST = -1  # in place of `SUM`, `MIN` or `MAX`
# What `grids` holds for each replicate.
_SCALE, _REACH, _WRAP, _LIMIT, _FIRST_BUCKET, _BUCKETS, _FACING, _AXES, _STRIDE, GRID_SIZE = range(10)
_SLACK = 1.01  # far more than rounding can take
_LINEAR_CELLS = 2.0**40
_FIRST_CELL = (1023 + 40) << 40
_WORD = 2**32 - 1
_SCATTER_U, _SCATTER_V = 0xC13FA9A9, 0x91E10DA5  # powers of the plastic number, which spread a plane's cells evenly

_Tiles = tuple[Floats, Floats, Floats]


@Kernel
def bin_sources(
    part: Ints,
    grids: Floats,
    starts: Rows,
    entries: Floats,
    sources: Ints,
    x: Floats,
    y: Floats,
    z: Floats,
    radius: Floats,
    wrap: Floats,
    axes: int,
    fields: int,
    replicates: int,
) -> None:
    """List each replicate's sources by bucket. `wrap` is infinite where there is none.

    An entry has its row only if `fields` is more than `axes`.
    """
    first = filled = 0
    for replicate in range(replicates):
        low, high = replicate * part[PEOPLE], (replicate + 1) * part[PEOPLE]
        grid, own = offset(grids, replicate * GRID_SIZE), offset(starts, first)
        count = facing = 0
        for word in range(low >> 6, (high + 63) >> 6):
            bits = sources[word] & bits_between(word, low, high)
            if axes == 3 and bits and not count:
                facing = _longest(x, y, z, (word << 6) + lowest_one(bits))
            count += count_ones(bits)
        cells = _lay_out(grid, radius[replicate], wrap[replicate])
        buckets = int(min(COPIES * count, 2 * cells**2))
        grid[_FIRST_BUCKET], grid[_BUCKETS] = first, buckets
        grid[_FACING], grid[_AXES], grid[_STRIDE] = facing, axes, stride_for(replicates * part[PEOPLE])
        for bucket in range(buckets + SPARE_BUCKETS):
            own[bucket] = 0
        # Counted two cells ahead and filled one ahead, which leaves each bucket's start in its own cell.
        _enter_sources(grid, offset(own, 2), entries, sources, (x, y, z), low, high, 0)
        own[0] = own[1] = filled
        for bucket in range(2, buckets + SPARE_BUCKETS):
            filled += own[bucket]
            own[bucket] = filled
        _enter_sources(grid, offset(own, 1), entries, sources, (x, y, z), low, high, fields)
        first += buckets + SPARE_BUCKETS


@Kernel
def search(
    part: Ints,
    out: Cells,
    asked: Ints,
    grids: Floats,
    starts: Rows,
    entries: Floats,
    x: Floats,
    y: Floats,
    z: Floats,
    sources: Ints,
    values: Cells,
    how: int,
) -> None:
    """For those `asked`, combine the `values` of the sources in reach.

    With cells of integers, count them; or `LIST` them, from the place in `out` that `values` gives.
    """
    people, rows, homes = part[PEOPLE], tile_of_ints(), tile_of_ints()
    lanes, tiles = tile_of_ints(), (tile_of_floats(), tile_of_floats(), tile_of_floats())
    combining, nobody = isinstance(out[0], float), identity(how)
    if how != LIST:
        for row in range(part[LOW], part[HIGH]):
            out[row] = nobody
    for replicate in range(part[LOW] // people, (part[HIGH] + people - 1) // people):
        low, high = max(replicate * people, part[LOW]), min((replicate + 1) * people, part[HIGH])
        grid = offset(grids, replicate * GRID_SIZE)
        own, buckets, stride = offset(starts, int(grid[_FIRST_BUCKET])), int(grid[_BUCKETS]), int(grid[_STRIDE])
        scale, wrap, limit, axes = grid[_SCALE], grid[_WRAP], grid[_LIMIT], int(grid[_AXES])
        (u, v), word = _facing(grid, tiles), low >> 6
        while word << 6 < high and buckets:
            found, word = _gather(rows, tiles, grid, (x, y, z), asked, word, low, high)
            for i in range(found):
                homes[i] = _bucket(_cell(u[i] * scale), _cell(v[i] * scale), buckets)
            kept = 0
            for i in range(found):  # drop those whose bucket is empty, with no branch to mispredict
                lanes[kept] = i
                kept += own[homes[i]] < own[homes[i] + 1]
            for each in range(kept):
                i = lanes[each]
                row, point = rows[i], (tiles[0][i], tiles[1][i], tiles[2][i])
                at, last = own[homes[i]], own[homes[i] + 1]
                count, result = 0, nobody
                while at < last:
                    hits = _hits(offset(entries, at), stride, point, axes, wrap, limit)
                    hits &= (1 << min(last - at, POINTS_AT_ONCE)) - 1
                    if combining or how == LIST:
                        while hits:
                            other, hits = int(entries[axes * stride + at + lowest_one(hits)]), without_lowest_one(hits)
                            if other != row and combining:
                                result = combine(how, result, values[other])
                            elif other != row:
                                out[int(values[row]) + count] = other
                                count += 1
                    count, at = count + count_ones(hits), at + POINTS_AT_ONCE
                if how != LIST:
                    out[row] = result if combining else count - is_set(sources, row)


@scalar
def stride_for(rows: int) -> int:
    return COPIES * rows + POINTS_AT_ONCE


@scalar
def _lay_out(grid: Floats, radius: float, wrap: float) -> float:
    """Choose the cells, and return how many go round the torus."""
    radius *= 1 + ROUNDING  # on a grid of tenths, a neighbour is 0.1 away only but for rounding
    reach, cells = max(radius, 1e-150) * (1 + 2.0**-40), math.inf
    scale = 1 / (2 * _SLACK * reach)
    if wrap < math.inf:
        reach += wrap * 2.0**-48
        cells = max(np.floor(min(wrap * scale, 2.0**30)), 1.0)
        scale = (cells - 0.001) / wrap if cells > 1 else 0.0
    grid[_SCALE], grid[_REACH], grid[_WRAP], grid[_LIMIT] = scale, reach if scale else 0.0, wrap, radius * radius
    return cells


@scalar
def _gather(
    rows: Ints, tiles: _Tiles, grid: Floats, columns: _Tiles, mask: Ints, word: int, low: int, high: int
) -> tuple[int, int]:
    """Fetch a tile of a mask's rows and places, less those who are nowhere. Return how many, and the next word."""
    found, wrap, (x, y, z) = 0, grid[_WRAP], tiles
    while word << 6 < high and found <= TILE - 64:
        found += list_ones(offset(rows, found), mask[word] & bits_between(word, low, high), word << 6)
        word += 1
    for i in range(found):
        x[i], y[i] = columns[0][rows[i]], columns[1][rows[i]]
    if grid[_AXES] == 3:
        for i in range(found):
            z[i] = columns[2][rows[i]]
    least, inside = 0.0 if wrap < math.inf else -np.finfo(np.float64).max, 0
    for i in range(found):
        inside += (x[i] >= least) & (x[i] < wrap) & (y[i] >= least) & (y[i] < wrap)
    if inside == found:
        return found, word
    kept = 0
    for i in range(found):
        rows[kept], x[kept], y[kept], z[kept] = rows[i], _onto(x[i], wrap), _onto(y[i], wrap), z[i]
        kept += (abs(x[kept]) < math.inf) & (abs(y[kept]) < math.inf)
    return kept, word


@scalar
def _enter_sources(
    grid: Floats, ends: Rows, entries: Floats, sources: Ints, columns: _Tiles, low: int, high: int, fields: int
) -> None:
    """Advance the `ends` of each source's buckets, and write the `fields` of its entries, if any."""
    scale, reach, wrap = grid[_SCALE], grid[_REACH], grid[_WRAP]
    buckets, stride, axes = int(grid[_BUCKETS]), int(grid[_STRIDE]), int(grid[_AXES])
    rows, tiles = tile_of_ints(), (tile_of_floats(), tile_of_floats(), tile_of_floats())
    corners = tile_of_ints(), tile_of_ints(), tile_of_ints(), tile_of_ints()
    (u, v), word = _facing(grid, tiles), low >> 6
    while word << 6 < high:
        found, word = _gather(rows, tiles, grid, columns, sources, word, low, high)
        for i in range(found):
            (left, right), (down, up) = _span(u[i], reach, wrap, scale), _span(v[i], reach, wrap, scale)
            a, b = _bucket(left, down, buckets), _bucket(right, down, buckets)
            c, d = _bucket(left, up, buckets), _bucket(right, up, buckets)
            corners[0][i] = a
            corners[1][i] = b if b != a else buckets  # repeats go to a spare bucket, which nobody searches
            corners[2][i] = c if (c != a) & (c != b) else buckets
            corners[3][i] = d if (d != a) & (d != b) & (d != c) else buckets
        for i in range(found):
            for corner in range(COPIES):
                bucket = corners[corner][i]
                corners[corner][i] = ends[bucket]
                ends[bucket] += 1
        for field in range(fields):
            column, values = offset(entries, field * stride), tiles[min(field, 2)]
            for i in range(found):
                value = values[i] if field < axes else float(rows[i])
                for corner in range(COPIES):
                    column[corners[corner][i]] = value


@scalar
def _hits(points: Floats, stride: int, point: tuple[float, ...], axes: int, wrap: float, limit: float) -> int:
    if axes == 3:
        return points_within(points, stride, point, None, limit)
    return points_within(points, stride, point[:2], wrap, limit)


@scalar
def _span(centre: float, reach: float, wrap: float, scale: float) -> tuple[int, int]:
    """The cells at the two ends of a disc."""
    low, high, turn = centre - reach, centre + reach, wrap if wrap < math.inf else 0.0
    return _cell((low + turn if low <= 0 else low) * scale), _cell((high - turn if high >= wrap else high) * scale)


@scalar
def _cell(position: float) -> int:
    """The floor, more or less. Far from zero, cells widen so that rounding cannot skip one."""
    cell = shift_right(to_bits(abs(position) + _LINEAR_CELLS), 12) - _FIRST_CELL
    return ~cell if position < 0 else cell


@scalar
def _bucket(u: int, v: int, buckets: int) -> int:
    """A hash in 32 bits, whose products vectorise."""
    low_u, low_v = (u + (shift_right(u, 32) << 8)) & _WORD, (v + (shift_right(v, 32) << 8)) & _WORD
    mixed = (wrapping_product(low_u, _SCATTER_U) & _WORD) + (wrapping_product(low_v, _SCATTER_V) & _WORD)
    return shift_right((mixed & _WORD) * (buckets & _WORD), 32)


@scalar
def _onto(position: float, wrap: float) -> float:
    """A position brought onto the torus, if there is one."""
    return position if wrap == math.inf else np.remainder(position, wrap)


@scalar
def _longest(x: Floats, y: Floats, z: Floats, row: int) -> int:
    """The axis along which a sphere is best seen from a row's place: z is 0, y is 1 and x is 2."""
    return 0 if abs(z[row]) > max(abs(x[row]), abs(y[row])) else 1 if abs(y[row]) > abs(x[row]) else 2


@scalar
def _facing(grid: Floats, tiles: _Tiles) -> tuple[Floats, Floats]:
    """The two axes of the cells. Dropping the third brings points only closer, so that none is missed."""
    x, y, z = tiles
    return (x, y) if grid[_FACING] == 0 else (x, z) if grid[_FACING] == 1 else (y, z)
