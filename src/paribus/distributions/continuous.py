"""Distributions on the real line, or a part of it."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .base import NON_NEGATIVE, POSITIVE, REAL, Distribution, unit
from .operations import ARRAYS, Operations, Value, completed
from .splines import quantile_spline, quantile_surface

__all__ = ["CONTINUOUS", "Gamma"]


class Normal(Distribution):
    ranges = {"mean": REAL, "sd": NON_NEGATIVE}

    def quantile(self, m: Operations, p: Value, q: Value, mean: Value, sd: Value) -> Value:
        return mean + sd * m.normal_quantile(p, q)

    def cdf(self, m: Operations, x: Value, mean: Value, sd: Value) -> Value:
        return m.ndtr((x - mean) / sd)

    def survival(self, m: Operations, x: Value, mean: Value, sd: Value) -> Value:
        return m.ndtr((mean - x) / sd)

    def log_density(self, m: Operations, x: Value, mean: Value, sd: Value) -> Value:
        z = (x - mean) / sd
        return -0.5 * z * z - m.log(sd) - 0.5 * math.log(2 * math.pi)

    def widened(self, m: Operations, mean: Value, sd: Value) -> Sequence[Value]:
        return mean, m.maximum(sd, 1e-300)


class LogNormal(Normal):
    ranges = {"meanlog": REAL, "sdlog": NON_NEGATIVE}

    def quantile(self, m: Operations, p: Value, q: Value, meanlog: Value, sdlog: Value) -> Value:
        return m.exp(super().quantile(m, p, q, meanlog, sdlog))

    def cdf(self, m: Operations, x: Value, meanlog: Value, sdlog: Value) -> Value:
        return super().cdf(m, m.log(m.maximum(x, 0.0)), meanlog, sdlog)

    def survival(self, m: Operations, x: Value, meanlog: Value, sdlog: Value) -> Value:
        return super().survival(m, m.log(m.maximum(x, 0.0)), meanlog, sdlog)

    def log_density(self, m: Operations, x: Value, meanlog: Value, sdlog: Value) -> Value:
        log_x = m.log(x)
        return m.select(m.at_most(x, 0.0), -math.inf, super().log_density(m, log_x, meanlog, sdlog) - log_x)


class Uniform(Distribution):
    ranges = {"low": REAL, "high": REAL}

    def relations(self, m: Operations, low: Value, high: Value) -> dict[str, Value]:
        return {"`low` must not be above `high`": m.at_most(low, high)}

    def quantile(self, m: Operations, p: Value, q: Value, low: Value, high: Value) -> Value:
        return low + p * (high - low)

    def cdf(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return unit(m, (x - low) / (high - low))

    def survival(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return unit(m, (high - x) / (high - low))

    def log_density(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return m.select(m.within(x, low, high), -m.log(high - low), -math.inf)

    def widened(self, m: Operations, low: Value, high: Value) -> Sequence[Value]:
        spread = m.select(m.equal(low, high), m.maximum(m.absolute(low) * 2.0**-52, 1e-300), 0.0)
        return low - spread, high + spread


class Logistic(Distribution):
    ranges = {"location": REAL, "scale": POSITIVE}

    def quantile(self, m: Operations, p: Value, q: Value, location: Value, scale: Value) -> Value:
        return location + scale * m.log(p / q)

    def cdf(self, m: Operations, x: Value, location: Value, scale: Value) -> Value:
        return m.expit((x - location) / scale)

    def survival(self, m: Operations, x: Value, location: Value, scale: Value) -> Value:
        return m.expit((location - x) / scale)

    def log_density(self, m: Operations, x: Value, location: Value, scale: Value) -> Value:
        z = (x - location) / scale
        inward = m.select(m.less(z, 0.0), z, -z)
        return inward - 2 * m.log1p(m.exp(inward)) - m.log(scale)


class StudentT(Distribution):
    ranges = {"df": POSITIVE, "location": REAL, "scale": POSITIVE}

    def quantile(self, m: Operations, p: Value, q: Value, df: Value, location: Value, scale: Value) -> Value:
        z = m.normal_quantile(p, q)
        found = z * m.exp(m.make("surface", z, 1 / df, extra=_student_surface()))
        return location + scale * completed(m, found, _student_quantile, p, q, df)

    def draw(self, m: Operations, u: Value, df: Value, location: Value, scale: Value) -> Value:
        fixed = m.literal(df)
        if fixed is None or (table := _student_spline(fixed)) is None:
            return super().draw(m, u, df, location, scale)
        z = m.normal_quantile(u, 1 - u)
        return location + scale * z * m.exp(m.make("spline", z, extra=table))

    def cdf(self, m: Operations, x: Value, df: Value, location: Value, scale: Value) -> Value:
        return m.stdtr(df, (x - location) / scale)

    def survival(self, m: Operations, x: Value, df: Value, location: Value, scale: Value) -> Value:
        return m.stdtr(df, (location - x) / scale)

    def log_density(self, m: Operations, x: Value, df: Value, location: Value, scale: Value) -> Value:
        z = (x - location) / scale
        return -0.5 * (df + 1) * m.log1p(z * z / df) - m.betaln(0.5 * df, 0.5) - 0.5 * m.log(df) - m.log(scale)


class Gamma(Distribution):
    ranges = {"shape": POSITIVE, "scale": POSITIVE}

    def quantile(self, m: Operations, p: Value, q: Value, shape: Value, scale: Value) -> Value:
        spread = 1 / m.sqrt(shape)
        found = shape * m.exp(spread * m.make("surface", m.normal_quantile(p, q), spread, extra=_gamma_surface()))
        return scale * completed(m, found, _gamma_quantile, p, q, shape)

    def draw(self, m: Operations, u: Value, shape: Value, scale: Value) -> Value:
        fixed = m.literal(shape)
        if fixed is None or (table := _gamma_spline(fixed)) is None:
            return super().draw(m, u, shape, scale)
        return scale * m.exp(m.make("spline", m.normal_quantile(u, 1 - u), extra=table))

    def cdf(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.gammainc(shape, m.maximum(x, 0.0) / scale)

    def survival(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.gammaincc(shape, m.maximum(x, 0.0) / scale)

    def log_density(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        inside = m.xlogy(shape - 1, x / scale) - x / scale - m.gammaln(shape) - m.log(scale)
        return m.select(m.less(x, 0.0), -math.inf, inside)


class Beta(Distribution):
    ranges = {"a": POSITIVE, "b": POSITIVE}

    def quantile(self, m: Operations, p: Value, q: Value, a: Value, b: Value) -> Value:
        return completed(m, m.beta_quantile(p, q, a, b), _beta_quantile, p, q, a, b)

    def draw(self, m: Operations, u: Value, a: Value, b: Value) -> Value:
        fixed = m.literal(a), m.literal(b)
        if None in fixed or (table := _beta_spline(*fixed)) is None:
            return super().draw(m, u, a, b)
        return m.expit(m.make("spline", m.normal_quantile(u, 1 - u), extra=table))

    def cdf(self, m: Operations, x: Value, a: Value, b: Value) -> Value:
        return m.betainc(a, b, unit(m, x))

    def survival(self, m: Operations, x: Value, a: Value, b: Value) -> Value:
        return m.betaincc(a, b, unit(m, x))

    def log_density(self, m: Operations, x: Value, a: Value, b: Value) -> Value:
        inside = m.xlogy(a - 1, x) + m.xlog1py(b - 1, -x) - m.betaln(a, b)
        return m.select(m.within(x, 0.0, 1.0), inside, -math.inf)


CONTINUOUS = (Normal(), LogNormal(), Uniform(), Logistic(), StudentT(), Gamma(), Beta())

_MOST_SPLINES_KEPT = 512


def _from_nearer_tail(lower: str, upper: str, p: Any, q: Any, *shapes: Any) -> Any:
    from scipy import special

    p, q, *arrays = np.broadcast_arrays(p, q, *shapes)
    result, low = np.empty(p.shape), p <= 0.5
    for name, rows, level in ((lower, low, p), (upper, ~low, q)):
        result[rows] = getattr(special, name)(*(each[rows] for each in arrays), level[rows])
    return result


def _gamma_quantile(p: Any, q: Any, shape: Any) -> Any:
    return _from_nearer_tail("gammaincinv", "gammainccinv", p, q, shape)


def _beta_quantile(p: Any, q: Any, a: Any, b: Any) -> Any:
    return _from_nearer_tail("betaincinv", "betainccinv", p, q, a, b)


def _student_quantile(p: Any, q: Any, df: Any) -> Any:
    return np.copysign(ARRAYS.stdtrit(df, np.minimum(p, q)), p - q)


def _student_stretch(p: Any, q: Any, df: Any) -> Any:
    """The log of how much further out the quantile lies than the normal one."""
    level = np.clip(np.minimum(p, q), 0, 0.5 - 1e-7)  # the ratio is flat at the centre, where it is 0 / 0
    return np.log(ARRAYS.stdtrit(df, level) / ARRAYS.ndtri(level))


@lru_cache(_MOST_SPLINES_KEPT)
def _student_spline(df: float) -> np.ndarray | None:
    return quantile_spline(lambda p, q: _student_stretch(p, q, df))


@lru_cache(_MOST_SPLINES_KEPT)
def _gamma_spline(shape: float) -> np.ndarray | None:
    return quantile_spline(lambda p, q: np.log(_gamma_quantile(p, q, shape)))


@lru_cache(_MOST_SPLINES_KEPT)
def _beta_spline(a: float, b: float) -> np.ndarray | None:
    return quantile_spline(lambda p, q: np.log(_beta_quantile(p, q, a, b) / _beta_quantile(q, p, b, a)))


@cache
def _student_surface() -> np.ndarray:
    return quantile_surface(lambda p, q, inverse: _student_stretch(p, q, 1 / inverse), reach=1.2, pieces=12)


@cache
def _gamma_surface() -> np.ndarray:
    """The standardised log of the quantile, against `shape ** -0.5`: it tends to the normal score at 0."""
    return quantile_surface(lambda p, q, s: np.log(_gamma_quantile(p, q, s**-2) * s * s) / s, reach=3.3, pieces=22)
