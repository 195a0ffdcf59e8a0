"""What the parser makes: a statement for each line, and the nodes that `resolve` replaces with their meanings."""

import datetime
from dataclasses import field
from enum import StrEnum
from typing import TypedDict

from ..errors import Span
from .domains import PERSON, Domain
from .nodes import Level, Trigger
from .tree import Expr, Record


class Name(Expr):
    name: str


class Index(Expr):
    """`x[t-1]`, `mortality[age, sex]`, or `?[education]`."""

    name: str
    indices: tuple[Expr, ...]


class Dotted(Expr):
    """`mother.age`."""

    left: Expr
    right: Name | Index


class Keyword(Expr):
    """An argument that is given by name, or an entry in braces."""

    name: str | float
    operand: Expr


class Call(Expr):
    name: str
    arguments: tuple[Expr, ...]


class Date(Expr):
    day: datetime.date


class Move(Expr):
    """`state: S -> E`, as the argument of a call."""

    name: str
    origins: tuple[Level, ...]
    destination: Level


class Items(Expr):
    """A list, in round or square brackets."""

    items: tuple[Expr, ...]


class Braces(Expr):
    entries: tuple[Keyword, ...]


class NoneWord(Expr):
    pass


class Statement(Record):
    """One line, about `name`."""

    name: str
    span: Span = field(kw_only=True)
    name_span: Span = field(kw_only=True)
    owner: Domain = field(default=PERSON, kw_only=True)  # the kind of row that it is a line for
    round: int = field(default=0, kw_only=True)  # 0 for the model's own lines, and k for its k-th intervention
    scenario: int = field(default=0, kw_only=True)  # tells apart the lines of one round: see `scenarios`

    @property
    def varies(self) -> bool:
        """Whether it is a line of a time-varying variable."""
        return isinstance(self, TransitionLine) or (
            isinstance(self, Assignment) and self.step in (Step.START, Step.EACH)
        )


class Place(TypedDict):
    """The keywords of a statement."""

    span: Span
    name_span: Span
    round: int
    owner: Domain


class GivenLine(Statement):
    keys: tuple[str, ...] = ()  # of a look-up table
    refers: Domain | None = None  # as in `-> person`


class KindLine(Statement):
    pass


class LatentLine(Statement):
    pass


class SelectedLine(Statement):
    pass


class Definition(Statement):
    """A line that an intervention can replace, with one that may apply only `where` a condition holds."""

    body: Expr
    where: Expr | None = field(default=None, kw_only=True)


class Step(StrEnum):
    START = "0"
    EACH = "t"
    BIRTH = "birth"  # a newcomer's first value
    ARRIVAL = "arrival"


class Assignment(Definition):
    random: bool = False  # written with `~`
    step: Step | None = None


class EquationLine(Assignment):
    pass


class GivenStartLine(EquationLine):
    """`given x[0]`."""


class OutcomeLine(Assignment):
    pass


class ParamLine(Assignment):
    prior: Expr | None = None
    together: tuple[str, ...] = ()  # all the names of a line that has several, and gives them one prior


class TransitionLine(Definition):
    """`body` is its condition, probability, rate or dwell time."""

    origin: Level
    destination: Expr
    trigger: Trigger
    origins: tuple[Level, ...] = ()  # all of its line's, each of which gets a statement of its own


class BirthLine(EquationLine):
    """One of the two lines that a `birth` stands for. See `turnover`."""

    trigger: Trigger = Trigger.WHEN


class ArriveLine(EquationLine):
    pass


class LeaveLine(TransitionLine):
    pass


TurnoverLine = BirthLine | ArriveLine | LeaveLine


class ContactsLine(Definition):
    pass
