"""Regression, microsimulation and an agent-based model, built from the same data and asked the same question.

The comparison follows Arnold, Harrison, Heppenstall and Gilthorpe (2019, International Journal of Epidemiology
48:243). The model is ours.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ..causal import Estimator, effect, spillover
from ..errors import ModelError
from ..fitting import fit
from ..model import Model
from ..plots.display import Displayed
from ..plots.text import aligned
from ..progress import Progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["TRUTH", "ThreeMethods", "run"]

_TEXT = """\
param steps = 15
contacts home = Groups(by=id // 8)
old ~ Bernoulli(0.3)
vaccinated ~ Bernoulli(0.3 + 0.4*old)
state[0] = "S"
state: S -> I with probability expit({})
state: I -> R with probability 0.3
outcome infected = ever(state[t] == "I")
"""
_ILL_AT_HOME = 'count(state[t-1] == "I", over=home)'
TRUTH = "param spread = 0\n" + _TEXT.format(f"-4.2 + 0.6*old - 1.2*vaccinated + spread*{_ILL_AT_HOME}")
_TO_FIT = {
    "microsimulation": _TEXT.format("? + ?*old + ?*vaccinated"),
    "agent-based model": _TEXT.format(f"? + ?*old + ?*vaccinated + ?*{_ILL_AT_HOME}"),
}
_TRUTHS = "truth", "true direct effect"
_ARMS = "vaccinated = 1", "vaccinated = 0"
_PEOPLE = 400  # in each run of a model: households are independent, so any number of whole ones will do
_COHORTS = 2**30  # their replicate numbers count down from here, so that no model shares their noise


@dataclass(frozen=True, eq=False, repr=False)
class ThreeMethods(Displayed):
    """`table` has a row for each `spread` and `method`, with its `estimate` and 95% interval from `low` to `high`."""

    table: pd.DataFrame
    n: int
    seed: int

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each method's answer and the truth, against the strength of transmission."""
        from ..plots.effects import effect_curves

        ax = effect_curves(self.table, "spread", ["method"], "Difference in mean infected", 0, ax, _TRUTHS)
        ax.set_xlabel("Spread: the rise in the log odds of infection for each ill person at home")
        return ax

    def __repr__(self) -> str:
        rows = [["spread", "method", "difference", "95% interval"]]
        rows += [
            [f"{x:g}", name, f"{y:.3f}", f"{low:.3f} to {high:.3f}"] for x, name, y, low, high in self.table.to_numpy()
        ]
        lines = [
            "The mean of `infected` with everyone vaccinated against nobody, as each method finds it from one cohort.",
            *aligned(rows, 2),
            "With no spread all agree. With it, other people's treatment changes too, which only the agent-based model",
            "follows: the other two find about the direct effect, that of one's own vaccination at today's coverage.",
            f"A cohort of {self.n:,} people for each spread, seed {self.seed}",
        ]
        return "\n".join(lines)


def run(
    *, spreads: tuple[float, ...] = (0, 0.5, 1, 1.5), n: int = 20_000, seed: int = 1, progress: Progress | None = None
) -> ThreeMethods:
    """Where interference parts DAG-informed regression and microsimulation from an agent-based model.

    Args:
        spreads: How much each ill person at home adds to the log odds of infection. At 0 nobody infects anybody.
        n: The number of people in the cohort.
        seed: Fixes all noise.
    """
    if not spreads:
        raise ModelError("This study needs a spread.", hint="Give one or more, such as 0 and 1.")
    truth, rows = Model(TRUTH), []
    adjust = sorted(truth.dag.marked(latent=_unusable(truth)).adjustment_set("vaccinated", "infected"))
    regression = Estimator("standardisation", "vaccinated", "infected", adjust, cluster="home")
    for done, spread in enumerate(spreads, 1):
        params = {"spread": spread}
        cohort = truth.simulate(n=n, replicates=[_COHORTS - done], seed=seed, params=params, record="state")
        direct = spillover(
            truth, "infected", "vaccinated", None, replicates=500, n=_PEOPLE, seed=seed, params=params
        ).direct
        answers = {
            _TRUTHS[0]: effect(
                truth, "infected", *_ARMS, replicates=500, n=_PEOPLE, seed=seed, params=params
            ).numbers(),
            _TRUTHS[1]: direct.numbers(),
            "regression": regression(cohort.people.assign(home=cohort.people["id"] // 8)),
        }
        for name, text in _TO_FIT.items():
            answers[name] = effect(fit(Model(text), cohort), "infected", *_ARMS, n=_PEOPLE, seed=seed).numbers()
        rows += [(spread, name, each["estimate"], each["low"], each["high"]) for name, each in answers.items()]
        if progress:
            progress(done / len(spreads))
    return ThreeMethods(pd.DataFrame(rows, columns=["spread", "method", "estimate", "low", "high"]), n, seed)


def _unusable(model: Model) -> list[str]:
    """The graph's nodes that are not a baseline column of one's own."""
    return [node for node in model.dag.nodes if node not in ("old", "vaccinated", "infected")]
