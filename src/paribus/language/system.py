"""Checked equations: what the language hands to the engine and to everything that reads a model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from ..errors import ModelError, Span
from .dates import Calendar
from .domains import PERSON, POPULATION, Domain
from .nodes import Draw, reads
from .structures import Layer
from .tree import Expr, rewrite
from .turnover import TURNOVER
from .types import Kind, Type

__all__ = ["Role", "System", "Variable", "reachable"]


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
    start_if_undefined: Expr | None = None  # its `start`, should `step` turn out to have no value at step 0
    founds_groups: bool = False  # whether it is a `founders` field of `RandomGroups`
    owner: Domain = PERSON  # the kind of row that its lines are for
    type: Type = Type(Kind.UNKNOWN)  # noqa: RUF009

    @property
    def equations(self) -> list[Expr]:
        """Its `start` and its `step`, or the one of them that there is."""
        return [each for each in (self.start, None if self.step is self.start else self.step) if each]

    @cached_property
    def parents(self) -> list[str]:
        """The variables that it reads, at any step."""
        return list(dict.fromkeys(read.name for read in reads(*self.equations)))

    @property
    def local(self) -> "Variable":
        """As its own kind sees it: with `PERSON` for the domain of a value that each row has."""
        is_local = self.type.domain in (PERSON, POPULATION)
        return self if is_local else replace(self, type=self.type._replace(domain=PERSON))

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
    priors: Mapping[str, Draw]
    layers: Mapping[str, Layer]
    tables: Mapping[str, tuple[str, ...]]  # the look-up inputs, with their keys
    columns: Mapping[Domain, tuple[str, ...]]  # those that are `given`, for each kind
    latent: tuple[str, ...]
    selected: tuple[str, ...]
    dirichlets: tuple[tuple[str, ...], ...] = ()  # parameters that sum to 1; `priors` has each one's marginal Beta
    calendar: Calendar | None = None

    @property
    def given(self) -> tuple[str, ...]:
        """The columns of the people's table."""
        return self.columns[PERSON]

    @property
    def kinds(self) -> tuple[Domain, ...]:
        """Of row, beside people."""
        return tuple(self.columns)[1:]

    @property
    def visible(self) -> list[Variable]:
        return [variable for variable in self.variables.values() if not variable.hidden]

    @property
    def equations(self) -> list[Expr]:
        return [equation for variable in self.variables.values() for equation in variable.equations]

    @property
    def dynamic(self) -> bool:
        return bool(self.step_order)

    @property
    def turnover(self) -> list[str]:
        """The hidden variables that decide who is born, arrives and leaves. None if the population is fixed."""
        return self.turnover_of(PERSON)

    @property
    def all_turnover(self) -> list[str]:
        """The same, for every kind."""
        return [name for kind in (PERSON, *self.kinds) for name in self.turnover_of(kind)]

    def turnover_of(self, kind: Domain) -> list[str]:
        return [name for name in map(kind.own, TURNOVER) if name in self.variables]

    def require_only_people(self, what: str, hint: str) -> None:
        for kind in self.kinds:
            raise ModelError(
                f"{what} reads one table, of people, but this model has the kind `{kind.name}` too.",
                hint=f"Give each person their {kind.name}'s columns, and share its draws with `per=` a layer. {hint}",
            )

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables, and all that they read, directly or through others. All depend on who is present."""
        return reachable([*names, *self.all_turnover], lambda name: self.variables[name].parents)


def reachable(names: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """These names, and all that they lead to."""
    found = set(names)
    pending = list(found)
    while pending:
        fresh = set(following(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found
