"""A population with given marginals and the correlations that a DAG's path coefficients imply."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import ModelError, suggest
from ..graph import Dag
from ..limits import MAX_PEOPLE, require_memory
from ..tables import read_table, require_column, require_numbers
from ..validation import seed_or_fresh, whole_number
from .marginals import sorted_sample
from .matching import TOLERANCE, bounds, copula_layout, matched_layout, standardised

__all__ = ["correlation_report", "synthesize"]

_METHODS = ("iterate", "copula")


def synthesize(
    dag: Dag | str,
    marginals: Mapping[str, Any] | None = None,
    *,
    n: int = 1_000,
    seed: int | None = None,
    method: Literal["iterate", "copula"] = "iterate",
) -> pd.DataFrame:
    """A table of `n` people, with a column for each observed node, and for each latent one that has a marginal.

    Its `attrs` hold the `seed` and the `largest_gap` between an achieved and an implied correlation.
    `correlation_report` lists every pair.

    Args:
        dag: A DAG with a standardised `beta` on every edge, or its dagitty text.
        marginals: For each node, a distribution in the model language, or observed values to draw from. The
            default is `Normal(0, 1)`. A category's levels count as 0, 1, 2 and so on, in the order written.
        method: "iterate" gives the columns themselves the implied correlations, and warns if it misses one by
            over 0.01. "copula" gives them to normal variables beneath the columns, whose own are then weaker.

    >>> people = synthesize("age -> ill [beta=0.4]", {"age": "Uniform(0, 90)", "ill": "Bernoulli(0.2)"}, seed=1)
    >>> round(float(people.age.corr(people.ill)), 2)
    0.4
    """
    if method not in _METHODS:
        raise ModelError(f"There is no method `{method}`.", hint=suggest(str(method), _METHODS, "methods"))
    dag, marginals = _as_dag(dag), marginals or {}
    for name in marginals:
        if name not in dag.nodes:
            raise ModelError(f"The DAG has no node `{name}`.", hint=suggest(str(name), dag.nodes, "nodes"))
    n = whole_number("n", n, 1, MAX_PEOPLE)
    seed = seed_or_fresh(seed)
    names = sorted(name for name in dag.nodes if name in marginals or name not in dag.latent)
    if not names:
        raise ModelError("The DAG has no observed node.", hint="Give a latent one a marginal, to get its column.")
    target = _implied(dag, names)
    require_memory(48 * n * len(names), f"{n:,} people with {len(names):,} columns", "Ask for fewer people.")
    samples = [sorted_sample(name, marginals.get(name, "Normal(0, 1)"), n, seed) for name in names]
    scores = standardised(np.stack([each.values for each in samples], dtype=float))
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal(scores.shape)
    iterate = method == "iterate"
    layout = matched_layout(target, normals, scores, rng) if iterate else copula_layout(target, normals, scores)
    del normals
    columns = {
        name: sample.column(holders) for name, sample, holders in zip(names, samples, layout.holders, strict=True)
    }
    people = pd.DataFrame({name: columns[name] for name in dag.nodes if name in columns}, copy=False)
    gaps = abs(layout.correlations - target) - np.eye(len(names))
    people.attrs |= {"seed": seed, "largest_gap": max(float(gaps.max()), 0.0)}
    if iterate and gaps.max() > TOLERANCE:
        warnings.warn(_shortfall(names, gaps, target, layout.correlations, scores), stacklevel=2)
    return people


def correlation_report(dag: Dag | str, data: Any) -> pd.DataFrame:
    """Each pair's `target` correlation under the DAG, the one `achieved` in a table, and the `gap`, widest first.

    A pair's correlation is over the rows that have both. A category's levels count as 0, 1, 2 and so on.
    """
    dag = _as_dag(dag)
    table = read_table(data, "data", dag.nodes)
    names = [name for name in dag.nodes if name in table or name not in dag.latent]
    pairs = np.triu_indices(len(names), 1)
    target, achieved = _implied(dag, names)[pairs], _correlations([_as_numbers(table, name) for name in names])[pairs]
    first, second = (np.array(names, object)[each] for each in pairs)
    report = {"first": first, "second": second, "target": target, "achieved": achieved, "gap": achieved - target}
    order = np.argsort(-np.nan_to_num(abs(report["gap"]), nan=np.inf), stable=True)
    return pd.DataFrame({name: column[order] for name, column in report.items()})


def _as_dag(dag: Dag | str) -> Dag:
    return dag if isinstance(dag, Dag) else Dag(dag)


def _implied(dag: Dag, names: Sequence[str]) -> np.ndarray:
    return dag.implied_correlation(latent=True).loc[list(names), list(names)].to_numpy()


def _as_numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    column = require_column(table, name, "data")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes)
    return require_numbers(table, name, "data").to_numpy(float, na_value=np.nan)


def _correlations(columns: Sequence[np.ndarray]) -> np.ndarray:
    values = np.array(columns, float, ndmin=2)
    if values.shape[1] < 2 or not np.isfinite(values).all():
        return pd.DataFrame(values.T).corr().to_numpy()  # pair by pair, which takes far longer
    with np.errstate(all="ignore"):
        return np.atleast_2d(np.corrcoef(values - values[:, :1]))  # so that a constant has no variance at all


def _shortfall(
    names: Sequence[str], gaps: np.ndarray, target: np.ndarray, correlations: np.ndarray, scores: np.ndarray
) -> str:
    pair = list(divmod(int(gaps.argmax()), len(names)))
    wanted, achieved = target[pair[0], pair[1]], correlations[pair[0], pair[1]]
    least, most = (bound[0, 1] for bound in bounds(scores[pair]))
    cause = "No nearer one was found that suits the other pairs too; more people or weaker paths may help"
    if not least <= wanted <= most:
        cause = f"Their marginals allow only {least:.3f} to {most:.3f}"
    missed = np.count_nonzero(np.triu(gaps) > TOLERANCE)
    return (
        f"{missed:,} correlation{'s miss their targets' if missed > 1 else ' misses its target'} by over {TOLERANCE}. "
        f"That of `{names[pair[0]]}` and `{names[pair[1]]}` is {achieved:.3f}, and the DAG implies {wanted:.3f}. "
        f"{cause}. `correlation_report` lists every pair."
    )
