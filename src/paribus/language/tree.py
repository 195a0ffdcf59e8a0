"""What all nodes of an expression have in common, and the traversals of a tree.

A node's parts are those of its fields that hold nodes, so a new class of node needs no traversal code.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar, Self, TypeVar, dataclass_transform, get_args

from ..errors import Span
from .types import Kind, Type

__all__ = ["Expr", "Record", "contains", "find", "rewrite", "walk"]

_Found = TypeVar("_Found", bound="Expr")
_UNTYPED = Type(Kind.UNKNOWN)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """Every subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Expr(Record):
    """A node. Two are equal when they are written alike, wherever that was."""

    span: Span = field(kw_only=True, compare=False, repr=False)
    type: Type = field(default=_UNTYPED, kw_only=True, compare=False, repr=False)  # set by `inference`
    parts: tuple["Expr", ...] = field(default=(), init=False, compare=False, repr=False)

    part_fields: ClassVar[tuple[str, ...]] = ()  # in the order of the constructor's arguments

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        in_order = sorted(fields(cls), key=lambda each: each.kw_only is True)
        cls.part_fields = tuple(each.name for each in in_order if each.init and _holds_nodes(each.type))

    def __post_init__(self) -> None:
        if self.part_fields:
            own, parts = self.__dict__, []
            for name in self.part_fields:
                if isinstance(held := own[name], Expr):
                    parts.append(held)
                elif held.__class__ is tuple:
                    parts += held
            own["parts"] = tuple(parts)

    def with_parts(self, parts: Sequence["Expr"]) -> Self:
        """The node with these in the places of its `parts`."""
        return self._copy(tuple(parts)) if parts else self

    def typed(self, type: Type) -> Self:
        return self.typed_by(lambda _: type, self.parts)

    def typed_by(self, infer: Callable[[Self], Type], parts: Sequence["Expr"]) -> Self:
        """The node with these parts, and with the type that follows from them."""
        copy = self._copy(tuple(parts))
        copy.__dict__["type"] = infer(copy)
        return copy

    def _copy(self, parts: tuple["Expr", ...]) -> Self:
        """A fifth of the cost of `dataclasses.replace`, which every pass would pay for every node."""
        own, at = self.__dict__.copy(), 0
        own["parts"] = parts
        for name in self.part_fields:
            if isinstance(held := own[name], Expr):
                own[name], at = parts[at], at + 1
            elif held.__class__ is tuple:
                own[name], at = parts[at : at + len(held)], at + len(held)
        copy = object.__new__(self.__class__)
        object.__setattr__(copy, "__dict__", own)
        return copy


def walk(*trees: Expr | None) -> list[Expr]:
    """Every node, each before its parts."""
    nodes, stack = [], [tree for tree in trees[::-1] if tree]
    while stack:
        nodes.append(node := stack.pop())
        if node.parts:
            stack += node.parts[::-1]
    return nodes


def find(wanted: type[_Found], *trees: Expr | None) -> list[_Found]:
    """The nodes of one class."""
    return [node for node in walk(*trees) if isinstance(node, wanted)]


def contains(wanted: type[Expr] | tuple[type[Expr], ...], *trees: Expr | None) -> bool:
    return any(isinstance(node, wanted) for node in walk(*trees))


def rewrite(tree: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The tree with `change` applied to each node, after its parts."""
    return change(tree.with_parts([rewrite(part, change) for part in tree.parts]))


def _holds_nodes(annotation: object) -> bool:
    assert not isinstance(annotation, str), "a field's class must be defined before the node that holds it"
    is_node = isinstance(annotation, type) and issubclass(annotation, Expr)
    return is_node or any(_holds_nodes(each) for each in get_args(annotation) if not isinstance(each, str))
