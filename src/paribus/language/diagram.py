"""A model's causal diagram, from the point of view of one person.

The equations are first unrolled into a full graph, with a node for each value and each source of noise, for that
person and for everybody else. What users never named is then projected out: a chain through it becomes an edge,
and noise that several nodes share becomes `<->`. So whatever the diagram separates is independent in the model.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from itertools import chain, combinations
from typing import NamedTuple

from ..errors import ModelError
from ..graph import Dag
from ..graph.sketch import MOST_EDGES, MOST_NODES, TWIN
from .constants import literal
from .domains import PERSON, POPULATION
from .equations import first_step
from .nodes import (
    START,
    AcrossPeople,
    Aggregate,
    Builtin,
    BuiltinName,
    ByEntry,
    Cause,
    Choice,
    Contact,
    Draw,
    Episode,
    Given,
    Lag,
    Least,
    Matching,
    Myself,
    Number,
    Own,
    Pick,
    Rank,
    Read,
    Shares,
    Summary,
    SummaryKind,
    Through,
    Tracing,
    Transitions,
    Trigger,
    Window,
    reads,
)
from .structures import GivenNetwork, Layer, Naming, Nearby, RandomMixing, Structure
from .system import Role, System, Variable
from .tree import Expr, contains, find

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
        self.system, self.variables, self.steps = system, system.variables, steps
        self.causes: dict[_Node, set[_Node]] = {}
        entries = [each.then for each in find(ByEntry, *system.equations)] if system.all_turnover else []
        self._of_newcomers = [*system.all_turnover, *(read.name for read in reads(*entries))]  # who, and like what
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
        has_rows = variable.type.domain != POPULATION
        if variable.start or step:
            for others in whose:
                yield _Node(name, step if variable.role == Role.VARYING else None, others and has_rows)

    def _causes(self, node: _Node) -> Iterator[_Node]:
        variable = self.variables[node.name]
        equation = variable.step if node.step else variable.start
        assert equation
        competes = any(each.capacity for each in find(Choice, equation))  # with whoever else takes such a branch
        whose = _BOTH if competes else (node.others,)
        if variable.role != Role.OUTCOME:
            return self._read(equation, node.step or 0, whose)
        own = self.system.turnover_of(variable.owner) if variable.type.domain != POPULATION else []
        last_step = self._turnover(own, self.steps, (node.others,))
        return chain(self._read(equation, self.steps, whose), last_step)

    def _turnover(self, lines: list[str], steps: int, whose: _Whose) -> Iterator[_Node]:
        """Who was born, arrived or left before a step."""
        return (node for name in lines for node in self._history(name, steps, whose))

    def _read(self, expr: Expr, step: int, whose: _Whose, asker: _Whose = _OWN) -> Iterator[_Node]:
        """What an expression depends on at a step. Inside an aggregate, `asker` is who `self` is."""
        parts = expr.parts
        if isinstance(expr, AcrossPeople):
            yield from self._turnover(self._of_newcomers, step, _BOTH)
        match expr:
            case ByEntry(otherwise=otherwise):  # the person is one of those who were there at the start
                parts = (otherwise,)
            case Through(reference, operand):
                yield from self._read(operand, step, _BOTH, asker)
                parts = (reference,)
            case Read(name, lag) if lag <= 0 or step:
                yield from self._values(name, 0 if lag == START else max(step - lag, 0), whose)
            case Given() | Builtin(BuiltinName.ID) | Myself():
                yield _TABLE
            case Own():
                whose = asker
            case Draw():
                yield from self._noise(expr, step, whose)
            case Episode(state):
                yield from self._history(state.name, step + 1, whose)
            case Lag(_, steps, before) if step < (literal(steps) or 0):
                parts = (before,)
            case Lag(last, steps) if literal(steps) is None:
                yield from self._history(last.name, step, whose)
            case Lag(last):
                parts = (last,)
            case Window(steps=steps):
                first = max(first_step(expr, self.variables), step + 1 - round(literal(steps) or step + 1))
                yield from (x for then in range(first, step) for x in self._read(expr.operand, then, whose))
                parts = parts if step >= first else ()
            case Summary(how, operand, name):
                yield from self._values(name, step - 1, whose) if step else ()
                parts = parts if how == SummaryKind.LAST_CHANGE or step >= first_step(operand, self.variables) else ()
            case Transitions():
                yield from self._transitions(expr, step, whose)
                return
            case Aggregate():
                members = _OTHERS if expr.over and whose == _OWN and _never_includes_self(expr.over) else _BOTH
                for part, theirs in (expr.operand, members), (expr.among, members), (expr.default, whose):
                    yield from self._read(part, step, theirs, whose)
                yield from self._read(expr.layer, step, _BOTH, whose) if expr.layer else ()
                return
            case Tracing(name, causes):  # each transition has noise of its own, as if drawn afresh at each step
                yield from self._values(name, step - 1, whose)
                yield from (_Node(each.stream, step, others, noise=True) for each in causes for others in whose)
            case Cause():
                parts = tuple(each for each in parts if each is not expr.number)
            case Shares(terms, options):
                parts = *terms, *options
            case Choice():
                yield from self._choice(expr, step, whose)
                return
            case Matching(layer=layer):  # partnerships last, so they follow from all that it has read so far
                yield _Node(f"contacts {layer}", noise=True)
                for then in range(step + 1):
                    yield from (node for part in parts for node in self._read(part, then, _BOTH, _BOTH))
                return
            case Structure() if chance := _chance(expr, step):
                yield chance
                whose = _BOTH
            case Rank(stream=stream):
                yield _Node(f"the ties of {stream}", noise=True)
                whose = _BOTH
            case AcrossPeople():
                whose = _BOTH
        for part in parts:
            yield from self._read(part, step, whose, asker)

    def _choice(self, choice: Choice, step: int, whose: _Whose) -> Iterator[_Node]:
        is_fresh = choice.each_step and (isinstance(choice, Pick) or choice.capacity)
        for others in () if isinstance(choice, Contact) else whose if choice.per == PERSON else _OWN:
            yield _Node(choice.stream, step if is_fresh else None, others, noise=True)
            yield from [_Node(choice.stream, None, others, noise=True)] if isinstance(choice, Least) else ()
        for part in choice.parts:
            yield from self._read(part, step, _BOTH, whose)

    def _noise(self, draw: Draw, step: int, whose: _Whose) -> Iterator[_Node]:
        per_episode = isinstance(draw.per, Episode)
        when = step if draw.each_step and not per_episode else None
        for others in whose if per_episode or draw.per == PERSON else _OWN:
            yield _Node(draw.stream, when, others, noise=True)

    def _history(self, name: str, steps: int, whose: _Whose) -> Iterator[_Node]:
        return (node for step in range(steps) for node in self._values(name, step, whose))

    def _transitions(self, machine: Transitions, step: int, whose: _Whose) -> Iterator[_Node]:
        """A person's own thresholds act as a fresh coin at each step, so only noise that people share is kept."""
        yield _Node(machine.written, step, whose == _OTHERS, noise=True)
        yield from self._values(machine.name, step - 1, whose)
        for way_out in machine.exits:
            if way_out.has_dwell:  # the time since entry matters, and so does what was read on entry
                yield from self._history(machine.name, step, whose)
            for arm in way_out.arms:
                is_dwell = arm.trigger == Trigger.AFTER
                for part, on_entry in (
                    (arm.guard, way_out.has_dwell),
                    (arm.argument, is_dwell),
                    (arm.destination, False),
                ):
                    private = {draw.stream for draw in find(Draw, part) if draw.per == PERSON}
                    for when in range(step) if on_entry else [step]:
                        yield from (n for n in self._read(part, when, whose) if not (n.noise and n.name in private))


def _never_includes_self(layer: Layer) -> bool:
    """Whether its contacts are other rows of its own kind. One of another kind may be the row that is shown."""
    return not contains(Naming, layer) and not any(each.of for each in find(Nearby, layer))


def _chance(structure: Structure, step: int) -> _Node | None:
    """What decides a layer's contacts, beside its arguments."""
    name = f"contacts {structure.layer}"
    match structure:
        case RandomMixing(step=moment):  # fresh at each step; a past layer reads its step with a lag
            lag = moment.lag if isinstance(moment, Read) else step if isinstance(moment, Number) else 0
            return _Node(name, max(step - lag, 0), noise=True)
        case GivenNetwork():
            return _TABLE
    return _Node(name, noise=True) if structure.is_drawn else None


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
