"""The calls that look at other people: aggregates, `rank` and `group`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..errors import ModelError, Span, suggest
from .context import Context, lag_of, require_time
from .nodes import START, Aggregate, And, Builtin, BuiltinName, Choice, GroupOf, Missing, Rank, Read, Reduction, reads
from .signatures import ABOUT_GROUPS, AGGREGATES, match_arguments
from .structures import Closed, Grouping, Layer, Membership, Naming
from .system import Role, Variable
from .tree import Expr, contains, rewrite, walk
from .written import Call, Index, Name

if TYPE_CHECKING:
    from .resolve import Resolver

__all__ = ["ContactResolver", "without_needless_lags"]


class ContactResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self.reads_past = False

    def call(self, call: Call, context: Context) -> Expr:
        kind, span, resolver = call.name, call.span, self._resolver
        hint = f"`{kind}` runs over people. Between values, use `{kind}imum(a, b)`." * (kind in ("min", "max"))
        found = match_arguments(call, AGGREGATES.get(kind) or ABOUT_GROUPS[kind], hint)
        if kind == "group":
            return GroupOf(self.standing_groups(found["layer"], context), span=span)
        over, per, lag = self.covered(found, span, context)
        theirs = replace(context, among_pairs=over is not None)
        among = resolver.condition(found.get("among"), span, theirs)
        operand = resolver.expression(found["x"], theirs)
        if kind == "rank":
            return Rank(operand, among, per, context.stream, span=span)
        default = found.get("default", Missing(span=span))
        default = resolver.expression(default, replace(context, among_pairs=False))
        return Aggregate(Reduction(kind), operand, among, default, over, per, lag, span=span)

    def covered(
        self, found: Mapping[str, Expr], span: Span, context: Context
    ) -> tuple[Layer | None, Layer | None, int]:
        """The layer of a call's `over=` or `whose=`, that of its `per=`, and the lag of either."""
        if len(scopes := [name for name in ("over", "per", "whose") if name in found]) > 1:
            raise ModelError(f"`{scopes[0]}=` and `{scopes[1]}=` exclude each other.", span, hint="Keep one.")
        if "whose" in found:
            return self._naming(found["whose"], context), None, 0
        if not scopes or _is_population(found[scopes[0]]):
            return None, None, 0
        layer, lag = self._layer_then(found[scopes[0]], context, groups_only="per" in found)
        return (None, layer, lag) if "per" in found else (layer, None, lag)

    def _naming(self, expr: Expr, context: Context) -> Layer:
        _refuse_in_layer(expr, context)
        name, span = f"whose={expr.span.text}", expr.span
        naming = Naming(self._resolver.expression(expr, replace(context, among_pairs=False)), layer=name, span=span)
        return Layer(name, (Membership(self._resolver.condition(None, span, context), naming, span=span),), span=span)

    def standing_groups(self, expr: Expr, context: Context) -> Layer:
        """A layer of groups without its closures, which stop contact but dissolve no group."""
        layer = self._layer(expr, expr.name if isinstance(expr, Name) else expr.span.text, context, groups_only=True)
        return replace(layer, arms=tuple(arm for arm in layer.arms if not isinstance(arm.structure, Closed)))

    def _layer_then(self, expr: Expr, context: Context, groups_only: bool) -> tuple[Layer, int]:
        """A layer as it is or, written `casual[t-2]`, as it was; and the lag."""
        name = expr.name if isinstance(expr, Name | Index) else expr.span.text
        layer, lag = self._layer(expr, name, context, groups_only), lag_of(expr) if isinstance(expr, Index) else 0
        if lag == START:
            hint = f"Write `{name}`, or `{name}[t-1]` for past contacts."
            raise ModelError("A layer is read now, or some steps ago.", expr.span, hint=hint)
        if not lag:
            return layer, 0
        require_time(expr.span, context)
        self.reads_past = True
        arms = [replace(arm, guard=_not_at_start(arm.guard)) for arm in layer.arms]
        return layer.with_parts([rewrite(arm, partial(self._earlier, lag)) for arm in arms]), lag

    def earlier(self, expr: Expr, lag: int, variables: Mapping[str, Variable]) -> Expr:
        """What an expression was some steps ago, once it is known which variables vary."""

        def guarded(node: Expr) -> Expr:
            return replace(node, guard=_not_at_start(node.guard)) if isinstance(node, Membership) else node

        def moved(node: Expr) -> Expr:
            if isinstance(node, Aggregate | Choice):
                layers = [part for part in node.parts if isinstance(part, Layer) and not contains(Naming, part)]
                return replace(node, lag=node.lag + lag) if any(x.lag > 0 for x in reads(*layers)) else node
            is_constant = (
                isinstance(node, Read) and node.name in variables and variables[node.name].role != Role.VARYING
            )
            return node if is_constant else self._earlier(lag, node)

        return rewrite(rewrite(expr, guarded), moved)

    def _earlier(self, lag: int, node: Expr) -> Expr:
        match node:
            case Builtin(BuiltinName.T | BuiltinName.NOISE_REPLICATE):
                name = self._resolver.hidden_name(node, node.name)
                self._resolver.hidden[name] = Variable(name, Role.VARYING, node.span, node, node, hidden=True)
                return Read(name, lag, span=node.span)
            case Read() if node.lag != START:
                return replace(node, lag=node.lag + lag)
        return node

    def _layer(self, expr: Expr, name: str, context: Context, groups_only: bool) -> Layer:
        layers = self._resolver.layers
        _refuse_in_layer(expr, context)
        if name not in layers:
            hint = suggest(name, layers, "layers")
            if name in self._resolver.declarations.variables:
                hint = f"Declare one, as in `contacts group = Groups(by={name})`, and name it here."
            raise ModelError(f"`{name}` is not a contact layer.", expr.span, hint=hint)
        if groups_only and not all(isinstance(each, Grouping | Closed) for each in layers[name].structures):
            hint = "A network has contacts but no groups: use `over=` in an aggregate."
            raise ModelError("This needs a layer of `Groups`.", expr.span, layers[name].span, hint=hint)
        self._resolver.count_terms(sum(not isinstance(x, Membership) for x in walk(layers[name])), expr.span)
        return layers[name]


def _refuse_in_layer(expr: Expr, context: Context) -> None:
    if context.in_layer:
        hint = "Give this value a name, on a line of its own, and use the name here."
        raise ModelError("A layer's line cannot read a layer directly.", expr.span, hint=hint)


def _is_population(expr: Expr) -> bool:
    return isinstance(expr, Name) and expr.name == "population"


def _not_at_start(guard: Expr) -> Expr:
    """A guard that reads a lag is false at step 0, also when it is looked back at."""
    if not any(read.lag > 0 for read in reads(guard)):
        return guard
    return And((Builtin(BuiltinName.T, span=guard.span), guard), span=guard.span)


def without_needless_lags(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """A past layer lags all that it reads, as an intervention may make anything vary. Undo that for what does not."""

    def current(node: Expr) -> Expr:
        if isinstance(node, Read) and node.lag > 0 and variables[node.name].role != Role.VARYING:
            return replace(node, lag=0)
        return node

    return {name: variable.rewritten(current) for name, variable in variables.items()}
