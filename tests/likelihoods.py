"""Checking a fit against a log likelihood that is computed in another way."""

import numpy as np
import pytest
from scipy import special, stats

import paribus as pb

LINE = np.linspace(-8, 8, 161)


def fit(text, data, **options):
    return pb.fit(pb.Model(text), data, threads=1, **options)


def assert_is_maximum(fitted, log_likelihood):
    """Of an independent function, whose curvature also gives the model's own standard errors."""
    at, root = fitted.coefficients.estimate.to_numpy(), np.linalg.cholesky(fitted.covariance)
    top, steps = log_likelihood(at), 0.01 * np.vstack([root.T, root.sum(axis=1) / len(at) ** 0.5])
    assert fitted.log_likelihood == pytest.approx(top, abs=0.02)
    up, down = (np.array([log_likelihood(at + sign * each) - top for each in steps]) for sign in (1, -1))
    assert (up - down) / 0.02 == pytest.approx(0, abs=0.02)
    assert (up + down) / 0.01**2 == pytest.approx(-1, abs=0.03)


def over_a_grid(log_densities, groups):
    """The log of each group's integral over a standard normal effect, which is the last axis."""
    sums = np.zeros((groups.max() + 1, *log_densities.shape[1:]))
    np.add.at(sums, groups, log_densities)
    return special.logsumexp(sums + stats.norm.logpdf(LINE), axis=-1) + np.log(LINE[1] - LINE[0])
