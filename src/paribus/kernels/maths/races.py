"""Races of keyed exponential times."""

import math
from typing import Any

import numpy as np

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import from_bits, on_stack
from ..simd.wide import blend, interleave_by_two, short_fma
from ..tape.control import COUNT, TILE, tile_of_floats
from .arithmetic import lanewise
from .elementary import log_of_normal
from .noise import are_neighbours, uniform_of, uniforms

# -log2(1 - f / 2) / f - 1, for f from 0 to 1, interpolated at Chebyshev's nodes
_LOG_SERIES = tuple(np.array([-0.27862465, 0.17895762, 0.07063669, -0.00399352, 0.03297368], np.float32))
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-4, 2e-7  # of `_rough_time`, with room to spare
QUANTUM = 2.0**-47  # of hazard: its multiples are exact up to 64, which is past every threshold
_tile_of_shorts = on_stack("float32", TILE)


@scalar
def _time(u: float, slowness: float) -> float:
    return -log_of_normal(1.0 - u) * slowness


@lanewise
def race_time(u: float, slowness: float) -> float:
    """An exponential time with mean `slowness`, for noise that is below 1."""
    return _time(u, slowness)


@lanewise
def in_quanta(hazard: float) -> float:
    """The nearest multiple of `QUANTUM`. Adding a number whose last bit that is rounds the rest away."""
    return (hazard + 32.0) - 32.0


@Kernel
def race(part: Ints, out: Floats, who: Ints, when: Floats, replicate: Floats, table: Ints) -> None:
    """The label whose `race_time` is least. Bounds on the times in single precision settle all but a few lanes.

    `table` has the number of runners, then each one's stream, and the bits of its slowness and of its label,
    which single precision must hold.
    """
    count, noise, rests, unsure = part[COUNT], tile_of_floats(), _tile_of_shorts(), 0
    # The two least lower bounds, the least upper bound, and the label with the first.
    first, second, latest, winner = _tile_of_shorts(), _tile_of_shorts(), _tile_of_shorts(), _tile_of_shorts()
    shared = are_neighbours(count, who, when, replicate)
    for i in range(count):
        first[i] = second[i] = latest[i] = math.inf
    for at in range(1, 3 * table[0], 3):
        uniforms(count, noise, who, when, replicate, table[at], shared)
        slowness, label = min(from_bits(table[at + 1]), 1e30), np.float32(from_bits(table[at + 2]))
        least, most = np.float32(slowness * (1 - _RELATIVE_ERROR)), np.float32(slowness * (1 + _RELATIVE_ERROR))
        slack = np.float32(slowness * _ABSOLUTE_ERROR)
        for i in range(count):
            rests[i] = 1.0 - noise[i]
        for i in range(count):
            time = _rough_time(rests[i])
            soonest, late = short_fma(time, least, -slack), short_fma(time, most, slack)
            ahead = soonest < first[i]
            first[i], loser = blend(ahead, soonest, first[i]), first[i] if ahead else soonest
            second[i], latest[i] = blend(loser < second[i], loser, second[i]), blend(late < latest[i], late, latest[i])
            winner[i] = blend(ahead, label, winner[i])
    for i in range(count):
        out[i] = winner[i]
        unsure += not latest[i] < second[i]
    for i in range(count if unsure else 0):
        if not latest[i] < second[i]:
            out[i] = _exact_winner(who[i], when[i], replicate[i], table)
    interleave_by_two()


@scalar
def _rough_time(rest: Any) -> Any:
    """`-log2(rest)`. A float's bits are its logarithm, but for a bend between powers of two."""
    below_one, unit, c = 0x3F800000 - np.float32(rest).view(np.int32), np.float32(2.0**-23), _LOG_SERIES
    whole, f = np.float32(np.int32(below_one)) * unit, np.float32(np.int32(below_one & 0x7FFFFF)) * unit
    return short_fma(f, short_fma(f, short_fma(f, short_fma(f, short_fma(f, c[4], c[3]), c[2]), c[1]), c[0]), whole)


@scalar
def _exact_winner(who: int, when: float, replicate: float, table: Ints) -> float:
    least, winner = math.inf, from_bits(table[3])
    for at in range(1, 3 * table[0], 3):
        time = _time(uniform_of(who, when, replicate, table[at]), from_bits(table[at + 1]))
        if time < least:
            least, winner = time, from_bits(table[at + 2])
    return winner
