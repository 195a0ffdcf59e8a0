"""Which of a model's parameters make sense only as whole numbers, and so must be varied in steps of one."""

from collections import Counter
from collections.abc import Iterator

from ..distributions import DISTRIBUTIONS
from ..language import Expr, Kind, System
from ..language.constants import literal
from ..language.syntax import walk
from ..model import Model

__all__ = ["whole_parameters"]

_KEEP_FRACTIONS = "abs", "clip", "minimum", "maximum"


def whole_parameters(simulator: object) -> set[str]:
    """Those whose default is whole, and with which a fraction would stop the run or never match.

    >>> sorted(whole_parameters(Model("param k = 3\\nparam rate = 2\\ny ~ Binomial(k + 1, 1 - exp(-rate))")))
    ['k', 'n', 'steps']
    """
    if not isinstance(simulator, Model):
        return set()
    system = simulator.system
    equations = [each for variable in system.variables.values() for each in variable.equations]
    nodes = [node for each in equations for node in walk(each)]
    found = _parameters([leaf for node in nodes for each in _counts(node) for leaf in _leaves(each, system)])
    uses = Counter(node.value.name for node in nodes if node.op == "read")
    for node in nodes:
        if node.op in ("==", "!="):
            found |= _matched(node, system)
            for side, other in (node.args, node.args[::-1]):
                if side.op == "read" and literal(other) is not None:
                    uses[side.value.name] -= 1
    found |= {name for name, left in uses.items() if not left}  # it only picks a branch, as in `strategy == 2`
    numbers = [name for name in found & system.defaults.keys() if system.variables[name].type.kind != Kind.TRUTH]
    return {"n", "steps", *(name for name in numbers if system.defaults[name].is_integer())}


def _counts(node: Expr) -> Iterator[Expr]:
    """The arguments that must be whole, or match a table's keys."""
    if node.op == "draw" and (family := DISTRIBUTIONS.get(node.value.distribution)):
        for label, argument in zip(node.value.arguments, node.args, strict=False):
            if label in family.ranges and family.ranges[label].whole:
                yield argument
    elif node.op == "structure":
        yield from (each for label, each in zip(node.value.arguments, node.args, strict=False) if label == "size")
    elif node.op == "lookup":
        yield from node.args


def _matched(test: Expr, system: System) -> set[str]:
    """The parameters that are held against a count, as in `t == start` or `t % period == 0`; not `beta*k == 0`."""
    remainder = any(side.op == "chain" and "%" in side.value for side in test.args)
    if not remainder and any(literal(side) is not None for side in test.args):
        return set()
    left, right = (_leaves(side, system) for side in test.args)
    others = [leaf for leaf in left + right if leaf.op != "param" and literal(leaf) is None]
    counted = others and all(leaf.type.kind < Kind.REAL or leaf.value == "dt" for leaf in others)
    return _parameters(left) ^ _parameters(right) if counted else set()


def _leaves(expr: Expr, system: System) -> list[Expr]:
    """What an expression is made of, through every variable and operation that would pass a fraction on."""
    leaves, pending, seen = [], [expr], set()
    while pending:
        node = pending.pop()
        if node.op == "read":
            pending += [] if node.value.name in seen else system.variables[node.value.name].equations
            seen.add(node.value.name)
        elif node.op == "if":
            pending += node.args[1:]
        elif (
            node.op in ("neg", "self")
            or (node.op == "chain" and not {"/", "//"} & {*node.value})
            or (node.op == "function" and node.value in _KEEP_FRACTIONS)
        ):
            pending += node.args
        else:
            leaves.append(node)
    return leaves


def _parameters(leaves: list[Expr]) -> set[str]:
    return {leaf.value for leaf in leaves if leaf.op == "param"}
