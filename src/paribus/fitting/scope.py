"""A model's expressions, evaluated on some rows of a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..distributions.operations import Value
from ..engine.lowering.operators import apply_operator, operands
from ..errors import DataError, ModelError
from ..language import Expr, Kind, Role
from ..language.equations import first_step
from ..language.syntax import START
from .across import across_people, look_up
from .layout import NO_ROW
from .symbols import TRACE, Linear, Symbol

if TYPE_CHECKING:
    from .observed import Observed

__all__ = ["Scope"]

_ELEMENTWISE = frozenset({"chain", "**", "function", "neg", "not", "holds", "and", "or"})
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})
_DEEPEST = 100


class Scope:
    """Some rows of the data. `assumed` gives values, in those rows, to variables that were not observed.

    With `at_end`, each row stands for the data's last step, so whoever left before it lacks what varies in time.
    """

    def __init__(self, observed: "Observed", rows: np.ndarray, *, at_end: bool = False) -> None:
        self.observed, self.rows = observed, rows
        self.assumed: Mapping[str, Value] = {}
        self._left_early = observed.layout.t[rows] < observed.layout.t.max() if at_end else None
        self.gaps: list[tuple[str, np.ndarray]] = []  # what was read, and the rows in which it was missing
        self._read: dict[tuple[str, int], Value] = {}
        self._open: list[str] = []  # the variables that are being inlined

    def at(self, rows: np.ndarray) -> "Scope":
        """The scope of other rows, one for each of these, such as those of the step before."""
        other = Scope(self.observed, rows)
        other.gaps, other._open = self.gaps, self._open
        return other

    def assuming(self, values: Mapping[str, Value]) -> "Scope":
        other = self.at(self.rows)
        other.assumed, other._left_early = values, self._left_early
        return other

    def known(self, expr: Expr) -> Value:
        """A value that cannot be estimated, and so must not depend on a `?`."""
        value = self.value(expr)
        if isinstance(value, Symbol):
            hint = "A `?` must enter an equation smoothly, and outside conditions, aggregates and summaries."
            raise ModelError("A `?` cannot be estimated in this place.", expr.span, hint=hint)
        return value

    def value(self, expr: Expr) -> Value:
        match expr.op:
            case "number" | "truth":
                return np.float64(expr.value)
            case "level":
                return self.observed.code(expr.value)
            case "missing":
                return np.nan
            case "unknown":
                return Linear({expr.span.start: 1.0})
            case "read":
                return self.read(expr.value.name, expr.value.lag, expr)
            case "param":
                return np.float64(self.observed.params[expr.value])
            case "builtin":
                return self._builtin(expr)
            case "binary":
                return self.value(expr.args[0])
            case "if":
                return TRACE.select(self.known(expr.args[0]), *map(self.value, expr.args[1:]))
            case "summary":
                return self._summary(expr)
            case "lookup":
                return self.noted(expr.span.text, look_up(self, expr))
            case op if op in _ELEMENTWISE or op in _COMPARISONS:
                return apply_operator(
                    TRACE, expr, list(map(self.value if op in _ELEMENTWISE else self.known, operands(expr)))
                )
        return self.noted(expr.span.text, across_people(self, expr))

    def read(self, name: str, lag: int, where: Expr) -> Value:
        if not lag and name in self.assumed:
            return self.assumed[name]
        if (name, lag) not in self._read:
            observed, variable = self.observed, self.observed.variables[name]
            if lag:
                value = self.at(observed.layout.earlier(self.rows, lag))._value_of(name, where)
                label = f"{name}[0]" if lag == START else f"{name}[t-{lag}]"
            else:
                value, label = self._value_of(name, where), name + "[t]" * (variable.role == Role.VARYING)
            label = where.span.text if variable.hidden else label
            if self._left_early is not None and variable.role == Role.VARYING and lag != START:
                self.gaps.append((f"{label} at t = {observed.layout.t.max()}", self._left_early))
                self._read[name, lag] = self.noted(label, value) + np.where(self._left_early, np.nan, 0.0)
            else:
                self._read[name, lag] = self.noted(label, value)
        return self._read[name, lag]

    def take(self, column: np.ndarray) -> np.ndarray:
        """These rows of a column of floats."""
        if self.rows is self.observed.everyone:
            return column
        values = column[self.rows]
        values[self.rows == NO_ROW] = np.nan
        return values

    def noted(self, label: str, value: Value) -> Value:
        if not isinstance(value, Symbol) and (absent := np.isnan(value)).any():
            self.gaps.append((label, np.broadcast_to(absent, self.rows.shape)))
        return value

    @property
    def t(self) -> np.ndarray:
        return np.where(self.rows == NO_ROW, np.nan, self.observed.layout.t[self.rows])

    def _value_of(self, name: str, where: Expr) -> Value:
        observed, variable = self.observed, self.observed.variables[name]
        if name not in observed.inlined:
            if variable.start and variable.start.op == "param":
                return self.value(variable.start)
            return self.take(observed.values(name, where.span))
        if name in self._open or len(self._open) > _DEEPEST:
            if name in observed.absent:
                observed.values(next(filter(observed.absent.__contains__, variable.parents)), where.span)
            hint = "Write it in terms of observed variables, or give it a distribution."
            raise ModelError(
                f"`{name}` rests on a `?` and on its own past, so it cannot be fitted.", where.span, hint=hint
            )
        self._open.append(name)
        values = [self.value(each) for each in dict.fromkeys(variable.equations)]
        self._open.pop()
        if variable.step and variable.start != variable.step:
            return TRACE.select(self.t, values[-1], values[0] if variable.start else np.nan)
        return values[0]

    def _builtin(self, expr: Expr) -> Value:
        observed, layout, name = self.observed, self.observed.layout, expr.value
        if name in ("t", "dt"):
            return self.t if name == "t" else np.float64(observed.params["dt"])
        if name == "steps":
            return np.float64(observed.params.get("steps", layout.t.max()))
        if name == "n":
            return self.take(np.bincount(layout.replicate[layout.firsts])[layout.replicate].astype(np.float64))
        if not (found := observed.column(name)):
            return self.take(layout.person.astype(np.float64)) if name == "id" else np.float64(0)
        if found[0].kind == Kind.CATEGORY:
            raise DataError(f"This equation reads `{name}`, which is not a number in the data.", expr.span)
        return self.take(layout.arranged(found[1]))

    def _summary(self, expr: Expr) -> Value:
        """One more step of a running summary."""
        m, (argument,), (kind, name) = TRACE, expr.args, expr.value
        first, t = first_step(argument, self.observed.variables), self.t
        empty = np.nan if kind in ("peak", "first") else float(first) if kind == "changed" else 0.0
        if np.all(t < first):
            return empty
        x, so_far = self.known(argument), m.select(m.less(first, t), self.read(name, 1, expr), empty)
        if kind in ("ever", "total"):
            return m.either(so_far, x) if kind == "ever" else so_far + x
        if kind == "peak":
            return m.select(m.equal(t, first), x, m.maximum(so_far, x))
        if kind == "first":
            return m.select(m.both(m.is_missing(so_far), m.holds(x)), t * self.observed.params["dt"], so_far)
        return m.select(
            m.equal(t, first), so_far, m.select(m.equal(x, self.read(argument.value.name, 1, expr)), so_far, t)
        )
