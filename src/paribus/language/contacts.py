"""The calls that look at other people: aggregates, `rank` and `group`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import ModelError, suggest
from .context import Context, lag_of, require_time
from .signatures import ABOUT_GROUPS, AGGREGATES, match_arguments
from .syntax import START, Aggregate, Expr, Read, reads, rewrite, walk
from .system import Role, Variable

if TYPE_CHECKING:
    from .resolve import Resolver

__all__ = ["ContactResolver", "without_idle_lags"]


class ContactResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self.reads_past = False

    def call(self, call: Expr, context: Context) -> Expr:
        kind, span, resolve = call.value, call.span, self._resolver.expression
        hint = f"`{kind}` runs over people. Between values, use `{kind}imum(a, b)`." * (kind in ("min", "max"))
        found = match_arguments(call, AGGREGATES.get(kind) or ABOUT_GROUPS[kind], hint)
        if kind == "group":
            return Expr("group", span, (self.standing_groups(found["layer"], context),))
        if "over" in found and "per" in found:
            raise ModelError("`over=` and `per=` exclude each other.", span, hint="Keep one.")
        scope = next((scope for scope in ("over", "per") if scope in found), "population")
        if found.get(scope) == Expr("name", span, value="population"):
            scope = "population"
        layer, lag = (None, 0) if scope == "population" else self._layer_then(found[scope], context, scope == "per")
        theirs, own = (replace(context, among_pairs=pairs) for pairs in (scope == "over", False))
        among = resolve(found.get("among", Expr("truth", span, value=True)), theirs)
        args = resolve(found["x"], theirs), Expr("holds", among.span, (among,))
        last = (layer,) if layer else ()
        if kind == "rank":
            return Expr("rank", span, (*args, *last), context.stream)
        default = resolve(found["default"], own) if "default" in found else Expr("missing", span)
        return Expr("aggregate", span, (*args, default, *last), Aggregate(kind, scope, lag))

    def standing_groups(self, expr: Expr, context: Context) -> Expr:
        """A layer of groups without its closures, which stop contact but dissolve no group."""
        layer = self._layer(expr, expr.value if expr.op == "name" else expr.span.text, context, groups_only=True)
        arms = zip(layer.args[::2], layer.args[1::2], strict=True)
        return replace(layer, args=tuple(part for arm in arms if arm[1].value.kind for part in arm))

    def _layer_then(self, expr: Expr, context: Context, groups_only: bool) -> tuple[Expr, int]:
        """A layer as it is or, written `casual[t-2]`, as it was; and the lag."""
        layer = self._layer(expr, expr.value if expr.op in ("name", "index") else expr.span.text, context, groups_only)
        lag = lag_of(expr) if expr.op == "index" else 0
        if lag == START:
            hint = f"Write `{expr.value}`, or `{expr.value}[t-1]` for past contacts."
            raise ModelError("A layer is read now, or some steps ago.", expr.span, hint=hint)
        if not lag:
            return layer, 0
        require_time(expr.span, context)
        self.reads_past = True
        parts = [_not_at_start(part) if k % 2 == 0 else part for k, part in enumerate(layer.args)]
        return rewrite(replace(layer, args=tuple(parts)), lambda node: self._earlier(node, lag)), lag

    def _earlier(self, node: Expr, lag: int) -> Expr:
        if node.op == "builtin" and node.value in ("t", "noise"):
            name = self._resolver.hidden_name(node, node.value)
            self._resolver.hidden[name] = Variable(name, Role.VARYING, node.span, node, node, hidden=True)
            return Expr("read", node.span, value=Read(name, lag))
        if node.op == "read" and node.value.lag != START:
            node.value = Read(node.value.name, node.value.lag + lag)
        return node

    def _layer(self, expr: Expr, name: str, context: Context, groups_only: bool) -> Expr:
        layers = self._resolver.layers
        if context.in_layer:
            hint = "Give this value a name, on a line of its own, and use the name here."
            raise ModelError("A layer's line cannot read a layer directly.", expr.span, hint=hint)
        if name not in layers:
            hint = suggest(name, layers, "layers")
            if name in self._resolver.declarations.variables:
                hint = f"Declare one, as in `contacts group = Groups(by={name})`, and name it here."
            raise ModelError(f"`{name}` is not a contact layer.", expr.span, hint=hint)
        if groups_only and any(each.value.kind not in ("Groups", None) for each in layers[name].args[1::2]):
            hint = "A network has contacts but no groups: use `over=` in an aggregate."
            raise ModelError("This needs a layer of `Groups`.", expr.span, layers[name].span, hint=hint)
        self._resolver.count_terms(sum(1 for _ in walk(layers[name])), expr.span)
        return layers[name]


def _not_at_start(guard: Expr) -> Expr:
    """A guard that reads a lag is false at step 0, also when it is looked back at."""
    if not any(read.value.lag > 0 for read in reads(guard)):
        return guard
    return Expr("and", guard.span, (Expr("builtin", guard.span, value="t"), guard))


def without_idle_lags(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """A past layer lags all that it reads, as an intervention may make anything vary. Undo that for what does not."""

    def current(node: Expr) -> Expr:
        if node.op == "read" and node.value.lag > 0 and variables[node.value.name].role != Role.VARYING:
            node.value = Read(node.value.name)
        return node

    return {name: variable.rewritten(current) for name, variable in variables.items()}
