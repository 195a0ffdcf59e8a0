"""Distributions that are given by their mean and standard deviation, as papers report durations."""

from collections.abc import Mapping

from .base import NON_NEGATIVE, POSITIVE, Distribution
from .continuous import Gamma, LogNormal
from .operations import Operations, Value

__all__ = ["BY_MOMENTS", "by_moments"]


def by_moments(name: str) -> str:
    """The name of the family that `name(mean=..., sd=...)` draws from."""
    return f"{name}(mean, sd)"


class _LogNormal(LogNormal):
    ranges = {"mean": POSITIVE, "sd": NON_NEGATIVE}

    def bind(self, m: Operations, labelled: Mapping[str, Value]) -> list[Value]:
        mean, sd = super().bind(m, labelled)
        log_variance = m.log1p((sd / mean) * (sd / mean))
        return [m.log(mean) - log_variance / 2, m.sqrt(log_variance)]


class _Gamma(Gamma):
    ranges = {"mean": POSITIVE, "sd": POSITIVE}

    def bind(self, m: Operations, labelled: Mapping[str, Value]) -> list[Value]:
        mean, sd = super().bind(m, labelled)
        return [(mean / sd) * (mean / sd), sd * sd / mean]


BY_MOMENTS: dict[str, Distribution] = {by_moments("LogNormal"): _LogNormal(), by_moments("Gamma"): _Gamma()}
