"""Tests, on data, of the independencies that a graph implies.

Both variables are regressed on those given, and the residuals should be uncorrelated. The "flexible" method is
Shah and Peters's (2020) generalised covariance measure, with splines and interactions in the regressions: it
holds its level if either regression is right. The "linear" method is the classical partial correlation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped,unused-ignore]

from ..errors import DataError, ModelError, suggest
from ..plots.display import Displayed
from ..tables import find_column, read_table, require_column, row_name
from .answers import Listing
from .independence import Independence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["IndependenceTests", "tested"]

Matrix = NDArray[np.float64]
MOST_LEVELS = 50
_FEW_VALUES = 6  # of a number that is then also taken as levels
_MOST_CELLS = 128
_ROWS_PER_TERM = 20
_LEVEL = 0.05
_COLUMNS = ["x", "y", "given", "rows", "estimate", "low", "high", "p"]


@dataclass(frozen=True, eq=False, repr=False)
class IndependenceTests(Displayed):
    """For each independence, the partial correlation, its 95% interval, and p before and after Holm's correction."""

    _frame: pd.DataFrame
    method: str
    complete: bool  # false if the graph implies more than the limit let us test

    @property
    def violated(self) -> list[str]:
        """The independencies that the data contradict. If the graph is right, there is a 5% chance of any."""
        return self._frame.index[self._frame["p_holm"] < _LEVEL].tolist()

    def to_frame(self) -> pd.DataFrame:
        return self._frame.reset_index(drop=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The 30 that fit worst."""
        from ..plots.effects import independencies

        return independencies(self._worst(30), self.violated, int(self._frame["p"].count()), ax)

    def __repr__(self) -> str:
        count, untested = len(self._frame), int(self._frame["p"].isna().sum())
        if not count:
            return "The graph implies no independence among observed nodes, so data cannot contradict it."
        lines = [f"The data contradict {len(self.violated)} of {count - untested} implied independencies (Holm, 5%)."]
        worst = self._worst(10)
        width = max(map(len, worst.index), default=0)
        for name, row in worst.iterrows():
            interval = f"({row['low']:6.3f} to {row['high']:6.3f})"
            lines.append(f"  {name:<{width}}  r = {row['estimate']:6.3f} {interval}  Holm p = {row['p_holm']:.2g}")
        lines += [f"  and {count - untested - len(worst)} that fit better"] * (count - untested > len(worst))
        lines += [f"{untested} more could not be tested: too few rows, or nothing left to vary."] * bool(untested)
        lines += ["The graph implies more, beyond the limit."] * (not self.complete)
        return "\n".join(lines)

    def _worst(self, most: int) -> pd.DataFrame:
        return self._frame.dropna(subset="p").sort_values("p", kind="stable").head(most)


@threadpool_limits.wrap(1, "blas")  # on a busy machine, threads make small matrices a hundred times as slow
def tested(claims: Listing[Independence], data: Any, method: str, selected: Sequence[str]) -> IndependenceTests:
    """Each test uses the rows that have all of its variables, and where any column of a selected node holds."""
    if method not in ("flexible", "linear"):
        raise ModelError(f"There is no method `{method}`.", hint=suggest(str(method), ["flexible", "linear"]))
    names = list(dict.fromkeys(name for x, y, given in claims for name in (x, y, *given)))
    table = read_table(data, "data", names)
    kept = np.ones(len(table), bool)
    for name in selected:
        if find_column(table, name, "data") is not None:
            kept &= _holds(table, name)
    columns = {name: _Measurements.of(table, name, kept) for name in names}
    rows: list[Any] = [None] * len(claims)
    groups: dict[tuple[object, ...], list[int]] = {}  # those that share their regressors and their rows
    for i, (x, y, given) in enumerate(claims):
        groups.setdefault((given, *sorted(name for name in (x, y) if columns[name].has_gaps)), []).append(i)
    for members in groups.values():
        x, y, given = claims[members[0]]
        gaps = [np.isnan(columns[name].values) for name in (x, y, *given) if columns[name].has_gaps]
        present = ~np.any(gaps, axis=0) if gaps else slice(None)
        wanted = {name: columns[name].at(present) for i in members for name in claims[i][:2]}
        size = len(wanted[x].values)
        residuals, rank = _residuals(wanted, [columns[name].at(present) for name in given], size, method)
        for i in members:
            x, y, _ = claims[i]
            rows[i] = x, y, ", ".join(given), size, *_correlation(residuals[x], residuals[y], size - rank, method)
    frame = pd.DataFrame(rows, pd.Index(list(map(repr, claims)), name="independence"), _COLUMNS)
    return IndependenceTests(frame.assign(p_holm=_holm(frame["p"].to_numpy(float))), method, claims.complete)


@dataclass(frozen=True)
class _Measurements:
    values: Matrix  # standardised numbers, or the codes of levels; NaN if missing
    codes: NDArray[np.intp] | None  # for levels, and for numbers that take few values
    categorical: bool
    has_gaps: bool

    @classmethod
    def of(cls, table: pd.DataFrame, name: str, kept: NDArray[np.bool_]) -> _Measurements:
        try:
            column = require_column(table, name, "data").infer_objects()
        except DataError as error:
            extra = "" if find_column(table, name, "data") is not None else " If it was not measured, flag it `latent`."
            raise DataError(error.message, hint=error.hint + extra) from None
        if column.dtype.kind in "Mm":
            column = (column - column.min()).dt.total_seconds()
        numeric = column.dtype.kind in "biuf"
        if numeric and (endless := np.isinf(column.to_numpy(float, na_value=np.nan))).any():
            message = f"{row_name(table, int(endless.argmax()))} of the data has an infinite `{name}`."
            raise DataError(message, hint="Write a number there, or leave the cell empty.")
        column = column[kept]
        codes, levels = pd.factorize(column)
        if numeric:
            values = column.to_numpy(float, na_value=np.nan)
            known = values[~np.isnan(values)]
            values = (values - known.mean()) / (known.std() or 1) if len(known) else values
            return cls(values, codes if len(levels) <= _FEW_VALUES else None, False, len(known) < len(values))
        if len(levels) > MOST_LEVELS:
            hint = "Group them into fewer, or write the column as numbers."
            raise DataError(f"The column `{name}` has {len(levels):,} levels; a test takes {MOST_LEVELS}.", hint=hint)
        return cls(np.where(codes < 0, np.nan, codes), codes, True, bool((codes < 0).any()))

    def at(self, rows: Any) -> _Measurements:
        return _Measurements(
            self.values[rows], None if self.codes is None else self.codes[rows], self.categorical, False
        )

    def terms(self) -> Matrix:
        """A row of numbers, or one for each level (just one, for two levels)."""
        if not self.categorical:
            return self.values[None]
        levels = np.unique(self.values)
        return (self.values == (levels[1:] if len(levels) == 2 else levels)[:, None]).astype(float)


def _holds(table: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    column = require_column(table, name, "data")
    if column.nunique() <= 1 and not (column.dtype.kind in "biuf" and column.eq(0).any()):
        return column.notna().to_numpy()
    if not column.dropna().isin([0, 1, False, True]).all():
        hint = "Write 1 for the rows that are in the study and 0 for the rest, or leave the column out."
        raise DataError(f"`{name}` is selected, but its column does not say who is in the study.", hint=hint)
    return column.eq(1).to_numpy(bool, na_value=False)


def _regressors(given: Sequence[_Measurements], size: int, method: str) -> Matrix:
    """Main effects, and for the flexible method as many curves and interactions as the rows can bear."""
    plain = [each.terms() for each in given]
    terms, room = [np.ones((1, size)), *plain], min(size // _ROWS_PER_TERM, _MOST_CELLS)
    if method == "linear" or not given:
        return np.vstack(terms)
    discrete = [each.codes for each in given if each.codes is not None]
    cells = np.zeros(size, np.intp)
    for codes in discrete:
        cells = pd.factorize(cells * (MOST_LEVELS + 1) + codes)[0]
    saturated = bool(discrete) and cells.max() < max(room, _FEW_VALUES)
    for codes in [cells] if saturated else discrete:
        terms.append((codes == np.arange(1, codes.max() + 1)[:, None]).astype(float))
    smooth = [each.values for each in given if each.codes is None]
    knots = min(room // max(2 * len(smooth), 1), 10)
    for values in smooth:
        cuts = np.quantile(values[:: 1 + size // 10_000], np.arange(1, knots + 1) / (knots + 1))
        side = np.where(cuts < np.median(cuts if knots else 0), -1.0, 1.0)[:, None]  # outward, for conditioning
        bent = np.maximum(side * (values - cuts[:, None]), 0)
        terms += [values[None] ** 2, bent * bent]
    pairs = [
        (a, b)
        for (one, a), (other, b) in combinations(zip(given, plain, strict=True), 2)
        if not (saturated and one.codes is not None and other.codes is not None)
    ]
    if sum(len(a) * len(b) for a, b in pairs) <= room:
        terms += [(a[:, None] * b).reshape(-1, size) for a, b in pairs]
    return np.vstack(terms)


def _residuals(
    wanted: dict[str, _Measurements], given: Sequence[_Measurements], size: int, method: str
) -> tuple[dict[str, Matrix], int]:
    """Each column's residuals, scaled to variance 1 and without any that vanish; and the regressors' rank."""
    if not size:
        return {name: np.zeros((0, 0)) for name in wanted}, 0
    design = _regressors(given, size, method)
    gram = design @ design.T
    scale = 1 / np.sqrt(np.maximum(np.diag(gram), 1e-100))
    strengths, directions = np.linalg.eigh(gram * scale * scale[:, None])
    real = strengths > 1e-11 * strengths[-1]
    whitening = (directions[:, real] * scale[:, None]) / np.sqrt(strengths[real])
    found = {}
    for name, column in wanted.items():
        terms = column.terms()
        left = terms - (terms @ design.T) @ whitening @ whitening.T @ design
        spread = np.sqrt(np.einsum("ij,ij->i", left, left) / size)
        found[name] = left[spread > 1e-6] / spread[spread > 1e-6, None]
    return found, int(real.sum())


def _correlation(u: Matrix, v: Matrix, freedom: int, method: str) -> tuple[float, ...]:
    """The estimate, its interval and p. With several levels: the clearest pair, with Bonferroni's correction."""
    if not len(u) or not len(v) or freedom < 4:
        return (np.nan,) * 4
    size, pairs = u.shape[1], len(u) * len(v)
    r = np.clip(u @ v.T / size, -1 + 1e-12, 1 - 1e-12)
    variance = 1 - r**2
    if method == "flexible":  # never below the classical value: with rare events the observed one is far too small
        variance = np.maximum((u * u) @ (v * v).T / size - r**2, variance)
    t = np.abs(r) * np.sqrt((freedom - 1) / variance)
    i, j = np.unravel_index(t.argmax(), t.shape)
    estimate, error = r[i, j], 1.0
    if method == "flexible":
        influence = u[i] * v[j] - estimate / 2 * (u[i] ** 2 + v[j] ** 2)
        error = max(influence.std() / (1 - estimate**2), 1.0)
    half = -ndtri(_LEVEL / 2 / pairs) * error / np.sqrt(freedom - 2)
    low, high = np.tanh(np.arctanh(estimate) + np.array([-half, half]))
    return estimate, low, high, min(1.0, 2 * pairs * stdtr(freedom - 1, -t[i, j]))


def _holm(p: Matrix) -> Matrix:
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
