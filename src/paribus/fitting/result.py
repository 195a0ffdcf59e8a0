"""`Fit`: a model with its coefficients estimated, and how uncertain they are."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import ModelError
from ..limits import MAX_REPLICATES
from ..model import Model
from ..plots.display import Displayed
from ..uncertainty.uncertain import Draws, Functions, Uncertain
from ..validation import whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Block", "Fit", "parameter_names"]

_MOST_ROWS_PRINTED = 60
_MOST_REDRAWS = 1000


class Block(NamedTuple):
    """Coefficients that were estimated together, by their rows in `Fit.coefficients`. Blocks are independent."""

    rows: np.ndarray
    covariance: np.ndarray
    limits: np.ndarray  # the least and the greatest value of each


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed, Uncertain):
    """The result of `fit`. Its standard errors are those of sampling the data, by the observed information.

    Attributes:
        coefficients: A row for each `?`, in the order of the text: its `variable`, `argument` and `term`, its
            `estimate`, `se` and 95% interval from `low` to `high`, and its `name` in `parametric`.
        n: The number of people in the data.
        notes: What was chosen or left out, in words.
    """

    KIND = "fit"

    coefficients: pd.DataFrame
    n: int
    log_likelihood: float
    degrees_of_freedom: int
    notes: tuple[str, ...]
    _text: str
    _parametric: str
    _functions: dict[str, Callable[..., Any]]
    _counts: Sequence[dict[str, Any]]
    _blocks: Sequence[Block]

    @cached_property
    def model(self) -> Model:
        """The model with numbers in place of its `?`s."""
        return Model(self._text, self._functions)

    @cached_property
    def equations(self) -> pd.DataFrame:
        """Each equation's `rows` used, and those `censored`, or left out as `intervened`, `missing`, `without_past`."""
        return pd.DataFrame(self._counts)

    @cached_property
    def parametric(self) -> Model:
        """The same model with a `param` for each coefficient, so that `params=` can vary them."""
        return Model(self._parametric, self._functions)

    @property
    def covariance(self) -> pd.DataFrame:
        names = pd.Index(self.coefficients["name"])
        matrix = np.zeros((len(names), len(names)))
        for block in self._blocks:
            matrix[np.ix_(block.rows, block.rows)] = block.covariance
        return pd.DataFrame(matrix, names, names, copy=False)

    def draws(self, count: int, *, seed: int | None = None) -> pd.DataFrame:
        """Coefficients as other samples might have given them, as `params=` for `parametric`.

        They are jointly normal, except that a bare argument, such as a standard deviation, stays in its range.
        """
        count, rng = whole_number("count", count, 1, MAX_REPLICATES), np.random.default_rng(seed)
        estimates = self.coefficients["estimate"].to_numpy()[:, None]
        table = np.empty((len(estimates), count))
        for rows, covariance, limits in self._blocks:
            scale = np.sqrt(np.diag(covariance)) + 1e-300
            values, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
            root = vectors * np.sqrt(np.where(values > 1e-14 * len(rows), values, 0)) * scale[:, None]
            pending = None
            for _ in range(_MOST_REDRAWS):
                fresh = np.dot(root, rng.standard_normal((count if pending is None else len(pending), len(rows))).T)
                fresh += estimates[rows]
                outside = np.flatnonzero(((fresh < limits[:, :1]) | (fresh > limits[:, 1:])).any(axis=0))
                if pending is None:
                    table[rows], pending = fresh, outside
                else:
                    table[np.ix_(rows, pending)], pending = fresh, pending[outside]
                if not len(pending):
                    break
            else:
                variable = self.coefficients["variable"].iloc[rows[0]]
                raise ModelError(f"`{variable}` is too uncertain to draw in range.", hint="Merge its rare levels.")
        return pd.DataFrame(table.T, columns=list(self.coefficients["name"]), copy=False)

    def sample(self, count: int, seed: int) -> Draws:
        columns = {str(name): each.to_numpy() for name, each in self.draws(count, seed=seed).items()}
        return Draws(columns, dict(zip(columns, self.coefficients["estimate"].tolist(), strict=True)))

    def state(self) -> Mapping[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "_functions"}

    @classmethod
    def restored(cls, state: Mapping[str, Any], functions: Functions) -> Self:
        blocks = [Block(*each) for each in state["_blocks"]]
        return cls(**{**state, "_blocks": blocks, "_functions": dict(functions)})

    def to_frame(self) -> pd.DataFrame:
        return self.coefficients

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each coefficient with its 95% interval."""
        from ..plots.coefficients import plot_coefficients

        return plot_coefficients(self.coefficients, ax)

    def __repr__(self) -> str:
        shown = self.coefficients[["variable", "argument", "term", "estimate", "se", "low", "high"]]
        table = shown.to_string(index=False, float_format="{:.5g}".format, max_rows=_MOST_ROWS_PRINTED)
        least, most = self.equations["rows"].min(), self.equations["rows"].max()
        rows = f"{most:,} rows" if least == most else f"{least:,} to {most:,} rows an equation"
        summary = f"Maximum likelihood on {rows}; log likelihood {self.log_likelihood:,.2f}."
        return "\n".join([str(self.model).strip(), "", table, "", summary, *self.notes])


def parameter_names(words: Sequence[Sequence[str]], taken: set[str]) -> list[str]:
    """A name for each coefficient, from the words that describe it, that the model does not use."""
    names, taken = [], set(taken)
    for each in words:
        stem = name = "_".join(re.findall(r"[^\W_]+", " ".join(dict.fromkeys(each))))[:60].rstrip("_")
        number = 1
        while name in taken:
            name = f"{stem}_{(number := number + 1)}"
        taken.add(name)
        names.append(name)
    return names
