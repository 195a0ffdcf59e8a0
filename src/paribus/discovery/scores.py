"""Scores of families: which ones there are, and the kernels and buffers that compute one."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import ModelError, listing, suggest
from ..kernels.compile.jit import Kernel
from ..kernels.discovery import families as f
from ..kernels.discovery.contingency import LANES, TABLES, score_counts
from ..kernels.discovery.gaussian_scores import PRIOR_MEAN, score_mixed, score_regressions
from ..kernels.simd.machine import MAX_ARGUMENTS
from .sample import Sample

__all__ = ["Score", "Scorer", "callee_of", "number_within"]

_RULES = {"bdq": f.BDQ, "bde": f.BDE, "k2": f.K2, "bic": f.BIC, "bge": f.BGE, "cg": f.BIC, "cg-full": f.BIC}
_TOLERANCE_PER_ROW = 1e-9  # scores closer than this are equal but for rounding


@dataclass(frozen=True)
class Score:
    """A score, with its prior.

    Args:
        name: `bdq`, `bde`, `k2` or `bic` for discrete data, `bic` or `bge` for continuous, and `cg` (conditional
            Gaussian) or `cg-full` for mixed. `auto` is `bdq`, `bde`, `bic` or `cg`, to suit the data.
        iss: The prior's imaginary sample size: BDe's, or BGe's for the mean. By default, 1.
        iss_w: BGe's imaginary sample size for the precision; by default, the number of variables plus 2.
        prior_mean: BGe's prior mean of every variable; by default, their sample means.
    """

    name: str = "auto"
    iss: float | None = None
    iss_w: float | None = None
    prior_mean: float | None = None

    def __str__(self) -> str:
        prior = f" (iss {self.iss or 1:g})" if self.name in ("bde", "bge") else ""
        return {
            "bdq": "BDq",
            "bde": "BDe",
            "bge": "BGe",
            "cg": "Conditional Gaussian BIC",
            "cg-full": "Full conditional Gaussian BIC",
        }.get(self.name, self.name.upper()) + prior

    def suited(self, discrete: list[str], continuous: list[str], of_counts: str) -> "Score":
        """This score, checked against the kinds of variables and with its defaults filled in.

        `of_counts` is the score that suits the data best if they are discrete.
        """
        name = str(self.name).casefold()
        if name == "auto" or (name == "bic" and discrete and continuous):
            name = (
                "cg" if discrete and continuous else "bic" if continuous else of_counts if self.iss is None else "bde"
            )
        if name not in _RULES:
            raise ModelError(f"Unknown score `{self.name}`.", hint=suggest(name, _RULES, "scores"))
        if name in ("bdq", "bde", "k2") and continuous:
            hint = "Cut them into levels with `bins`, list them in `discrete`, or leave `score` out."
            raise ModelError(
                f"`{name}` needs discrete data, and these are continuous: {listing(continuous)}.", hint=hint
            )
        if name == "bge" and discrete:
            hint = "List them in `continuous`, or leave `score` out."
            raise ModelError(f"`bge` needs continuous data, and these are discrete: {listing(discrete)}.", hint=hint)
        if name not in ("bde", "bge") and self.iss not in (None, 1):
            raise ModelError(f"The score `{name}` has no `iss`.", hint="Leave `iss` out, or use `bde` or `bge`.")
        if self.prior_mean is not None:
            number_within("prior_mean", self.prior_mean, -1e100, 1e100)
        iss_w = len(continuous) + 2 if self.iss_w is None else self.iss_w
        number_within("iss_w", iss_w, len(continuous) + 1.001, 1e9)
        iss = 1.0 if self.iss is None else number_within("iss", self.iss, 1e-6, 1e9)
        return replace(self, name=name, iss=iss, iss_w=iss_w)


class Scorer:
    """Scores the families of one sample, for one thread. `callee` is as `kernels.discovery.families` defines."""

    def __init__(self, sample: Sample, score: Score, most_parents: int = 0, edge_penalty: float = 0.0) -> None:
        pools, levels, variables = sample.pools, sample.levels, sample.variables
        rows, discrete, most_levels = len(pools.weights), len(levels), int(levels.max(initial=1))
        self.variables, self.rows, self._kept = variables, rows, list[Any]()
        self.facts = facts = np.zeros(f.FACTS, np.int64)
        facts[[f.ROWS, f.DISCRETE, f.VARIABLES, f.ENVIRONMENTS]] = rows, discrete, *sample.regimes.shape
        facts[[f.RULE, f.MOST_PARENTS]] = _RULES[score.name], most_parents
        self.tolerance, spare = _TOLERANCE_PER_ROW * sample.size, (score.iss_w or 0) - (variables - discrete)
        facts.view(float)[[f.TOLERANCE, f.EDGE_PENALTY, f.ISS, f.ISS_W]] = (
            self.tolerance,
            edge_penalty,
            score.iss,
            spare,
        )
        facts[f.SPLITTERS] = discrete if score.name == "cg-full" else sample.interventions
        self.family, self.wanted = family, wanted = np.zeros((2, f.PARENTS + variables), np.int32)
        self.out = out = np.zeros(variables + 1)
        order, keys = np.empty((2, 2 * rows), np.int32)
        tally = np.empty(max(rows, sample.regimes.max() + 1) * most_levels, np.int64)
        data = pools.codes, levels, sample.regimes, pools.environments, pools.weights
        grouper = self.bind(f.group_rows, order, tally, keys, family, *data, facts)
        grouped = grouper, order, tally, pools.weights
        if discrete:
            marks = sample.marks if rows == len(sample.weights) else sample.marks.compress(pools.kept, 1)
            slots = int(levels.sum()) + 1
            buffers = np.empty(4 * slots + 2 * LANES, np.int32), np.empty(TABLES + 2 * slots)
            lanes = marks, levels, np.r_[0, np.cumsum(levels - 1)], *buffers
            self.callee = self.bind(score_counts, out, family, wanted, *grouped, *lanes, facts)
        if discrete < variables:
            fits, asked = (out.copy(), wanted.copy()) if discrete else (out, wanted)
            traits, work = sample.traits.copy(), np.empty((variables + 4) * variables)
            if score.prior_mean is not None:
                traits[:, PRIOR_MEAN] = score.prior_mean - sample.centres
            moments = pools.means, pools.scatters, pools.pool_of, traits, work
            regressor = self.bind(score_regressions, fits, family, asked, *grouped, *moments, facts)
            mixed = (out, family, wanted, fits, asked, self.callee, regressor, facts) if discrete else ()
            self.callee = self.bind(score_mixed, *mixed) if discrete else regressor
        self._address = self.callee.ctypes.data
        self._kept.append(self.callee)

    def __call__(self, node: int, parents: Iterable[int]) -> float:
        """One family's score."""
        members = sorted(parents)
        self.family[: f.PARENTS + len(members)], self.wanted[0] = (node, len(members), *members), 0
        f.run_callee(self._address)
        return float(self.out[0])

    def bind(self, kernel: Kernel, *arguments: Any) -> np.ndarray:
        """A callee, whose arrays live as long as this scorer."""
        self._kept.append(arguments)
        return callee_of(kernel, *arguments)


def callee_of(kernel: Kernel, *arguments: Any) -> np.ndarray:
    """A kernel's address and arguments. The caller must keep the arrays alive."""
    callee = np.zeros(1 + MAX_ARGUMENTS, np.int64)
    callee[: 1 + len(arguments)] = kernel.address, *kernel.words(arguments)
    return callee


def number_within(name: str, value: Any, least: float, most: float) -> float:
    if not isinstance(value, numbers.Real) or math.isnan(value) or not least <= float(value) <= most:
        raise ModelError(f"`{name}` must be a number from {least:g} to {most:g}, but it is {str(value)[:60]}.")
    return float(value)
