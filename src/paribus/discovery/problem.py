"""From a user's table and options to what a search needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack, get_args

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError, suggest
from ..kernels.discovery.families import FORBIDDEN, FREE, REQUIRED
from ..kernels.discovery.gaussian_scores import MAX_VARIABLES
from ..run import Run
from ..tables import read_table
from ..tables.targets import Spellings
from ..validation import whole_number
from .binning import Binning, binned
from .columns import MAX_LEVELS, Variable, has_a_grouping, read_columns, refuse_copies
from .rules import read_rules
from .sample import Sample
from .scores import Score
from .targets import InterventionNode, read_design, refuse_undeclared_targets

__all__ = ["DataOptions", "Problem", "one_of", "read_problem"]

Interventions = Literal["score", "nodes"]
_NEVER_VARIABLES = "id", "replicate"


class DataOptions(TypedDict, total=False):
    """How a table is read and scored.

    Args:
        soft: The variables whose interventions leave them their parents, or True for all.
        conditions: A column of labels for experiments whose targets may be unknown.
        baseline: The label, or labels, of the control in `conditions`, if not empty or `none`.
        interventions: Put known targets in the `score`, or give them `nodes` of their own.
        side_effects: Look for variables that an intervention hits besides its known targets.
        ignore: Columns that are not variables.
        discrete: Columns of numbers that stand for categories.
        continuous: Columns that are measurements, though they have few values.
        bins: Cut each continuous variable into this many levels.
        binning: Cut at each `quantile`, into equal `width`, or by `hartemink`'s method.
        score: A score's name, or a `Score` with its whole prior.
        iss: The imaginary sample size of BDe or BGe. On discrete data, it makes BDe the default.
    """

    soft: bool | str | Iterable[str]
    conditions: str | None
    baseline: str | int | Iterable[str | int]
    interventions: Interventions
    side_effects: bool
    ignore: str | Iterable[str]
    discrete: str | Iterable[str]
    continuous: str | Iterable[str]
    bins: int | None
    binning: Binning
    score: str | Score
    iss: float | None


@dataclass(frozen=True)
class Problem:
    """The search's nodes are the interventions' and then the variables, and `rules` covers them all."""

    nodes: list[InterventionNode]
    variables: list[str]
    sample: Sample
    score: Score
    rules: np.ndarray
    regimes: np.ndarray  # of the variables, as declared, even where nodes stand for them
    columns: list[Variable]  # of the nodes, as recorded in the table's rows
    environments: np.ndarray  # of those rows
    may_bend: bool  # whether relations between variables may be other than straight lines
    logged: tuple[str, ...] = ()  # the variables that the sample holds by their logs
    curved: tuple[str, ...] = ()  # and those that it holds through a fitted curve


def read_problem(
    data: Any,
    targets: str | None,
    required: Any = (),
    forbidden: Any = (),
    tiers: Sequence[str | Iterable[str]] = (),
    **options: Unpack[DataOptions],
) -> Problem:
    table, target_cells, conditions = _split_table(data, targets, options.get("conditions"), options.get("ignore", ()))
    names = Spellings(sorted(table))
    if targets is None:
        refuse_undeclared_targets(table, names)
    columns = _variables(table, names, options)
    discrete, continuous = ([name for name in columns if bool(columns[name].levels) == kind] for kind in (True, False))
    variables, soft, baseline = discrete + continuous, options.get("soft", ()), options.get("baseline", ())
    softened = variables if soft is True else names.require_all(soft or (), "`soft`")
    controls = [baseline] if isinstance(baseline, str) or not isinstance(baseline, Iterable) else list(baseline)
    as_nodes = one_of("interventions", options.get("interventions", "score"), Interventions) == "nodes"
    side_effects = options.get("side_effects", False)
    if targets is None and (softened or ((as_nodes or side_effects) and conditions is None)):
        raise ModelError("`soft`, `side_effects` and intervention nodes need `targets`.", hint="Name that column.")
    if controls and conditions is None:
        raise ModelError("`baseline` needs `conditions`.", hint="Name the column of labels.")
    design = read_design(target_cells, conditions, len(table[variables[0]]), names, softened, controls)
    nodes, regimes = design.nodes(as_nodes or side_effects, side_effects), design.regimes(variables)
    if len(nodes) + len(variables) > MAX_VARIABLES:
        raise DataError(f"With a node for each intervention, the graph has more than {MAX_VARIABLES:,} nodes.")
    known = read_rules(variables, required, forbidden, tiers)
    known[(regimes < 0).all(1, keepdims=True) & (known == FREE)] = FORBIDDEN  # never seen to follow its own equation
    rules, scored = np.pad(known, (len(nodes), 0)), np.pad(regimes, ((len(nodes), 0), (0, 0)))
    for at, node in enumerate(nodes):
        hit = np.array([len(nodes) + variables.index(name) for name in node.targets], int)
        rules[len(nodes) :, at] = FREE if node.open else FORBIDDEN
        rules[hit, at] = REQUIRED if as_nodes else FORBIDDEN
        if as_nodes:
            scored[np.ix_(hit, np.flatnonzero(node.on))] = 0
    every = [Variable(node.on.astype(np.int8)[design.of_row], 2) for node in nodes] + [columns[x] for x in variables]
    sample = Sample.of(every, len(nodes), design.of_row, scored)
    score = options.get("score", "auto")
    if isinstance(score, Score) and options.get("iss") is not None:
        raise ModelError("`iss` is given beside a `Score`.", hint="Put it in the `Score`.")
    score = score if isinstance(score, Score) else Score(score, options.get("iss"))
    may_bend = bool(continuous) and str(score.name).casefold() == "auto"
    # BDe adds fewer false edges to experiments and to bins, but it rewards a parent that repeats another.
    as_observed = len(design.environments) == 1 and options.get("bins") is None
    of_counts = "bdq" if continuous or as_observed or has_a_grouping(columns.values()) else "bde"
    score = score.suited(discrete, continuous, of_counts)
    return Problem(nodes, variables, sample, score, rules, regimes, every, design.of_row, may_bend)


def one_of(option: str, value: Any, choices: Any) -> Any:
    if value not in get_args(choices):
        raise ModelError(f"`{option}` cannot be `{value}`.", hint=suggest(str(value), get_args(choices)))
    return value


def _split_table(
    data: Any, targets: str | None, conditions: str | None, ignore: str | Iterable[str]
) -> tuple[dict[str, "pd.Series[Any]"], "pd.Series[Any] | None", "pd.Series[Any] | None"]:
    """The variables' columns, the targets and the conditions."""
    if not all(isinstance(name, str | None) for name in (targets, conditions)):
        raise ModelError("`targets` and `conditions` are names of columns.", hint="Add the values to the table.")
    data = data.people if isinstance(data, Run) else data
    frame = read_table(data, "data", [name for name in (targets, conditions) if name])
    table = {str(name).strip(): column for name, column in frame.items()}
    if len(table) < frame.shape[1]:
        names = pd.Index([str(name).strip() for name in frame.columns])
        message = f"The data have more than one column called `{names[names.duplicated()][0]}`."
        raise DataError(message, hint="Keep one, or rename the others.")
    known = Spellings(table, "column")
    first, second = (
        None if name is None else known.require(name, where)
        for name, where in ((targets, "`targets`"), (conditions, "`conditions`"))
    )
    dropped = {first, second, *known.require_all(ignore, "`ignore`")}
    variables = {k: v for k, v in table.items() if k not in dropped and k.casefold() not in _NEVER_VARIABLES}
    return variables, table[first] if first else None, table[second] if second else None


def _variables(table: dict[str, "pd.Series[Any]"], names: Spellings, options: DataOptions) -> dict[str, Variable]:
    discrete = names.require_all(options.get("discrete", ()), "`discrete`")
    columns = read_columns(table, discrete, names.require_all(options.get("continuous", ()), "`continuous`"))
    refuse_copies(columns)
    how = one_of("binning", options.get("binning", "quantile"), Binning)
    if (bins := options.get("bins")) is not None:
        return binned(columns, whole_number("bins", bins, 2, MAX_LEVELS), how)
    if how != "quantile":
        raise ModelError("`binning` needs `bins`.", hint="Say how many levels to cut each variable into.")
    return columns
