"""A model at a glance, for pictures: what reads what, the transitions, and which variables say where people are."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ..plots.looks import in_reading_order
from .declarations import route_of
from .domains import PERSON, POPULATION, Domain
from .nodes import AcrossPeople, Function, Level, Own, Read, Route, Transitions
from .structures import Layer, Nearby
from .system import Role, System
from .tree import Expr, find
from .turnover import ARRIVALS, BIRTHS, LEAVING, LITTER, turnover_word
from .types import Kind
from .written import Statement, TransitionLine

__all__ = [
    "Overview",
    "Transition",
    "are_degrees",
    "main_state",
    "outcome_choices",
    "overview",
    "positions",
    "transitions",
]

_Pair = tuple[str, str]
_TURNOVER_NODES = {BIRTHS: "births", LITTER: "births", ARRIVALS: "arrivals"} | dict.fromkeys(LEAVING.values(), "exits")
_LONGITUDES, _LATITUDES = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_TRIGGERS = {"when": "when", "probability": "p =", "rate": "rate", "after": "after"}


class Overview(NamedTuple):
    """A graph with one node for each variable. That a variable reads its own past is left out."""

    nodes: list[str]
    edges: list[_Pair]
    lagged: set[_Pair]  # read only at earlier steps
    across: set[_Pair]  # read from other people
    roles: dict[str, list[str]]  # the nodes of each, as `plot_dag` names them

    def marks(self, edges: Collection[_Pair]) -> dict[str, set[_Pair]]:
        """Those of these edges that are of each kind, as `plot_dag` names them."""
        return {"from an earlier step": self.lagged & {*edges}, "between people": self.across & {*edges}}


class Transition(NamedTuple):
    origin: str
    destinations: tuple[str, ...]
    words: str


def overview(system: System, statements: Sequence[Statement] = (), outcome: str | None = None) -> Overview:
    """Births, arrivals and exits get a node each. A parameter gets one only if a statement intervenes on it."""
    changed = list(dict.fromkeys(line.name for line in statements if line.round))
    variables = system.variables
    steps = set(system.step_order)
    order = [*(name for name in system.start_order if name not in steps), *system.step_order, *system.outcome_order]
    nodes = [name for name in order if not variables[name].hidden and variables[name].role != Role.PARAM]
    nodes += system.all_turnover
    nodes = [*(name for name in changed if name in variables and name not in nodes), *nodes]
    named, now, across = set(nodes), set(), set()
    edges: dict[_Pair, None] = {}
    for name in nodes:
        pending, seen = [(name, False, False)], set()
        while pending:
            reader, *how = pending.pop()
            for read in (each for equation in variables[reader].equations for each in _reads(equation, *how)):
                cause, lagged, others = read
                if cause not in named and read not in seen:
                    seen.add(read)
                    pending.append(read)
                elif cause in named and (_node(cause) != _node(name) or others):
                    edges[edge := (_node(cause), _node(name))] = None
                    now |= set() if lagged else {edge}
                    across |= {edge} if others and variables[name].type.domain != POPULATION else set()
    roles: dict[str, Collection[str | None]] = {"intervention": changed, "outcome": [outcome]}
    roles |= {"latent": system.latent, "selected": system.selected}
    drawn = {role: [_node(name) for name in nodes if name in names] for role, names in roles.items()}
    return Overview([*dict.fromkeys(map(_node, nodes))], [*edges], edges.keys() - now, across, drawn)


def transitions(statements: Sequence[Statement], system: System) -> dict[str, list[Transition]]:
    """For each variable that has any, in the words of its lines. One that an intervention replaces is left out."""
    steps = (system.variables[name].step for name in system.ancestors(each.name for each in system.visible))
    moving = {machine.written for machine in find(Transitions, *steps)}
    found: dict[str, dict[Route, Transition]] = {}
    for line in statements:
        if isinstance(line, TransitionLine) and line.name in moving:
            route = route_of(line)
            ends = tuple(level for level in system.variables[line.name].type.levels if level in route.destinations)
            words = f"{_TRIGGERS[line.trigger]} {' '.join(line.body.span.text.split())}"
            if not isinstance(line.destination, Level):
                words += f"; to {' '.join(line.destination.span.text.split()).removeprefix('Categorical')}"
            machine = found.setdefault(line.name, {})
            if line.where:
                words += f" where {' '.join(line.where.span.text.split())}"
                words += f"; else {machine[route].words}" if route in machine else ""
            machine[route] = Transition(route.origin, ends, words)
    return {name: [*machine.values()] for name, machine in found.items()}


def main_state(system: System) -> str | None:
    """The variable to colour people by: a state if there is one, or else the most downstream of each person's."""
    personal = [each for each in system.visible if each.type.domain == PERSON and each.role != Role.OUTCOME]
    personal = [each for each in personal if each.type.kind != Kind.REFERENCE]
    reach = {each.name: len(system.ancestors([each.name])) for each in personal}
    ranked = sorted(
        personal,
        key=lambda each: (
            each.role != Role.VARYING,
            each.role == Role.VARYING and each.type.kind != Kind.CATEGORY,
            each.name != "state",
            -reach[each.name],
        ),
    )
    return ranked[0].name if ranked else None


def outcome_choices(system: System) -> list[str]:
    """What an effect might be on, the likeliest first: outcomes, ever being in each state, and other numbers."""
    numbers = [each for each in system.visible if each.role != Role.PARAM and each.type.kind <= Kind.REAL]
    declared = [each.name for each in numbers if each.role == Role.OUTCOME]
    state = system.variables.get(main_state(system) or "")
    if not state:
        return list(dict.fromkeys([*declared, *(each.name for each in numbers)]))
    tests = [f"'{level}'" if '"' in level else f'"{level}"' for level in in_reading_order(state.type.levels)]
    asked = [f"ever({state.name}[t] == {each})" if state.step else f"{state.name} == {each}" for each in tests]
    asked = [*asked[1:12], *asked[:1]] or [state.name]
    return list(dict.fromkeys([*declared, *asked, *(each.name for each in numbers if each.role != Role.GIVEN)]))


def positions(system: System, kind: Domain = PERSON) -> tuple[str, str, bool] | None:
    """The variables that place a kind across and up, from the first `Nearby` that names two; and if on the Earth.

    Failing that, any kind but people is placed by its `x` and `y`, or its longitude and latitude.
    """
    for structure in (each for layer in system.layers.values() for each in layer.structures):
        if isinstance(structure, Nearby):
            pair = structure.theirs if structure.of == kind and structure.theirs else (structure.x, structure.y)
            x, y = (_position(each, system, kind) for each in pair)
            if x and y:
                return (y, x, True) if structure.km else (x, y, False)  # on the Earth, latitude is written first
    own = {
        kind.bare(x.name).lower(): x.name
        for x in system.visible
        if x.type.domain == kind != PERSON and x.type.kind <= Kind.REAL
    }
    for across, up in [("x", "y"), *product(_LONGITUDES, _LATITUDES)]:
        if across in own and up in own:
            return own[across], own[up], are_degrees(across, up)
    return None


def are_degrees(across: str, up: str) -> bool:
    """Whether variables with these names are longitude and latitude."""
    return across.rpartition(".")[2].lower() in _LONGITUDES and up.rpartition(".")[2].lower() in _LATITUDES


def _node(name: str) -> str:
    word = turnover_word(name)
    return f"({name.removesuffix(word).replace('.', ' ')}{_TURNOVER_NODES[word]})" if word else name


def _position(expr: Expr, system: System, kind: Domain) -> str | None:
    match expr:
        case Read(name) | Function("floor" | "ceil" | "round", (Read(name), *_)):
            return name if system.variables[name].type.domain == kind else None
    return None


def _reads(expr: Expr, lagged: bool, others: bool) -> Iterator[tuple[str, bool, bool]]:
    """Each variable that is read, whether at an earlier step, and whether it is other people's."""
    stack = [(expr, others)]
    while stack:
        node, theirs = stack.pop()
        if isinstance(node, Read):
            yield node.name, lagged or node.lag != 0, theirs
        theirs = others if isinstance(node, Own | Layer) else theirs or isinstance(node, AcrossPeople)
        stack += [(part, theirs) for part in node.parts]
