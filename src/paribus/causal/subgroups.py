"""The conditions that say who is counted. They are judged in the control world, but `natural(x)` is x left alone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..engine.data.setting import Setting
from ..engine.planner.plan import Request
from ..errors import ModelError
from ..joining import joined
from ..language import Expr, Role, System, parse, parse_expression
from ..language.nodes import START, Drawn, Read, Transitions, reads
from ..language.rewriting import read_of, rebuilt, retyped
from ..language.system import reachable
from ..language.tree import contains, rewrite
from ..language.worlds import in_one_system
from ..language.written import Assignment, Call, Name, Step
from ..model import Model

__all__ = ["natural_names", "require_unambiguous", "require_wholly_natural", "with_marks_named", "with_natural_values"]

_NATURAL, _CONTROL = "natural", "control"


def with_marks_named(model: Model, bodies: Mapping[str, Expr], varying: Collection[str]) -> dict[str, Expr]:
    """These conditions, in which each `natural(x)` and `control(x)` is a variable of its own; and those variables."""
    marked: dict[str, Expr] = {}

    def named(node: Expr) -> Expr:
        if not isinstance(node, Call) or node.name not in {_NATURAL, _CONTROL} - model.functions.keys():
            return node
        if len(node.arguments) != 1:
            raise ModelError(f"`{node.name}` takes one value.", node.span, hint=f"Write `{node.name}(treated) == 1`.")
        (value,) = node.arguments
        name = f"{node.name}({value.span.text})"
        is_bare = isinstance(value, Name) and value.name in varying
        marked[name] = parse_expression(f"{value.span.text}[t]", name) if is_bare else value
        return Name(name, span=node.span)

    conditions = {name: rewrite(body, named) for name, body in bodies.items()}
    return marked | conditions


def natural_names(system: System) -> list[str]:
    return [name for name, each in system.variables.items() if name.startswith(f"{_NATURAL}(") and not each.hidden]


def with_natural_values(system: System, untouched: System) -> System:
    """The system in which each `natural(x)` takes its value from the world with no intervention."""
    variables, (_, names) = in_one_system([system, untouched])
    for name in natural_names(system):
        if names[name] != name:
            variables[name] = replace(variables[name], start=read_of(variables[names[name]]))
    return retyped(rebuilt(system, variables))


def require_unambiguous(control: str, systems: Sequence[System], conditions: Sequence[str], pilot: Setting) -> None:
    """Refuse a condition that reads what the control sets, or something that this leaves the same for everyone.

    `systems` are the control world and the one with no intervention.
    """
    system = systems[0]
    lines = [line for line in parse(control, "the intervention") if isinstance(line, Assignment)]
    lines = [line for line in lines if system.variables[line.name].role != Role.PARAM]
    marks = f"{_NATURAL}(", f"{_CONTROL}("
    asked = [x for name in conditions for x in reads(*system.variables[name].equations) if not x.name.startswith(marks)]
    for read in asked:
        if any(line.name == read.name and (line.step != Step.START or read.lag == START) for line in lines):
            raise _ambiguous(read, "The control sets `{}`")

    def computed_from(name: str) -> list[str]:
        variable = system.variables[name]
        return [] if contains((Drawn, Transitions), *variable.equations) else variable.parents

    changed = {line.name for line in lines if line.step != Step.START}
    suspects = {
        x.name: x for x in asked if x.name in systems[1].variables and changed & reachable([x.name], computed_from)
    }
    if suspects:
        worlds = joined(systems, pilot, [Request(final=tuple(suspects))] * 2)
        parts = worlds.run(pilot, lambda seen: [[each.distinct(name) for each in seen] for name in suspects])
        for read, values in zip(suspects.values(), zip(*parts, strict=True), strict=True):
            under_control, untouched = (len(np.unique(np.concatenate(each))) for each in zip(*values, strict=True))
            if under_control == 1 < untouched:
                raise _ambiguous(read, "Under the control, `{}` is the same for everyone")


def require_wholly_natural(system: System, conditions: Sequence[str]) -> None:
    """Where people come and go, a condition is judged in one world: it cannot mix natural values with the control's."""
    natural = natural_names(system)
    for read in reads(*(equation for name in conditions for equation in system.variables[name].equations)):
        if read.name not in natural and system.variables[read.name].role != Role.PARAM:
            message = "Where people enter or leave, conditions cannot mix natural values with the control's."
            raise ModelError(message, read.span, hint=f"Write `natural({read.span.text})` too.")


def _ambiguous(read: Read, problem: str) -> ModelError:
    text = read.span.text
    hint = (
        f"For people's own value with no intervention, write `natural({text})`. For the control's, `control({text})`."
    )
    return ModelError(f"{problem.format(text)}, so it does not say who is meant.", read.span, hint=hint)
