"""Observed draws in any world, on the noise that would have given the observations in the factual one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..engine.constructs.abduction import redrawn
from ..engine.constructs.recall import recalled
from ..engine.ir.nodes import Node
from ..engine.lowering.lowering import Lowering
from ..language import PERSON, POPULATION, Expr, System
from ..language.nodes import Draw, Formula, branches
from ..language.tree import rewrite
from .observation import NUMBER, ObservedDraw, with_arguments

__all__ = ["on_observed_noise"]


def on_observed_noise(system: System, observed: Sequence[ObservedDraw]) -> System:
    """A draw is known by its stream, which a replacement of its equation keeps, as does a copy in another world."""
    owners = {
        way.stream: each
        for each in observed
        for equation in each.variable.equations
        for way in branches(equation)
        if isinstance(way, Draw)
    }

    def change(node: Expr) -> Expr:
        if isinstance(node, Draw) and node.stream in owners:
            return Formula(partial(_redrawn, owners[node.stream]), (node,), span=node.span, type=node.type)
        return node

    return replace(system, variables={name: each.rewritten(change) for name, each in system.variables.items()})


def _redrawn(observed: ObservedDraw, lowering: Lowering, formula: Formula) -> Node:
    (new,), m = formula.arguments, lowering.m
    assert isinstance(new, Draw)
    at_start = lowering.at_start or not observed.variable.step
    if not (equation := observed.equation(at_start)):
        return lowering.lower(new)
    group = recalled(lowering, observed.group, PERSON, m.false) if observed.is_grouped else m.false
    place = (m.false if at_start else lowering.now) * len(observed.labels) + group

    def held(value: Node) -> Expr:
        return Formula(lambda *_: value, span=new.span, type=NUMBER._replace(domain=value.domain))

    def factual(argument: Expr) -> Expr:
        return held(recalled(lowering, observed.arguments[argument, at_start], POPULATION, place))

    def in_this_worlds_groups(node: Expr) -> Expr:
        is_grouped = isinstance(node, Draw) and isinstance(node.per, Expr) and isinstance(new.per, Expr)
        return replace(node, per=new.per) if is_grouped and isinstance(node, Draw) else node

    old = with_arguments(equation, factual)
    x, unchanged = recalled(lowering, observed.evidence, POPULATION, place), _is_unchanged(lowering, new, old)
    # Inferring noise is slow, and there is none to infer where the evidence is missing.
    arguments = new, rewrite(old, in_this_worlds_groups), held(m.select(unchanged, m.nan, x))
    is_seen = m.both(unchanged, m.negation(m.is_missing(x)))
    return m.select(is_seen, x, redrawn(lowering, replace(formula, arguments=arguments)))


def _is_unchanged(lowering: Lowering, new: Draw, old: Expr) -> Node:
    m = lowering.m
    if not isinstance(old, Draw) or (old.distribution, old.labels, old.per) != (new.distribution, new.labels, new.per):
        return m.false
    pairs = zip(old.values, new.values, strict=True)
    return m.holds(m.all_of(m.equal(lowering.lower(before), lowering.lower(now)) for before, now in pairs))
