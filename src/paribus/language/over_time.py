"""The calls that look at earlier steps: running summaries and their windows, `lag`, `took` and `source`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import ModelError, Span, suggest
from .constants import LAG, WINDOW, check_range, literal
from .context import Context, require_time
from .domains import Domain
from .nodes import (
    START,
    And,
    Builtin,
    BuiltinName,
    Cause,
    Chain,
    Comparison,
    Episode,
    Integral,
    Lag,
    Level,
    Missing,
    Number,
    Or,
    Read,
    Summary,
    SummaryKind,
    Tracing,
    Truth,
    Window,
    reads,
)
from .signatures import OVER_TIME, match_arguments
from .system import Role, Variable, reachable
from .tree import Expr
from .turnover import BIRTHS, GONE, LEAVING, turnover_word
from .written import Call, Index, Move, Name

if TYPE_CHECKING:
    from .resolve import Resolver

__all__ = ["TimeResolver", "without_circular_lags"]


class TimeResolver:
    """Each call becomes a read of a hidden variable, which has a value from step 0 on."""

    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self.has_computed_lag = self.has_source = False

    def call(self, call: Call, context: Context) -> Expr:
        require_time(call.span, context)
        found, span = match_arguments(call, OVER_TIME[call.name]), call.span
        context = replace(context.covering(context.kind), role=Role.VARYING)
        kind = context.kind
        if call.name == "took":
            return self._took(found["transition"], span, context)
        if "transition" in found:
            return self._source(found["transition"], found.get("of"), span, context)
        operand = self._resolver.expression(found["x"], context)
        if call.name == "lag":
            return self._lag(operand, found, span, context)
        if call.name == "integral":
            discount = self._resolver.expression(found.get("discount", Number(0.0, span=span)), context)
            name = self._resolver.hidden_name((SummaryKind.INTEGRAL, operand, discount, kind), span.text)
            return self._kept(Integral(SummaryKind.INTEGRAL, operand, name, discount, span=span), kind)
        if call.name == "duration":
            changed = self._accumulated(SummaryKind.LAST_CHANGE, self._stored(operand, kind), span, kind)
            steps = Chain((Builtin(BuiltinName.T, span=span), changed), ("-",), span=span)
            return Chain((steps, Builtin(BuiltinName.DT, span=span)), ("*",), span=span)
        last = self._resolver.expression(found["last"], context) if "last" in found else None
        return self._accumulated(SummaryKind(call.name), operand, span, kind, last)

    def _accumulated(self, how: SummaryKind, operand: Expr, span: Span, kind: Domain, last: Expr | None = None) -> Read:
        name = self._resolver.hidden_name((how, operand, last, kind), span.text)
        summary = Summary(how, operand, name, span=span)
        if last:
            check_range(last, "`last`", WINDOW)
            summary = Window(how, operand, name, last, span=span)
        return self._kept(summary, kind)

    def _kept(self, summary: Summary, kind: Domain) -> Read:
        name, span = summary.name, summary.span
        self._resolver.hidden[name] = Variable(name, Role.VARYING, span, summary, summary, hidden=True, owner=kind)
        return Read(name, span=span)

    def _hidden(self, span: Span, kind: Domain, start: Expr | None, step: Expr, otherwise: Expr | None = None) -> Read:
        name = self._resolver.hidden_name((start, step, otherwise, kind), span.text)
        variable = Variable(
            name, Role.VARYING, span, start, step, hidden=True, start_if_undefined=otherwise, owner=kind
        )
        self._resolver.hidden[name] = variable
        return Read(name, span=span)

    def _stored(self, value: Expr, kind: Domain) -> Read:
        """A variable that holds a value, so that its past can be read."""
        if isinstance(value, Read) and not value.lag:
            return value
        return self._hidden(value.span, kind, None, value)

    def _lag(self, operand: Expr, found: Mapping[str, Expr], span: Span, context: Context) -> Expr:
        steps = self._resolver.expression(found["steps"], context)
        check_range(steps, "A lag", LAG)
        if "before" in found:
            before = self._resolver.expression(found["before"], replace(context, role=Role.BASELINE))
            now = self._hidden(operand.span, context.kind, None, operand, otherwise=before)
        else:
            now = self._hidden(operand.span, context.kind, None, operand)
            before = replace(now, lag=START)
        if (fixed := literal(steps)) is not None:
            if not round(fixed):
                return now
            lag = Lag(replace(now, lag=round(fixed)), steps, before, None, span=span)
        else:
            self.has_computed_lag = True
            steps = self._stored(steps, context.kind) if any(read.lag > 0 for read in reads(steps)) else steps
            lag = Lag(replace(now, lag=1), steps, before, now, span=span)
        return self._hidden(span, context.kind, lag, lag)

    def _took(self, move: Expr, span: Span, context: Context) -> Read:
        if isinstance(move, Name) and move.name in ("birth", "leave"):
            return self._took_turn(move, context.kind)
        if not isinstance(move, Move):
            raise ModelError("`took` needs a transition.", move.span, hint="Write `took(state: S -> I)`.")
        name = self._check_move(move, context.kind)
        now = self._resolver.expression(Index(context.kind.bare(name), (Name("t", span=span),), span=span), context)
        tests = []
        for origin in move.origins:
            test: list[Expr] = [Comparison(Read(name, 1, span=span), "==", origin, span=span)]
            test.append(Comparison(now, "==", move.destination, span=span))
            if origin == move.destination:  # the state stays the same, but a new stay begins
                stay = self._stored(Episode(Read(name, span=span), span=span), context.kind)
                test.append(Comparison(stay, "!=", replace(stay, lag=1), span=span))
            tests.append(And(tuple(test), span=span))
        return self._after_start(tests, span, context.kind)

    def _source(self, move: Expr, of: Expr | None, span: Span, context: Context) -> Read:
        if not isinstance(move, Move):
            raise ModelError("`source` needs a transition.", move.span, hint="Write `source(state: S -> I)`.")
        causes, end, machine = [], move.destination.name, self._check_move(move, context.kind)
        kind = self._resolver.kinds.required(of) if of else context.kind
        for origin in sorted(move.origins, key=lambda each: each.name):
            took = self._took(replace(move, origins=(origin,)), span, context)
            number, arrow = (
                self._accumulated(SummaryKind.TOTAL, took, span, context.kind),
                f"{machine}: {origin.name} -> {end}",
            )
            cause = Cause(Read(machine, span=span), origin.name, end, arrow, took, number, span=span)
            causes.append(replace(cause, of=kind, ignores_others=bool(of)))
        name = self._resolver.hidden_name(tuple(causes), span.text)
        step = Tracing(name, tuple(causes), span=span)
        self._resolver.hidden[name] = Variable(
            name, Role.VARYING, span, Missing(span=span), step, hidden=True, owner=context.kind
        )
        self.has_source = True
        return Read(name, span=span)

    def _took_turn(self, word: Name, kind: Domain) -> Read:
        span, declared = word.span, self._resolver.declarations.variables
        words = [BIRTHS] if word.name == "birth" else LEAVING.values()
        names = [name for name, each in declared.items() if turnover_word(name) in words and each.first.owner == kind]
        if not names:
            raise ModelError(
                f"The model has no `{word.name}` line.", span, hint=f"Add one: `{word.name} at rate 0.01`."
            )
        if word.name == "birth":
            tests = [Comparison(Read(name, span=span), ">", Number(0.0, span=span), span=span) for name in names]
        else:
            tests = [Comparison(Read(name, span=span), "==", Level(GONE, span=span), span=span) for name in names]
        return self._after_start(tests, span, kind)

    def _after_start(self, tests: Sequence[Expr], span: Span, kind: Domain) -> Read:
        """Whether any of the tests holds, which none does at the start."""
        return self._hidden(
            span, kind, Truth(False, span=span), tests[0] if len(tests) == 1 else Or(tuple(tests), span=span)
        )

    def _check_move(self, move: Move, kind: Domain) -> str:
        """The full name of its variable."""
        machines, name = self._resolver.machines(kind), move.name.removeprefix(f"{kind.name}.")
        if name not in machines:
            hint = suggest(move.name, machines, "variables with transitions")
            raise ModelError(f"`{move.name}` is not a variable with transitions.", move.span, hint=hint)
        arrows = {
            (route.origin, end): f"{route.origin} -> {end}"
            for route in machines[name].exits
            for end in route.destinations
        }
        for origin in move.origins:
            if (origin.name, move.destination.name) not in arrows:
                arrow = f"{origin.name} -> {move.destination.name}"
                hint = suggest(arrow, arrows.values(), f"transitions of `{move.name}`")
                raise ModelError(f"`{move.name}` has no transition `{arrow}`.", move.span, hint=hint)
        return kind.own(name)


def without_circular_lags(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """A lag that feeds back on what it reads cannot be 0, so it needs no value from the same step."""
    result = dict(variables)

    def in_a_step(name: str) -> list[str]:
        return [read.name for read in reads(result[name].step, on_entry=False) if read.lag == 0]

    def at_the_start(name: str) -> list[str]:
        return [read.name for read in reads(result[name].start, on_entry=False) if read.lag in (0, START)]

    for name, variable in variables.items():
        if not isinstance(lag := variable.step, Lag) or not lag.now:
            continue
        if any(name in reachable([lag.now.name], needs) for needs in (in_a_step, at_the_start)):
            later = replace(lag, now=None)
            result[name] = replace(variable, start=later, step=later)
    return result
