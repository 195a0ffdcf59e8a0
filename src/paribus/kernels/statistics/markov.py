"""The chance that a Markov chain in continuous time goes from one state to another, and its derivatives.

The matrix exponential is a series of terms that are never negative (uniformisation), so a tiny chance keeps its digits.
A pass backward gives the chance of the end from each term. A pass forward then meets it with the chance of each state
and its first derivatives, which gives the second derivatives for little more than the cost of the first.
"""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import offset

MOST_JUMPS = 200.0  # that a step may expect, at its fastest rate

_MOST_TERMS = 330
_NEGLIGIBLE = 1e-11


def room_needed(states: int, routes: int, width: int, most_steps: int) -> int:
    return (states + 1) * (_MOST_TERMS + states + 8 + most_steps + 3 * (width + 1)) + routes * (width + 1)


@Kernel
def follow_chains(
    chances: Floats,
    slopes: Floats,
    bends: Floats,
    rates: Floats,
    rate_slopes: Floats,
    lengths: Floats,
    edges: Ints,
    ends: Ints,
    routes: Ints,
    room: Floats,
    sizes: Ints,
) -> None:
    """For each case, over its steps, which lie between `edges`.

    Args:
        slopes: Gains the derivative of the log chance, by step and route.
        bends: Gains, by case, a matrix that with its transpose is the chance's second derivatives over the chance,
            if the rates were linear in the coefficients.
        rates, rate_slopes: By step and route, and then by coefficient.
        ends: Each case's origin and destination, and whether it entered that just at the end.
        routes: Each one's origin and destination, and where its flow goes: past the last state if it would be seen.
        sizes: The cases, states, routes and coefficients, and the order of derivative.
    """
    cases, size, count, width, order = sizes[0], sizes[1] + 1, sizes[2], sizes[3], sizes[4]
    block = size * (width + 1)  # for each state: its chance, and then that chance's derivatives
    stays, flows, total = room, offset(room, size), offset(room, size + count)
    term, following = offset(total, block), offset(total, 2 * block)
    met = offset(total, 3 * block)
    series = offset(met, count * width)
    ahead = offset(series, size * (_MOST_TERMS + size + 2))
    for case in range(cases):
        first, last = edges[case], edges[case + 1]
        origin, destination, is_exact = ends[3 * case], ends[3 * case + 1], ends[3 * case + 2]
        goal = offset(ahead, (last - first - 1) * size)
        _clear(goal, size)
        goal[destination] = 1.0 - is_exact
        for k in range(count * is_exact):
            if routes[3 * k + 1] == destination:
                goal[routes[3 * k]] += rates[(last - 1) * count + k]
        terms, shrinking = 0, 1.0
        for step in range(last - 1, first - 1, -1):
            terms, shrinking = _prepare(stays, flows, offset(rates, step * count), lengths[step], routes, size, count)
            _back(series, offset(ahead, (step - first) * size), shrinking, terms, stays, flows, routes, size, count)
            for i in range(size * (step > first)):
                ahead[(step - first - 1) * size + i] = series[i]
        chances[case] = series[origin]
        if not order or not series[origin] > 0:
            continue
        _clear(total, block)
        total[origin * (width + 1)] = 1 / series[origin]
        for step in range(first, last):
            if step > first:
                own = offset(rates, step * count)
                terms, shrinking = _prepare(stays, flows, own, lengths[step], routes, size, count)
                _back(series, offset(ahead, (step - first) * size), shrinking, terms, stays, flows, routes, size, count)
            own_slopes, jacobian = offset(slopes, step * count), offset(rate_slopes, step * count * width)
            _clear(met, count * width)
            for i in range(block):
                term[i] = total[i]
            for n in range(1, terms + 1):
                inverse = 1.0 / n
                for i in range(size):
                    for c in range(i * (width + 1), (i + 1) * (width + 1)):
                        following[c] = term[c] * (stays[i] * inverse)
                for k in range(count):
                    i, j, span, flow = routes[3 * k], routes[3 * k + 2], lengths[step] * inverse, flows[k] * inverse
                    source, gain = offset(term, i * (width + 1)), (series[n * size + j] - series[n * size + i]) * span
                    left, entered = offset(following, i * (width + 1)), offset(following, j * (width + 1))
                    own_slopes[k] += source[0] * gain
                    entered[0] += source[0] * flow
                    push = source[0] * span
                    for c in range(width):
                        slope, moved = source[c + 1], push * jacobian[k * width + c]
                        met[k * width + c] += slope * gain
                        entered[c + 1] += slope * flow + moved
                        left[c + 1] -= moved
                term, following = following, term
                for i in range(block):
                    total[i] += term[i]
            for i in range(block):
                total[i] *= shrinking
            for k in range(count):
                if is_exact and step == last - 1 and routes[3 * k + 1] == destination:
                    source = offset(total, routes[3 * k] * (width + 1))
                    own_slopes[k] += source[0]
                    for c in range(width):
                        met[k * width + c] += source[c + 1]
                for a in range(width):
                    if jacobian[k * width + a]:
                        for c in range(width):
                            bends[(case * width + a) * width + c] += jacobian[k * width + a] * met[k * width + c]


@scalar
def _clear(values: Floats, size: int) -> None:
    for i in range(size):
        values[i] = 0.0


@scalar
def _prepare(
    stays: Floats, flows: Floats, rates: Floats, length: float, routes: Ints, size: int, count: int
) -> tuple[int, float]:
    """A step's generator, with its diagonal raised to 0 or more. Returns the terms needed, and what undoes that."""
    _clear(stays, size)
    jumps = 0.0
    for k in range(count):
        flows[k] = rates[k] * length
        stays[routes[3 * k]] -= flows[k]
        jumps = max(jumps, -stays[routes[3 * k]])
    for i in range(size):
        stays[i] += jumps
    shrinking = math.exp(-jumps)
    terms, share = 0, shrinking
    while terms < _MOST_TERMS and (terms < jumps or share > _NEGLIGIBLE):
        terms += 1
        share *= jumps / terms
    return max(terms + 1, size), shrinking


@scalar
def _back(
    series: Floats,
    goal: Floats,
    shrinking: float,
    terms: int,
    stays: Floats,
    flows: Floats,
    routes: Ints,
    size: int,
    count: int,
) -> None:
    """By Horner's rule. The first of `series` is the chance of the case's end, from each state at the step's start."""
    for i in range(size):
        series[terms * size + i] = goal[i] * shrinking
    for n in range(terms, 0, -1):
        later, earlier, inverse = offset(series, n * size), offset(series, (n - 1) * size), 1.0 / n
        for i in range(size):
            earlier[i] = goal[i] * shrinking + stays[i] * inverse * later[i]
        for k in range(count):
            earlier[routes[3 * k]] += flows[k] * inverse * later[routes[3 * k + 2]]
