"""The weights of particles, with a row for each filter: taking in an observation, and systematic resampling."""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..maths.elementary import exp
from ..simd.machine import offset

LOST, UNEVEN = -1, 1  # what `weigh` says of a filter

_RESAMPLE_BELOW = 0.35  # the effective share of the particles


@Kernel
def weigh(logs: Floats, weights: Floats, density: Floats, gains: Floats, states: Ints, filters: int, size: int) -> int:
    """Add log densities, and bring each filter's weights back to a mean of 1. Returns how many are lost."""
    lost = 0
    for row in range(filters):
        own, linear, added = offset(logs, row * size), offset(weights, row * size), offset(density, row * size)
        top, total, squares = -math.inf, 0.0, 0.0
        for i in range(size):
            own[i] += added[i]
            top = max(top, own[i])
        alive = math.isfinite(top)
        for i in range(size):
            own[i] = own[i] - top if alive else 0.0
            linear[i] = exp(own[i])
        for i in range(size):
            total += linear[i]
            squares += linear[i] * linear[i]
        shift, scale = math.log(total / size), size / total
        for i in range(size):
            own[i] -= shift
            linear[i] *= scale
        gains[row] = top + shift if alive else 0.0
        states[row] = LOST if not alive else UNEVEN if total * total < _RESAMPLE_BELOW * size * squares else 0
        lost += not alive
    return lost


@Kernel
def resample(
    ancestors: Ints, logs: Floats, weights: Floats, states: Ints, noise: Floats, filters: int, size: int
) -> None:
    """Give each particle an ancestor: itself, unless its filter is uneven, whose weights are then levelled."""
    used = 0
    for row in range(filters):
        first = row * size
        if states[row] == UNEVEN:
            _take_evenly(offset(ancestors, first), size, offset(weights, first), size, noise[used], first)
            states[row], used = 0, used + 1
            for i in range(first, first + size):
                logs[i], weights[i] = 0.0, 1.0
        else:
            for i in range(first, first + size):
                ancestors[i] = i


@Kernel
def take_evenly(chosen: Ints, count: int, weights: Floats, size: int, noise: Floats, rows: int) -> None:
    for row in range(rows):
        _take_evenly(offset(chosen, row * count), count, offset(weights, row * size), size, noise[row], 0)


@scalar
def _take_evenly(chosen: Ints, count: int, weights: Floats, size: int, noise: float, first: int) -> None:
    """Note where each weight's share of the places ends, and carry that forward: there is no branch to mispredict."""
    total = reached = 0.0
    for i in range(size):
        total += weights[i]
    for i in range(count):
        chosen[i] = first
    for i in range(size - 1):
        reached += weights[i]
        place = int(reached / total * count + noise)
        if 0 <= place < count:
            chosen[place] = first + i + 1
    for i in range(1, count):
        chosen[i] = max(chosen[i], chosen[i - 1])
