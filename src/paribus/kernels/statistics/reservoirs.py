"""Draws in proportion to weight from a stream of samples, for many clusters of people at once."""

import math

from ..compile.jit import Cells, Floats, Ints, Kernel, scalar
from ..maths.elementary import exp
from ..simd.machine import offset

_LEAST_LOG = -700.0  # of a weight beside the greatest; any less counts as none
_BLOCK = 8  # clusters, whose weights share a cache line


def work_size(samples: int) -> int:
    return _BLOCK * samples


@Kernel
def resample(
    chosen: Ints,
    logs: Floats,
    work: Floats,
    log_weights: Floats,
    places: Floats,
    samples: int,
    clusters: int,
    draws: int,
) -> None:
    """For each cluster and draw, the new sample that takes its place, or -1. `places` are uniform, one for each.

    `log_weights` is `(sample, cluster)`. `logs` has the logs of each cluster's sums of weights and of their squares,
    and is brought up to date.
    """
    for first in range(0, clusters, _BLOCK):
        count = min(_BLOCK, clusters - first)
        for i in range(samples):
            for k in range(count):
                value = log_weights[i * clusters + first + k]
                work[k * samples + i] = value if value < math.inf else -math.inf
        for k in range(count):
            at = (first + k) * draws
            own, sums = offset(work, k * samples), offset(logs, 2 * (first + k))
            _choose(offset(chosen, at), sums, own, offset(places, at), samples, draws)


@Kernel
def take_chosen(
    kept: Cells, samples: Cells, chosen: Ints, people: Ints, clusters: Ints, count: int, draws: int
) -> None:
    """Copy what was chosen for each person's cluster, from `(sample, count)` into `(person, draw)`."""
    for i in range(count):
        own, picks = offset(kept, people[i] * draws), offset(chosen, clusters[i] * draws)
        for draw in range(draws):
            if picks[draw] >= 0:
                own[draw] = samples[picks[draw] * count + i]


@scalar
def _choose(chosen: Ints, logs: Floats, line: Floats, places: Floats, samples: int, draws: int) -> None:
    top = logs[0]
    for i in range(samples):
        top = line[i] if line[i] > top else top
    top = top if top > -math.inf else 0.0
    for i in range(samples):
        line[i] = exp(max(line[i] - top, _LEAST_LOG)) if line[i] - top > _LEAST_LOG else 0.0
    total, squares = 0.0, math.exp(logs[1] - 2 * top)
    for i in range(samples):
        total, squares = total + line[i], squares + line[i] * line[i]
        line[i] = total
    whole = total + math.exp(logs[0] - top)  # earlier samples lie at the end of the line
    logs[0], logs[1] = top + math.log(whole), 2 * top + math.log(squares)
    for draw in range(draws):
        chosen[draw] = 0
    size = samples
    while size > 1:  # all the searches go in step, so that none waits for its own last result
        half = size >> 1
        for draw in range(draws):
            chosen[draw] += half * (line[chosen[draw] + half - 1] <= places[draw] * whole)
        size -= half
    for draw in range(draws):
        chosen[draw] = chosen[draw] if places[draw] * whole < total else -1
