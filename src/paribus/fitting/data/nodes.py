"""The engine's nodes, over columns of data and coefficients that are still unknown."""

import weakref
from typing import Any

import numpy as np

from ...distributions import ARRAYS
from ...distributions.operations import Value
from ...engine.ir.memory import Column
from ...engine.ir.nodes import Node, Nodes, in_postorder
from ...language import PERSON, POPULATION

__all__ = ["DataNodes"]


class DataNodes(Nodes):
    """Here a node is `varying` if it depends on a `?`. Any other has `numbers`."""

    def __init__(self) -> None:
        super().__init__()
        self.keys: dict[Node, int] = {}  # of each unknown: where its `?` stands in the text
        self._leaves: dict[tuple[str, int], Node] = {}
        self._numbers: dict[Node, Value] = {}

    def _intern(self, key: object, op: str, args: tuple[Node, ...], extra: Any) -> Node:
        """Its nodes do not keep it alive, so its arrays are freed as soon as its scopes are."""
        node = super()._intern(key, op, args, extra)
        node.pool = weakref.proxy(self)
        return node

    def holding(self, values: Value) -> Node:
        """The node of a number, or of an array with a value for each row."""
        if not np.ndim(values):
            return self.constant(values)
        if (key := ("data", id(values))) not in self._leaves:
            self._leaves[key] = self.load(Column("data", np.float64, PERSON, varying=False, missing=True))
            self._numbers[self._leaves[key]] = values
        return self._leaves[key]

    def unknown(self, position: int) -> Node:
        if (key := ("unknown", position)) not in self._leaves:
            self._leaves[key] = self.load(Column("?", np.float64, POPULATION, varying=True, missing=True))
            self.keys[self._leaves[key]] = position
        return self._leaves[key]

    def numbers(self, root: Node) -> Value:
        """An array, or one number if it is the same in every row."""
        if root.op == "constant":
            return root.extra
        if root not in self._numbers:
            found = dict(self._numbers)
            with np.errstate(all="ignore"):
                for node in in_postorder(root, found):
                    arguments = [found[each] for each in node.args]
                    if node.op == "apply":
                        found[node] = ARRAYS.apply(node.extra, *arguments)
                    else:
                        found[node] = ARRAYS.make(node.op, *arguments, extra=node.extra) if arguments else node.extra
            self._numbers[root] = found[root]
        return self._numbers[root]
