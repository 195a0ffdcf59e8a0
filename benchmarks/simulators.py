"""Two models for the jobs that make many runs, each also written by hand in NumPy."""

import numpy as np
from scipy.special import expit

import paribus as pb

PEOPLE, DAYS, TOWN = 2000, 40, 5000

SCREENING = pb.Model(f"""
param n = {PEOPLE}
param coverage = 0.5 ~ Uniform(0, 1)
param threshold = 1 ~ Uniform(-1, 3)
param benefit = 0.4 ~ Uniform(0.1, 0.7)
param harm = 0.1 ~ Uniform(0, 0.1)
risk ~ Normal(0, 1)
reading ~ Normal(risk, 0.7)
screened ~ Bernoulli(coverage)
treated = screened and reading > threshold
ill ~ Bernoulli(expit(risk - 1.5) * (1 - benefit*treated) + harm*treated)
outcome burden = mean(ill)
""")
OUTBREAK = pb.Model(f"""
param n = 1
param steps = {DAYS}
param beta = 0.9 ~ Uniform(0.3, 1.5)
param reporting = 0.4 ~ Uniform(0.1, 0.9)
S[0] = {TOWN - 20}
E[0] = 0
I[0] = 20
exposures[t] ~ Binomial(S[t-1], 1 - exp(-beta * I[t-1] / {TOWN}), per=population)
onsets[t] ~ Binomial(E[t-1], 0.4, per=population)
recoveries[t] ~ Binomial(I[t-1], 0.3, per=population)
S[t] = S[t-1] - exposures[t]
E[t] = E[t-1] + exposures[t] - onsets[t]
I[t] = I[t-1] + onsets[t] - recoveries[t]
reports[t] ~ Poisson(0.5 + reporting * onsets[t], per=population)
outcome escaped = S[t]
""")


def screening_noise(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """One run's luck, which conditions on shared seeds draw only once."""
    risk = rng.standard_normal(PEOPLE)
    return expit(risk - 1.5), risk + 0.7 * rng.standard_normal(PEOPLE), *rng.random((2, PEOPLE))


def burden(noise, coverage=0.5, threshold=1.0, benefit=0.4, harm=0.1):
    """For parameters that are numbers, or columns with a row for each condition."""
    chance, reading, invited, luck = noise
    treated = (invited < coverage) & (reading > threshold)
    return np.count_nonzero(luck < chance * (1 - benefit * treated) + harm * treated, axis=-1) / PEOPLE


def screening(params, seed):
    """The same model as a user's function."""
    return {"burden": burden(screening_noise(np.random.default_rng(seed)), **params)}


def outbreak_start(runs: int) -> np.ndarray:
    return np.repeat([[TOWN - 20], [0], [20]], runs, axis=1)


def outbreak_day(rng: np.random.Generator, state: np.ndarray, beta) -> np.ndarray:
    """Advances every run in place, and gives the day's onsets."""
    well, exposed, ill = state
    exposures, onsets = rng.binomial(well, -np.expm1(-beta * ill / TOWN)), rng.binomial(exposed, 0.4)
    well -= exposures
    exposed += exposures - onsets
    ill += onsets - rng.binomial(ill, 0.3)
    return onsets


def outbreak_reports(rng: np.random.Generator, beta: np.ndarray, reporting: np.ndarray) -> np.ndarray:
    """A row for each run, and a column for each day from 1."""
    state = outbreak_start(len(beta))
    return np.column_stack([rng.poisson(0.5 + reporting * outbreak_day(rng, state, beta)) for _ in range(DAYS)])
