"""The number that gives an outcome a wanted mean, such as the intercept for a prevalence."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from ..engine.data.setting import Options, Setting
from ..engine.planner.plan import Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.runner import run_worlds
from ..errors import ModelError, Span
from ..language import Kind, Role
from ..model import Model, prepare
from ..plots.display import Displayed
from .unknowns import as_one_text, filled_in, find_unknowns, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Solution", "solve_intercept"]

_OUTCOME, _NAME = "the outcome", "the_unknown"
_PEOPLE, _LEAST_REPLICATES, _MOST_REPLICATES = 1_000_000, 10, 200
_LEAST_PILOT = 8  # replicates, on which the root is found first
_Gaps = Callable[[float], np.ndarray]  # how far each replicate's mean is from the target
_PROBES = [
    0.0,
    0.5,
    *(sign * 10 ** (power / 2) for power in (0, -2, 1, -4, 2, -6, 3, 4, -9, 6, 8, 12) for sign in (-1, 1)),
]


@dataclass(frozen=True, repr=False)
class Solution(Displayed):
    """`model` has `value` in place of its `?`. `mcse` is the Monte Carlo error of that value."""

    model: Model
    value: float
    mcse: float
    outcome: str
    target: float
    replicates: int
    n: int
    seed: int

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{name: value for name, value in vars(self).items() if name != "model"}])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The value, with the 95% interval of its Monte Carlo error."""
        from ..plots.marks import forest

        table = pd.DataFrame([self.value + self.mcse * np.array([0, -1.96, 1.96])], columns=["estimate", "low", "high"])
        return forest(table, ["?"], f"Value at which the mean of {self.outcome} is {self.target:g}", None, ax)

    def __repr__(self) -> str:
        return (
            f"The mean of `{self.outcome}` is {self.target:g} with {self.value:.6g} in place of `?` "
            f"(Monte Carlo error {self.mcse:.2g}).\n"
            f"{self.replicates:,} replicates of {self.n:,} people, seed {self.seed}"
        )


def solve_intercept(model: Model, outcome: str, target: float, **options: Unpack[Options]) -> Solution:
    """The value of a model's one `?` at which the mean of `outcome`, a variable or an expression, is `target`.

    Every value is tried on the same noise. It takes `Model.simulate`'s keywords; without `replicates`, it
    simulates about a million people in all.

    >>> solved = solve_intercept(Model("ill ~ Bernoulli(expit(?))"), "ill", 0.1, seed=1)
    >>> round(solved.value, 1)
    -2.2
    """
    model = as_one_text(model)
    if len(unknowns := list(find_unknowns(model).values())) != 1:
        hint = "Write `?` for the one number to solve for."
        raise ModelError(f"The model has {len(unknowns)} `?`s.", *(each.span for each in unknowns), hint=hint)
    if not isinstance(target, int | float | np.number) or not math.isfinite(target):
        raise ModelError(f"The target must be a number, but it is {target!r}.", hint="Write 10% as 0.1.")
    span, text = unknowns[0].span, str(model)
    free = f"{filled_in(text, {span: _NAME})}\nparam {_NAME} = 0"
    variable = model.system.variables.get(outcome)
    measured = {_OUTCOME: f"{outcome}[t]" if variable and variable.role == Role.VARYING else outcome}
    (trial,), setting = prepare([Model(free, model.functions).measuring(measured)], options)
    if trial.typed(setting).variables[_OUTCOME].type.kind == Kind.CATEGORY:
        raise ModelError(f"`{outcome}` is a category.", hint=f'Name a level, as in `{outcome} == "a"`.')
    if options.get("replicates") is None and not setting.params_vary:
        wanted = min(
            max(_PEOPLE // setting.people, _LEAST_REPLICATES), _MOST_REPLICATES if trial.system.dynamic else _PEOPLE
        )
        setting = setting.with_replicates(0, wanted)
    if len(setting.replicates) < 2:
        raise ModelError("One replicate gives no Monte Carlo error.", hint="Run at least 2, or leave `replicates` out.")

    def means(batches: list[Batch]) -> np.ndarray:
        return batches[0].numbers(batches[0].plan.means[_OUTCOME])[:, 0].copy()

    def gaps_under(setting: Setting) -> _Gaps:
        @cache
        def gaps(value: float) -> np.ndarray:
            world = trial.world(replace(setting, params={**setting.params, _NAME: value}), Request(means=(_OUTCOME,)))
            return np.concatenate(run_worlds([world], means)) - target

        return gaps

    near: list[float] = []
    if len(setting.replicates) >= 4 * _LEAST_PILOT and not setting.params_vary:
        pilot = setting.with_replicates(0, max(len(setting.replicates) // 25, _LEAST_PILOT))
        with suppress(ModelError):
            value, mcse = _root(gaps_under(pilot), [], outcome, target, span)
            near = [value + each * mcse for each in (-4, 4, -16, 16)] if 0 < mcse < math.inf else []
    value, mcse = _root(gaps_under(setting), near, outcome, target, span)
    solved = Model(filled_in(text, {span: rounded(value, mcse or abs(value))}), model.functions)
    return Solution(solved, value, mcse, outcome, target, len(setting.replicates), setting.people, setting.seed)


def _root(gaps: _Gaps, near: list[float], outcome: str, target: float, span: Span) -> tuple[float, float]:
    """Where the replicates' mean gap is 0, and its error. `near` are values a few errors away from a pilot's root."""
    from scipy.optimize import brentq

    low, high = _bracket(lambda value: float(gaps(value).mean()), [*near, *_PROBES], outcome, target)
    is_close = low in near and high in near
    value = brentq(lambda value: gaps(value).mean(), low, high, xtol=(1e-3 if is_close else 1e-5) * (high - low))
    noise = float(gaps(value).std(ddof=1)) / math.sqrt(len(gaps(value)))
    width = (1 if is_close else 1e-4) * (high - low)  # widened until the slope stands clear of single people's steps
    while True:
        ends = max(value - width, low), min(value + width, high)
        rise = abs(float(gaps(ends[1]).mean() - gaps(ends[0]).mean()))
        if rise > 4 * noise or ends == (low, high):
            break
        width *= 3
    if abs(miss := float(gaps(value).mean())) > max(noise, 0.1 * rise):
        message = f"The mean of `{outcome}` jumps past {target:g}: at {value:.6g}, it is {target + miss:.6g}."
        raise ModelError(message, span, hint="Choose a target that it can take.")
    return value, noise * (ends[1] - ends[0]) / rise if rise else math.inf


def _bracket(gap: Callable[[float], float], probes: list[float], outcome: str, target: float) -> tuple[float, float]:
    """Neighbouring probes on either side of the target. Values that the model does not allow are passed over."""
    found: dict[float, float] = {}
    refusal = None
    for probe in probes:
        try:
            if math.isfinite(value := gap(probe)):
                found[probe] = value
        except ModelError as error:
            refusal = refusal or error
        for low, high in pairwise(sorted(found)):
            if found[low] * found[high] <= 0 and found[low] != found[high]:
                return low, high
    if not found:
        raise refusal or ModelError(f"`{outcome}` is missing for someone.", hint="Give it a value for everyone.")
    reached = f"{target + min(found.values()):.4g} to {target + max(found.values()):.4g}"
    raise ModelError(
        f"No value of `?` gives `{outcome}` a mean of {target:g}: those tried gave {reached}.", hint="Write 10% as 0.1."
    )
