"""Draws: keyed noise, the checks of a distribution's arguments, and its quantile."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...distributions import ARRAYS, CATEGORICALS, DISTRIBUTIONS, Range
from ...language import Expr
from ...language.constants import literal
from ...language.domains import POPULATION, Domain
from ...language.nodes import Draw, Episode, Sample
from ...language.structures import Layer
from ..ir.arguments import Stream
from ..ir.nodes import Node
from ..ir.stages import escaped
from ..layers.membership import group_key
from ..lowering.lowering import Lowering

__all__ = ["Noise", "draw", "lower_draw", "on_noise_of", "person_noise", "require_range"]

_BOUND = Range(-np.inf, np.inf, "a number", "For someone who has no bound, make it infinite: `1/0` or `-1/0`.")
_MOST_SHOWN = 20
_MOST_EXACT_LABEL = 2**24  # in single precision


class Noise(NamedTuple):
    """Everything in a draw's key but its stream."""

    lowering: Lowering
    who: Node
    when: Node
    replicate: Node
    suffix: str = ""
    through: Callable[[str, Node, Node | None], Node] | None = None  # notes or replaces each uniform

    def uniform(self, stream: str, remaining: Node | None = None) -> Node:
        """If it redraws a time, `remaining` is the chance that the first draw had of lasting until now."""
        fresh = self.lowering.m.make("uniform", self.who, self.when, self.replicate, extra=Stream(stream + self.suffix))
        return self.through(stream, fresh, remaining) if self.through else fresh

    def race(self, streams: Sequence[str], slowness: Sequence[float], labels: Sequence[float]) -> Node:
        """What `Categorical.draw` gives for constant weights, in one kernel."""
        keys, numbers = [Stream(stream + self.suffix) for stream in streams], np.array([slowness, labels], np.float64)
        (table,) = self.lowering.builder.tables(
            ("race", *keys, numbers.tobytes()), ["race"], _race_table, keys, numbers
        )
        return self.lowering.m.make("race", self.who, self.when, self.replicate, extra=table)


def _race_table(keys: list[int], numbers: np.ndarray) -> list[np.ndarray]:
    """The number of levels, and then each one's key, slowness and label."""
    return [np.append(len(keys), np.vstack([keys, numbers.view(np.int64)]).T)]


def person_noise(lowering: Lowering, when: Node, suffix: str = "") -> Noise:
    return Noise(lowering, lowering.person_key, when, lowering.noise_replicate, suffix)


def lower_draw(lowering: Lowering, expr: Draw) -> Node:
    return draw(lowering, expr, person_noise(lowering, lowering.now if expr.each_step else lowering.m.false))


def draw(
    lowering: Lowering,
    expr: Draw,
    noise: Noise,
    argument: Callable[[Expr], Node] | None = None,
    at_least: Node | None = None,
) -> Node:
    """A draw on `noise`, or on its group's. `argument` lowers each argument, if not as usual."""
    m, name = lowering.m, expr.distribution
    on_noise = on_noise_of(lowering, expr.per, noise)

    def uniform(stream: str, remaining: Node | None = None) -> Node:
        return on_noise(lambda own: own.uniform(stream, remaining))

    exprs = expr.arguments
    values = {label: _argument(lowering, each, argument or lowering.lower) for label, each in exprs.items()}
    if categorical := CATEGORICALS.get(name):
        for level, weight in values.items():
            require_range(lowering, weight, categorical.weight, exprs[level], f"The weight of `{level}`")
        _require_relations(lowering, expr, categorical.relations(m, *values.values()), values)
        levels = [lowering.codes([level])[0] if isinstance(level, str) else level for level in values]
        streams, fixed = [f"{expr.stream} = {level}" for level in values], [*map(m.literal, values.values())]
        if None not in fixed and all(abs(level) <= _MOST_EXACT_LABEL and level % 1 == 0 for level in levels):
            with np.errstate(all="ignore"):
                slowness = categorical.slowness(ARRAYS, fixed)
            return on_noise(lambda own: own.race(streams, slowness, levels))
        return categorical.draw(m, [*map(uniform, streams)], [*values.values()], [*map(m.constant, levels)])
    distribution = DISTRIBUTIONS[name]
    arguments = distribution.bind(m, values)
    for label, value in values.items():
        allowed = distribution.ranges.get(label.partition("[")[0], _BOUND)
        require_range(lowering, value, allowed, exprs[label], f"`{label}` of `{name}`")
    relations = distribution.relations(m, *arguments)
    lower, upper, remaining = values.get("lower"), values.get("upper"), None
    if at_least:
        whole = distribution.tails(m, arguments, lower, upper)[1]
        lower = m.maximum(lower, at_least) if lower else at_least
        remaining = distribution.tails(m, arguments, lower, upper)[1] / whole
    u = uniform(expr.stream, remaining)
    if lower or upper:
        inside = distribution.tails(m, arguments, lower, upper)[1]
        relations["the bounds must leave some values possible"] = m.less(0, inside)
    _require_relations(lowering, expr, relations, values)
    if lower or upper:
        return distribution.truncated_draw(m, u, arguments, lower, upper)
    return distribution.draw(m, u, *arguments)


def require_range(lowering: Lowering, value: Node, allowed: Range, expr: Expr, what: str) -> None:
    message = f"{escaped(what)} must be {allowed}, but it is {{}}."
    lowering.require(allowed.holds(lowering.m, value), expr.span, message, [value], allowed.hint)


def _argument(lowering: Lowering, expr: Expr, lower: Callable[[Expr], Node]) -> Node:
    node = lowering.lower(expr) if isinstance(expr, Sample) else lower(expr)
    if node.op == "constant" and literal(expr) is None:  # an intervention could make it vary
        return lowering.m.load(lowering.builder.column(node))
    return node


def _require_relations(lowering: Lowering, expr: Draw, relations: dict[str, Node], values: dict[str, Node]) -> None:
    shown = dict(list(values.items())[:_MOST_SHOWN])
    listed = ", ".join([*(f"{escaped(str(label))}={{}}" for label in shown), *["and more"] * (shown != values)])
    for words, condition in relations.items():
        message = f"In `{expr.distribution}`, {words}, but the arguments are {listed}."
        lowering.require(condition, expr.span, message, shown.values(), "Change the arguments.")


def on_noise_of(
    lowering: Lowering, per: Domain | Layer | Episode, noise: Noise
) -> Callable[[Callable[[Noise], Node]], Node]:
    """Applies a function to the noise that a draw's `per` calls for."""
    m = lowering.m
    if isinstance(per, Layer):
        key, has_group = group_key(lowering, per)
        shared = noise._replace(who=key, suffix=f"{noise.suffix} per group")
        return lambda use: m.select(has_group, use(shared), use(noise))
    if per == POPULATION:
        noise = noise._replace(who=m.false, suffix=f"{noise.suffix} per population")
    elif isinstance(per, Episode):
        episodes = lowering.episodes[per.state.name]
        noise = noise._replace(when=episodes.key, replicate=episodes.replicate, suffix=" per episode")
    return lambda use: use(noise)
