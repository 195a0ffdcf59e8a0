"""The distributions of parameters, over which a model is swept or calibrated."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..distributions import ARRAYS, CATEGORICALS, DISTRIBUTIONS
from ..engine.data.setting import Options
from ..errors import ModelError, suggest
from ..language import Expr, parse_expression
from ..language.constants import literal
from ..language.declarations import SETTINGS
from ..model import Model
from .whole_numbers import whole_parameters

__all__ = ["Prior", "PriorSpecs", "Priors", "fixed_params", "priors_of"]

PriorSpecs = Mapping[str, str | Sequence[float]]  # a distribution as text, a `range`, or a uniform one's ends

_FARTHEST_SCORE = 37.0  # past it, a normal tail underflows


@dataclass(frozen=True)
class Prior:
    """One parameter's distribution. A categorical one has `levels`, in order, and a probability for each.

    If `whole`, its values are rounded, and a simulator gets them as integers.

    >>> Prior.parse("beta", "Uniform(0, 4)").quantile(np.array([0.25, 0.5])).tolist()
    [1.0, 2.0]
    """

    family: str
    arguments: tuple[Any, ...]
    lower: float | None = None
    upper: float | None = None
    levels: tuple[float, ...] = ()
    whole: bool = False

    @staticmethod
    def parse(name: str, given: Any) -> "Prior":
        """From text such as "Gamma(2, 0.5)", from the ends of a range, or from a `range` of whole numbers."""
        if isinstance(given, range) and len(given) > 1:
            if given.step != 1:
                hint = 'For other levels, write "Empirical([2, 4, 6])".'
                raise ModelError(f"The prior of `{name}` is a `range` whose step is not 1.", hint=hint)
            given = f"DiscreteUniform({given[0]}, {given[-1]})"
        if not isinstance(given, str):
            ends = list(given) if isinstance(given, Sequence | np.ndarray) else []
            if len(ends) != 2 or not all(isinstance(x, numbers.Real) and np.isfinite(float(x)) for x in ends):
                hint = 'Give the ends of a range, as in `(0, 1)`, or a distribution, as in "Gamma(2, 0.5)".'
                raise ModelError(f"The prior of `{name}` is {given!r:.60}.", hint=hint)
            given = f"Uniform({float(ends[0])!r}, {float(ends[1])!r})"
        source = f"the prior of `{name}`"
        written = parse_expression(given, source).span.text
        return Prior.of(name, Model(f"param prior = 0 ~ {written}", name=source).system.priors["prior"])

    @staticmethod
    def of(name: str, draw: Expr) -> "Prior":
        """From a model's checked line."""
        values: dict[Any, float] = {}
        for label, argument in zip(draw.value.arguments, draw.args, strict=False):
            if (value := literal(argument)) is None:
                raise ModelError(f"The prior of `{name}` must be written in plain numbers.", argument.span)
            values[label] = value
        family = draw.value.distribution
        if family in CATEGORICALS:
            if any(isinstance(level, str) for level in values):
                hint = "Number the choices, as in `Categorical({1: 0.5, 2: 0.5})`."
                raise ModelError(f"The parameter `{name}` is a number, but its prior is not.", draw.span, hint=hint)
            levels = sorted(values)
            weights = [values[level] for level in levels]
            relations = CATEGORICALS[family].relations(ARRAYS, *weights)
            chances = tuple(map(float, CATEGORICALS[family].probabilities(ARRAYS, weights)))
            prior = Prior(family, chances, levels=tuple(map(float, levels)), whole=not any(x % 1 for x in levels))
        else:
            arguments = tuple(DISTRIBUTIONS[family].bind(ARRAYS, values))
            relations = DISTRIBUTIONS[family].relations(ARRAYS, *arguments)
            listed = family == "Empirical" and not any(x % 1 for x in arguments[0])
            whole = listed or DISTRIBUTIONS[family].values != "real"
            prior = Prior(family, arguments, values.get("lower"), values.get("upper"), whole=whole)
        for words, holds in relations.items():
            if not np.all(holds):
                raise ModelError(f"In the prior of `{name}`, {words}.", draw.span, hint="Change the arguments.")
        return prior._with_room(name, draw)

    def rounded(self, name: str) -> "Prior":
        """On whole numbers. A uniform one gives its ends their full share, and stated levels stay as they are."""
        if self.levels or DISTRIBUTIONS[self.family].has_atoms:
            return self
        prior = replace(self, whole=True)
        if self.family == "Uniform":
            ends = math.ceil(self.arguments[0]), math.floor(self.arguments[1])
            prior = replace(prior, family="DiscreteUniform", arguments=tuple(map(float, ends)))
        return prior._with_room(name)

    def values(self, p: np.ndarray, q: np.ndarray | None = None) -> np.ndarray:
        """The quantiles, as a simulator gets them."""
        values = self.quantile(p, q)
        return np.rint(values).clip(-(2**53), 2**53).astype(np.int64) if self.whole else values

    def _with_room(self, name: str, *where: Expr) -> "Prior":
        low, high = self.values(np.array([1e-9, 1 - 1e-9]))
        if not -np.inf < low < high < np.inf:
            message = f"The prior of `{name}` has no range of {'whole' if self.whole else 'finite'} values."
            hint = "Widen it, or fix the parameter with `params`."
            raise ModelError(message, *(each.span for each in where), hint=hint)
        return self

    def quantile(self, p: np.ndarray, q: np.ndarray | None = None) -> np.ndarray:
        """The values with a share `p` of the prior below them. `q` is `1 - p`, where that is known better."""
        if self.levels:
            return np.array(self.levels)[np.searchsorted(np.cumsum(self.arguments)[:-1], p)]
        family, q = DISTRIBUTIONS[self.family], 1 - p if q is None else q
        with np.errstate(all="ignore"):
            if self.lower is None and self.upper is None:
                return np.asarray(family.quantile(ARRAYS, p, q, *self.arguments), float)
            return np.asarray(family.truncated_draw(ARRAYS, p, self.arguments, self.lower, self.upper), float)


@dataclass(frozen=True)
class Priors:
    """Independent priors. Methods search among *normal scores*, where every prior is a standard normal."""

    each: dict[str, Prior]

    def __len__(self) -> int:
        return len(self.each)

    @property
    def names(self) -> list[str]:
        return list(self.each)

    @property
    def whole(self) -> list[str]:
        return [name for name, prior in self.each.items() if prior.whole]

    def at_shares(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter's values, from a row for each point of the unit cube."""
        inside = np.clip(shares, 2.0**-53, 1 - 2.0**-53)
        return {name: prior.values(inside[:, i].copy()) for i, (name, prior) in enumerate(self.each.items())}

    def at_scores(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter's values, from a row of normal scores for each point."""
        from scipy.special import ndtr

        columns = np.clip(scores.T, -_FARTHEST_SCORE, _FARTHEST_SCORE)
        return {
            name: prior.values(np.minimum(ndtr(z), 1 - 2.0**-53), ndtr(-z))
            for z, (name, prior) in zip(columns, self.each.items(), strict=True)
        }


def priors_of(simulator: object, given: PriorSpecs | None, options: Options, without: Sequence[str] = ()) -> Priors:
    """A model's own priors, with those `given` added or put in their place. What `params` fixes is left out."""
    fixed = fixed_params(simulator, options)
    if given is not None and not isinstance(given, Mapping):
        raise ModelError("`priors` must name each parameter.", hint='Write `priors={"beta": "Uniform(0, 1)"}`.')
    taken, found = {*fixed, *without}, {}
    if isinstance(simulator, Model):
        own = simulator.system.priors
        found = {name: Prior.of(name, draw) for name, draw in own.items() if name not in taken and name not in SETTINGS}
    for name, text in (given or {}).items():
        if isinstance(simulator, Model) and name in SETTINGS:
            raise ModelError(f"`{name}` sets the size of a run, so it cannot have a prior.", hint="Sweep its levels.")
        if isinstance(simulator, Model) and name not in simulator.params:
            hint = suggest(str(name), [each for each in simulator.params if each not in SETTINGS], "parameters")
            raise ModelError(f"The model has no parameter `{name}`.", hint=hint)
        if name in taken:
            raise ModelError(f"`{name}` is given both values and a prior.", hint="Keep one of them.")
        found[name] = Prior.parse(name, text)
    if not found and not without:
        hint = "Give one a prior: `param beta = 1 ~ Uniform(0, 5)` in the model, or pass `priors`."
        raise ModelError("No parameter is free to vary.", hint=hint)
    whole = whole_parameters(simulator)
    return Priors({name: each.rounded(name) if name in whole else each for name, each in found.items()})


def fixed_params(simulator: object, options: Options) -> Mapping[str, Any]:
    """The caller's `params`, which every run shares."""
    fixed = {} if options.get("params") is None else options["params"]
    if not isinstance(fixed, Mapping) or (isinstance(simulator, Model) and any(map(np.ndim, fixed.values()))):
        hint = 'Write `params={"beta": 0.1}`.'
        raise ModelError("Here `params` gives the values that every run shares, one for each parameter.", hint=hint)
    return fixed
