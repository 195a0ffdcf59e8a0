"""Maximum likelihood for every `?` of a model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DataError, ModelError, listing
from ..progress import Progress, part_of
from ..uncertainty.estimates import Estimates, triangular
from .cohort import Cohort
from .data.observed import Observed
from .likelihood.equations import Equation, Equations
from .likelihood.objective import Objective
from .likelihood.parts import RowPart
from .likelihood.terms import Term, make_term
from .missing import Blanks
from .search.closed_forms import is_uniform
from .search.maximum import Maximum, maximise
from .unknowns import Unknown, find_unknowns, parameter_names, starting_values
from .variance.bootstrap import bootstrap
from .variance.sandwich import joint_root, model_scatter, sandwich

__all__ = ["Estimation", "estimate"]

_LEAST_FREEDOM = 3.0  # of the draws, which with less would have no variance


class Estimation(NamedTuple):
    """`freedom` and `precision` are each coefficient's, in the order of `unknowns`. See `Maximum`."""

    unknowns: list[Unknown]
    estimates: Estimates
    freedom: np.ndarray
    precision: np.ndarray
    log_likelihood: float
    free: int  # coefficients, less constraints
    terms: list[Term]
    notes: Sequence[str] = ()


class _Set(NamedTuple):
    """Equations that are fitted together, in the groups that latent variables tie."""

    keys: set[int]
    groups: list[list[Equation]]


def estimate(cohort: Cohort, threads: int = 1, progress: Progress | None = None, is_near: bool = False) -> Estimation:
    """If the problem's start `is_near` the maximum, no other is tried unless it fails."""
    problem, observed = cohort.problem, cohort.observed
    unknowns = find_unknowns(problem.model)
    if not unknowns:
        hint = "Write `?` for a number, as in `Normal(? + ?*age, ?)`."
        raise ModelError("The model has no `?` to estimate.", hint=hint)
    names = parameter_names(problem.model, list(unknowns.values()))
    start = dict(zip(unknowns, starting_values(problem.start, list(unknowns.values()), names), strict=True))
    sets = _sharing_unknowns(equations := Equations(observed))
    reached = set[int]().union(*(each.keys for each in sets))
    if stray := [each.span for key, each in unknowns.items() if key not in reached]:
        hint = "Only a `?` that a distribution or transition reads can be estimated. Give its variable one, with `~`."
        raise ModelError("Nothing in the data can bear on this `?`.", *stray, hint=hint)
    _require_unselected(observed, [equation for each in sets for group in each.groups for equation in group])
    fitted, share = list[tuple[list[Term], Maximum]](), 0.05 if problem.bootstrap else 1.0
    for done, each in enumerate(sets, 1):
        terms = [make_term(observed, group, cohort.censored, problem.missing != "error") for group in each.groups]
        own = {key: unknowns[key] for key in sorted(each.keys)}
        given = np.array([start[key] for key in own])
        fitted.append(
            (
                terms,
                maximise(observed, _objective(cohort, terms, own, threads), list(own.values()), given, is_near=is_near),
            )
        )
        if progress:
            progress(share * done / len(sets))
    terms, maxima, notes = [term for each, _ in fitted for term in each], [each for _, each in fitted], list[str]()
    if problem.missing == "model":
        blanks = Blanks(cohort, equations)
        maxima, notes = _with_blanks(blanks, fitted, unknowns, threads), blanks.notes
    return _with_variance(cohort, unknowns, names, maxima, terms, part_of(progress, share, 1.0))._replace(notes=notes)


def _objective(cohort: Cohort, terms: Sequence[Term], unknowns: Mapping[int, Unknown], threads: int) -> Objective:
    if unused := sorted(unknowns.keys() - {key for each in terms for key in each.unknowns}):
        message = f"In the equation of `{terms[0].label}`, no row of the data bears on this `?`."
        raise DataError(message, *(unknowns[key].span for key in unused), hint="Write a number in its place.")
    parts = [cohort.weighted(RowPart.of(each, list(unknowns))) for each in terms if each.unknowns]
    return Objective(parts, len(unknowns), threads)


def _with_blanks(
    blanks: Blanks, fitted: Sequence[tuple[list[Term], Maximum]], unknowns: Mapping[int, Unknown], threads: int
) -> list[Maximum]:
    """The maxima, with one in place of all that blanks bear on. The ends of a uniform distribution stay as seen."""
    tied = {id(equation) for group in blanks.groups for equation in group}
    apart, joined, keys = list[Maximum](), list[Term](), list[int]()
    for terms, maximum in fitted:
        is_summed = any(id(each.equations[0]) in tied for each in terms)
        for term in terms:
            blanks.require_harmless(term, is_summed)
        if is_summed and not is_uniform(maximum.objective):
            joined += terms
            keys += maximum.keys
        else:
            apart.append(maximum)
    estimates = {key: float(x) for _, each in fitted for key, x in zip(each.keys, each.estimates, strict=True)}
    together = {key: unknowns[key] for key in sorted(keys)}
    return [*apart, blanks.maximum(joined, together, estimates, threads)] if joined else apart


def _with_variance(
    cohort: Cohort,
    unknowns: Mapping[int, Unknown],
    names: Sequence[str],
    maxima: Sequence[Maximum],
    terms: list[Term],
    progress: Progress | None,
) -> Estimation:
    problem, order = cohort.problem, np.argsort([key for each in maxima for key in each.keys])

    def gathered(parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(parts)[order]

    scatters = [
        sandwich(each, cohort.units) if problem.errors == "sandwich" else model_scatter(each) for each in maxima
    ]
    values, freedom = gathered([each.estimates for each in maxima]), gathered([each.freedom for each in scatters])
    in_logs = gathered([np.broadcast_to(each.space.keep_sign, each.at.shape) for each in maxima])
    in_logits = gathered([np.broadcast_to(each.space.shares, each.at.shape) for each in maxima])
    if problem.bootstrap:
        resampled = bootstrap(maxima, scatters, cohort.units, problem.bootstrap, problem.seed, progress)[order]
        slopes = gathered([each.space.slopes(each.at) for each in maxima])
        departures = (resampled - resampled.mean(axis=1, keepdims=True)) * slopes[:, None]
        root = triangular(departures) / np.sqrt(problem.bootstrap - 1)
    else:
        resampled, root = None, joint_root(maxima, scatters)[order]
    typical = float(np.median(freedom[np.isfinite(freedom)])) if np.isfinite(freedom).any() else np.inf
    limits = gathered([each.limits for each in maxima])
    return Estimation(
        list(unknowns.values()),
        Estimates(tuple(names), values, root, limits, in_logs, in_logits, max(typical, _LEAST_FREEDOM), resampled),
        freedom,
        gathered([each.precision for each in maxima]),
        sum(each.log_likelihood for each in maxima),
        sum(each.root.shape[1] for each in maxima),
        terms,
    )


def _sharing_unknowns(equations: Equations) -> list[_Set]:
    """The equations that have a `?`, in sets that have none in common."""
    sets: list[_Set] = []
    seen: set[int] = set()
    for group in equations.groups([each for each in equations.all if equations.unknowns([each])]):
        keys, groups = equations.unknowns(group), [group]
        for other in [each for each in sets if not keys.isdisjoint(each.keys)] if keys & seen else ():
            sets = [each for each in sets if each is not other]
            keys, groups = keys | other.keys, other.groups + groups
        seen |= keys
        sets.append(_Set(keys, groups))
    return sets


def _require_unselected(observed: Observed, equations: Sequence[Equation]) -> None:
    """Refuse to fit a cause of selection on the selected rows alone, which would bias it."""
    for name in observed.system.selected:
        causes = observed.system.ancestors([name])
        biased = [each for each in equations if each.variable.name in causes]
        if biased and (name in observed.absent or not np.any(observed.values(name) == 0)):
            raise DataError(
                f"The data hold only rows with `{name}`, which depends on {listing(e.label for e in biased)}, "
                "so those estimates would be biased.",
                *(each.expr.span for each in biased),
                hint=f"Add the other rows. To describe only the selected, remove the line `selected {name}`.",
            )
