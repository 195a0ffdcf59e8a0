"""Logs of changes. A moment is `row << bits | step`."""

from ..compile.jit import Ints, Kernel


@Kernel
def order_by_row(order: Ints, places: Ints, moments: Ints, count: int, rows: int, bits: int) -> None:
    """The stable order of moments by their row. `places` is zeroed scratch space, with a cell more than rows."""
    for at in range(count):
        places[(moments[at] >> bits) + 1] += 1
    for row in range(rows):
        places[row + 1] += places[row]
    for at in range(count):
        row = moments[at] >> bits
        order[places[row]] = at
        places[row] += 1


@Kernel
def find_latest(found: Ints, moments: Ints, count: int, asked: Ints, queries: int) -> None:
    """For each moment that is `asked`, the place of the last one that is no later. Both are in order."""
    at = query = 0
    while query < queries:  # with no branch to mispredict
        goes_on = (at + 1 < count) & (moments[min(at + 1, count - 1)] <= asked[query])
        found[query] = at
        at, query = at + goes_on, query + 1 - goes_on
