"""Each equation's part of the likelihood: which rows it applies to, and what each of them adds."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..distributions import CATEGORICALS
from ..distributions.operations import Value
from ..errors import DataError, ModelError, Span, listing
from ..language import Expr, Kind, Role, Variable
from ..language.syntax import branches, reads, walk
from .censoring import hidden_time
from .likelihood import Density
from .observed import Observed, is_random
from .scope import Scope
from .symbols import TRACE, Formula, Linear, in_postorder, sealed, spoiled
from .transitions import transition_log_probability

__all__ = ["Equation", "Term", "Terms"]

_MOST_COMBINATIONS = 256


class Equation(NamedTuple):
    """A right side that draws, or the `exits` from one state. `moment` is only, start, step or end."""

    variable: Variable
    moment: str
    expr: Expr
    exits: tuple[Expr, ...] = ()

    @property
    def label(self) -> str:
        name = self.variable.stands_for or self.variable.name
        if self.exits:
            return f"{name}: {self.exits[0].value.origin} ->"
        return name + {"start": "[0]", "step": "[t]"}.get(self.moment, "")

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.exits or (self.expr,)


@dataclass
class Term:
    """The log likelihood of each of `rows`. It has several equations if they share a latent variable."""

    equations: Sequence[Equation]
    rows: np.ndarray
    log_density: Value
    outcome: np.ndarray
    density: Density
    counts: Counter[str] = field(default_factory=Counter)  # of rows: censored, or left out and why

    @property
    def label(self) -> str:
        return ", ".join(each.label for each in self.equations)

    @cached_property
    def formulas(self) -> list[Formula]:
        """Those of the log density, each after its arguments."""
        root = sealed(self.log_density)
        return in_postorder(root) if isinstance(root, Formula) else []

    @cached_property
    def predictors(self) -> dict[Formula, Linear]:
        found = {node: node.linear for node in self.formulas if node.linear}
        return dict(sorted(found.items(), key=lambda each: sorted(each[1].columns)))

    @property
    def unknowns(self) -> set[int]:
        return {key for each in self.predictors.values() for key in each.columns}

    @property
    def spans(self) -> list[Span]:
        return [part.span for each in self.equations for part in each.parts]


class Terms:
    """Makes the terms of a model on its data. `censored` has a condition for each variable that is a lower bound."""

    def __init__(self, observed: Observed, drop_missing: bool, censored: Mapping[str, Expr] | None = None) -> None:
        self.observed, self.drop_missing, self.censored = observed, drop_missing, censored or {}
        self.equations = [e for each in observed.variables.values() if is_random(each) for e in _equations(each)]

    def with_unknowns(self) -> Iterator[list[Equation]]:
        """The equations that have a `?`, each with those that a latent variable ties to it."""
        done: set[int] = set()
        for equation in self.equations:
            if id(equation) not in done and self.unknowns([equation]):
                group = self._tied(equation)
                done |= set(map(id, group))
                yield group

    def unknowns(self, group: Sequence[Equation]) -> set[int]:
        return {node.span.start for each in group for node in self._reach(each.parts) if node.op == "unknown"}

    def make(self, group: Sequence[Equation]) -> Term:
        rows, counts = self._rows(group)
        with np.errstate(all="ignore"):
            term, scope = self._traced(group, rows)
            if (wrong := spoiled(term.log_density, term.formulas)) is not False:
                wrong = np.broadcast_to(wrong, rows.shape)
                self._excuse(term, scope, wrong)
                counts["missing"] = int(wrong.sum())
                term, _ = self._traced(group, rows[~wrong])
        term.counts += counts
        return term

    def _reach(self, exprs: Sequence[Expr]) -> list[Expr]:
        """The nodes of some expressions, and of the variables that are inlined in them."""
        nodes, seen = [node for expr in exprs for node in walk(expr)], set()
        for node in nodes:
            if node.op == "read" and (name := node.value.name) in self.observed.inlined and name not in seen:
                seen.add(name)
                nodes += [each for expr in self.observed.variables[name].equations for each in walk(expr)]
        return nodes

    def _latents(self, equation: Equation) -> set[str]:
        """The latent draws that it reads or is, and that can be summed out."""
        variables, latent = self.observed.variables, self.observed.system.latent
        if not latent:
            return set()
        names = {
            equation.variable.name,
            *(node.value.name for node in self._reach(equation.parts) if node.op == "read"),
        }
        return {name for name in names.intersection(latent) if _levels(variables[name])}

    def _tied(self, equation: Equation) -> list[Equation]:
        group, latents = [equation], self._latents(equation)
        while latents and len(group) < len(
            more := [
                each for each in self.equations if each.moment == equation.moment and self._latents(each) & latents
            ]
        ):
            group, latents = more, set().union(*map(self._latents, more))
        names = {each.variable.name for each in group}
        for each in self.equations if latents else ():
            if (shared := self._latents(each) & latents) and (not shared <= names or each.variable.name not in names):
                hint = "Only a latent variable of the same step can be summed out. Write the equation without it."
                raise ModelError(
                    f"{listing(sorted(shared))} is latent, and lasts over steps.", each.expr.span, hint=hint
                )
        return group

    def _rows(self, group: Sequence[Equation]) -> tuple[np.ndarray, Counter[str]]:
        observed, layout, equation, counts = self.observed, self.observed.layout, group[0], Counter[str]()
        if equation.moment in ("only", "end"):
            rows = (layout.firsts if equation.moment == "only" else layout.lasts) if layout.panel else observed.everyone
        else:
            rows = np.flatnonzero(layout.t == 0 if equation.moment == "start" else layout.t > 0)

        def leave_out(unwanted: np.ndarray, why: str) -> np.ndarray:
            counts[why] += int(unwanted.sum())
            return rows[~unwanted]

        if equation.moment == "step" and not layout.is_whole:  # who joins late gives lags, but no value to explain yet
            reach = np.maximum(layout.t[rows] - max(self._depth(each) for each in group), 0)
            rows = leave_out(reach < layout.t[layout.firsts][layout.person[rows]], "without a past")
        if equation.exits:
            before = Scope(observed, rows).read(equation.variable.name, 1, equation.expr)
            rows = rows[(before == observed.code(equation.exits[0].value.origin)) | np.isnan(before)]
        for each in group:
            if (targeted := observed.targeted(each.variable.name)) is not None:
                if len(group) > 1 and targeted[rows].any():
                    raise ModelError(
                        f"`{each.label}` reads a latent variable, so it cannot be among `targets`.", each.expr.span
                    )
                rows = leave_out(targeted[rows], "intervened on")
        return self._one_for_each_draw(equation, rows), counts

    def _depth(self, equation: Equation) -> int:
        """How many steps back it reads, directly or through deterministic variables."""
        variables, depths = self.observed.variables, dict[str, int]()

        def of(exprs: Sequence[Expr]) -> int:
            found = [read.value for expr in exprs for read in reads(expr, on_entry=False)]
            return max((lag + depths.get(name, 0) for name, lag in found if lag >= 0), default=0)

        for name in self.observed.system.step_order:
            if not is_random(variables[name]) and (name in self.observed.inlined or not self.observed.column(name)):
                depths[name] = of(variables[name].equations[-1:])
        return max(of(equation.parts), bool(equation.exits))

    def _one_for_each_draw(self, equation: Equation, rows: np.ndarray) -> np.ndarray:
        """People who share a draw are one observation of it."""
        draws = [node for part in equation.parts for node in walk(part) if node.op == "draw"]
        if not (shared := [each for each in draws if each.value.per != "person"]):
            return rows
        layout, scope = self.observed.layout, Scope(self.observed, rows)
        per, source = shared[0].value.per, shared[0].args[-1]
        keys = [layout.replicate[rows], layout.t[rows] * (equation.moment == "step")]
        if len(draws) > 1 or equation.exits or per == "episode":
            raise ModelError(
                "A draw that is shared in this way cannot be fitted.",
                shared[0].span,
                hint="Fit it on its own, with a row for each draw.",
            )
        if per == "group":
            structure = source.args[1]
            arguments = dict(zip(structure.value.arguments, structure.args, strict=True))
            if "by" not in arguments or "within" in arguments or len(source.args) > 2:
                hint = "Define the layer from a column, as in `Groups(by=school)`."
                raise DataError("The data do not say who shares this draw.", shared[0].span, hint=hint)
            group = np.broadcast_to(scope.known(arguments["by"]), rows.shape)
            alone = np.isnan(group) | (scope.known(arguments["among"]) == 0 if "among" in arguments else False)
            keys += [group, np.where(alone, rows, -1)]
        name = equation.variable.name
        values = np.zeros(len(rows)) if name in self.observed.absent else scope.take(self.observed.values(name))
        known_first = np.argsort(np.isnan(values), kind="stable")
        rows, values = rows[known_first], values[known_first]
        draw = pd.Series(rows).groupby([key[known_first] for key in keys], dropna=False, sort=False).ngroup().to_numpy()
        firsts = np.unique(draw, return_index=True)[1]
        for at in np.flatnonzero(np.abs(values - values[firsts[draw]]) > 0)[:1]:
            raise DataError(
                f"`{name}` is one draw at {layout.describe(rows[firsts[draw[at]]])} and at "
                f"{layout.describe(rows[at])}, but they differ.",
                shared[0].span,
                hint="If each person has a value of their own, leave out `per`.",
            )
        return np.sort(rows[firsts])

    def _traced(self, group: Sequence[Equation], rows: np.ndarray) -> tuple[Term, Scope]:
        observed, density = self.observed, Density()
        scope = Scope(observed, rows, at_end=group[0].moment == "end")
        term = Term(group, rows, 0.0, np.zeros(len(rows)), density)
        if not len(rows):
            hint = "Write numbers in place of its `?`, or add rows to which it applies."
            raise DataError(f"No row of the data is left to fit `{term.label}` on.", *term.spans, hint=hint)
        latents = {
            e.variable.name: levels
            for e in group
            if e.variable.name in observed.system.latent and (levels := _levels(e.variable))
        }
        if math.prod(map(len, latents.values())) > _MOST_COMBINATIONS:
            message = f"The latent variables {listing(latents)} have over {_MOST_COMBINATIONS} combinations of values."
            raise ModelError(message, *term.spans, hint="Use fewer of them.")
        worlds = []
        for levels in itertools.product(*latents.values()):
            values = [observed.code(level) if isinstance(level, str) else np.float64(level) for level in levels]
            world = scope.assuming(dict(zip(latents, values, strict=True)))
            worlds.append(reduce(TRACE.add, [self._of(term, each, world) for each in group]))
        term.log_density = reduce(TRACE.logaddexp, worlds)
        return term, scope

    def _of(self, term: Term, equation: Equation, scope: Scope) -> Value:
        name, density = equation.variable.name, term.density
        if name in scope.assumed:
            return density.of(scope, equation.expr, scope.assumed[name])
        if name in self.observed.absent and (found := hidden_time(self.observed, name, scope.rows)):
            x, censored = scope.noted(name, found[0]), scope.noted(f"whether {name} is censored", found[1])
        else:
            x = scope.read(name, 0, equation.expr)
            censored = scope.known(self.censored[name]) if name in self.censored else 0.0
        term.outcome, term.counts["censored"] = x, int(np.sum(np.broadcast_to(censored, x.shape) == 1))
        if equation.exits:
            return transition_log_probability(density, scope, name, equation.exits, equation.expr)
        return density.of(
            scope, equation.expr, x, censored, density.atoms(scope, equation.expr) if scope.assumed else ()
        )

    def _excuse(self, term: Term, scope: Scope, wrong: np.ndarray) -> None:
        """Raise, unless these rows may be left out."""
        describe = self.observed.layout.describe
        if (unexplained := wrong & ~np.any([rows for _, rows in scope.gaps], axis=0)).any():
            raise DataError(
                f"The equation of `{term.label}` has a value that is infinite, out of range or not a number, "
                f"at {describe(term.rows[unexplained.argmax()])}.",
                *term.spans,
                hint="Look for the log of zero, a division by zero, or an argument out of its range.",
            )
        if not self.drop_missing:
            first = int(wrong.argmax())
            names = dict.fromkeys(label for label, rows in scope.gaps if rows[first])
            raise DataError(
                f"The equation of `{term.label}` lacks values in {wrong.sum():,} of its {len(wrong):,} rows. "
                f"The first lacks {listing(names)}: {describe(term.rows[first])}.",
                *term.spans,
                hint='Fill them in, or leave those rows out with `missing="drop"`, which is unbiased only if being '
                "missing does not depend on the variable that the equation explains.",
            )


def _equations(variable: Variable) -> Iterator[Equation]:
    moment = {Role.VARYING: "start", Role.OUTCOME: "end"}.get(variable.role, "only")
    for when, expr in ((moment, variable.start), ("step", variable.step)):
        if expr and expr.op == "transitions":
            for origin in dict.fromkeys(each.value.origin for each in expr.args):
                yield Equation(variable, when, expr, tuple(each for each in expr.args if each.value.origin == origin))
        elif expr and any(each.op == "draw" for each in branches(expr)):
            yield Equation(variable, when, expr)


def _levels(variable: Variable) -> Sequence[str | float]:
    """The values of a variable that is drawn for each person from just a few; otherwise none."""
    draws = [each for expr in variable.equations for each in branches(expr) if each.op == "draw"]
    if not draws or any(each.value.per != "person" for each in draws):
        return ()
    if variable.type.kind == Kind.CATEGORY or variable.type.two_valued:
        return variable.type.levels or (0, 1)
    is_categorical = len(draws) == 1 and draws[0] is variable.start and draws[0].value.distribution in CATEGORICALS
    return draws[0].value.arguments if is_categorical else ()
