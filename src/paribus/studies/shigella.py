"""Shigella in a segregated city: a sweep, its tree, and a stress test of the travelling wave.

The questions are those of Jon Zelner's 2009 lectures on model validation. No equations or data were published with
them, so the model and the city are ours.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..model import Model
from ..plots.display import Displayed
from ..progress import Progress, part_of
from ..validation import seed_or_fresh, whole_number
from ..verification import Explanation, Stress, Sweep, explain, stress, sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["MODEL", "Shigella", "city", "run"]

MODEL = """\
# Each agent is a neighbourhood. Time is in weeks.
param steps = 80
param dt = 0.5
param beta = 2           # infectiousness
param recovery = 2
param inward = -1        # heterophily: the log of how readily infection crosses a border from majority to minority
param outward = -1       # the same, from minority to majority
param coupling = 0.3     # the share of contacts that are made in adjacent neighbourhoods

given residents, minority, ring, first_cases
contacts adjacent = Given()

S[0] = residents - first_cases
I[0] = first_cases
prevalence[t] = I[t] / residents
ill_minority[t] = mean(prevalence[t-1] * minority, over=adjacent)
ill_majority[t] = mean(prevalence[t-1] * (1 - minority), over=adjacent)
across[t] = (minority * (ill_minority[t] + exp(inward) * ill_majority[t])
             + (1 - minority) * (ill_majority[t] + exp(outward) * ill_minority[t]))
cases[t] ~ Binomial(S[t-1], 1 - exp(-beta * dt * ((1 - coupling) * prevalence[t-1] + coupling * across[t])))
recoveries[t] ~ Binomial(I[t-1], 1 - exp(-recovery * dt))
S[t] = S[t-1] - cases[t]
I[t] = I[t-1] + cases[t] - recoveries[t]

worst[t] = peak(I[t])
peak_week[0] = 0
peak_week[t] = t * dt if I[t] > worst[t-1] else peak_week[t-1]
struck[t] = S[t] < 0.9 * residents

# Ring 0 is the segregated area, ring 1 the neighbourhoods around it, and ring 2 the rest.
outcome attack_rate = 1 - sum(S[t]) / sum(residents)
outcome wave = (
    mean(struck[t], among=ring == 2) > 0.5
    and mean(peak_week[t], among=struck[t] and ring == 0, default=steps * dt)
      < mean(peak_week[t], among=struck[t] and ring == 1, default=0)
      < mean(peak_week[t], among=struck[t] and ring == 2, default=0))
"""

_LEVELS = {"beta": [0.5, 1, 1.5, 2, 2.5], "heterophily": [0, -1, -2, -3, -4], "coupling": [0.1, 0.3, 0.5, 0.7, 0.9]}
_EPIDEMIC = 0.05  # an attack rate below this has died out
_FIRST_CASES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Shigella(Displayed):
    """`city` has each neighbourhood's place, minority share, and median `peak_week` at the model's defaults."""

    city: pd.DataFrame
    sweep: Sweep
    tree: Explanation
    stress: Stress
    seed: int

    def to_frame(self) -> pd.DataFrame:
        return self.sweep.to_frame()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The city, the wave, the tree and the stress test; in the caller's axes, only the wave."""
        from ..plots.studies import city_study

        return city_study(self.city, self.tree.plot, self.stress.plot, ax)

    def __repr__(self) -> str:
        runs = self.sweep.runs
        return (
            f"Shigella in a generated city of {len(self.city):,} neighbourhoods, seed {self.seed}\n\n"
            f"Of {len(runs):,} runs, {(runs['attack_rate'] <= _EPIDEMIC).sum():,} died out, and "
            f"{runs['wave'].sum():,.0f} made a wave: a first peak in the segregated area, then outward.\n\n"
            f"{self.tree}\n\n{self.stress}"
        )


def city(side: int = 13, seed: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A square city with one segregated area, and the pairs of its neighbourhoods that share a border."""
    from scipy import ndimage, special

    rng, (y, x) = np.random.default_rng(seed), np.indices((side, side))
    heart = rng.integers(side // 3, side - side // 3, 2)
    ragged = ndimage.gaussian_filter(rng.standard_normal((side, side)), 1)
    distance = np.hypot(y - heart[0], x - heart[1])
    minority = special.expit(2.5 * (side / 5.5 - distance) + 3 * ragged * (distance > 0))
    away = ndimage.distance_transform_edt(minority < 0.5)
    columns = {"x": x, "y": y, "residents": rng.integers(600, 1400, x.shape), "minority": 0.05 + 0.9 * minority}
    columns |= {"ring": np.digitize(away, [0.5, side / 6]), "first_cases": _FIRST_CASES * (distance == 0)}
    ids = y * side + x
    pairs = [(ids[:, :-1], ids[:, 1:]), (ids[:-1], ids[1:])]
    borders = np.hstack([[a.ravel(), b.ravel()] for a, b in pairs]).T
    neighbourhoods = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return neighbourhoods, pd.DataFrame(borders, columns=["source", "target"])


def run(
    *,
    side: int = 13,
    replicates: int = 3,
    within: float = 0.2,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Shigella:
    """Sweep, explain and stress a model of Shigella in a segregated city.

    Args:
        side: The city has this many neighbourhoods along each side.
        replicates: The runs at each of the sweep's 125 points.
        within: The share by which the stress test may change each parameter.
        seed: Fixes the city and all noise.
        threads: At most this many; by default, all cores.
    """
    seed = seed_or_fresh(seed)
    neighbourhoods, borders = city(whole_number("side", side, 7, 200), seed)
    options: Any = {"population": neighbourhoods, "contacts": {"adjacent": borders}, "seed": seed, "threads": threads}
    model = Model(MODEL)

    both_ways = (model + "param heterophily = 0").do("inward = heterophily\noutward = heterophily")
    swept = sweep(both_ways, _LEVELS, replicates=replicates, progress=part_of(progress, 0, 0.3), **options)
    tree = explain(swept, f"attack_rate > {_EPIDEMIC}", seed=seed)
    rest = part_of(progress, 0.3, 1)
    tested = stress(model, "wave > 0.5", within=within, replicates=6, budget=120, progress=rest, **options)
    people = model.simulate(replicates=15, people=True, **options).people
    weeks = people["peak_week"].where(people["struck"]).groupby(people["id"]).median()
    return Shigella(neighbourhoods.assign(peak_week=weeks), swept, tree, tested, seed)
