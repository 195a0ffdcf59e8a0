"""Replacement equations. Each round of them sees the rounds before it as natural."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from ..errors import ModelError, suggest
from .declarations import RESERVED, Declarations, exit_of
from .equations import add_with_starts, can_start, with_starts
from .layers import FOUNDERS
from .order import in_order
from .resolve import Context, Resolver
from .syntax import START, Exit, Expr, Read, Statement, reads, rewrite, walk
from .system import Role, Variable

__all__ = ["check_targets", "in_turn", "intervene"]

MAX_TARGETED = 100  # each wraps the equation before it in a choice


def in_turn(statements: Iterable[Statement]) -> list[Statement]:
    """The replacements by round, each after those in its round that it reads, which may make it vary in time."""
    lines = [line for line in statements if line.round]
    needs: dict[tuple[int, str], set[tuple[int, str]]] = {(line.round, line.name): set() for line in lines}
    for line in lines:
        read = {(line.round, node.value) for node in _written(line) if node.op == "name" and node.value != line.name}
        needs[line.round, line.name] |= {each for each in read if each in needs}
    try:
        order = list(TopologicalSorter({key: sorted(needs[key]) for key in sorted(needs)}).static_order())
    except CycleError:
        order = sorted(needs)
    place = {key: at for at, key in enumerate(order)}
    # Within a round, `x[0]` has the last word on step 0.
    return sorted(lines, key=lambda line: (line.round, line.step == "0", place[line.round, line.name]))


def check_targets(lines: Sequence[Statement], declarations: Declarations) -> None:
    """Refuse a replacement that matches nothing, or that competes with another in its round."""
    seen: dict[object, Statement] = {}
    nested: Counter[object] = Counter()
    for line in lines:
        _check_target(line, declarations)
        part = exit_of(line) if line.kind == "transition" else line.step == "0"
        nested[line.scenario, line.name, part] += line.where is not None
        if nested[line.scenario, line.name, part] > MAX_TARGETED:
            message = f"`{line.name}` is replaced with a `where` more than {MAX_TARGETED} times."
            raise ModelError(message, line.span, hint="Join the conditions, as in `where id in (1, 2, 3)`.")
        earlier = seen.setdefault((line.round, line.scenario, line.name, part), line)
        if earlier is not line:
            raise ModelError(
                f"`{line.name}` is replaced twice in one intervention.",
                earlier.span,
                line.span,
                hint="Join the lines with `a if condition else b`, or apply them in turn with two `do`s.",
            )


def intervene(
    natural: Mapping[str, Variable], built: dict[str, Variable], lines: Sequence[Statement], resolver: Resolver
) -> dict[str, Variable]:
    """Apply the replacements of variables and parameters to `built`.

    `natural` is the model without any intervention, as which random groups still form.
    """
    variables = with_starts(built)
    for line in lines:
        if line.kind not in ("transition", "contacts"):
            _replace(variables, line, resolver, natural[line.name].type.two_valued)
    _spread_time(variables, natural)
    _keep_founders(variables, natural)
    return variables


def _check_target(line: Statement, declarations: Declarations) -> None:
    name, variables = line.name, declarations.variables
    if line.kind in ("given", "latent", "selected") or line.prior:
        hint = "An intervention replaces equations. Add other lines with `model + text`."
        raise ModelError("This line cannot be an intervention.", line.span, hint=hint)
    if name in RESERVED:
        hint = "Both worlds keep the same people and steps. Pass `n`, `steps` or `dt` to the run instead."
        raise ModelError(f"`{name}` cannot be intervened on.", line.name_span, hint=hint)
    known = declarations.layers if line.kind == "contacts" else variables
    if name not in known:
        hint = suggest(name, *((known, "layers") if line.kind == "contacts" else (declarations.names, "variables")))
        if name in declarations.layers:
            hint = f"It is a layer: write `contacts {name} = ...`."
        if name in declarations.tables:
            hint = "It is a look-up table: intervene on a variable that reads it, or pass another table."
        raise ModelError(f"The model has no `{name}` to replace.", line.name_span, hint=hint)
    if line.kind == "contacts":
        return
    target = variables[name]
    if line.kind == "transition":
        if exit_of(line) not in target.exits:
            hint = suggest(_arrow(exit_of(line)), map(_arrow, target.exits), f"transitions of `{name}`")
            message = f"`{name}` has no transition `{_arrow(exit_of(line))}` to replace."
            raise ModelError(message, line.span, hint=f"{hint} To add one, use `model + text`.")
    elif target.role == Role.VARYING and not line.step:
        hint = f"Write `{name}[t]` for every step, or `{name}[0]` for the start."
        raise ModelError(f"`{name}` varies in time, so name its step.", line.name_span, hint=hint)
    elif line.step and (target.role == Role.OUTCOME or (target.role != Role.VARYING and line.step == "0")):
        raise ModelError(f"`{name}` does not vary in time.", line.name_span, hint=f"Write just `{name}`.")


def _arrow(identity: Exit) -> str:
    return f"{identity.origin} -> {' or '.join(identity.destinations)}"


def _replace(variables: dict[str, Variable], line: Statement, resolver: Resolver, two_valued: bool) -> None:
    assert line.body
    name, old = line.name, variables[line.name]
    own_stream = f"natural {name} #{line.round}{line.step or ''}"
    natural = f"{own_stream} in {line.scenario}" if line.scenario else own_stream
    role = Role.OUTCOME if old.role == Role.OUTCOME else Role.BASELINE if line.step == "0" else Role.VARYING
    context = Context(role, name, each_step=line.step == "t", natural={name: natural})
    body = resolver.equation(line.body, line.random, context)
    where = resolver.expression(line.where, context) if line.where else None
    variables[natural] = replace(old, name=natural, hidden=True, stands_for=name)
    add_with_starts(variables, {key: each for key, each in resolver.hidden.items() if key not in variables})
    resolver.hidden.clear()
    written = [body, where] if where else [body]
    read_names = _reads_through_summaries(written, variables)
    if natural in read_names:  # sharing noise with a value that it reads would bias the draw
        body = resolver.equation(line.body, line.random, replace(context, stream=own_stream))
    if two_valued:
        body = Expr("binary", body.span, (body,), name)

    timed = role == Role.VARYING and (line.step == "t" or any(_varies(each, variables) for each in written))
    is_machine = old.step is not None and old.step.op == "transitions"
    keeps_natural = natural in read_names or (timed and (is_machine or old.role != Role.VARYING))
    start, step = old.start, old.step
    if keeps_natural:
        step = Expr("read", line.name_span, value=Read(natural))
        start = step if old.start else None
    else:
        del variables[natural]

    def replaced(otherwise: Expr | None) -> Expr:
        if not where:
            return body
        choice = Expr("holds", where.span, (where,)), body, otherwise or Expr("missing", line.span)
        return Expr("if", line.span, choice)

    if not timed and old.role == Role.VARYING and not line.step:  # made to vary by an earlier round
        variables[name] = replace(old, start=replaced(start), step=replaced(step))
    elif not timed:
        if keeps_natural:
            variables[natural] = replace(variables[natural], step=None, role=_at_start(old.role))
        variables[name] = replace(old, start=replaced(start))
    else:
        covers_start = start and not _reads_lag(line) and all(can_start(e, variables) for e in written)
        start = replaced(start) if covers_start else start
        variables[name] = replace(old, role=Role.VARYING, start=start, step=replaced(step))


def _at_start(role: Role) -> Role:
    return Role.BASELINE if role == Role.VARYING else role


def _reads_through_summaries(exprs: list[Expr], variables: Mapping[str, Variable]) -> set[str]:
    names: set[str] = set()
    pending = [read.value.name for expr in exprs for read in reads(expr)]
    while pending:
        variable = variables[pending.pop()]
        if variable.name not in names and variable.hidden and not variable.stands_for:
            pending += variable.parents
        names.add(variable.name)
    return names


def _reads_lag(line: Statement) -> bool:
    """Its own start counts as one: `bmi[t] = bmi[0]` holds a variable at its baseline."""
    steps = (node for node in _written(line) if node.op == "index")
    return any(each.args[0].op == "chain" or (each.value, each.args[0].op) == (line.name, "number") for each in steps)


def _written(line: Statement) -> Iterator[Expr]:
    return (node for expr in (line.body, line.where) if expr for node in walk(expr))


def _varies(expr: Expr, variables: Mapping[str, Variable]) -> bool:
    """Whether it reads the current step. Reading a layer does not count: a baseline sees its contacts at step 0."""
    if expr.op == "read":
        return expr.value.lag != START and variables[expr.value.name].role == Role.VARYING
    if expr.op == "builtin":
        return expr.value == "t"
    return expr.op != "layer" and any(_varies(arg, variables) for arg in expr.args)


def _spread_time(variables: dict[str, Variable], natural: Mapping[str, Variable]) -> None:
    """Let what is derived from a timed parameter follow it. Baseline draws stay as they fell."""
    fixed = {
        name: each.start
        for name, each in variables.items()
        if each.start and each.role not in (Role.VARYING, Role.OUTCOME) and not name.startswith(f"{FOUNDERS} ")
    }
    for name in in_order(fixed, variables, at_start=True):
        equation = fixed[name]
        original = natural.get(variables[name].stands_for or name)
        fell = _draws(equation) and (not original or not original.start or _draws(original.start))
        fallen = {}
        if fell and original and original.start and equation != original.start and _varies(equation, variables):
            kept = replace(variables[name], name=f"fallen {name}", start=original.start, hidden=True, stands_for=name)
            equation, fallen = _reading(kept, equation), {kept.name: kept}  # for those whom a `where` passes over
            fell = _draws(equation)
        if not fell and _varies(equation, ChainMap(fallen, variables)):
            step = rewrite(equation, partial(_layer_at_start, variables))
            variables |= {**fallen, name: replace(variables[name], role=Role.VARYING, start=equation, step=step)}


def _layer_at_start(variables: Mapping[str, Variable], layer: Expr) -> Expr:
    """A layer as it was at the start, which is when a baseline variable met its contacts. Other nodes stay."""
    if layer.op != "layer":
        return layer

    def pinned(node: Expr) -> Expr:
        if node.op == "read" and variables[node.value.name].role == Role.VARYING:
            node.value = Read(node.value.name, START)
        elif node.op == "builtin" and node.value == "t":
            return Expr("number", node.span, value=0.0)
        elif node.op == "builtin" and node.value == "noise":
            node.value = "replicate"
        return node

    never = Expr("truth", layer.span, value=False)
    parts = [part if at % 2 or can_start(part, variables) else never for at, part in enumerate(layer.args)]
    return rewrite(replace(layer, args=tuple(parts)), pinned)


def _reading(variable: Variable, equation: Expr) -> Expr:
    """An equation that reads a variable wherever it spelt out that variable's own."""
    read = Expr("read", variable.span, value=Read(variable.name))
    return rewrite(equation, lambda node: read if node == variable.start else node)


def _draws(expr: Expr) -> bool:
    return any(node.op == "draw" for node in walk(expr))


def _keep_founders(variables: dict[str, Variable], natural: Mapping[str, Variable]) -> None:
    """Judge who founds random groups on twins of the variables, which no intervention touches."""
    founders = [name for name in variables if name.startswith(f"{FOUNDERS} ")]
    if not founders:
        return
    starts = {name: each.start for name, each in natural.items() if each.start and each.role != Role.OUTCOME}
    twins: dict[str, str] = {}

    def to_twin(node: Expr) -> Expr:
        if node.op == "read" and node.value.name in twins:
            node.value = Read(twins[node.value.name])
        return node

    for name in in_order(starts, natural, at_start=True):
        start = rewrite(starts[name], to_twin)
        if name in founders:
            variables[name] = replace(variables[name], start=start)
        elif name not in variables or start != variables[name].start:
            twin = twins[name] = f"untouched {name}"
            variables[twin] = Variable(twin, Role.BASELINE, start.span, start, hidden=True, stands_for=name)
    for name in founders:
        if name not in natural and (among := variables[name].start):
            variables[name] = replace(variables[name], start=rewrite(among, to_twin))
