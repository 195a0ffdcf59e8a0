"""Checked equations: what the language hands to the engine and to everything that reads a model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import NamedTuple

from ..errors import Span
from .domains import PERSON, POPULATION, Domain
from .syntax import Expr, reads, rewrite

__all__ = ["Kind", "Role", "System", "Type", "Variable", "reachable"]


class Kind(IntEnum):
    """What a value is. From `TRUTH` to `REAL`, each can hold those before it."""

    UNKNOWN = 0  # `missing`, or a given column before its table is seen
    TRUTH = 1
    BINARY = 2  # true or false, written 1 or 0, as a Bernoulli draw is
    INTEGER = 3
    REAL = 4
    CATEGORY = 5


class Type(NamedTuple):
    kind: Kind
    personal: bool = False  # a value for each person, not one for the population
    missing: bool = False  # whether it might be missing
    levels: tuple[str, ...] = ()

    @property
    def domain(self) -> Domain:
        return PERSON if self.personal else POPULATION

    @property
    def two_valued(self) -> bool:
        return self.kind in (Kind.TRUTH, Kind.BINARY)


class Role(StrEnum):
    PARAM = "parameter"
    GIVEN = "given"
    BASELINE = "baseline"
    VARYING = "time-varying"
    OUTCOME = "outcome"


@dataclass(frozen=True)
class Variable:
    """A name and its equations.

    `start` gives step 0, or the only value. It is None for a time-varying variable that is undefined
    at step 0, and the same as `step` where one equation gives both. Hidden variables are the running
    summaries and natural values that the lines imply; `stands_for` names whose natural value one is.
    """

    name: str
    role: Role
    span: Span
    start: Expr | None
    step: Expr | None = None
    hidden: bool = False
    stands_for: str = ""
    type: Type = Type(Kind.UNKNOWN)  # noqa: RUF009

    @property
    def equations(self) -> list[Expr]:
        return [equation for equation in (self.start, self.step) if equation]

    @cached_property
    def parents(self) -> list[str]:
        """The variables that it reads, at any step."""
        return list(dict.fromkeys(read.value.name for each in self.equations for read in reads(each)))

    def rewritten(self, change: Callable[[Expr], Expr]) -> "Variable":
        """With `change` applied to each node of its equations."""
        start = self.start and rewrite(self.start, change)
        step = start if self.step is self.start else self.step and rewrite(self.step, change)
        return replace(self, start=start, step=step)


@dataclass(frozen=True)
class System:
    """A model's variables, in the order of its text, and the order in which they are computed."""

    variables: Mapping[str, Variable]
    start_order: tuple[str, ...]
    step_order: tuple[str, ...]
    outcome_order: tuple[str, ...]
    defaults: Mapping[str, float]  # of the parameters, with `n`, `steps` and `dt` if they are declared
    priors: Mapping[str, Expr]
    layers: Mapping[str, Expr]
    tables: Mapping[str, tuple[str, ...]]  # the look-up inputs, with their keys
    given: tuple[str, ...]
    latent: tuple[str, ...]
    selected: tuple[str, ...]

    @property
    def visible(self) -> list[Variable]:
        return [variable for variable in self.variables.values() if not variable.hidden]

    @property
    def dynamic(self) -> bool:
        return bool(self.step_order)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables, and all that they read, directly or through others."""
        return reachable(names, lambda name: self.variables[name].parents)


def reachable(names: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """These names, and all that they lead to."""
    found = set(names)
    pending = list(found)
    while pending:
        fresh = set(following(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found
