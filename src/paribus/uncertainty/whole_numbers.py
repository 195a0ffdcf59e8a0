"""Which of a model's parameters make sense only as whole numbers, and so must be varied in steps of one."""

from collections import Counter
from collections.abc import Iterator

from ..language import Expr, Kind, System
from ..language.constants import literal
from ..language.nodes import (
    Builtin,
    BuiltinName,
    Chain,
    Comparison,
    Draw,
    Function,
    If,
    Lag,
    Lookup,
    Negative,
    Own,
    Param,
    Read,
    Window,
)
from ..language.structures import RandomGroups
from ..language.tree import walk
from ..model import Model

__all__ = ["whole_parameters"]


def whole_parameters(simulator: object) -> set[str]:
    """Those whose default is whole, and with which a fraction would stop the run or never match.

    >>> sorted(whole_parameters(Model("param k = 3\\nparam rate = 2\\ny ~ Binomial(k + 1, 1 - exp(-rate))")))
    ['k', 'n', 'steps']
    """
    if not isinstance(simulator, Model):
        return set()
    system = simulator.system
    nodes = walk(*system.equations)
    found = _parameters([leaf for node in nodes for each in _counts(node) for leaf in _leaves(each, system)])
    uses = Counter(node.name for node in nodes if isinstance(node, Read))
    for node in nodes:
        if isinstance(node, Comparison) and node.relation in ("==", "!="):
            found |= _matched(node, system)
            for side, other in (node.left, node.right), (node.right, node.left):
                if isinstance(side, Read) and literal(other) is not None:
                    uses[side.name] -= 1
    found |= {name for name, left in uses.items() if not left}  # it only picks a branch, as in `strategy == 2`
    numbers = [name for name in found & system.defaults.keys() if system.variables[name].type.kind != Kind.TRUTH]
    sizes = (kind.own("n") for kind in system.kinds)
    return {"n", "steps", *sizes, *(name for name in numbers if system.defaults[name].is_integer())}


def _counts(node: Expr) -> Iterator[Expr]:
    """The arguments that must be whole, or match a table's keys."""
    match node:
        case Draw() if family := node.family:
            whole = [label for label, allowed in family.ranges.items() if allowed.whole]
            yield from (argument for label, argument in node.arguments.items() if label in whole)
        case RandomGroups(size=Expr() as size):
            yield size
        case Lag(steps=steps) | Window(steps=steps):
            yield steps
        case Lookup(keys=keys):
            yield from keys


def _matched(test: Comparison, system: System) -> set[str]:
    """The parameters that are held against a count, as in `t == start` or `t % period == 0`; not `beta*k == 0`."""
    remainder = any(isinstance(side, Chain) and "%" in side.operators for side in test.parts)
    if not remainder and any(literal(side) is not None for side in test.parts):
        return set()
    left, right = _leaves(test.left, system), _leaves(test.right, system)
    others = [leaf for leaf in left + right if not isinstance(leaf, Param) and literal(leaf) is None]
    dt = Builtin(BuiltinName.DT, span=test.span)
    counted = others and all(leaf.type.kind < Kind.REAL or leaf == dt for leaf in others)
    return _parameters(left) ^ _parameters(right) if counted else set()


def _leaves(expr: Expr, system: System) -> list[Expr]:
    """What an expression is made of, through every variable and operation that would pass a fraction on."""
    leaves, pending, seen = [], [expr], set[str]()
    while pending:
        match node := pending.pop():
            case Read(name):
                pending += [] if name in seen else system.variables[name].equations
                seen.add(name)
            case If(_, then, otherwise):
                pending += then, otherwise
            case Negative() | Own() | Function("abs" | "clip" | "minimum" | "maximum"):
                pending += node.parts
            case Chain(operands, operators) if not {"/", "//"} & {*operators}:
                pending += operands
            case _:
                leaves.append(node)
    return leaves


def _parameters(leaves: list[Expr]) -> set[str]:
    return {leaf.name for leaf in leaves if isinstance(leaf, Param)}
