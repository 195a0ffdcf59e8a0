"""The density of the data given a model's hidden state, read from the equations of the observed variables."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..distributions import ARRAYS, CATEGORICALS, DISTRIBUTIONS
from ..errors import ModelError
from ..language import PERSON, Expr, Kind, Role, System, Type, Variable
from ..language.nodes import Draw, Function, If, Missing, Param, Read, TwoValued, branches
from .observed import Observed

__all__ = ["Observation", "held", "obstacle"]

_NUMBER = Type(Kind.REAL, missing=True)


def obstacle(system: System, observed: Observed) -> ModelError | None:
    """Why the model gives the data no likelihood, if it does not."""
    for name, column in observed.columns.items():
        variable = system.variables.get(name)
        hint = f"Observe a draw, as in `reported[t] ~ Poisson({name}[t], per=population)`, or use an ABC method."
        if variable is None or variable.role == Role.OUTCOME:
            return ModelError(f"`{name}` is not drawn at a step, so the data have no likelihood.", hint=hint)
        equation = variable.equations[-1]
        if variable.type.domain == PERSON:
            hint = "The data hold one value for the whole population: draw it with `per=population`."
            return ModelError(f"`{name}` has a value for each person.", equation.span, hint=hint)
        if variable.type.levels or not any(isinstance(each, Draw) for each in branches(equation)):
            return ModelError(f"`{name}` is no drawn number, so the data have no likelihood.", equation.span, hint=hint)
        if len({isinstance(x, Draw) and x.is_continuous for x in branches(equation) if not isinstance(x, Missing)}) > 1:
            hint = "Make all its branches continuous draws, or none of them; or use an ABC method."
            return ModelError(f"`{name}` mixes a density with single values.", equation.span, hint=hint)
        timed = column.steps is not None
        if (variable.role == Role.VARYING and not timed) or (variable.role != Role.VARYING and len(column.values) > 1):
            hint = "Give the data a column `t`." if variable.role == Role.VARYING else "Keep one row."
            return ModelError(f"The data's rows of `{name}` match no steps of the model.", equation.span, hint=hint)
        if column.steps is not None and not variable.start and not column.steps.all():
            hint = "Count the data's steps from 1, or give the variable a start."
            return ModelError(f"`{name}` is observed at step 0, where it has no value.", equation.span, hint=hint)
    return None


def held(name: str) -> str:
    """The variable that holds an observation for the equations that read it, and its parameter at step 0."""
    return f"observed {name}"


class Observation:
    """`system` is the model's, with a hidden variable for each argument of an observed draw.

    An observed variable takes the observed value, where there is one, so that whatever reads it sees the data.
    """

    def __init__(self, system: System, observed: Observed) -> None:
        self._original = system
        self.at: dict[int, dict[str, float]] = {}  # each step's observations
        for name, column in observed.columns.items():
            timed = system.variables[name].role == Role.VARYING and column.steps is not None
            for step, value in zip(column.steps if timed else [0], column.values, strict=True):  # type: ignore[arg-type]
                self.at.setdefault(int(step), {})[name] = float(value)
        self._names: dict[tuple[Expr, bool], str] = {}
        variables = dict(system.variables)
        for name in observed.columns:
            variable = system.variables[name]
            if name in self.at.get(0, ()):
                variables |= self._arguments(variable.start, at_start=True)
            variables |= self._arguments(variable.step, at_start=False)
            variables |= _clamped(variable)
        holders, arguments = [held(name) for name in observed.columns], list(self._names.values())
        self.system = replace(
            system,
            variables=variables,
            start_order=(*holders, *system.start_order, *(name for name in arguments if variables[name].start)),
            step_order=(*holders, *system.step_order, *(name for name in arguments if variables[name].step)),
        )
        needed = self.system.ancestors(arguments)
        self.read_back = [name for name in observed.columns if held(name) in needed]
        self.wanted = (*arguments, *map(held, self.read_back))

    def log_density(self, step: int, current: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        """Of each of a step's observations, for each particle. `current` gives a hidden variable's values."""

        def value(expr: Expr) -> np.ndarray:
            return current(self._names[expr, step == 0])

        found = {}
        with np.errstate(all="ignore"):
            for name, x in self.at.get(step, {}).items():
                variable = self._original.variables[name]
                equation = variable.step if step else variable.start
                assert equation
                found[name] = _log_density(equation, x, value, np.True_, step)
        return found

    def _arguments(self, equation: Expr | None, at_start: bool) -> dict[str, Variable]:
        added = {}
        for expr in _inputs(equation) if equation else ():
            name = self._names.setdefault((expr, at_start), f"argument {len(self._names)}")
            role, start, step = (Role.BASELINE, expr, None) if at_start else (Role.VARYING, None, expr)
            added[name] = Variable(name, role, expr.span, start, step, hidden=True, type=_NUMBER)
        return added


def _inputs(expr: Expr) -> Iterator[Expr]:
    """What the engine must compute for the density of an equation."""
    match expr:
        case TwoValued(operand):
            yield from _inputs(operand)
        case If(condition, then, otherwise):
            yield from (condition, *_inputs(then), *_inputs(otherwise))
        case Draw(values=values):
            yield from values
        case _:
            yield expr


def _clamped(variable: Variable) -> dict[str, Variable]:
    name, span = held(variable.name), variable.span
    now, before = (Read(name, lag, span=span, type=_NUMBER) for lag in (0, 1))
    absent = Function("is_missing", (now,), span=span, type=Type(Kind.TRUTH))
    start, step = (
        each and If(absent, each, now, span=each.span, type=each.type) for each in (variable.start, variable.step)
    )
    first = Param(name + "[0]", span=span, type=_NUMBER)
    return {
        name: Variable(name, Role.VARYING, span, first, before, hidden=True, type=_NUMBER),
        variable.name: replace(variable, start=start, step=step),
    }


def _log_density(
    expr: Expr, x: float, value: Callable[[Expr], np.ndarray], applies: np.ndarray | np.bool_, step: int
) -> np.ndarray:
    if isinstance(expr, TwoValued):
        return _log_density(expr.operand, x, value, applies, step)
    if isinstance(expr, If):
        condition = value(expr.condition)
        taken = np.abs(condition) > 0, condition == 0  # neither, where it is missing
        arms = zip((expr.then, expr.otherwise), taken, strict=True)
        return np.select(taken, [_log_density(arm, x, value, applies & rows, step) for arm, rows in arms], -np.inf)
    if not isinstance(expr, Draw):
        return np.where(value(expr) == x, 0.0, -np.inf)
    exprs, name = expr.arguments, expr.distribution
    values = {label: value(each) for label, each in exprs.items()}
    categorical = CATEGORICALS.get(name)
    for label, given in values.items():
        allowed = categorical.weight if categorical else DISTRIBUTIONS[name].ranges.get(label.partition("[")[0])
        if allowed and (bad := applies & (allowed.holds(ARRAYS, given) != 1)).any():
            shown = "missing" if np.isnan(given[bad][0]) else f"{given[bad][0]:.12g}"
            message = f"`{label}` of `{name}` must be {allowed}, but it is {shown} (at step {step})."
            raise ModelError(message, exprs[label].span, hint=allowed.hint)
    if categorical:
        chances = categorical.probabilities(ARRAYS, list(values.values()))
        return np.log(dict(zip(values, chances, strict=True)).get(x, np.zeros_like(chances[0])))
    family, lower, upper = DISTRIBUTIONS[name], values.get("lower"), values.get("upper")
    arguments = family.bind(ARRAYS, values)
    density = family.log_density(ARRAYS, np.float64(x), *arguments)
    if lower is not None or upper is not None:
        within = (True if lower is None else x >= lower) & (True if upper is None else x <= upper)
        density = np.where(within, density - np.log(family.tails(ARRAYS, arguments, lower, upper)[1]), -np.inf)
    return np.where(np.isnan(density), -np.inf, density)  # as a normal with no spread gives, off its mean
