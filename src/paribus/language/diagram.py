"""A model's causal diagram, from the point of view of one person.

The equations are first unrolled into a full graph, with a node for each value and each source of noise, for that
person and for everybody else. What users never named is then projected out: a chain through it becomes an edge,
and noise that several nodes share becomes `<->`. So whatever the diagram separates is independent in the model.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from itertools import combinations
from typing import NamedTuple

from ..errors import ModelError
from ..graph import Dag
from ..graph.sketch import MOST_EDGES, MOST_NODES, TWIN
from .equations import first_step
from .syntax import ACROSS_PEOPLE, START, Expr, walk
from .system import Role, System, Variable

__all__ = ["diagram"]

_OWN, _OTHERS, _BOTH = (False,), (True,), (False, True)
_Whose = tuple[bool, ...]  # whether each is other people's


class _Node(NamedTuple):
    name: str
    step: int | None = None
    others: bool = False
    noise: bool = False

    def __str__(self) -> str:
        return f"{TWIN * self.others}{self.name}{'' if self.step is None else f'[{self.step}]'}"


_TABLE = _Node("the caller's tables", noise=True)  # nothing says that their columns, or rows, are independent


def diagram(system: System, steps: int) -> Dag:
    """The graph of steps 0 to `steps`. Outcomes are judged at the last of them."""
    if isinstance(steps, bool) or not hasattr(steps, "__index__") or steps < 0:
        raise ModelError(f"A model cannot be unrolled for {steps!r} steps.", hint="Give a whole number from 0.")
    unrolled = _Unrolled(system, steps if system.dynamic else 0)
    shown, effects, shared = _projected(unrolled)
    rank = {name: i for i, name in enumerate(system.variables)}

    def place(node: _Node) -> tuple[int, int, bool]:
        is_outcome = system.variables[node.name].role == Role.OUTCOME
        return steps + 1 if is_outcome else -1 if node.step is None else node.step, rank[node.name], node.others

    nodes = sorted(shown, key=place)
    edges = [(str(node), str(each)) for node in nodes for each in sorted(effects[node], key=place)]
    pairs = {pair for group in shared for pair in combinations(sorted(group, key=place), 2)}
    bidirected = [(str(a), str(b)) for a, b in sorted(pairs, key=lambda pair: [*map(place, pair)])]
    return Dag.from_edges(edges, map(str, nodes), bidirected=bidirected).marked(
        latent=[str(node) for node in nodes if node.name in system.latent],
        selected=[str(node) for node in nodes if node.name in system.selected and not node.others],
    )


class _Unrolled:
    """Every node that a person's variables depend on, with its causes."""

    def __init__(self, system: System, steps: int) -> None:
        self.variables, self.steps = system.variables, steps
        self.causes: dict[_Node, set[_Node]] = {}
        _require_room(steps * len(system.step_order), MOST_NODES, "nodes")
        pending = [
            node
            for variable in system.variables.values()
            if _is_named(variable)
            for step in range(steps + 1 if variable.role == Role.VARYING else 1)
            for node in self._values(variable.name, step, _OWN)
        ]
        edges = 0
        while pending:
            if (node := pending.pop()) not in self.causes:
                self.causes[node] = set() if node.noise else set(self._causes(node))
                pending += self.causes[node]
                _require_room(edges := edges + len(self.causes[node]), 2 * MOST_EDGES, "edges")

    def _values(self, name: str, step: int, whose: _Whose) -> Iterator[_Node]:
        variable = self.variables[name]
        if variable.start or step:
            for others in whose:
                yield _Node(name, step if variable.role == Role.VARYING else None, others and variable.type.personal)

    def _causes(self, node: _Node) -> Iterator[_Node]:
        variable = self.variables[node.name]
        equation = variable.step if node.step else variable.start
        assert equation
        return self._read(equation, self.steps if variable.role == Role.OUTCOME else node.step or 0, (node.others,))

    def _read(self, expr: Expr, step: int, whose: _Whose, asker: _Whose = _OWN) -> Iterator[_Node]:
        """What an expression depends on at a step. Inside an aggregate, `asker` is who `self` is."""
        value, args = expr.value, expr.args
        match expr.op:
            case "read" if value.lag <= 0 or step:
                yield from self._values(value.name, 0 if value.lag == START else max(step - value.lag, 0), whose)
            case "given":
                yield _TABLE
            case "builtin" if value == "id":
                yield _TABLE
            case "self":
                whose = asker
            case "draw":
                yield from self._noise(expr, step, whose)
            case "episode":
                yield from self._history(args[0].value.name, step + 1, whose)
            case "summary":
                yield from self._values(value.name, step - 1, whose) if step else ()
                args = args if value.kind == "changed" or step >= first_step(args[0], self.variables) else ()
            case "transitions":
                yield from self._transitions(expr, step, whose)
                return
            case "aggregate":
                members = _OTHERS if value.scope == "over" and whose == _OWN else _BOTH
                for arg, theirs in zip(args, (members, members, whose, _BOTH), strict=False):
                    yield from self._read(arg, step, theirs, whose)
                return
            case "structure" if chance := _chance(expr, step):
                yield chance
                whose = _BOTH
            case "rank":
                yield _Node(f"the ties of {value}", noise=True)
                whose = _BOTH
            case op if op in ACROSS_PEOPLE:
                whose = _BOTH
        for arg in args:
            yield from self._read(arg, step, whose, asker)

    def _noise(self, draw: Expr, step: int, whose: _Whose) -> Iterator[_Node]:
        per, stream = draw.value.per, draw.value.stream
        when = step if draw.value.each_step and per != "episode" else None
        for others in whose if per in ("person", "episode") else _OWN:
            yield _Node(stream, when, others, noise=True)

    def _history(self, name: str, steps: int, whose: _Whose) -> Iterator[_Node]:
        return (node for step in range(steps) for node in self._values(name, step, whose))

    def _transitions(self, machine: Expr, step: int, whose: _Whose) -> Iterator[_Node]:
        """A person's own thresholds act as a fresh coin at each step, so only noise that people share is kept."""
        yield _Node(machine.value.rstrip("'"), step, whose == _OTHERS, noise=True)
        yield from self._values(machine.value, step - 1, whose)
        for way_out in machine.args:
            dwells = any(arm.op == "after" for arm in way_out.args)
            if dwells:  # the time since entry matters, and so does what was read on entry
                yield from self._history(machine.value, step, whose)
            for arm in way_out.args:
                for part, on_entry in zip(arm.args, (dwells, arm.op == "after", False), strict=True):
                    for when in range(step) if on_entry else [step]:
                        private = _private_noise(part)
                        yield from (n for n in self._read(part, when, whose) if not (n.noise and n.name in private))


def _chance(structure: Expr, step: int) -> _Node | None:
    """What decides a layer's contacts, beside its arguments."""
    kind, layer = structure.value.kind, structure.value.layer
    arguments = dict(zip(structure.value.arguments, structure.args, strict=True))
    if kind == "RandomMixing":  # fresh at each step; a past layer reads its step with a lag
        moment = arguments["step"]
        lag = moment.value.lag if moment.op == "read" else step if moment.op == "number" else 0
        return _Node(f"contacts {layer}", max(step - lag, 0), noise=True)
    if kind in (None, "Nearby") or "by" in arguments:
        return None
    return _TABLE if kind == "Given" else _Node(f"contacts {layer}", noise=True)


def _private_noise(expr: Expr) -> set[str]:
    return {node.value.stream for node in walk(expr) if node.op == "draw" and node.value.per == "person"}


def _projected(unrolled: _Unrolled) -> tuple[set[_Node], dict[_Node, set[_Node]], list[set[_Node]]]:
    """The nodes to show, the shown nodes that each node acts on directly, and the groups that share noise."""
    effects: dict[_Node, set[_Node]] = {node: set() for node in unrolled.causes}
    shown, shared, edges = set(), [], 0
    for node in reversed(list(TopologicalSorter(unrolled.causes).static_order())):
        reached = effects[node]
        matters = not node.others or len(reached) > 1 or any(not each.others for each in reached)
        if node.noise:
            shared.append(reached)
        elif matters and _is_named(unrolled.variables[node.name]):
            shown.add(node)
        edges += len(reached) * (len(reached) - 1) // 2 if node.noise else len(reached) * (node in shown)
        _require_room(edges, MOST_EDGES, "edges")
        for cause in unrolled.causes[node]:
            effects[cause] |= {node} if node in shown else reached
    return shown, effects, shared


def _is_named(variable: Variable) -> bool:
    return not variable.hidden and variable.role != Role.PARAM


def _require_room(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(f"The model's graph would have over {most:,} {what}.", hint="Unroll fewer steps.")
