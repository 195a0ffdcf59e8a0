"""The log density of a value under an equation: what `fit`, counterfactuals and the particle filter all weigh by."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

from ...distributions import CATEGORICALS, REAL, Distribution, Range
from ...language import Expr, Kind
from ...language.nodes import Draw, Function, If, TwoValued
from ..ir.nodes import Node, Nodes

__all__ = ["LOG_WIDTH", "SAME", "BoundDraw", "Density", "alternatives", "level_of"]

SAME = 1e-6  # a number that is computed, and not drawn, may have been rounded by this share in a file

# Where a density competes with a probability, it stands for an interval so narrow that the probability outweighs it.
LOG_WIDTH = -200.0


class BoundDraw(NamedTuple):
    """A draw of a number, with the values of its arguments."""

    m: Nodes
    family: Distribution
    arguments: list[Any]
    lower: Node | None
    upper: Node | None

    @classmethod
    def of(cls, m: Nodes, draw: Draw, values: Mapping[str, Node]) -> "BoundDraw":
        assert draw.family
        lower, upper = draw.family.bounds(m, values.get("lower"), values.get("upper"))
        return cls(m, draw.family, draw.family.bind(m, values), lower, upper)

    @property
    def is_truncated(self) -> bool:
        return bool(self.lower or self.upper)

    def log_density(self, x: Node) -> Node:
        """For a count, the log probability."""
        m, result = self.m, self.family.log_density(self.m, x, *self.arguments)
        if not self.is_truncated:
            return result
        allowed = m.within(x, self.lower or -math.inf, self.upper or math.inf)
        return m.select(allowed, result - m.log(self.inside()), -math.inf)

    def log_beyond(self, x: Node) -> Node:
        """The log of the probability of more than `x`."""
        m = self.m
        if self.family.values != "real":
            x = m.floor(x) + 1
        elif self.family.has_atoms:
            x = x + (m.absolute(x) * 2.0**-48 + 1e-300)
        return m.log(self.inside(x)) - m.log(self.inside()) if self.is_truncated else m.log(self.inside(x))

    def inside(self, at_least: Node | None = None) -> Node:
        """The probability, before truncation, of the values that the bounds allow, from `at_least` on."""
        m, family = self.m, self.family
        lower = m.maximum(self.lower, at_least) if self.lower and at_least else self.lower or at_least
        if self.upper:
            return m.maximum(family.tails(m, self.arguments, lower, self.upper)[1], 0.0)
        if lower:  # as `tails` would give, with fewer derivatives
            return family.survival(m, family.just_below(m, family.bounds(m, lower, None)[0]), *self.arguments)
        return m.true


class Density:
    """Log densities, as nodes. `value` gives the node of a part of an equation, and `code` the number of a level.

    A result is minus infinity for a value that cannot occur. It is missing where a condition or an argument is
    missing or out of range.
    """

    def __init__(self, m: Nodes, value: Callable[[Expr], Node], code: Callable[[str], float]) -> None:
        self.m, self.value, self._code = m, value, code

    def of(self, equation: Expr, x: Node, log_width: Node | None = None) -> Node:
        """`log_width` is added to each density, but not to a probability. See `LOG_WIDTH`."""
        m, result = self.m, self.m.nan
        for applies, branch in alternatives(m, self.value, equation):
            result = m.select(applies, self.of_branch(branch, x, applies, log_width), result)
        return result

    def competing_width(self, equation: Expr, x: Node) -> Node | None:
        """The `log_width` for an equation whose branch is not known: 0, but where a branch gives `x` a probability."""
        m, branches = self.m, [branch for _, branch in alternatives(self.m, self.value, equation)]
        exact = [each for each in branches if not (isinstance(each, Draw) and each.is_continuous)]
        if len(exact) in (0, len(branches)):
            return None
        is_atom = m.any_of(m.holds(m.less(-math.inf, self.of_branch(each, x, m.false, None))) for each in exact)
        return m.select(is_atom, LOG_WIDTH, 0.0)

    def of_branch(self, branch: Expr, x: Node, applies: Node, log_width: Node | None) -> Node:
        """For the rows to which a branch `applies`. If it draws nothing, a missing `x` is no evidence against it."""
        m = self.m
        if not isinstance(branch, Draw):
            is_whole = branch.type.kind not in (Kind.REAL, Kind.UNKNOWN)
            return m.select(m.is_missing(x), 0.0, self._at_point(self.value(branch), x, is_whole))
        if scores := self._scores(branch):
            result = self._of_scores(scores, x)
        elif not branch.family:
            chances, valid = self.chances(branch)
            chosen = [(m.equal(x, level_of(self._code, level)), chance) for level, chance in chances.items()]
            result = m.select(valid, m.log(self._first(chosen, 0.0)), math.nan)
        else:
            bound, valid = self.bound(branch)
            result = bound.log_density(x) + log_width if log_width and branch.is_continuous else bound.log_density(x)
            result = m.select(valid, self.unless_spreadless(bound, x, result), math.nan)
        return m.select(m.is_missing(x), math.nan, result)

    def argument(self, expr: Expr, allowed: Range) -> Node:
        """The node of a draw's argument, which must be in a range."""
        return self.value(expr)

    def bound(self, draw: Draw) -> tuple[BoundDraw, Node]:
        """A draw of a number, and whether its arguments are valid."""
        assert draw.family
        m, values, checks = self.m, {}, []
        for label, expr in draw.arguments.items():
            allowed = draw.family.ranges.get(label.partition("[")[0])
            values[label] = self.argument(expr, allowed) if allowed else self.value(expr)
            checks += [allowed.holds(m, values[label])] if allowed else []
        bound = BoundDraw.of(m, draw, values)
        checks.append(m.less(0.0, bound.inside()))
        return bound, m.all_of([*checks, *draw.family.relations(m, *bound.arguments).values()])

    def chances(self, draw: Draw) -> tuple[dict[Any, Node], Node]:
        """The probability of each level of a categorical draw, and whether its weights are valid."""
        m, family = self.m, CATEGORICALS[draw.distribution]
        weights = [self.argument(each, family.weight) for each in draw.values]
        checks = [*(family.weight.holds(m, each) for each in weights), *family.relations(m, *weights).values()]
        return dict(zip(draw.labels, family.probabilities(m, weights), strict=True)), m.all_of(checks)

    def unless_spreadless(self, bound: BoundDraw, x: Node, log_density: Node) -> Node:
        """A draw with no spread, such as `Normal(3, 0)`, is as good as a fixed value."""
        m, widened = self.m, bound.family.widened(self.m, *bound.arguments)
        changed = [m.equal(*pair) for pair in zip(bound.arguments, widened, strict=True) if pair[0] is not pair[1]]
        if (has_spread := m.all_of(changed)) is m.true:
            return log_density
        point = bound.family.quantile(m, m.constant(0.5), m.constant(0.5), *bound.arguments)
        return m.select(has_spread, log_density, self._at_point(point, x))

    def _at_point(self, point: Node, x: Node, is_whole: bool = False) -> Node:
        m = self.m
        leeway = SAME * m.minimum(m.absolute(point), m.absolute(x)) + 1e-12
        is_close = m.at_most(m.absolute(point - x), m.minimum(leeway, 0.01) if is_whole else leeway)
        return m.select(m.holds(m.either(m.equal(point, x), is_close)), 0.0, -math.inf)

    def _scores(self, draw: Draw) -> dict[Any, Node]:
        """The log odds of each level, if the draw is written in them: its probabilities might round to 1."""
        match draw:
            case Draw(distribution="Softmax"):
                allowed = CATEGORICALS["Softmax"].weight
                return {level: self.argument(each, allowed) for level, each in draw.arguments.items()}
            case Draw(distribution="Bernoulli", values=(Function(name="expit", arguments=(log_odds,)),)):
                return {0.0: self.m.false, 1.0: self.argument(log_odds, REAL)}
        return {}

    def _of_scores(self, scores: Mapping[Any, Node], x: Node) -> Node:
        m = self.m
        chosen = [m.equal(x, level_of(self._code, level)) for level in scores]
        first, *others = scores.values()
        if len(others) == 1:
            odds = others[0] if first is m.false else others[0] - first
            return m.select(m.any_of(chosen), m.log(m.expit(odds * (chosen[1] - chosen[0]))), -math.inf)
        shift = m.floor(reduce(m.maximum, scores.values()))  # whole, so that it has no derivative
        gaps = [each - shift for each in scores.values()]
        own = self._first(list(zip(chosen, gaps, strict=True))[1:], gaps[0])
        return m.select(m.any_of(chosen), own - m.log(reduce(m.add, map(m.exp, gaps))), -math.inf)

    def _first(self, choices: list[tuple[Node, Node]], otherwise: Any) -> Node:
        for condition, value in reversed(choices):
            otherwise = self.m.select(condition, value, otherwise)
        return otherwise


def alternatives(
    m: Nodes, value: Callable[[Expr], Node], equation: Expr, applies: Node | None = None
) -> Iterator[tuple[Node, Expr]]:
    """The branches of an equation, each with the condition under which it is taken."""
    applies = applies or m.true
    match equation:
        case TwoValued(operand):
            yield from alternatives(m, value, operand, applies)
        case If(condition, then, otherwise):
            holds = value(condition)
            yield from alternatives(m, value, then, m.both(applies, m.holds(holds)))
            yield from alternatives(m, value, otherwise, m.both(applies, m.holds(m.negation(holds))))
        case _:
            yield applies, equation


def level_of(code: Callable[[str], float], level: str | float) -> float:
    """The number that stands for a level, which may be a number itself."""
    return code(level) if isinstance(level, str) else level
