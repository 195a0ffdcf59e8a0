"""`count`, `sum`, `mean`, `min`, `max` and `any`, over the population or a person's contacts."""

import math
from functools import partial

import numpy as np

from ...kernels.tape import reductions
from ...kernels.tape.reductions import COMMON, MAX, MIN, SUM
from ...language.domains import PERSON, POPULATION
from ...language.nodes import Aggregate, Reduction
from ..ir.arguments import Arg
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.sizes import REPLICATES
from ..ir.stages import Reach
from ..layers.connections import is_count
from ..layers.membership import over_layer
from ..lowering.lowering import Lowering

__all__ = ["lower_aggregate", "over_population", "population_mean"]


def lower_aggregate(lowering: Lowering, expr: Aggregate) -> Node:
    m, kind = lowering.m, expr.how

    def members() -> tuple[Node, Node]:
        among = lowering.lower(expr.among)
        with lowering.only_if(among):
            return lowering.lower(expr.operand), among

    (value, among), checks = lowering.collecting(members)
    default = lowering.lower(expr.default)
    if expr.layer:
        total = partial(over_layer, lowering, expr.layer, expr.per is not None)
    else:
        total = partial(over_population, lowering)
    for check in checks:
        if check.condition.pairwise:  # it is a person who fails, through one of their pairs
            fails = m.negation(check.condition)
            shown = tuple(total(MAX, m.select(fails, each, -math.inf)) for each in check.shown)
            check = check._replace(condition=m.negation(total(SUM, fails)), shown=shown)
        lowering.insist(check)
    if kind in (Reduction.MIN, Reduction.MAX):
        how, nobody = (MIN, math.inf) if kind == Reduction.MIN else (MAX, -math.inf)
        result = total(how, m.select(among, value, nobody))
    elif kind in (Reduction.COUNT, Reduction.ANY) or expr.operand.type.two_valued:
        result = total(SUM, m.both(m.holds(value), among))
        unknown = total(SUM, m.both(m.is_missing(value), among)) if expr.operand.type.missing else m.false
        if kind == Reduction.ANY:
            return m.either(m.less(0, result), m.select(unknown, m.nan, 0))
        result = m.select(unknown, m.nan, result)
    else:
        result = total(SUM, m.select(among, value, 0))
    if kind in (Reduction.COUNT, Reduction.SUM):
        return result
    size = total(SUM, among)
    return m.select(size, result / size if kind == Reduction.MEAN else result, default)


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
