"""The special functions in log densities. Neighbouring lanes often have the same arguments, and then share a result."""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..tape.control import COUNT, tile_of_floats
from .arithmetic import logs
from .incomplete_beta import stirling

_LARGE = 15.0  # from here on, Stirling's series is exact to the last digit


@Kernel
def xlogy(part: Ints, out: Floats, x: Floats, y: Floats) -> None:
    """`x * log(y)`, which is 0 wherever `x` is."""
    count, of_y = part[COUNT], tile_of_floats()
    logs(count, of_y, y)
    for i in range(count):
        out[i] = 0.0 if (x[i] == 0) & (y[i] == y[i]) else x[i] * of_y[i]


@Kernel
def gammaln(part: Ints, out: Floats, x: Floats) -> None:
    last = result = math.nan
    for i in range(part[COUNT]):
        if x[i] != last:
            last, result = x[i], math.lgamma(x[i])
        out[i] = result


@Kernel
def betaln(part: Ints, out: Floats, a: Floats, b: Floats) -> None:
    last_a = last_b = result = math.nan
    for i in range(part[COUNT]):
        if a[i] != last_a or b[i] != last_b:
            last_a, last_b = a[i], b[i]
            result = _log_beta(last_a, last_b) if last_a < last_b else _log_beta(last_b, last_a)
        out[i] = result


@scalar
def _log_beta(small: float, large: float) -> float:
    """The log gammas of large numbers would cancel, so their leading terms are subtracted by hand."""
    total = small + large
    if not (small > 0 and large >= _LARGE):
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(total)
    of_large = (large - 0.5) * math.log1p(-small / total) + stirling(1 / large) - stirling(1 / total)
    if small < _LARGE:
        return of_large + math.lgamma(small) + small - small * math.log(total)
    of_small = (small - 0.5) * math.log(small / total) + stirling(1 / small)
    return of_large + of_small + 0.5 * math.log(2 * math.pi / total)
