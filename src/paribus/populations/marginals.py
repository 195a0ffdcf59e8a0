"""A column's marginal distribution, as a sorted sample of it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.data.keys import stream_key
from ..errors import DataError, ModelError
from ..language import Expr, Kind, parse_expression
from ..language.nodes import Level
from ..language.tree import walk
from ..language.written import Keyword
from ..model import Model

__all__ = ["Sample", "sorted_sample"]

_MOST_KEPT = 256


class Sample(NamedTuple):
    """Values in rising order. For a category they are the positions of its `levels`."""

    values: np.ndarray
    levels: pd.Index | None = None

    def column(self, holders: np.ndarray) -> Any:
        """The values in the order of the people who hold them."""
        values = np.empty_like(self.values)
        values[holders] = self.values
        return values if self.levels is None else pd.Categorical.from_codes(values, self.levels, ordered=True)


def sorted_sample(name: str, marginal: Any, n: int, seed: int) -> Sample:
    """`n` draws from a distribution in the model language, or from observed values."""
    own_seed = stream_key(seed, f"marginal {name}") % 2**64
    column = (
        _drawn(name, marginal, n, own_seed) if isinstance(marginal, str) else _resampled(name, marginal, n, own_seed)
    )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Sample(np.sort(column.cat.codes.to_numpy()), column.cat.categories)
    values = column.to_numpy()
    if not np.isfinite(values).all():
        raise DataError(f"The marginal of `{name}` has infinite values.", hint="Correlations need finite ones.")
    return Sample(np.sort(values))


def _drawn(name: str, text: str, n: int, seed: int) -> "pd.Series[Any]":
    written, model = _parsed(name, text)
    column = model.simulate(n=n, seed=seed).people["value"]
    if column.isna().any():
        raise ModelError(f"The marginal of `{name}` gives missing values.", written.span)
    kind = model.system.variables["value"].type
    if kind.kind != Kind.CATEGORY:
        return column
    in_order = dict.fromkeys(node.name for node in walk(written) if isinstance(node, Keyword | Level))
    return column.cat.reorder_categories([level for level in in_order if level in kind.levels])


@lru_cache(_MOST_KEPT)
def _parsed(name: str, text: str) -> tuple[Expr, Model]:
    """Kept, since a study makes a population for each replicate, and planning costs more than a small draw."""
    what = f"the marginal of `{name}`"
    return parse_expression(text, what), Model(f"value ~ {text.strip()}", name=what)


def _resampled(name: str, values: Any, n: int, seed: int) -> "pd.Series[Any]":
    hint = 'Give a distribution as text, such as "Uniform(0, 90)", or observed numbers, or a pandas Categorical.'
    if np.ndim(values) != 1:
        raise ModelError(f"The marginal of `{name}` cannot be {type(values).__name__}.", hint=hint)
    observed = pd.Series(values).dropna().infer_objects()
    if observed.empty or not (observed.dtype.kind in "biuf" or isinstance(observed.dtype, pd.CategoricalDtype)):
        raise DataError(f"The marginal of `{name}` has no values that can be put in order.", hint=hint)
    return observed.iloc[np.random.default_rng(seed).integers(len(observed), size=n)]
