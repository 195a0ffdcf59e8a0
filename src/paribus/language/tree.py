"""What all nodes of an expression have in common, and the traversals of a tree.

A node's parts are those of its fields that hold nodes, so a new class of node needs no traversal code.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform, get_args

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

    if TYPE_CHECKING:  # TEMPORARY: see `syntax`

        @property
        def op(self) -> str: ...
        @property
        def args(self) -> tuple["Expr", ...]: ...
        @property
        def value(self) -> Any: ...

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
        if not parts:
            return self
        copy, at = self._copy(), 0
        own = copy.__dict__
        own["parts"] = parts = tuple(parts)
        for name in self.part_fields:
            if isinstance(held := own[name], Expr):
                own[name], at = parts[at], at + 1
            elif held.__class__ is tuple:
                own[name], at = parts[at : at + len(held)], at + len(held)
        return copy

    def typed(self, type: Type) -> Self:
        copy = self._copy()
        copy.__dict__["type"] = type
        return copy

    def _copy(self) -> Self:
        """A fifth of the cost of `dataclasses.replace`, which every pass would pay for every node."""
        copy = object.__new__(self.__class__)
        copy.__dict__.update(self.__dict__)
        return copy


def walk(*trees: Expr | None) -> Iterator[Expr]:
    """Every node, each before its parts."""
    stack = [tree for tree in reversed(trees) if tree]
    while stack:
        node = stack.pop()
        yield node
        stack += node.parts[::-1]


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
