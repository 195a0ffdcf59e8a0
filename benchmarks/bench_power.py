"""A stepped wedge's power, beside a loop of NumPy's draws and statsmodels' mixed model; and a search for its size."""

import warnings

import numpy as np
import statsmodels.api as sm

import paribus as pb

from .harness import command, measured

WEDGE = pb.example("stepped_wedge")
ANALYSIS = {"exposure": "treated", "outcome": "score", "record": ["treated", "score"], "adjust": ["t"], "seed": 1}


def by_hand(count):
    random, (ward, t) = np.random.default_rng(1), np.indices((120, 5)).reshape(2, -1)
    treated = t > (ward := ward % 12) % 4
    design = np.column_stack([treated, t[:, None] == np.arange(5)]).astype(float)
    for effect in np.repeat([0.3, 0], count):
        score = effect * treated + random.normal(0, 0.05**0.5, 12)[ward] + random.normal(0.2 * t**0.5, 0.95**0.5)
        with warnings.catch_warnings(action="ignore"):
            yield sm.MixedLM(score, design, ward).fit().pvalues[0] < 0.05


def study(**keywords):
    return pb.study(WEDGE, "mixed", cluster="ward", **ANALYSIS, **keywords)


def rows():
    jobs = lambda: study(conditions={"n": [120]}, replicates=100), lambda: list(by_hand(100))
    yield measured("power and type I error of a stepped wedge, 100 data sets", *jobs, against="statsmodels")
    yield measured("its size for 80% power, 1,000 data sets", lambda: study(power=0.8, multiple=12))
    words = "stepped_wedge treated score --record treated,score --adjust t --cluster ward --estimator mixed --power 0.8"
    yield command("the same by `paribus assess`", "assess", *words.split(), "--multiple", 12, "--seed", 1)
