"""Effects in a fitted model, which carry the uncertainty of its coefficients beside Monte Carlo error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.data.population import Population
from ..progress import Progress, part_of
from .results import Effect, shown

if TYPE_CHECKING:
    from ..fitting import Fit
    from .estimation import Experiment

__all__ = ["FittedEffect", "with_parameter_errors"]

_PAIRS, _LEAST_ROUNDS, _MOST_ROUNDS = 100, 4, 32  # of draws in a round
_PRECISION = 0.06  # the relative error of `parameter_se`
_LEAST_PEOPLE = 500
_MOST_PERSON_STEPS = 2e9  # past which no further round begins
_FIRST_REPLICATE = 2**31  # far from those of the estimate


@dataclass(frozen=True, repr=False)
class FittedEffect(Effect):
    """The effect at the estimated coefficients. `parameter_se` is how it would vary with another sample of data."""

    parameter_se: float = 0.0
    parameter_draws: int = 0
    settled: bool = True  # whether enough were drawn for `parameter_se` to stand clear of noise

    @property
    def error(self) -> float:
        """Both errors together."""
        return math.hypot(self.mcse, self.parameter_se)

    @property
    def footer(self) -> str:
        fit = f"Intervals include the error of the fit, from {self.parameter_draws:,} draws of the coefficients"
        doubt = " It is only roughly known: more would have taken too long." * (not self.settled)
        return f"{fit}.{doubt}\n{super().footer}"

    def numbers(self) -> dict[str, float]:
        estimate, mcse, *rest = super().numbers().items()
        return dict([estimate, mcse, ("parameter_se", self.parameter_se), *rest])

    def _errors(self) -> str:
        return f"standard error from the fit {shown(self.parameter_se, self.error)}; {super()._errors()}"


def with_parameter_errors(
    results: Sequence[Effect], fit: "Fit", experiment: "Experiment", progress: Progress | None
) -> list[Effect]:
    """The experiment's results, each with its standard deviation over draws of the coefficients.

    Two draws are run on the same noise, and again on other noise. Noise does not correlate between the two
    gaps, so half the mean of their product is the variance that the coefficients alone cause.
    """
    setting, units = experiment.worlds.setting, experiment.units
    changes: dict[str, Any] = {"shared_steps": 0}  # the step at which worlds part could be a coefficient
    people, enough = setting.people, 5 * math.sqrt(fit.n)  # enough that a gap is seldom all noise
    if units.any_number and not setting.population.has_ids:
        changes["population"] = Population(people := math.ceil(max(enough, _LEAST_PEOPLE)))
    repeats = math.ceil(enough / people) if units.independent else 1
    (first, second), mcse = np.array([each.means for each in results]).T, np.array([each.mcse for each in results])
    is_ratio, products = np.array([each.is_ratio for each in results]), np.zeros((0, len(results)))
    size = np.abs(first) + np.abs(second)  # squares are taken in this unit, which keeps them in range
    size[~(size > 0)] = 1
    with np.errstate(all="ignore"):
        slope, centre = np.where(is_ratio, first / second - 1, 0), np.where(is_ratio, 0, first - second)
        unit = np.where(is_ratio, size / np.abs(second), size)
    for done in range(_MOST_ROUNDS):
        draws = fit.draws(2 * _PAIRS, seed=setting.seed + done)
        noise = _FIRST_REPLICATE + (done * _PAIRS * 2 * repeats + np.arange(_PAIRS * 2 * repeats))
        params = {str(name): np.repeat(draws[name].to_numpy(), 2 * repeats) for name in draws}
        report = part_of(progress, 1 - 0.7**done, 1 - 0.7 ** (done + 1))  # the number of rounds is not known
        tally = experiment.run(report, replicates=np.tile(noise, 2), params={**setting.params, **params}, **changes)
        with np.errstate(all="ignore"):  # of a column with no estimate
            pulls = (tally.gap - slope * tally.second - centre) / size * tally.people / tally.people.mean(axis=0)
            one, other = pulls.reshape(2, _PAIRS, 2, repeats, -1).mean(axis=3)
            products = np.vstack([products, np.prod(one - other, axis=1) / 2])
            variance, error = np.maximum(products.mean(axis=0), 0), products.std(axis=0) / math.sqrt(len(products))
            settled = ~(error > 2 * _PRECISION * (variance + (mcse / unit) ** 2) + 1e-24)
        work = 4 * len(products) * repeats * people * (setting.steps + 1) * len(experiment.worlds.places)
        if (settled[experiment.decisive].all() and done + 1 >= _LEAST_ROUNDS) or work > _MOST_PERSON_STEPS:
            break
    if progress:
        progress(1.0)
    all_settled = bool(settled[experiment.decisive].all())
    return [
        FittedEffect(**vars(each), parameter_se=se, parameter_draws=2 * len(products), settled=all_settled)
        for each, se in zip(results, (np.sqrt(variance) * unit).tolist(), strict=True)
    ]
