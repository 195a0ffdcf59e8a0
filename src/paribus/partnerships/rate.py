"""The `rate` of a `Partners` layer that gives a wanted mean degree."""

import math
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real
from typing import Unpack

import pandas as pd

from ..engine.data.setting import Options
from ..errors import ModelError
from ..language import Expr
from ..language.nodes import Number
from ..language.partners import is_partners
from ..language.signatures import LAYERS, match_arguments
from ..language.written import Call, ContactsLine
from ..model import Model, prepare
from ..validation import seed_or_fresh
from .summary import partner_layer

__all__ = ["SolvedRate", "solve_rate"]

_PEOPLE_TO_BRACKET, _PEOPLE_TO_SOLVE = 10_000, 200_000  # over all replicates
_STRIDE, _MOST_STRIDES = math.log(4), 20


@dataclass(frozen=True, repr=False)
class SolvedRate:
    """`model` has the new `rate`, which is `factor` times the old. `mean_degree` is what it gave on fresh noise."""

    layer: str
    rate: str
    factor: float
    mean_degree: float
    mcse: float
    seed: int
    model: Model

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            [{name: getattr(self, name) for name in ("layer", "rate", "factor", "mean_degree", "mcse")}]
        )

    def __repr__(self) -> str:
        degree = f"{self.mean_degree:.3g} (Monte Carlo error {self.mcse:.2g}, seed {self.seed})"
        return f"rate={self.rate}\ngives `{self.layer}` a mean degree of {degree}"


def solve_rate(model: Model, mean_degree: float, layer: str | None = None, **options: Unpack[Options]) -> SolvedRate:
    """Scale a `Partners` layer's `rate`, so that those who meet its `among` have so many partners on average.

    That is at step 0 or, if `steps` is passed, over so many steps.

    >>> couples = Model("contacts couple = Partners(rate=1, most=1, lasts=24)\\nk = count(True, over=couple)")
    >>> round(float(solve_rate(couples, 0.5, seed=1).rate) * 24, 1)
    1.0
    """
    from scipy.optimize import brentq

    if not isinstance(mean_degree, Real) or not 0 < mean_degree < math.inf:
        raise ModelError(f"The mean degree must be more than zero, but it is {mean_degree!r}.", hint="Give a number.")
    layer, seed = partner_layer(model.system, layer), seed_or_fresh(options.get("seed"))
    options |= Options(seed=seed, steps=options.get("steps") or 0)
    setting = prepare([model], options)[1]
    options |= setting.tables()
    rate = _Rate(model, layer)

    @cache
    def degrees(log_factor: float, people: int, first: int = 0) -> "pd.Series[float]":
        """For each replicate."""
        count = max(math.ceil(people / (setting.people * (setting.steps + 1) ** 0.5)), 4 * bool(first))
        asked = options if options.get("replicates") else options | Options(replicates=range(first, first + count))
        series = rate.model_at(math.exp(log_factor)).simulate(people=False, **asked).partnerships(layer).series
        return series.groupby("replicate")["mean_degree"].mean()

    def excess(log_factor: float, people: int = _PEOPLE_TO_SOLVE) -> float:
        return float(degrees(log_factor, people).mean()) - mean_degree

    def bracket(people: int, near: float, stride: float) -> tuple[float, float]:
        stride = math.copysign(stride, -excess(near, people))
        for _ in range(_MOST_STRIDES):
            try:
                if excess(near + stride, people) * stride >= 0:
                    return near, near + stride
            except ModelError:  # the rate has passed its limit
                break
            near, stride = near + stride, math.copysign(min(2 * abs(stride), _STRIDE), stride)
        reached = degrees(near, people).mean()
        found = "Nobody meets its `among`." if math.isnan(reached) else f"The nearest is {reached:.3g}."
        hint = f"{found} Look at `most`, `accept`, `among` and `within`."
        raise ModelError(f"No `rate` gives `{layer}` a mean degree of {mean_degree:g}.", rate.written.span, hint=hint)

    rough = brentq(partial(excess, people=_PEOPLE_TO_BRACKET), *bracket(_PEOPLE_TO_BRACKET, 0, _STRIDE), xtol=0.02)
    root = brentq(excess, *bracket(_PEOPLE_TO_SOLVE, rough, 0.05), xtol=0.002)
    check, factor = degrees(root, _PEOPLE_TO_SOLVE, _PEOPLE_TO_SOLVE), math.exp(root)
    return SolvedRate(layer, rate.text_at(factor), factor, check.mean(), check.sem(), seed, rate.model_at(factor))


class _Rate:
    """A layer's `rate`, in the last of its lines that is for everyone."""

    def __init__(self, model: Model, layer: str) -> None:
        lines = [x for x in model.statements if isinstance(x, ContactsLine) and x.name == layer and is_partners(x)]
        call = ([x for x in lines if not x.where] or lines)[-1].body
        assert isinstance(call, Call)
        self._model, self._call = model, call.span
        self.written: Expr = match_arguments(call, LAYERS[call.name][1])["rate"]

    def text_at(self, factor: float) -> str:
        if isinstance(self.written, Number):
            return f"{factor * self.written.value:.4g}"
        return f"{factor:.4g} * ({self.written.span.text})"

    def model_at(self, factor: float) -> Model:
        call, rate = self._call, self.written.span
        at = rate.start - call.start
        scaled = call.text[:at] + self.text_at(factor) + call.text[at + len(rate.text) :]
        text = str(self._model)
        before, _, after = (text[: call.start], "", text[call.start + len(call.text) :])
        if not text.startswith(call.text, call.start):  # the line was added later
            before, _, after = text.rpartition(call.text)
        return Model(before + scaled + after, self._model.functions)
