"""Learning a network of seven variables from knockouts, after Robert Ness's tutorial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..discovery import LearnedGraph, learn
from ..model import example
from ..plots.display import Displayed
from ..validation import seed_or_fresh, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Knockouts", "experiments", "run"]

SIDE_EFFECT = "E", "D", 0.5  # knocking out E also raises D, by this much
_NODES = "ABCDEFG"
_WAYS: dict[str, dict[str, Any]] = {
    "targets in the score": {"targets": "target"},
    "intervention nodes": {"targets": "target", "interventions": "nodes"},
    "side effect, ignored": {"targets": "target"},
    "side effect, sought": {"targets": "target", "side_effects": True},
    "targets unknown": {"conditions": "target"},
}
_PUBLISHED = "Published, binned: tpr 1, fpr 0.214, tdr 0.70 by score; tpr 1, fpr 0.286, tdr 0.64 by nodes."


@dataclass(frozen=True, repr=False)
class Knockouts(Displayed):
    """The consensus graph of each analysis, by whether the data were binned and how interventions were treated."""

    graphs: dict[tuple[str, str], LearnedGraph]
    rows: int
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """A row for each analysis: the accuracy of its consensus, and the spread over its bootstrap samples."""
        truth, rows = example("knockouts"), []
        for (data, way), graph in self.graphs.items():
            accuracy, spread = graph.against(truth), graph.spread(truth)
            row = {"data": data, "analysis": way, **accuracy.to_dict()}
            for measure in "tpr", "extra", "shd":
                low, high = spread[measure].quantile([0.025, 0.975], interpolation="nearest")
                row |= {f"{measure}_mean": spread[measure].mean(), f"{measure}_low": low, f"{measure}_high": high}
            found = [f"{label}>{name}" for label, hit in graph.found_targets.items() for name in hit]
            rows.append(row | {"found_targets": " ".join(found)})
        return pd.DataFrame(rows)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The false edges of each analysis: of its consensus, and over its bootstrap samples."""
        from ..plots.studies import false_edges

        return false_edges(self.to_frame(), ax)

    def __repr__(self) -> str:
        frame, (knocked, hit, size) = self.to_frame(), SIDE_EFFECT
        frame["in samples"] = [f"{a:.0f} to {b:.0f}" for a, b in frame[["extra_low", "extra_high"]].to_numpy()]
        shown = frame[["data", "analysis", "tpr", "fpr", "tdr", "shd", "extra", "in samples"]]
        networks = next(iter(self.graphs.values())).networks
        lines = [
            f"{self.rows:,} rows observed, and {self.rows:,} for the knockout of each of 7 variables; seed {self.seed}",
            f"Each line is the consensus of {networks:,} bootstrap samples; 95% of them have `in samples` false edges.",
            shown.rename(columns={"extra": "false"}).to_string(index=False, float_format="{:.3f}".format),
            _PUBLISHED,
            f"The planted side effect: knocking out {knocked} also raises {hit} by {size}.",
        ]
        for data, way, found in frame[["data", "analysis", "found_targets"]].to_numpy():
            if self.graphs[data, way].found_targets:
                lines.append(f"Targets found, {data}, {way}: {found or 'none'}")
        return "\n".join(lines)


def experiments(rows: int, seed: int, side_effect: bool = False) -> pd.DataFrame:
    """All eight arms, drawn as one population: separate runs on one seed would repeat each other's values."""
    arm = " else ".join(f'"{name}" if id % 8 == {at}' for at, name in enumerate(_NODES))
    model = example("knockouts") + f'target = {arm} else "none"'
    if side_effect:
        knocked, hit, size = SIDE_EFFECT
        model = model.do(f'{hit} = {hit} + {size} where target == "{knocked}"')
    model = model.do("\n".join(f'{name} ~ Normal(-30, 0.01) where target == "{name}"' for name in _NODES))
    return model.simulate(n=8 * rows, seed=seed).people


def run(
    *,
    rows: int = 5000,
    bootstrap: int = 100,
    bins: int = 3,
    seed: int | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Knockouts:
    """Learn a network of seven variables from knockouts, binned and unbinned.

    Interventions are put in the score or given nodes, with and without a side effect, and with their targets hidden.

    Args:
        rows: How many are observed, and how many each knockout has.
        bootstrap: The number of samples that each analysis averages.
        bins: The number of quantiles into which the binned analyses cut each variable.
        seed: Fixes all noise. Without it, a fresh seed is drawn and reported.
        threads: At most this many; by default, all cores.
    """
    rows, bootstrap = whole_number("rows", rows, 10, 1_000_000), whole_number("bootstrap", bootstrap, 1, 10_000)
    seed = seed_or_fresh(seed)
    tables = {planted: experiments(rows, seed, planted) for planted in (False, True)}
    graphs = {}
    for data, cut in ("binned", bins), ("unbinned", None):
        for way, options in _WAYS.items():
            table = tables[way.startswith("side effect")]
            graphs[data, way] = learn(table, bins=cut, bootstrap=bootstrap, seed=seed, threads=threads, **options)
            if progress:
                progress(len(graphs) / (2 * len(_WAYS)))
    return Knockouts(graphs, rows, seed)
