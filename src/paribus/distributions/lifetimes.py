"""Times to an event, each defined by its hazard, which `hazard_ratio=` multiplies at all times."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence

from .base import NON_NEGATIVE, POSITIVE, REAL, Distribution, increasing
from .operations import Operations, Value

__all__ = ["LIFETIMES"]

_RATIO = {"hazard_ratio": NON_NEGATIVE}


class Lifetime(Distribution):
    """A time is infinite if the hazard never adds up to the person's threshold."""

    optional = ("hazard_ratio",)

    @abstractmethod
    def log_hazard(self, m: Operations, x: Value, *baseline: Value) -> Value: ...

    @abstractmethod
    def cumulative(self, m: Operations, x: Value, *baseline: Value) -> Value:
        """The hazard up to time `x`."""

    @abstractmethod
    def time_of(self, m: Operations, hazard: Value, *baseline: Value) -> Value:
        """The inverse of `cumulative`."""

    def quantile(self, m: Operations, p: Value, q: Value, *arguments: Value) -> Value:
        return self._time(m, m.cumulative_hazard(p, q), arguments)

    def draw(self, m: Operations, u: Value, *arguments: Value) -> Value:
        return self._time(m, m.race_time(u, 1.0), arguments)

    def cdf(self, m: Operations, x: Value, *arguments: Value) -> Value:
        return -m.expm1(-self._exposure(m, x, arguments))

    def survival(self, m: Operations, x: Value, *arguments: Value) -> Value:
        return m.exp(-self._exposure(m, x, arguments))

    def log_density(self, m: Operations, x: Value, *arguments: Value) -> Value:
        baseline, ratio = self._split(arguments)
        log_hazard = self.log_hazard(m, x, *baseline) + m.log(ratio)
        inside = m.select(m.less(x, math.inf), log_hazard, 0.0) - self._exposure(m, x, arguments)
        return m.select(m.less(x, 0.0), -math.inf, inside)

    def _time(self, m: Operations, threshold: Value, arguments: Sequence[Value]) -> Value:
        baseline, ratio = self._split(arguments)
        return self.time_of(m, threshold / m.absolute(ratio), *baseline)

    def _exposure(self, m: Operations, x: Value, arguments: Sequence[Value]) -> Value:
        baseline, ratio = self._split(arguments)
        return self.cumulative(m, m.maximum(x, 0.0), *baseline) * ratio

    def _split(self, arguments: Sequence[Value]) -> tuple[Sequence[Value], Value]:
        return (arguments[:-1], arguments[-1]) if len(arguments) == len(self.ranges) else (arguments, 1.0)


class Exponential(Lifetime):
    ranges = {"rate": NON_NEGATIVE, **_RATIO}

    def log_hazard(self, m: Operations, x: Value, rate: Value) -> Value:
        return m.log(rate)

    def cumulative(self, m: Operations, x: Value, rate: Value) -> Value:
        return rate * x

    def time_of(self, m: Operations, hazard: Value, rate: Value) -> Value:
        return hazard / m.absolute(rate)  # -0.0 is a legal rate


class Weibull(Lifetime):
    ranges = {"shape": POSITIVE, "scale": POSITIVE, **_RATIO}

    def log_hazard(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.log(shape / scale) + m.xlogy(shape - 1, x / scale)

    def cumulative(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.exp(shape * m.log(x / scale))

    def time_of(self, m: Operations, hazard: Value, shape: Value, scale: Value) -> Value:
        return scale * m.exp(m.log(hazard) / shape)


class LogLogistic(Lifetime):
    """`scale` is the median."""

    ranges = {"shape": POSITIVE, "scale": POSITIVE, **_RATIO}

    def log_hazard(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.log(shape / scale) + m.xlogy(shape - 1, x / scale) - self.cumulative(m, x, shape, scale)

    def cumulative(self, m: Operations, x: Value, shape: Value, scale: Value) -> Value:
        return m.log1p(m.exp(shape * m.log(x / scale)))

    def time_of(self, m: Operations, hazard: Value, shape: Value, scale: Value) -> Value:
        return scale * m.exp((hazard + m.log(-m.expm1(-hazard))) / shape)


class Gompertz(Lifetime):
    """The hazard is `rate * exp(shape * time)`. With a negative shape, some never have the event."""

    ranges = {"shape": REAL, "rate": NON_NEGATIVE, **_RATIO}

    def log_hazard(self, m: Operations, x: Value, shape: Value, rate: Value) -> Value:
        return m.log(rate) + shape * x

    def cumulative(self, m: Operations, x: Value, shape: Value, rate: Value) -> Value:
        growth = shape * x
        series = x * (1 + growth * (1 / 2 + growth * (1 / 6 + growth / 24)))
        return rate * m.select(m.within(growth, -1e-4, 1e-4), series, m.expm1(growth) / shape)

    def time_of(self, m: Operations, hazard: Value, shape: Value, rate: Value) -> Value:
        steady = hazard / m.absolute(rate)
        return m.select(m.equal(shape, 0.0), steady, m.log1p(m.maximum(shape * steady, -1.0)) / shape)


class PiecewiseExponential(Lifetime):
    """The first rate holds up to the first cut, and the last one after the last cut."""

    ranges = {"rates": NON_NEGATIVE, "cuts": POSITIVE, **_RATIO}
    lists = ("rates", "cuts")

    def relations(self, m: Operations, rates: Sequence[Value], cuts: Sequence[Value], *_: Value) -> dict[str, Value]:
        return {
            "there must be one more of `rates` than of `cuts`": m.equal(len(rates), len(cuts) + 1),
            "`cuts` must be in rising order": increasing(m, cuts),
        }

    def log_hazard(self, m: Operations, x: Value, rates: Sequence[Value], cuts: Sequence[Value]) -> Value:
        result = rates[0]
        for start, _, rate in _later_pieces(rates, cuts):
            result = m.select(m.less(start, x), rate, result)
        return m.log(result)

    def cumulative(self, m: Operations, x: Value, rates: Sequence[Value], cuts: Sequence[Value]) -> Value:
        result = rates[0] * x
        for start, so_far, rate in _later_pieces(rates, cuts):
            result = m.select(m.less(start, x), so_far + rate * (x - start), result)
        return result

    def time_of(self, m: Operations, hazard: Value, rates: Sequence[Value], cuts: Sequence[Value]) -> Value:
        result = hazard / m.absolute(rates[0])
        for start, so_far, rate in _later_pieces(rates, cuts):
            result = m.select(m.less(so_far, hazard), start + (hazard - so_far) / m.absolute(rate), result)
        return result


LIFETIMES = (Exponential(), Weibull(), LogLogistic(), Gompertz(), PiecewiseExponential())


def _later_pieces(rates: Sequence[Value], cuts: Sequence[Value]) -> Iterator[tuple[Value, Value, Value]]:
    """For each piece but the first: its start, the hazard up to there, and its rate."""
    start = so_far = 0.0
    for cut, before, after in zip(cuts, rates, rates[1:], strict=False):
        start, so_far = cut, so_far + before * (cut - start)
        yield start, so_far, after
