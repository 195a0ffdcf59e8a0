"""Dates. In an equation a date is the number of days since step 0, so it mixes with any other time.

Outside equations it counts from the `start` in the model's text, so it stays put when a run starts on another day.
"""

import datetime
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..errors import ModelError, Span, suggest
from .constants import literal
from .nodes import Chain, Comparison, If, Level, Number, Operator
from .tree import Expr, find, rewrite
from .written import (
    Assignment,
    Call,
    Date,
    Definition,
    GivenLine,
    Index,
    Keyword,
    Name,
    ParamLine,
    Statement,
    TransitionLine,
)

__all__ = ["CALENDAR_NAMES", "NEEDS_START", "START_DATE", "Calendar", "calendar_of", "date_from"]

START_DATE = "start"
CALENDAR_NAMES = "date", "weekday", "day_of_year"
NEEDS_START = "Give step 0 its date, with a line such as `param start = 2020-03-01`."

_Line = TypeVar("_Line", bound=Statement)
_MOST_DATES_IN_A_CHAIN = 20  # of variables that follow from each other
_KEEP_DATES = {
    *("minimum", "maximum", "clip", "floor", "ceil", "round"),
    *("min", "max", "mean", "lag", "peak"),
    *("Normal", "Uniform", "DiscreteUniform"),
}
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_DATE = re.compile(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})")


def date_from(text: str, *spans: Span) -> datetime.date | None:
    """The date that is written as year, month and day; None for any other text."""
    if not (found := _DATE.fullmatch(text.strip())):
        return None
    try:
        return datetime.date(*map(int, found.groups()))
    except ValueError:
        hint = "Write the year, the month and then the day. To subtract, put spaces around each `-`."
        raise ModelError(f"There is no date {text}.", *spans, hint=hint) from None


def calendar_of(lines: Sequence[Statement], dated_columns: Collection[str] = ()) -> "Calendar | None":
    """The calendar of a model's own lines, if they have a `param start` that is a date."""
    params = {line.name: line for line in lines if isinstance(line, ParamLine) and not line.round}
    if START_DATE not in params or not isinstance(origin := params[START_DATE].body, Date):
        return None
    own, names = frozenset(line.name for line in lines).intersection(CALENDAR_NAMES), set(dated_columns)
    calendar = Calendar(origin.day, names=names, own_names=own)
    equations = [line for line in lines if isinstance(line, Assignment) and not line.round]
    for _ in range(_MOST_DATES_IN_A_CHAIN):
        if not (fresh := {line.name for line in equations if line.name not in names and calendar.is_date(line.body)}):
            break
        names |= fresh
    tables = {line.name: line.keys for line in lines if isinstance(line, GivenLine) and line.keys not in ((), ("t",))}
    keys = {name: {"date"}.intersection(each) - own for name, each in tables.items()}
    for look_up in find(Index, *(line.body for line in lines if isinstance(line, Definition) and not line.round)):
        for key, index in zip(tables.get(look_up.name, ()), look_up.indices, strict=False):
            keys[look_up.name] |= {key} if calendar.is_date(index) else set()
    dated_keys = {name: [key in keys[name] for key in each] for name, each in tables.items()}
    return replace(calendar, params=names & params.keys(), keys=dated_keys)


@dataclass(frozen=True)
class Calendar:
    origin: datetime.date  # the `start` in the text
    params: Collection[str] = ()  # those that are dates
    names: Collection[str] = ()  # those, and the variables whose columns or equations give dates
    keys: Mapping[str, Sequence[bool]] = field(default_factory=dict)  # whether each key of a look-up table is a date
    own_names: Collection[str] = ()  # of `CALENDAR_NAMES`, those that the model defines for itself

    def days(self, day: datetime.date) -> float:
        """A date as a parameter's value."""
        return float(day.toordinal() - self.origin.toordinal())

    def shown(self, days: float) -> str:
        """A parameter's value as a date.

        >>> Calendar(datetime.date(2020, 3, 1)).shown(22.4)
        '2020-03-23'
        """
        ordinal = self.origin.toordinal() + days
        return str(datetime.date.fromordinal(int(ordinal))) if 1 <= ordinal < 3_652_060 else f"day {days:g}"

    def is_date(self, written: Expr) -> bool:
        return self._net_dates(written) == 1

    def is_today(self, written: Expr) -> bool:
        return _is(written, "date") and self._brings("date")

    def line_in_days(self, line: _Line) -> _Line:
        """A line with arithmetic in place of its dates."""
        if line.name == START_DATE and line.round:
            hint = "Both worlds keep the same calendar. Pass another `start` to the run instead."
            raise ModelError("`start` cannot be intervened on.", line.name_span, hint=hint)
        if isinstance(line, ParamLine) and not line.round:
            return replace(line, body=self.as_value(line.body), prior=line.prior and self.as_value(line.prior))
        if isinstance(line, TransitionLine):
            line = replace(line, destination=self.in_days(line.destination))
        if isinstance(line, Definition):
            return replace(line, body=self.in_days(line.body), where=line.where and self.in_days(line.where))
        return line

    def as_value(self, written: Expr) -> Expr:
        """A parameter's default or prior."""
        return rewrite(written, lambda x: Number(self.days(x.day), span=x.span) if isinstance(x, Date) else x)

    def in_days(self, written: Expr) -> Expr:
        """An expression in which the name `start` is left only as the days by which a run has moved it."""
        span = written.span
        match written:
            case Date(day):
                return _computed(span, self.days(day), "-", START_DATE)
            case Name("start"):
                return Number(0.0, span=span)
            case Name(name) if self._brings(name):
                return self._reading(name, span)
            case Index(name) if self._brings(name):
                hint = f"Write just `{name}`. Yesterday is `date - 1`."
                raise ModelError(f"`{name}` names no step.", span, hint=hint)
            case Index(name, indices) if len(self.keys.get(name, ())) == len(indices):
                keys = zip(map(self.in_days, indices), self.keys[name], strict=True)
                return written.with_parts([_computed(x.span, x, "+", START_DATE) if dated else x for x, dated in keys])
            case Comparison(left, _, right):
                written = written.with_parts([self._compared(left, right), self._compared(right, left)])
            case Chain(_, ("+" | "-", *_)) | Call("minimum" | "maximum" | "clip"):
                written = _with_t_in_days(written) if any(map(self.is_date, written.parts)) else written
        return written.with_parts([self.in_days(part) for part in written.parts])

    def _brings(self, name: str) -> bool:
        return name in CALENDAR_NAMES and name not in self.own_names

    def _net_dates(self, written: Expr) -> int:
        """1 for a date, and 0 for a length of time such as the difference of two."""
        match written:
            case Date():
                return 1
            case Name(name) | Index(name):
                return name in self.names or self.is_today(written)
            case Chain((first, *rest), ("+" | "-", *_) as signs):
                others = (self._net_dates(x) * (1 if sign == "+" else -1) for sign, x in zip(signs, rest, strict=True))
                return self._net_dates(first) + sum(others)
            case If() | Keyword():
                return max(map(self._net_dates, written.parts), default=0)
            case Call(name) if name in _KEEP_DATES:
                return max(map(self._net_dates, written.parts), default=0)
        return 0

    def _compared(self, side: Expr, other: Expr) -> Expr:
        """One side of a comparison, in the terms of the other."""
        span = side.span
        if isinstance(side, Level) and _is(other, "weekday") and self._brings("weekday"):
            spellings = {each[:size].casefold(): k for k, each in enumerate(_WEEKDAYS) for size in (3, None)}
            if side.name.casefold() not in spellings:
                raise ModelError(f"{span.text[:60]} is no weekday.", span, hint=suggest(side.name, _WEEKDAYS, "days"))
            return Number(float(spellings[side.name.casefold()]), span=span)
        if not self.is_date(other):
            return side
        if _is(side, "t"):
            return Name("date", span=span) if self._brings("date") else _computed(span, side, "*", "dt")
        if isinstance(side, Level) and (day := date_from(side.name, span)):
            return Date(day, span=span)
        if isinstance(side, Level) or (literal(side) is not None and self.is_today(other)):
            hint = "Write a date as year, month and day, such as `2020-03-23`; or count days, as in `start + 22`."
            raise ModelError(f"`{other.span.text[:60]}` is a date, but `{span.text[:60]}` is not.", span, hint=hint)
        return _with_t_in_days(side)

    def _reading(self, name: str, span: Span) -> Expr:
        if name == "date":
            return _computed(span, _today(span), "-", START_DATE)
        day = _computed(span, _today(span), "+", self.origin.toordinal() - 1)  # from Monday 1 January of the year 1
        if name == "weekday":
            return _computed(span, day, "%", 7)
        # Take off whole spans of 400, 100, 4 and 1 years. The last of each four centuries, or years, has a day more.
        for cycle, ordinary in (146_097, 36_524), (1_461, 365):
            day = _computed(span, day, "%", cycle)
            passed = Call("minimum", (_computed(span, day, "//", ordinary), Number(3.0, span=span)), span=span)
            day = _computed(span, day, "-", _computed(span, passed, "*", ordinary))
        return _computed(span, day, "+", 1)


def _is(written: Expr, name: str) -> bool:
    return isinstance(written, Name) and written.name == name


def _with_t_in_days(written: Expr) -> Expr:
    """For what stands beside a date. A `t` that is multiplied or divided is left as it is."""
    match written:
        case Name("t"):
            return _computed(written.span, written, "*", "dt")
        case Chain(_, ("+" | "-", *_)) | Call("minimum" | "maximum" | "clip"):
            return written.with_parts([_with_t_in_days(part) for part in written.parts])
    return written


def _today(span: Span) -> Expr:
    """The whole days since the `start` in the text."""
    return Call("floor", (_computed(span, _computed(span, "t", "*", "dt"), "+", START_DATE),), span=span)


def _computed(span: Span, left: Expr | str | float, operator: Operator, right: Expr | str | float) -> Chain:
    def written(x: Expr | str | float) -> Expr:
        return x if isinstance(x, Expr) else Name(x, span=span) if isinstance(x, str) else Number(float(x), span=span)

    return Chain((written(left), written(right)), (operator,), span=span)
