"""`count`, `sum`, `mean`, `min`, `max` and `any`, over the population or a person's contacts."""

import math
from functools import partial

import numpy as np

from ...kernels.tape import reductions
from ...kernels.tape.reductions import COMMON, MAX, MIN, SUM
from ...language import Expr
from ...language.domains import PERSON, POPULATION
from ..ir.arguments import Arg
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.sizes import REPLICATES
from ..ir.stages import Reach
from ..layers.membership import over_layer
from ..layers.structure import is_count
from ..lowering.lowering import Lowering

__all__ = ["lower_aggregate", "over_population", "population_mean"]


def lower_aggregate(lowering: Lowering, expr: Expr) -> Node:
    m, kind, scope = lowering.m, expr.value.kind, expr.value.scope

    def members() -> tuple[Node, Node]:
        among = lowering.lower(expr.args[1])
        with lowering.only_if(among):
            return lowering.lower(expr.args[0]), among

    (value, among), checks = lowering.collecting(members)
    default = lowering.lower(expr.args[2])
    if scope == "population":
        total = partial(over_population, lowering)
    else:
        total = partial(over_layer, lowering, expr.args[3], scope == "per")
    for check in checks:
        if check.condition.pairwise:  # it is a person who fails, through one of their pairs
            fails = m.negation(check.condition)
            shown = tuple(total(MAX, m.select(fails, each, -math.inf)) for each in check.shown)
            check = check._replace(condition=m.negation(total(SUM, fails)), shown=shown)
        lowering.insist(check)
    if kind in ("min", "max"):
        how, nobody = (MIN, math.inf) if kind == "min" else (MAX, -math.inf)
        result = total(how, m.select(among, value, nobody))
    elif kind in ("count", "any") or expr.args[0].type.two_valued:
        result = total(SUM, m.both(m.holds(value), among))
        unknown = total(SUM, m.both(m.is_missing(value), among)) if expr.args[0].type.missing else m.false
        if kind == "any":
            return m.either(m.less(0, result), m.select(unknown, m.nan, 0))
        result = m.select(unknown, m.nan, result)
    else:
        result = total(SUM, m.select(among, value, 0))
    if kind in ("count", "sum"):
        return result
    size = total(SUM, among)
    return m.select(size, result / size if kind == "mean" else result, default)


def population_mean(lowering: Lowering, value: Node) -> Node:
    """Exact if all values are the same, as when an idle `where` has given each person a population's value."""
    m, mean = lowering.m, over_population(lowering, SUM, value) / lowering.provided("n")
    if is_count(SUM, value):
        return mean
    common = over_population(lowering, COMMON, value)
    return m.select(m.is_missing(common), mean, common)


def over_population(lowering: Lowering, how: int, value: Node) -> Node:
    """The sum, least, greatest or common value of everyone's, for each replicate."""
    builder, counts = lowering.builder, is_count(how, value)
    if counts and value.domain == POPULATION:
        return value * lowering.provided("n")

    def make() -> Column:
        out = Column(
            "aggregate", np.float64, POPULATION, varying=value.varying, missing=not counts, volatile=value.varying
        )
        rest: tuple[object, ...]
        if counts:
            kernel, rest = reductions.count_marked, (builder.mask(value), REPLICATES)
        else:
            kernel, rest = reductions.reduce_values, (builder.column(value, PERSON, np.float64), REPLICATES, how)
        builder.call(kernel, Arg.PART, out, *rest, writes=[out], reach=Reach.SERIAL)
        return out

    return lowering.m.load(builder.once(("population", how, value), value.varying, make))
