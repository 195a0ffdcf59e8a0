"""What each name and call in an expression means, and whether it may stand there."""

import math
from collections.abc import Collection
from dataclasses import replace

from ..distributions import CATEGORICALS, DISTRIBUTIONS
from ..errors import ModelError, Span, suggest
from . import hints
from .contacts import ContactResolver
from .context import Context, lag_of, require_time
from .declarations import RESERVED, Declarations
from .signatures import (
    ABOUT_GROUPS,
    AGGREGATES,
    FUNCTIONS,
    LAYERS,
    SUMMARIES,
    Signature,
    is_builtin,
    match_arguments,
    split_arguments,
    spread_lists,
)
from .syntax import START, Draw, Expr, Read, Summary, Table, branches, walk
from .system import Role, Variable

__all__ = ["Context", "Resolver"]

MAX_MODEL_TERMS = 500_000


class Resolver:
    """Turns parsed expressions into resolved ones, and collects the hidden variables that they imply."""

    def __init__(self, declarations: Declarations, functions: Collection[str], hidden_names: dict[object, str]) -> None:
        self.declarations, self.functions = declarations, functions
        self.layers: dict[str, Expr] = {}
        self.hidden: dict[str, Variable] = {}
        self.contacts = ContactResolver(self)
        self._hidden_names = hidden_names
        self._terms = 0

    def count_terms(self, terms: int, span: Span) -> None:
        """A use of a layer repeats its line, as `in` does an operand, so the work can far outgrow the text."""
        self._terms += terms
        if self._terms > MAX_MODEL_TERMS:
            message = f"The model has more than {MAX_MODEL_TERMS:,} terms, counting each use of a layer in full."
            raise ModelError(message, span, hint="Give what is repeated a name, and keep data in tables.")

    def equation(self, body: Expr, random: bool, context: Context) -> Expr:
        """The right side of `=` or `~`."""
        if not random:
            return self.expression(body, context)
        resolved = self.mixture(body, context)
        if not any(branch.op == "draw" for branch in branches(resolved)):
            raise ModelError(
                "`~` needs a distribution on its right.",
                body.span,
                hint="Write `=` for a value that is not drawn, or a draw such as `Normal(mean, sd)`.",
            )
        return resolved

    def mixture(self, expr: Expr, context: Context) -> Expr:
        """An expression in which each branch may be a distribution."""
        if expr.op == "if":
            condition, *choices = expr.args
            args = self.expression(condition, context), *(self.mixture(each, context) for each in choices)
            return Expr("if", expr.span, args)
        if expr.op == "call" and (expr.value in DISTRIBUTIONS or expr.value in CATEGORICALS):
            return self._draw(expr, context)
        return self.expression(expr, context)

    def expression(self, expr: Expr, context: Context) -> Expr:
        self.count_terms(1, expr.span)
        match expr.op:
            case "number" | "truth" | "level" | "sample":
                return expr
            case "name":
                return self._name(expr, context)
            case "index" if expr.value in self.declarations.tables and expr.value not in self.declarations.variables:
                return self._look_up(expr, context)
            case "index":
                return self._indexed(expr, context)
            case "call":
                return self._call(expr, context)
            case "self" | "edge" if not context.among_pairs:
                hint = "It stands only inside an aggregate with `over=`, and not inside a summary or function there."
                raise ModelError(f"`{expr.span.text}` has no meaning here.", expr.span, hint=hint)
            case "==" | "!=" if expr.args[1].op == "name" and not self._is_known(name := expr.args[1].value):
                hint = self._name_hint(name)
                if "quotes" not in hint:  # a table's levels are not known yet
                    hint += (
                        f' If it is a level, write "{name}" in quotes, and in a shell put single ones around the text.'
                    )
                raise ModelError(f"Unknown name `{name}`.", expr.args[1].span, hint=hint)
            case "?":
                return Expr("unknown", expr.span, value=(expr.span.source, expr.span.start))
            case "tuple" | "dict" | "None":
                hint = "Write `missing`." if expr.op == "None" else "Write a single value."
                raise ModelError(f"`{expr.span.text[:40]}` cannot stand here.", expr.span, hint=hint)
        return Expr(expr.op, expr.span, tuple([self.expression(a, context) for a in expr.args]), expr.value)

    def hidden_name(self, key: object, label: str) -> str:
        """A name that no line can spell, the same for equal keys."""
        return self._hidden_names.setdefault(key, f"{' '.join(label.split())} #{len(self._hidden_names)}")

    def _name(self, expr: Expr, context: Context) -> Expr:
        name, span = expr.value, expr.span
        if name == "missing":
            return Expr("missing", span)
        if name == "pi":
            return Expr("number", span, value=math.pi)
        if name in ("t", "id", "n", "steps", "dt", "replicate"):
            if name == "t":
                require_time(span, context)
            return Expr("builtin", span, value=name)
        if self._role(expr, context) == Role.VARYING:
            step = "0" if context.role == Role.BASELINE else "t"
            raise ModelError(
                f"`{name}` varies in time, so a read of it must name its step.",
                span,
                hint=f"Write `{name}[{step}]`" + (f" or `{name}[t-1]`." if step == "t" else "."),
            )
        return Expr("read", span, value=Read(context.natural.get(name, name)))

    def _indexed(self, expr: Expr, context: Context) -> Expr:
        name = expr.value
        made_to_vary = name in context.natural and context.each_step
        if self._role(expr, context) != Role.VARYING and not made_to_vary:
            hint = f"Write just `{name}`. To keep some people in an aggregate, write `among=condition`."
            raise ModelError(f"`{name}` does not vary in time.", expr.span, hint=hint)
        lag = lag_of(expr)
        if lag != START:
            require_time(expr.span, context)
        is_own_step = lag == (START if context.role == Role.BASELINE else 0)
        read = Read(context.natural[name]) if is_own_step and name in context.natural else Read(name, lag)
        return Expr("read", expr.span, value=read)

    def _look_up(self, expr: Expr, context: Context) -> Expr:
        keys = self.declarations.tables[expr.value].keys
        if len(expr.args) != len(keys):
            hint = f"Write `{expr.value}[{', '.join(keys)}]`."
            raise ModelError(
                f"The table `{expr.value}` has {len(keys)} key{'s' * (len(keys) > 1)}.", expr.span, hint=hint
            )
        args = tuple([self.expression(key, context) for key in expr.args])
        return Expr("lookup", expr.span, args, Table(expr.value, keys))

    def _role(self, expr: Expr, context: Context) -> Role:
        name, variables = expr.value, self.declarations.variables
        if name in self.declarations.layers:
            hint = f"Use it in an aggregate, as in `count(condition, over={name})`."
            raise ModelError(f"`{name}` is a contact layer, not a value.", expr.span, hint=hint)
        if name not in variables and (table := self.declarations.tables.get(name)):
            hint = f"Write `{name}[{', '.join(table.keys)}]`."
            raise ModelError(f"`{name}` is a look-up table, so it needs its keys.", expr.span, hint=hint)
        if name not in variables:
            raise ModelError(f"Unknown name `{name}`.", expr.span, hint=self._name_hint(name))
        role = variables[name].role
        if role == Role.OUTCOME and context.role != Role.OUTCOME:
            raise ModelError(
                f"`{name}` is an outcome, known only at the end, so only outcomes can read it.",
                expr.span,
                hint="Remove the word `outcome` from its line.",
            )
        return role

    def _is_known(self, name: str) -> bool:
        declared = self.declarations
        return any(name in names for names in (declared.variables, RESERVED, declared.layers, declared.tables))

    def _name_hint(self, name: str) -> str:
        variables = self.declarations.variables
        bodies = (line.body for each in variables.values() for line in (each.start, each.step) if line and line.body)
        draws = (node for body in bodies for node in walk(body) if node.op == "call" and node.value in CATEGORICALS)
        levels = (node.value for draw in draws for node in walk(draw) if node.op == "keyword")
        states = (level for each in variables.values() for e in each.exits for level in (e.origin, *e.destinations))
        hint = suggest(name, self.declarations.names, "variables")
        if name in RESERVED:
            return "That name is reserved, and has no value here."
        if name in states or name in levels:
            return f'A level goes in quotes: "{name}". To count people, write `count(... == "{name}")`.'
        if is_builtin(name):
            return f"Write `{name}(...)`, with its arguments. For a column of your table, add `given {name}`."
        if name[-1] in "\u00b2\u00b3":
            return hints.POWER
        column = f"For a column of your table, add `given {name}`."
        if name in hints.NAMES and name.casefold() not in map(str.casefold, variables):
            return f"Did you mean `{hints.NAMES[name]}`? {column}"
        return hint if hint.endswith("?") else f"{hint} {column}"

    def _function_hint(self, name: str) -> str:
        if declared := self.declarations.variables.get(name):
            is_varying = declared.role == Role.VARYING
            return (
                f"A step goes in square brackets: `{name}[t-1]`." if is_varying else f"To multiply, write `{name} * (`."
            )
        if name in self.declarations.tables:
            return f"A table's keys go in square brackets: `{name}[...]`."
        if name in LAYERS:
            return f"A layer has a line of its own, such as `contacts home = {name}(...)`."
        if name in hints.FUNCTIONS:
            return f"Write `{hints.FUNCTIONS[name]}`."
        known = [*FUNCTIONS, *self.functions, *AGGREGATES, *ABOUT_GROUPS, *SUMMARIES, *DISTRIBUTIONS, *CATEGORICALS]
        hint = suggest(name, known, "functions")
        return hint if hint.endswith("?") else f"{hint} Pass one of your own in `functions=`."

    def _call(self, call: Expr, context: Context) -> Expr:
        name = call.value
        if name in AGGREGATES or name in ABOUT_GROUPS:
            return self.contacts.call(call, context)
        if name in SUMMARIES:
            return self._summary(call, context)
        if name in DISTRIBUTIONS or name in CATEGORICALS:
            raise ModelError(
                f"`{name}` is a distribution, so it must be the whole right side of a `~`.",
                call.span,
                hint=f"Give the draw a line of its own, with `~` and not `=`, such as `noise ~ {name}(...)`.",
            )
        if name not in FUNCTIONS and name not in self.functions:
            raise ModelError(f"Unknown function `{name}`.", call.span, hint=self._function_hint(name))
        arguments, named = split_arguments(call.args)
        least, most = FUNCTIONS.get(name, (0, len(arguments)))
        if named or not least <= len(arguments) <= most:
            count = least if least == most else f"at least {least}" if most > 3 else f"{least} or {most}"
            wanted = f"{count} argument{'s' * (most > 1)}" if name in FUNCTIONS else "its arguments"
            hint = (
                "For another base, write `log(x) / log(10)`." if name == "log" else "Give them in order, with commas."
            )
            raise ModelError(f"`{name}` takes {wanted}, without names.", call.span, hint=hint)
        op = "regression" if name == "logistic_fit" else "function" if name in FUNCTIONS else "external"
        inner = context if op == "function" else replace(context, among_pairs=False)
        args = tuple([self.expression(argument, inner) for argument in arguments])
        return Expr(op, call.span, args, name)

    def _summary(self, call: Expr, context: Context) -> Expr:
        require_time(call.span, context)
        kind, span = "changed" if call.value == "duration" else call.value, call.span
        inner = replace(context, role=Role.VARYING, among_pairs=False)
        argument = self.expression(match_arguments(call, Signature(("x",)))["x"], inner)
        if kind == "changed" and (argument.op != "read" or argument.value.lag):
            name = self.hidden_name(argument, argument.span.text)
            self.hidden[name] = Variable(name, Role.VARYING, span, None, argument, hidden=True)
            argument = Expr("read", argument.span, value=Read(name))
        name = self.hidden_name((kind, argument), span.text)
        summary = Expr("summary", span, (argument,), Summary(kind, name))
        self.hidden[name] = Variable(name, Role.VARYING, span, summary, summary, hidden=True)
        read = Expr("read", span, value=Read(name))
        if kind != "changed":
            return read
        steps = Expr("chain", span, (Expr("builtin", span, value="t"), read), ("-",))
        return Expr("chain", span, (steps, Expr("builtin", span, value="dt")), ("*",))

    def _draw(self, call: Expr, context: Context) -> Expr:
        if call.value in DISTRIBUTIONS:
            distribution = DISTRIBUTIONS[call.value]
            optional = *distribution.optional, "lower", "upper", "per"
            required = tuple(name for name in distribution.arguments if name not in optional)
            found = match_arguments(call, Signature(required, optional))
            from_input = call.value == "Empirical" and found["values"].op == "name"
            found = self._sample(found) if from_input else spread_lists(found, distribution.lists)
            per = found.pop("per", None)
        else:
            found, per = _levels(call)
        args = [self.expression(argument, context) for argument in found.values()]
        draw = Draw(call.value, tuple(found), context.stream, context.each_step)
        if per is None:
            return Expr("draw", call.span, tuple(args), draw)
        if per == Expr("name", per.span, value="population"):
            return Expr("draw", call.span, tuple(args), draw._replace(per="population"))
        if per.op == "call" and per.value == "episode":
            return Expr("draw", call.span, (*args, self._episode(per, context)), draw._replace(per="episode"))
        layer = self.contacts.standing_groups(per, context)
        return Expr("draw", call.span, (*args, layer), draw._replace(per="group"))

    def _sample(self, found: dict[str, Expr]) -> dict[str, Expr]:
        """`Empirical`'s arguments, with the inputs that hold its values and weights as one."""
        named, tables = [found.pop(label) for label in ("values", "weights") if label in found], []
        for each in named:
            table = self.declarations.tables.get(each.value) if each.op == "name" else None
            if not table or len(table.keys) != 1:
                hint = "Write `Empirical([1, 2, 5])`, or `given incomes[row]` and `Empirical(incomes)`."
                raise ModelError("`Empirical` needs lists, or else look-up tables with one key.", each.span, hint=hint)
            tables.append(Table(table.name, table.keys))
        return {"values": Expr("sample", named[0].span, value=tuple(tables)), **found}

    def _episode(self, call: Expr, context: Context) -> Expr:
        machine = match_arguments(call, Signature(("state",)))["state"]
        declared = self.declarations.variables.get(machine.value) if machine.op in ("name", "index") else None
        if not declared or not declared.exits:
            machines = [name for name, each in self.declarations.variables.items() if each.exits]
            hint = suggest(machine.span.text, machines, "variables with transitions")
            raise ModelError("`episode` needs a variable with transitions.", machine.span, hint=hint)
        if machine.op == "index" and lag_of(machine):
            hint = f"Write `episode({machine.value})`."
            raise ModelError("A draw belongs to the current episode.", machine.span, hint=hint)
        if not context.each_step:
            hint = "Write the variable with `[t]`."
            raise ModelError("A draw for each episode varies in time.", call.span, hint=hint)
        return Expr("episode", call.span, (Expr("read", machine.span, value=Read(machine.value)),))


def _levels(call: Expr) -> tuple[dict[str, Expr], Expr | None]:
    """The weight of each level of a categorical draw, and its `per`."""
    positional, named = split_arguments(call.args)
    per = named.pop("per", None)
    if len(positional) == 1 and positional[0].op == "dict" and not named:
        positional, named = split_arguments(positional[0].args)
    if positional or len({type(level) for level in named}) != 1:
        raise ModelError(
            f"`{call.value}` needs a value for each of its levels.",
            call.span,
            hint=f'Write `{call.value}(a=0.7, b=0.3)` or `{call.value}({{"18-24": 0.7, "25+": 0.3}})`.',
        )
    return named, per
