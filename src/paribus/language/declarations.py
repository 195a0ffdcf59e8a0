"""Statements gathered by the name that they define, whatever the order of the lines."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import ModelError, listing
from .syntax import Exit, Statement
from .system import Role

__all__ = ["RESERVED", "SETTINGS", "Declaration", "Declarations", "declare", "exit_of"]

SETTINGS = ("n", "steps", "dt")
RESERVED = frozenset({"t", "id", "pi", "missing", "self", "edge", "population", "replicate", *SETTINGS})


@dataclass
class Declaration:
    """The lines of one variable: `start` is its only equation, or its `[0]` line."""

    role: Role
    first: Statement
    start: Statement | None = None
    step: Statement | None = None
    exits: dict[Exit, Statement] = field(default_factory=dict)


@dataclass
class Declarations:
    variables: dict[str, Declaration] = field(default_factory=dict)
    layers: dict[str, Statement] = field(default_factory=dict)
    tables: dict[str, Statement] = field(default_factory=dict)  # one keyed by `t` alone is a variable too
    settings: dict[str, Statement] = field(default_factory=dict)
    marks: list[Statement] = field(default_factory=list)  # `latent` and `selected`

    @property
    def names(self) -> list[str]:
        """The variables that a text can name, as those that methods add cannot be."""
        return [name for name in self.variables if " " not in name]


def declare(statements: Iterable[Statement]) -> Declarations:
    """Gather a model's own lines, refusing any that clash."""
    found = Declarations()
    for line in statements:
        if line.where:
            raise ModelError(
                "`where` belongs to interventions.",
                line.where.span,
                hint="In a model, write `a if condition else b`.",
            )
        if line.kind in ("latent", "selected"):
            found.marks.append(line)
        elif line.kind == "param" and line.name in SETTINGS:
            _refuse_clash(found.settings.get(line.name), line)
            found.settings[line.name] = line
        elif line.kind == "given" and line.name == "id" and not line.keys:
            continue
        elif line.name in RESERVED:
            hint = f"Write `param {line.name} = ...`." if line.name in SETTINGS else "Choose another name."
            raise ModelError(f"`{line.name}` is a reserved name.", line.name_span, hint=hint)
        elif line.kind == "contacts" or line.keys:
            earlier = found.variables.get(line.name)
            _refuse_clash(
                earlier.first if earlier else found.layers.get(line.name) or found.tables.get(line.name), line
            )
            (found.tables if line.keys else found.layers)[line.name] = line
            if line.keys == ("t",):
                found.variables[line.name] = Declaration(Role.VARYING, line)
        else:
            _refuse_clash(found.layers.get(line.name) or found.tables.get(line.name), line)
            _add(found.variables.setdefault(line.name, Declaration(_role(line), line)), line)
    for name, declaration in found.variables.items():
        if declaration.exits:
            _check_machine(name, declaration)
    return found


def exit_of(line: Statement) -> Exit:
    """What identifies a transition within its variable: the origin and the set of destinations."""
    assert line.origin and line.destination
    target = line.destination
    if target.op == "level":
        return Exit(line.origin.value, (target.value,))
    if target.args and target.args[0].op == "dict":
        levels = [entry.value for entry in target.args[0].args]
    else:
        levels = [entry.value for entry in target.args if entry.op == "keyword" and entry.value != "per"]
    if target.value not in ("Categorical", "Softmax") or not all(isinstance(each, str) for each in levels):
        raise ModelError(
            "A destination is a state, or a draw among states.",
            target.span,
            hint="Write `R`, or `Categorical(R=0.9, D=0.1)`.",
        )
    return Exit(line.origin.value, tuple(sorted(levels)))


def _role(line: Statement) -> Role:
    if line.kind == "transition" or line.step:
        return Role.VARYING
    return {"param": Role.PARAM, "given": Role.GIVEN, "outcome": Role.OUTCOME}.get(line.kind, Role.BASELINE)


def _add(declaration: Declaration, line: Statement) -> None:
    if declaration.role != _role(line):
        raise ModelError(
            f"`{line.name}` is defined twice: as {declaration.role} and as {_role(line)}.",
            declaration.first.name_span,
            line.name_span,
            hint=f"Rename one. The start of a time-varying variable is written `{line.name}[0]`.",
        )
    if line.kind == "transition":
        _refuse_clash(declaration.exits.get(exit_of(line)), line, "This transition")
        declaration.exits[exit_of(line)] = line
    elif line.step == "t":
        _refuse_clash(declaration.step, line, f"`{line.name}[t]`")
        declaration.step = line
    else:
        _refuse_clash(declaration.start, line)
        declaration.start = line


def _refuse_clash(earlier: Statement | None, line: Statement, what: str = "") -> None:
    if earlier:
        raise ModelError(
            f"{what or f'`{line.name}`'} is defined twice.",
            earlier.span,
            line.span,
            hint="Keep one of the lines. To replace an equation, use an intervention (`do`).",
        )


def _check_machine(name: str, declaration: Declaration) -> None:
    transition = next(iter(declaration.exits.values()))
    if declaration.step:
        raise ModelError(
            f"`{name}` has both transitions and an equation for `{name}[t]`.",
            declaration.step.span,
            transition.span,
            hint="Keep one kind. A rule can be a transition: `S -> R when condition`.",
        )
    if not declaration.start:
        raise ModelError(
            f"`{name}` has transitions but no starting state.",
            transition.name_span,
            hint=f'Add a line such as `{name}[0] = "{next(iter(declaration.exits)).origin}"`.',
        )
    spellings: dict[str, tuple[str, Statement]] = {}
    entered = {level for each in declaration.exits for level in each.destinations}
    for each, line in declaration.exits.items():
        for level in (each.origin, *each.destinations):
            other, other_line = spellings.setdefault(level.casefold(), (level, line))
            if other != level and not {other, level} <= entered:
                raise ModelError(
                    f"The states {listing([other, level])} of `{name}` differ only in letter case.",
                    other_line.span,
                    line.span,
                    hint="Spell them alike, or give them different names.",
                )
