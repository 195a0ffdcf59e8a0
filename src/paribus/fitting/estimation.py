"""Maximum likelihood for every `?` of a model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError, listing, suggest
from ..language import Expr, Kind, parse_expression
from ..language.declarations import RESERVED
from ..language.nodes import And, Holds, Not, Or, Read
from ..language.tree import find
from ..language.written import Name
from ..model import Model
from ..progress import Progress
from .data.observed import Observed, is_random
from .likelihood.equations import Equation, Equations
from .likelihood.objective import Objective
from .likelihood.parts import RowPart
from .likelihood.terms import Term, make_term
from .result import Block, Fit, parameter_names
from .search.maximum import Maximum, maximise
from .unknowns import Unknown, as_one_text, filled_in, find_unknowns, rounded

__all__ = ["estimate"]

_NORMAL_975 = 1.959963984540054
_COUNTS = "censored", "intervened", "missing", "without_past"


def estimate(
    model: Model,
    data: Any,
    *,
    drop_missing: bool = False,
    censored: Mapping[str, str] | None = None,
    threads: int = 1,
    progress: Progress | None = None,
    **sources: Any,
) -> Fit:
    """`sources` are the keywords of `Observed`."""
    model = as_one_text(model)
    unknowns = find_unknowns(model)
    if not unknowns:
        raise ModelError(
            "The model has no `?` to estimate.", hint="Write `?` for a number, as in `Normal(? + ?*age, ?)`."
        )
    observed = Observed(_with_conditions(model, censored or {}), data, **sources)
    conditions = {name: observed.variables[f"censoring of {name}"].equations[0] for name in censored or {}}
    for condition in conditions.values():
        _require_truths(observed, condition)
    sets = _sharing_unknowns(Equations(observed))
    reached = set[int]().union(*(keys for keys, _ in sets))
    if stray := [each.span for key, each in unknowns.items() if key not in reached]:
        hint = "Only a `?` that a distribution or transition reads can be estimated. Give its variable one, with `~`."
        raise ModelError("Nothing in the data can bear on this `?`.", *stray, hint=hint)
    _require_unselected(observed, [each for _, groups in sets for group in groups for each in group])
    maxima, counts = [], []
    for done, (keys, groups) in enumerate(sets, 1):
        made = [make_term(observed, group, conditions, drop_missing) for group in groups]
        if unused := sorted(keys.difference(*(each.unknowns for each in made))):
            message = f"In the equation of `{made[0].label}`, no row of the data bears on this `?`."
            raise DataError(message, *(unknowns[key].span for key in unused), hint="Write a number in its place.")
        objective = Objective([RowPart.of(each, sorted(keys)) for each in made if each.unknowns], len(keys), threads)
        maxima.append(
            maximise(observed, objective, [unknowns[key] for key in sorted(keys)], np.full(len(keys), np.nan))
        )
        counts += [_counted(each) for each in made]
        if progress:
            progress(done / len(sets))
    return _as_fit(model, unknowns, maxima, counts, len(observed.layout.firsts))


def _with_conditions(model: Model, censored: Mapping[str, str]) -> Model:
    """The model with each condition as an outcome, which may read columns that the model does not have."""
    variables = model.system.variables
    for name in censored:
        if name not in variables or not is_random(variables[name]) or variables[name].type.kind == Kind.CATEGORY:
            drawn = [each.name for each in model.system.visible if is_random(each) and each.type.kind != Kind.CATEGORY]
            raise ModelError(f"`{name}` is not a drawn number, so it cannot be censored.", hint=suggest(name, drawn))
    names = find(Name, *(parse_expression(text, f"censoring of {name}") for name, text in censored.items()))
    columns = sorted({each.name for each in names} - variables.keys() - RESERVED)
    model = model + f"given {', '.join(columns)}" if columns else model
    return model.measuring({f"censoring of {name}": text for name, text in censored.items()}) if censored else model


def _require_truths(observed: Observed, condition: Expr) -> None:
    """A status of 1 or 2, as R's survival data have, would be true in every row."""
    if isinstance(condition, Not | And | Or | Holds):
        for each in condition.parts:
            _require_truths(observed, each)
    elif isinstance(condition, Read):
        values = np.abs(observed.scope().numbers(condition))
        if not (values == 0).any() and (other := values[np.abs(values - 1) > 0]).size:
            hint = f"Compare it with a value, as in `{condition.span.text} == {other[0]:g}`."
            message = f"`{condition.span.text}` is never 0, so as a condition it holds in every row."
            raise DataError(message, condition.span, hint=hint)


def _sharing_unknowns(equations: Equations) -> list[tuple[set[int], list[list[Equation]]]]:
    """The equations in sets that have no `?` in common, each with its unknowns."""
    sets: list[tuple[set[int], list[list[Equation]]]] = []
    seen: set[int] = set()
    for group in equations.groups([each for each in equations.all if equations.unknowns([each])]):
        keys, groups = equations.unknowns(group), [group]
        for other in [each for each in sets if not keys.isdisjoint(each[0])] if keys & seen else ():
            sets = [each for each in sets if each is not other]
            keys, groups = keys | other[0], other[1] + groups
        seen |= keys
        sets.append((keys, groups))
    return sets


def _require_unselected(observed: Observed, equations: Sequence[Equation]) -> None:
    """Refuse to fit a cause of selection on the selected rows alone, which would bias it."""
    for name in observed.system.selected:
        causes = observed.system.ancestors([name])
        biased = [each for each in equations if each.variable.name in causes]
        if biased and (name in observed.absent or not np.any(observed.values(name) == 0)):
            raise DataError(
                f"The data hold only rows with `{name}`, which depends on {listing(e.label for e in biased)}, "
                "so those estimates would be biased.",
                *(each.expr.span for each in biased),
                hint=f"Add the other rows. To describe only the selected, remove the line `selected {name}`.",
            )


def _counted(term: Term) -> dict[str, Any]:
    return {"equation": term.label, "rows": len(term.rows), **{name: term.counts[name] for name in _COUNTS}}


def _as_fit(
    model: Model,
    unknowns: Mapping[int, Unknown],
    maxima: Sequence[Maximum],
    counts: Sequence[dict[str, Any]],
    people: int,
) -> Fit:
    position = {key: row for row, key in enumerate(unknowns)}
    ends = np.zeros((len(unknowns), 2))
    estimates, errors, precision = np.zeros((3, len(unknowns)))
    blocks = []
    for each in maxima:
        rows = np.array([position[key] for key in each.keys])
        root, ends[rows] = each.basis @ each.root, each.limits
        estimates[rows], errors[rows], precision[rows] = each.estimates, np.linalg.norm(root, axis=1), each.precision
        blocks.append(Block(rows, root @ root.T, ends[rows]))
    text, every = str(model), list(unknowns.values())
    names = parameter_names(
        [(each.variable, each.argument, each.term) for each in every], set(re.findall(r"\w+", text))
    )
    numbers = {each.span: rounded(*pair) for each, *pair in zip(every, estimates, precision, strict=True)}
    named = {each.span: name for each, name in zip(every, names, strict=True)}
    declared = [f"param {name} = {numbers[span]}" for span, name in named.items()]
    low, high = (np.clip(estimates + side * _NORMAL_975 * errors, *ends.T) for side in (-1, 1))
    labels = {column: [getattr(each, column) for each in every] for column in ("variable", "argument", "term")}
    notes = [
        f"`{row['equation']}` leaves out {row[column]:,} row{'s' * (row[column] > 1)} {why}."
        for column, why in (
            ("missing", "with missing values"),
            ("intervened", "in which it was set"),
            ("without_past", "whose past was not seen"),
        )
        for row in counts
        if row[column]
    ]
    return Fit(
        pd.DataFrame(
            {**labels, "estimate": estimates, "se": errors, "low": low, "high": high, "name": names}, copy=False
        ),
        people,
        sum(each.log_likelihood for each in maxima),
        sum(each.root.shape[1] for each in maxima),
        tuple(notes),
        filled_in(text, numbers),
        "\n".join([filled_in(text, named).rstrip(), *declared]),
        dict(model.functions),
        counts,
        blocks,
    )
