"""Each calibration method for the outbreak on counts, written by hand, with every batch of runs in one array."""

import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import cdist

from .simulators import DAYS, outbreak_day, outbreak_reports, outbreak_start

LOWS, HIGHS = np.array([0.3, 0.1]), np.array([1.5, 0.9])
REPORTS = outbreak_reports(np.random.default_rng(7), np.array([0.9]), np.array([0.4]))[0]
DATA = {"t": np.arange(DAYS) + 1, "reports": REPORTS}
TOLERANCE = 7.0

DOSES = np.linspace(-2, 2, 200)
CURED = np.random.default_rng(7).random(200) < special.expit(0.5 + 1.5 * DOSES)
DOSE_PRIORS = {"a": (-5, 5), "b": (-5, 5)}


def dose_response(params):
    return special.log_expit(np.where(CURED, 1, -1) * (params["a"] + params["b"] * DOSES)).sum()


def distances(rng, points):
    return np.linalg.norm(np.sqrt(outbreak_reports(rng, *points.T)) - np.sqrt(REPORTS), axis=1)


def predictive(rng, draws):
    return np.quantile(outbreak_reports(rng, *rng.choice(draws, 200).T), [0.025, 0.5, 0.975], axis=0)


def rejection(budget):
    points = (rng := np.random.default_rng(1)).uniform(LOWS, HIGHS, (budget, 2))
    return predictive(rng, points[np.argsort(distances(rng, points))[:100]])


def sifted(runs, series):
    paths = series["reports"].to_numpy().reshape(len(runs), -1)[:, 1:]
    kept = np.argsort(np.linalg.norm(np.sqrt(paths) - np.sqrt(REPORTS), axis=1))[: len(runs) // 50]
    return runs.iloc[kept], np.quantile(paths[kept], [0.025, 0.5, 0.975], axis=0)


def abc_smc(size, rounds=6):
    points, weights = (rng := np.random.default_rng(1)).uniform(LOWS, HIGHS, (size, 2)), np.full(size, 1 / size)
    found = distances(rng, points)
    for _ in range(rounds):
        tolerance, root, kept = np.median(found), np.linalg.cholesky(np.cov(points.T, aweights=weights)), []
        while sum(map(len, kept)) < size:
            proposed = rng.choice(points, 2 * size, p=weights) + rng.standard_normal((2 * size, 2)) @ root.T
            proposed = proposed[((proposed > LOWS) & (proposed < HIGHS)).all(axis=1)]
            scored = np.column_stack([proposed, distances(rng, proposed)])
            kept.append(scored[scored[:, 2] <= tolerance])
        fresh, whiten = np.concatenate(kept)[:size], np.linalg.inv(root).T
        weights = 1 / (np.exp(-cdist(fresh[:, :2] @ whiten, points @ whiten, "sqeuclidean") / 2) @ weights)
        points, found, weights = fresh[:, :2], fresh[:, 2], weights / weights.sum()
    return predictive(rng, rng.choice(points, size, p=weights))


def effective_size(path):
    """The least over the parameters, from `(step, chain, parameter)`, by Geyer's initial positive sequence."""
    power = np.abs(np.fft.rfft(path - path.mean(axis=(0, 1)), 2 * len(path), axis=0)) ** 2
    covariances = np.fft.irfft(power, axis=0)[: len(path) // 2 * 2].mean(axis=1)
    pairs = (covariances[::2] + covariances[1::2]) / covariances[0]
    return path[..., 0].size / (2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(axis=0) - 1).max()


def metropolis(rng, loglik, lows, highs, draws, starts=None, chains=4):
    """Adaptive Metropolis, to the same effective size: 40% of the draws."""
    points = rng.uniform(lows, highs, (72, 2)) if starts is None else starts
    heights = loglik(points)
    best = np.argsort(-heights)[:chains]
    points, heights, root, path = points[best], heights[best], np.diag(highs - lows) / 20, []
    for block in range(1000):
        for _ in range(50):
            proposed = points + rng.standard_normal((chains, 2)) @ root.T
            inside = ((proposed > lows) & (proposed < highs)).all(axis=1)
            height = np.where(inside, loglik(np.clip(proposed, lows, highs)), -np.inf)
            taken = height + rng.exponential(size=chains) > heights
            points, heights = np.where(taken[:, None], proposed, points), np.where(taken, height, heights)
            path.append(points)
        if block < 2:
            root, path = 1.7 * np.linalg.cholesky(np.cov(np.concatenate(path[25:]).T) + 1e-8 * np.eye(2)), []
        elif (block < 6 or block % 4 == 0) and effective_size(np.array(path)) >= 0.4 * draws:
            break
    return np.concatenate(path)


def mcmc(draws):
    def loglik(points):
        return np.array([dose_response({"a": a, "b": b}) for a, b in points.tolist()])

    return metropolis(np.random.default_rng(1), loglik, np.full(2, -5.0), np.full(2, 5.0), draws)


def abc_mcmc(draws):
    def loglik(points):
        hits = distances(rng, np.repeat(points, 10, axis=0)) <= TOLERANCE
        return np.log(hits.reshape(-1, 10).mean(axis=1) + 1e-300)

    pilot = (rng := np.random.default_rng(1)).uniform(LOWS, HIGHS, (2000, 2))
    return predictive(
        rng, metropolis(rng, loglik, LOWS, HIGHS, draws, pilot[np.argsort(distances(rng, pilot))[:24]], 8)
    )


def resampled(rng, mean, seen):
    """For a row of particles in each filter: the log likelihood of a day, and each particle's ancestor."""
    logs = seen * np.log(mean) - mean - special.gammaln(seen + 1)
    top, (filters, count) = logs.max(axis=1, keepdims=True), mean.shape
    reached, rows = np.exp(logs - top).cumsum(axis=1), np.arange(filters)[:, None]
    marks = (np.arange(count) + rng.random((filters, 1))) / count + rows
    ancestors = np.searchsorted((reached / reached[:, -1:] + rows).ravel(), marks.ravel())
    return top[:, 0] + np.log(reached[:, -1] / count), ancestors


def filtered(rng, points, count):
    state, beta, loglik = outbreak_start(len(points) * count), np.repeat(points[:, 0], count), 0
    for seen in REPORTS:
        gain, ancestors = resampled(rng, 0.5 + points[:, 1:] * outbreak_day(rng, state, beta).reshape(-1, count), seen)
        state, loglik = state.take(ancestors, axis=1), loglik + gain
    return loglik


def pmmh(draws):
    rng = np.random.default_rng(1)
    return predictive(rng, metropolis(rng, lambda points: filtered(rng, points, 100), LOWS, HIGHS, draws))


def scored(rng, loglik, best):
    """The winner on fresh seeds, and the likelihood round it, for its curvature."""
    return loglik(np.tile(best, (10, 1))), loglik(best + 0.02 * rng.standard_normal((80, 2)))


def if2(count):
    rng = np.random.default_rng(1)
    logits = rng.logistic(size=(4 * count, 2))
    for reach in np.geomspace(0.8, 0.03, 10) / np.sqrt(DAYS):
        state = outbreak_start(len(logits))
        for seen in REPORTS:
            logits += reach * rng.standard_normal(logits.shape)
            beta, reporting = (LOWS + (HIGHS - LOWS) * special.expit(logits)).T
            _, ancestors = resampled(rng, (0.5 + reporting * outbreak_day(rng, state, beta)).reshape(4, -1), seen)
            state, logits = state.take(ancestors, axis=1), logits.take(ancestors, axis=0)
    ends = LOWS + (HIGHS - LOWS) * special.expit(logits.reshape(4, count, 2).mean(axis=1))
    best = ends[filtered(rng, np.repeat(ends, 5, axis=0), count).reshape(4, 5).mean(axis=1).argmax()]
    return scored(rng, lambda points: filtered(rng, points, count), best), predictive(rng, best[None])


def search(method, budget):
    rng, bounds = np.random.default_rng(1), list(zip(LOWS, HIGHS, strict=True))

    def loss(points):
        return distances(rng, np.repeat(np.reshape(points, (2, -1)).T, 20, axis=0)).reshape(-1, 20).mean(axis=1)

    if method == "grid":
        points = np.reshape(np.meshgrid(*np.linspace(LOWS, HIGHS, int(budget**0.5)).T), (2, -1))
        best = points[:, loss(points).argmin()]
    elif method == "annealing":
        best = optimize.dual_annealing(lambda x: loss(x)[0], bounds, maxfun=budget, no_local_search=True, seed=1).x
    else:
        settings = {"popsize": 10, "maxiter": budget // 20 - 1, "tol": 0, "polish": False, "updating": "deferred"}
        best = optimize.differential_evolution(loss, bounds, vectorized=True, seed=1, **settings).x
    return loss(np.tile(best[:, None], 10)), predictive(rng, best[None])
