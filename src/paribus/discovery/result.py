"""A learned graph."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import ModelError, listing
from ..graph import Dag
from ..plots.display import Displayed
from ..tables.targets import Spellings
from .advice import edges_directed
from .averaging import Network
from .classes import Pair, Pattern
from .comparison import Accuracy
from .rules import Edge, read_edges, refuse_cycle

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["LearnedGraph"]

_MOST_SHOWN = 60
_METHODS = {"exact": "exact search", "order": "search over orders", "tabu": "tabu search", "hill": "hill climbing"}


@dataclass(frozen=True, repr=False)
class LearnedGraph(Displayed):
    """An equivalence class of causal graphs: an edge is directed only where the data, or a rule, can direct it."""

    variables: tuple[str, ...]
    edges: tuple[Edge, ...]  # (cause, effect)
    undirected: tuple[Edge, ...]
    found_targets: dict[str, tuple[str, ...]]  # what each intervention searched was seen to hit, besides known targets
    score: float  # of a member of the class; higher is better
    scoring: str
    logged: tuple[str, ...]  # the variables that were scored by their logs
    curved: tuple[str, ...]  # and those that were scored through a fitted curve
    nonlinear: tuple[Edge, ...]  # pairs in which the second is a curve of the first that is far from straight
    method: str
    rows: int
    networks: int  # how many were averaged
    averaged_over: str  # "bootstrap samples", "random starts", or nothing
    seed: int | None  # None if nothing was random
    _strength: pd.DataFrame = field(compare=False)
    _kinds: dict[str, int] = field(compare=False)  # in the order of `_rules`
    _rules: np.ndarray = field(compare=False)
    _networks: tuple[Network, ...] = field(compare=False)

    @property
    def strength(self) -> pd.DataFrame:
        """A row for each pair that any network joins.

        `edge` is `->`, `--`, or empty if the pair is not in the result. `strength` is the share of the
        networks that join the pair, and `direction` the share of those in which `from` causes `to`, with
        an undirected edge counting half. Both are missing unless networks were averaged. `gain` is how far
        the score would fall without the edge.
        """
        return self._strength.copy()

    def to_frame(self) -> pd.DataFrame:
        """The same as `strength`."""
        return self.strength

    def to_dict(self) -> dict[str, Any]:
        """The public fields, and `strength` as a list of rows."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"strength": self._strength.to_dict("records")}

    def to_dag(self, orient: Iterable[Any] = (), *, arbitrary: bool = False) -> Dag:
        """The graph as a `Dag`, for `fit`. It is an error if a direction is open, since effects depend on it.

        Args:
            orient: Directions that you know for undirected edges. Any that follow from them are filled in.
            arbitrary: Give the other open edges any directions that fit. Predictions do not depend on them.
        """
        names, pattern = list(self._kinds), self._pattern()
        for a, b in self._numbered(read_edges(orient, Spellings(names), "`orient`")):
            if b not in pattern.children[a] and (b not in pattern.neighbours[a] or pattern.reaches(b, a)):
                why = "must point the other way" if pattern.adjacent(a, b) else "is not in the graph"
                hint = "To impose it, learn again with it in `required`."
                raise ModelError(f"The edge `{names[a]} -> {names[b]}` {why}.", hint=hint)
            pattern.direct(a, b)
            pattern.close((a, b))
        if pattern.undirected and not arbitrary:
            edges = listing(sorted(" -- ".join(sorted((names[a], names[b]))) for a, b in pattern.undirected))
            hint = "Give directions in `orient`, run the experiment that `advice()` ranks first, or accept `arbitrary`."
            raise ModelError(f"The data leave the direction of {edges} open.", hint=hint)
        return Dag.from_edges(sorted((names[a], names[b]) for a, b in pattern.member()), self.variables)

    def against(self, truth: Any) -> Accuracy:
        """How close this is to the true graph: a `Dag`, a model, a list of edges, or a table of `from` and `to`."""
        return self._accuracies(truth, [self._pattern()])[0]

    def spread(self, truth: Any) -> pd.DataFrame:
        """The accuracy of each network that was averaged, a row for each."""
        patterns = [Pattern.of(len(self.variables), each.directed, each.undirected) for each in self._networks]
        return pd.DataFrame([each.to_dict() for each in self._accuracies(truth, patterns)])

    def advice(self) -> pd.DataFrame:
        """The variables, with the best to intervene on next at the top.

        An experiment on one directs `at_least` and `at_most` so many undirected edges, depending on how it
        comes out. `doubt` breaks ties: it counts its edges, each by how far the networks disagree on its direction.
        """
        pattern, doubt = self._pattern(), Counter[str]()
        for a, b, strength, direction in self._strength[["from", "to", "strength", "direction"]].dropna().to_numpy():
            doubt.update(dict.fromkeys((a, b), strength * 2 * min(direction, 1 - direction)))
        rows = [(name, *edges_directed(pattern, at), float(doubt[name])) for at, name in enumerate(self._kinds)]
        rows.sort(key=lambda row: (-row[1], -row[2], -row[3], row[0]))
        return pd.DataFrame(rows, columns=["variable", "at_least", "at_most", "doubt"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The graph, with its intervention nodes, and with strengths if networks were averaged."""
        from ..plots.dag import plot_dag

        shown = self._strength[self._strength["edge"] != ""]
        pairs = list(zip(shown["from"], shown["to"], strict=True))
        interventions = sorted(set(shown["from"]) - set(self.variables))
        return plot_dag(
            [*self.variables, *interventions],
            [pair for pair, edge in zip(pairs, shown["edge"], strict=True) if edge == "->"],
            undirected=[pair for pair, edge in zip(pairs, shown["edge"], strict=True) if edge == "--"],
            strength=dict(zip(pairs, shown["strength"], strict=True)) if self.averaged_over else None,
            roles={"intervention": interventions},
            ax=ax,
        )

    def __repr__(self) -> str:
        shown = self._strength[self._strength["edge"] != ""]
        lines = [
            f"{len(self.edges)} directed and {len(self.undirected)} undirected edges among {len(self.variables)} "
            f"variables, from {self.rows:,} rows",
            f"{self.scoring} {self.score:,.1f}, by {_METHODS[self.method]}"
            + (f"; averaged over {self.networks:,} {self.averaged_over}, seed {self.seed}" * bool(self.averaged_over)),
        ]
        edges = (shown["from"] + " " + shown["edge"] + " " + shown["to"]).tolist()[:_MOST_SHOWN]
        for edge, (strength, direction, gain) in zip(edges, shown.iloc[:, 3:].to_numpy(), strict=False):
            support = f"strength {strength:.2f}  direction {direction:.2f}  " * bool(self.averaged_over)
            lines.append(f"  {edge:<{max(map(len, edges))}}  {support}gain {gain:,.1f}")
        if len(shown) > _MOST_SHOWN:
            lines.append(f"  and {len(shown) - _MOST_SHOWN:,} more")
        if self.logged:
            lines.append(f"Scored by their logs: {listing(self.logged)}.")
        if self.curved:
            lines.append(f"Scored through a fitted curve: {listing(self.curved)}.")
        if self.nonlinear:
            lines.append(f"Far from a straight line: {listing(f'{b} against {a}' for a, b in self.nonlinear)}.")
        for label, hit in self.found_targets.items():
            lines += [f"Intervention `{label}` was found to hit {listing(hit)}."] * bool(hit)
        if self.found_targets and not any(self.found_targets.values()):
            lines.append("No unknown target or side effect was found.")
        if not self.averaged_over:
            lines.append("This is one graph: a bootstrap gives each edge's strength.")
        return "\n".join(lines)

    def _accuracies(self, truth: Any, patterns: list[Pattern]) -> list[Accuracy]:
        named = read_edges(truth, Spellings(self.variables), "The true graph")
        refuse_cycle(named, "true graph's edges")
        edges = self._numbered(named)
        true_class = Pattern.class_of(edges, list(self._kinds.values()), self._rules)
        return [Accuracy.of(pattern, edges, true_class, list(self._kinds)) for pattern in patterns]

    def _numbered(self, edges: Iterable[Edge]) -> list[Pair]:
        place = {name: at for at, name in enumerate(self._kinds)}
        return [(place[a], place[b]) for a, b in edges]

    def _pattern(self) -> Pattern:
        return Pattern.of(len(self.variables), self._numbered(self.edges), self._numbered(self.undirected))
