"""Measurements that act through their logs, as costs and concentrations often do. Left as they are, they add edges."""

from dataclasses import replace

import numpy as np

from .columns import Column
from .problem import Problem
from .sample import Sample
from .shapes import skewness

__all__ = ["with_logs"]

_LEAST_SKEW = 0.5


def with_logs(problem: Problem) -> Problem | None:
    """The problem with logs for the skewed measurements whose logs are more correlated with the other variables.

    It is None if there are none. They are judged in the largest environment, so that no knockout passes for skew.
    """
    first, columns = len(problem.nodes), problem.columns
    positive = [at for at, (values, levels) in enumerate(columns) if not levels and values.min() >= 0]
    if not positive:
        return None
    sizes = np.bincount(problem.environments)
    rows = problem.environments == sizes.argmax() if len(sizes) > 1 else slice(None)
    skews = {at: skewness(columns[at].values[rows]) for at in positive}
    logs = {at: _log(columns[at].values) for at in positive if skews[at] > _LEAST_SKEW}
    logs = {at: values for at, values in logs.items() if abs(skewness(values[rows])) < skews[at]}
    if not logs:
        return None
    table = np.array([_standardised(each[rows]) for each in (*(c.values for c in columns[first:]), *logs.values())])
    skewed, count, each = np.array(list(logs)) - first, len(problem.variables), np.arange(len(logs))
    sums = []
    for own in table[skewed], table[count:]:
        shares = np.minimum((own @ table.T / table.shape[1]) ** 2, 1 - 1e-12)
        shares[:, skewed] = np.maximum(shares[:, skewed], shares[:, count:])  # the other takes its better scale
        shares[each, skewed] = 0
        sums.append(-np.log1p(-shares[:, :count]).sum(1))
    chosen = {at for at, plain, logged in zip(logs, *sums, strict=True) if logged > plain}
    if not chosen:
        return None
    columns = [Column(logs[at]) if at in chosen else column for at, column in enumerate(columns)]
    sample = Sample.of(columns, first, problem.environments, problem.sample.regimes)
    names = tuple(sorted(problem.variables[at - first] for at in chosen))
    return replace(problem, columns=columns, sample=sample, logged=names)


def _log(values: np.ndarray) -> np.ndarray:
    logs: np.ndarray = np.log(values + values[values > 0].min() if values.min() == 0 else values)
    return logs


def _standardised(values: np.ndarray) -> np.ndarray:
    scores: np.ndarray = values - values.mean()
    scores *= 1 / (np.sqrt(scores @ scores / len(scores)) or 1.0)
    return scores
