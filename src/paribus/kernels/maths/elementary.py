"""`exp`, `log` and their kin, within a few units in the last place: calls to libm would not vectorise.

Each table of coefficients interpolates the function named beside it at Chebyshev's nodes, lowest power first.
"""

import math

from ..compile.jit import scalar
from ..simd.machine import fma, from_bits, polynomial, shift_right, to_bits

SMALLEST_NORMAL = 2.0**-1022
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338 << 48
_ONE_BITS = 0x3FF << 52
_HALF_ROOT_TWO_BITS = 0x3FE6A09E667F3BCD
_LOG_2, _LOG_2_REMAINDER = 0.6931471805599453, 2.3190468138462996e-17
# fmt: off
_EXP_SERIES = (  # (exp(r) - 1 - r) / r**2, for r within log(2) / 2 of zero
    0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062, 0.0013888888917213717,
    0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06, 2.7620088445409746e-07,
    2.510038549551032e-08,
)
_ATANH_SERIES = (  # (2 * atanh(s) / s - 2) / s**2, in s**2, for s up to 3 - sqrt(8)
    0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878, 0.18182889455674947,
    0.15331710618210773, 0.14616585424888623,
)
_LATER_ATANH_SERIES = (  # the same less 2 / 3, over s**2 again
    0.4, 0.28571428571429364, 0.22222222221655885, 0.18181818335392802, 0.1538459496251843, 0.1333480469384731,
    0.11706236339491206, 0.11723178623876518,
)
_NORMAL_TAIL_SERIES = (  # normal_cdf(-x) * exp(x**2 / 2) * (x + 5), in (x - 5) / (x + 5), for x from 0 to 39
    0.769193049750063, -0.6653825028900567, 0.49530561596997413, -0.3135331566712971, 0.1650203661705007,
    -0.06911863870647982, 0.020795066797569855, -0.002993376769094473, -0.0007978693748911934, 0.000544899062695852,
    -5.937586616736071e-05, -4.9762853165030135e-05, 1.668170360977268e-05, 3.981182741532577e-06,
    -2.7703209441469523e-06, -3.374965203524632e-07, 4.3443907263764586e-07, 4.375841598285575e-08,
    -6.667529339227571e-08, -1.0618274174239376e-08, 7.630410417873182e-09, 2.224938767716443e-09,
)
# fmt: on
_TWO_THIRDS_REMAINDER = 2.0**-53 / 3
_HALF_PI = 1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33  # to be summed
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9))
_COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 9))
_LARGEST_ANGLE = 2.0**30


@scalar
def exp(x: float) -> float:
    rounded, r = _reduced(-746.0 if x < -746.0 else 710.0 if x > 710.0 else x)
    power = to_bits(rounded) - _ROUNDER_BITS + 2046  # two biased exponents, to reach the subnormals
    half = shift_right(power, 1)
    return (1.0 + _small_expm1(r)) * from_bits(half << 52) * from_bits((power - half) << 52)


@scalar
def expm1(x: float) -> float:
    rounded, r = _reduced(-45.0 if x < -45.0 else 710.0 if x > 710.0 else x)
    half = from_bits((to_bits(rounded) + 1022) << 52)  # the whole power of two might overflow
    return x if abs(x) < 1e-300 else 2 * fma(half, _small_expm1(r), half - 0.5)


@scalar
def _reduced(x: float) -> tuple[float, float]:
    """`x` as `k * log(2) + r`: the whole number `k` plus `ROUNDER`, and `r`."""
    rounded = fma(x, 1 / _LOG_2, ROUNDER)
    k = rounded - ROUNDER
    return rounded, fma(-k, _LOG_2_REMAINDER, fma(-k, _LOG_2, x))


@scalar
def _small_expm1(r: float) -> float:
    return fma(r * r, polynomial(r, _EXP_SERIES), r)


@scalar
def log_of_normal(x: float) -> float:
    """`log` for a positive, finite number that is not subnormal."""
    k, f = _split(x)
    s = f / (2.0 + f)
    z = s * s
    return fma(k, _LOG_2, fma(k, _LOG_2_REMAINDER, fma(s, fma(z, polynomial(z, _ATANH_SERIES), -f), f)))


@scalar
def log(x: float) -> float:
    tiny = x < SMALLEST_NORMAL
    result = log_of_normal(x * 2.0**54 if tiny else x) - (54 * _LOG_2 if tiny else 0.0)
    special = -math.inf if x == 0.0 else x if x > 0.0 else math.nan
    return result if (x > 0.0) & (x < math.inf) else special


@scalar
def is_normal(x: float) -> bool:
    """Whether `log_of_normal` applies."""
    return (x >= SMALLEST_NORMAL) & (x < math.inf)


@scalar
def _split(x: float) -> tuple[float, float]:
    """`x` as `2**k * (1 + f)`, with the last factor as near to 1 as may be."""
    bits = to_bits(x) + (_ONE_BITS - _HALF_ROOT_TWO_BITS)
    k = from_bits(shift_right(bits, 52) | _ROUNDER_BITS) - (ROUNDER + 1023.0)
    return k, from_bits((bits & (2**52 - 1)) + _HALF_ROOT_TWO_BITS) - 1.0


@scalar
def long_log(x: float) -> tuple[float, float]:
    """`log_of_normal` to about 63 bits, as two numbers to be summed."""
    k, f = _split(x)
    inverse = 1 / (2.0 + f)
    s = f * inverse
    s_rest = fma(-s, f, f - 2 * s) * inverse
    z, z_rest = _product(s, s)
    cube, cube_rest = _product(s, z)
    third, third_rest = _product(cube, 2 / 3)
    later = fma(z, polynomial(z, _LATER_ATANH_SERIES), _TWO_THIRDS_REMAINDER)
    rest = fma(cube, later, fma(fma(s, z_rest, cube_rest), 2 / 3, third_rest)) + 2 * s_rest * fma(z, 1 + z, 1.0)
    whole, whole_rest = _product(k, _LOG_2)
    two_terms, lost = _sum(2 * s, third)
    total, also_lost = _sum(whole, two_terms)
    return _sum(total, rest + (lost + also_lost + fma(k, _LOG_2_REMAINDER, whole_rest)))


@scalar
def exp_of_product(a: float, b: float, b_rest: float) -> float:
    """`exp(a * (b + b_rest))`, exact if a float can hold it; NaN if it is near either end of their range."""
    x, x_rest = _product(a, b)
    rounded = fma(x, 1 / _LOG_2, ROUNDER)
    k = rounded - ROUNDER
    r, r_rest = fma(-k, _LOG_2, x), fma(-k, _LOG_2_REMAINDER, fma(a, b_rest, x_rest))
    near, lost = _sum(1.0, r)
    bend = r * r * polynomial(r, _EXP_SERIES)
    result = (near + (bend + fma(r_rest, near + bend, lost))) * from_bits((to_bits(rounded) + 1023) << 52)
    return result if abs(x) < 700 else math.nan


@scalar
def _product(a: float, b: float) -> tuple[float, float]:
    """It, and what rounding took from it."""
    return a * b, fma(a, b, -(a * b))


@scalar
def _sum(larger: float, smaller: float) -> tuple[float, float]:
    """It, and what rounding took from it."""
    return larger + smaller, smaller - (larger + smaller - larger)


@scalar
def normal_cdf(x: float) -> float:
    far = 39.0 if abs(x) > 39.0 else abs(x)
    inverse, (square, square_rest) = 1 / (far + 5), _product(far, far)
    scaled = polynomial((far - 5) * inverse, _NORMAL_TAIL_SERIES) * inverse
    tail = fma(-0.5 * square_rest, scaled, scaled) * exp(-0.5 * square)
    return 0.5 if x == 0 else tail if x < 0 else 1 - tail


@scalar
def sin(x: float, quarter_turns: int) -> float:
    """The sine of `x` plus some right angles; NaN if `x` is too large to be reduced accurately."""
    rounded = fma(x, 2 / math.pi, ROUNDER)
    k, quadrant = rounded - ROUNDER, to_bits(rounded) + quarter_turns
    r = fma(-k, _HALF_PI[2], fma(-k, _HALF_PI[1], fma(-k, _HALF_PI[0], x)))
    z = r * r
    sine, cosine = fma(r * z, polynomial(z, _SINE_SERIES), r), fma(z, polynomial(z, _COSINE_SERIES), 1.0)
    result = from_bits(to_bits(cosine if quadrant & 1 else sine) ^ (quadrant & 2) << 62)
    return result if abs(x) < _LARGEST_ANGLE else math.nan
