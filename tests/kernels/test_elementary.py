"""The vectorised functions and operators, against the C library, NumPy and exact arithmetic."""

import math
from decimal import Decimal
from fractions import Fraction

import numba
import numpy as np
import pytest
from scipy import special

from paribus.kernels.maths import races
from paribus.kernels.maths.lanes import LANE_KERNELS, apply_kernel

SPECIAL = np.array([0.0, -0.0, 1, -1, 0.1, 3, 5e-324, -5e-324, 1e-20, -1e-20, 2.0**53, 1e308, np.inf, -np.inf, np.nan])


def any_size(rng, n, powers):
    return rng.normal(size=n) * 10.0 ** rng.uniform(*powers, n)


def ours(name, *arguments):
    return apply_kernel(LANE_KERNELS[name], *arguments)


def assert_near(found, expected, units):
    """Within so many units in the last place, and the same where it is zero, infinite or missing."""
    ordinary = np.isfinite(expected) & (expected != 0)
    np.testing.assert_array_equal(found[~ordinary], expected[~ordinary])
    assert (abs(found[ordinary] - expected[ordinary]) <= units * np.spacing(abs(expected[ordinary]))).all()


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_exponentials_and_logs_are_within_two_units_in_the_last_place(name):
    rng = np.random.default_rng(3)
    x = np.r_[rng.uniform(0, 3, 20_000), any_size(rng, 20_000, (-20, 3)), any_size(rng, 5_000, (-320, 300))]
    x = np.r_[x, rng.uniform(700, 711, 1000), rng.uniform(-747, -700, 1000), SPECIAL]
    with np.errstate(all="ignore"):
        assert_near(ours(name, x), getattr(np, name)(x.astype(np.longdouble)).astype(float), 2)


@pytest.mark.parametrize(("name", "arguments"), [("log", 1), ("log1p", 1), ("power", 2), ("cumulative_hazard", 2)])
def test_an_odd_lane_changes_no_bit_of_the_others(name, arguments):
    x = np.random.default_rng(4).random(500)
    alone, beside = (ours(name, *[each, 1 - each][:arguments]) for each in (x, np.r_[x, -1, 0, 1, np.nan]))
    np.testing.assert_array_equal(alone, beside[: len(x)])


def test_a_power_is_within_one_unit_in_the_last_place():
    rng = np.random.default_rng(5)
    a = np.exp(any_size(rng, 1500, (-8, 1.5)))
    b = rng.uniform(-740, 705, len(a)) * rng.choice([1, 0.01], len(a)) / np.log(a)
    exact = [float((Decimal(base).ln() * Decimal(exponent)).exp()) for base, exponent in zip(a, b, strict=True)]
    assert_near(ours("power", a, b), np.array(exact), 1)


def test_a_power_that_a_float_can_hold_is_exact():
    pairs = [(Fraction(top, 8), k) for top in range(1, 900) for k in range(-40, 41)]
    base, exponent, exact = np.array([(a, k, a**k) for a, k in pairs if float(a**k) == a**k], float).T
    np.testing.assert_array_equal(ours("power", base, exponent), exact)
    np.testing.assert_array_equal(ours("power", np.arange(5000.0) ** 2, 0.5), np.arange(5000))


def test_powers_of_special_numbers_are_numpys_but_pass_missing_on():
    a, b = np.repeat(SPECIAL, len(SPECIAL)), np.tile(SPECIAL, len(SPECIAL))
    with np.errstate(all="ignore"):
        assert_near(ours("power", a, b), np.where(np.isnan(a) | np.isnan(b), np.nan, a**b), 1)


def test_the_normal_cdf_keeps_its_digits_far_out():
    x = np.arange(-37 * 64, 9 * 64) / 64  # whose squares are exact
    tail = special.erfcx(abs(x) / math.sqrt(2)) * np.exp(-x * x / 2) / 2
    np.testing.assert_allclose(ours("ndtr", x), np.where(x < 0, tail, 1 - tail), rtol=3e-15)
    np.testing.assert_allclose(ours("ndtr", x + 0.003), special.ndtr(x + 0.003), rtol=1e-12)
    np.testing.assert_array_equal(ours("ndtr", [-np.inf, -40, 0, 40, np.inf, np.nan]), [0, 0, 0.5, 1, 1, np.nan])


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_angles_are_within_two_units_in_the_last_place(name):
    rng = np.random.default_rng(1)
    right_angles = np.r_[np.arange(-2000, 2000), rng.integers(2**31, size=20_000)] * (math.pi / 2)
    x = np.r_[rng.uniform(-7, 7, 50_000), any_size(rng, 50_000, (-20, 20)), right_angles, SPECIAL[:-3]]
    got, expected = ours(name, x), np.array([getattr(math, name)(each) for each in x])
    assert (abs(got - expected) <= 2 * np.spacing(abs(expected))).all()
    assert abs(got).max() == 1
    assert np.isnan(ours(name, SPECIAL[-3:])).all()


@pytest.mark.parametrize("name", ["remainder", "floor_divide"])
def test_division_equals_numpys_unless_it_comes_out_even_but_for_rounding(name):
    rng = np.random.default_rng(2)
    divisors = any_size(rng, 40_000, (-3, 3))
    multiples = divisors * rng.integers(-1000, 1000, 40_000)
    a = np.r_[any_size(rng, 40_000, (-20, 20)), multiples, np.nextafter(multiples, 0), np.repeat(SPECIAL, len(SPECIAL))]
    b = np.r_[divisors, divisors, divisors, np.tile(SPECIAL, len(SPECIAL))]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    for i in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & (a != 0) & (abs(a) / 2**53 < abs(b))):
        if abs(math.remainder(a[i], b[i])) <= min(1e-11 * abs(a[i]), 1e-4, 1e-4 * abs(b[i])):
            expected[i] = math.copysign(0, b[i]) if name == "remainder" else np.rint(a[i] / b[i])
    got = ours(name, a, b)
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()


def test_a_rough_race_time_is_within_its_stated_error():
    @numba.njit
    def rough(noise):
        return np.array([races._rough_time(1 - u) for u in noise], np.float64)

    near_ends = np.geomspace(2.0**-53, 0.5, 100_000)
    u = np.r_[near_ends, 1 - near_ends, np.linspace(0, 1, 100_000)[1:-1]]
    error = abs(rough(u) + np.log1p(-u) / math.log(2))
    assert (error < 0.7 * (races._RELATIVE_ERROR * rough(u) + races._ABSOLUTE_ERROR)).all()
