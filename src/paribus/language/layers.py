"""Contact layers: each is a list of structures, with the condition under which a person is in each."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..errors import ModelError, suggest
from .domains import Domain
from .nodes import Builtin, BuiltinName, GroupOf, Read, Truth
from .partners import PartnerLines, is_partners
from .resolve import Context, Resolver
from .signatures import LAYERS, items_of, match_arguments
from .structures import Closed, GivenNetwork, Groups, Layer, Membership, Nearby, RandomGroups, RandomMixing, Structure
from .system import Role, Variable
from .tree import Expr, find
from .written import Call, ContactsLine, Index, Keyword, Name, NoneWord

__all__ = ["resolve_layers"]

MAX_NESTED_LAYERS = 20


def resolve_layers(lines: Mapping[str, Sequence[ContactsLine]], resolver: Resolver) -> None:
    """Give the resolver each layer, from its lines. One that lies `within` another comes after it."""
    enclosing = {name: [each for each in _within(own) if each in lines] for name, own in lines.items()}
    try:
        order = list(TopologicalSorter(enclosing).static_order())
    except CycleError as error:
        spans = [lines[name][0].span for name in error.args[1][1:]]
        raise ModelError("These layers lie within each other.", *spans, hint="Remove a `within`.") from None
    for name in order:
        layer = resolver.layers[name] = _layer(lines[name], resolver)
        if len(find(Layer, layer)) > MAX_NESTED_LAYERS:
            hint = "Remove a `within`."
            raise ModelError(f"`{name}` is nested in more than {MAX_NESTED_LAYERS} layers.", layer.span, hint=hint)


def _within(lines: Sequence[ContactsLine]) -> Iterator[str]:
    for argument in (part for line in lines for part in line.body.parts):
        match argument:
            case Keyword("within", Name(name)):
                yield lines[0].owner.own(name)


def _layer(lines: Sequence[ContactsLine], resolver: Resolver) -> Layer:
    """The layer that a `contacts` line and then its replacements describe."""
    arms: list[Membership] = []
    context = Context(Role.VARYING, in_layer=True, kind=lines[0].owner)
    partners = PartnerLines(resolver, _argument)
    for line in lines:
        if is_partners(line):
            arms = partners.add(line, arms)
            continue
        guard = resolver.condition(line.where, line.span, context)
        structure = _structure(line.name, line.body, resolver, context)
        partners.replaced_by(line, structure)
        if arms and not isinstance(structure, Closed) and _reach(structure) != _reach(arms[-1].structure):
            hint = "Keep the `of=` of the layer that it replaces."
            raise ModelError(f"This would reach another kind of row than `{line.name}` does.", line.span, hint=hint)
        still_needed = line.where or isinstance(structure, Closed)  # a closure dissolves no group
        arms = [Membership(guard, structure, span=line.span), *(arms if still_needed else [])]
    return Layer(lines[0].name, tuple(arms), span=lines[-1].span)


def _reach(structure: Structure) -> Domain | None:
    return structure.of if isinstance(structure, Nearby) else None


def _structure(layer: str, call: Expr, resolver: Resolver, context: Context) -> Structure:
    span = call.span
    if isinstance(call, NoneWord):
        return Closed(layer=layer, span=span)
    if not isinstance(call, Call) or call.name not in LAYERS:
        name = call.name if isinstance(call, Call | Name) else span.text[:40]
        hint = f"Write `{name}(...)`." if name in LAYERS else suggest(name, LAYERS, "kinds of layer")
        raise ModelError(f"`{name}` is not a contact layer.", span, hint=hint)
    structure, signature = LAYERS[call.name]
    found = match_arguments(call, signature)
    if structure is Groups and len(found.keys() - {"among", "within"}) != 1:
        hint = "Write `Groups(by=household)`, `Groups(size=10)` or `Groups(sizes=[0.3, 0.4, 0.3])`."
        raise ModelError("`Groups` needs exactly one of `by`, `size` and `sizes`.", span, hint=hint)
    reached = resolver.kinds.required(found["of"]) if "of" in found else context.kind
    axes: list[str] = ["x", "y"] if structure is Nearby else []
    own = {name: _standing(found[name], context.kind, reached, resolver) for name in axes}
    fields = {name: _argument(name, x, resolver, context) for name, x in {**found, **own}.items() if name != "of"}
    if reached != context.kind:
        written = (_standing(found[name], reached, context.kind, resolver) for name in axes)
        theirs = tuple(resolver.expression(each, context.covering(reached)) for each in written)
        fields |= {"of": reached, "theirs": theirs}
    if structure is RandomMixing:
        if ("by" in found) != ("mixing" in found) or not found.keys() & {"contacts", "mixing"}:
            hint = "Write `RandomMixing(contacts=5)`, or `RandomMixing(by=age_group, mixing=matrix)`."
            raise ModelError("`RandomMixing` needs `contacts`, or both `by` and `mixing`.", span, hint=hint)
        step, noise = Builtin(BuiltinName.T, span=span), Builtin(BuiltinName.NOISE_REPLICATE, span=span)
        return RandomMixing(**fields, step=step, noise=noise, layer=layer, span=span)
    if structure is GivenNetwork:
        fields["step"] = Builtin(BuiltinName.T, span=span)
    if structure is Groups and "by" not in found:
        among, within = (_as_founded(fields.get(name), resolver, context.kind) for name in ("among", "within"))
        return RandomGroups(**fields, founders=among, founders_within=within, layer=layer, span=span)
    return structure(**fields, layer=layer, span=span)


def _standing(coordinate: Expr, kind: Domain, other: Domain, resolver: Resolver) -> Expr:
    """`x[t]` names a coordinate of both kinds. For one that stands still while the other moves, it is plain `x`."""
    if not isinstance(coordinate, Index):
        return coordinate
    own, theirs = (resolver.declarations.variables.get(each.own(coordinate.name)) for each in (kind, other))
    stands = own and theirs and own.role != Role.VARYING == theirs.role
    return Name(coordinate.name, span=coordinate.span) if stands else coordinate


def _argument(name: str, expr: Expr, resolver: Resolver, context: Context) -> Any:
    """What the structure's field of that name holds."""
    match name, expr:
        case "among", _:
            return resolver.condition(expr, expr.span, context)
        case "sizes", _:
            return tuple(resolver.expression(each, context) for each in items_of(name, expr))
        case "within", Name(outer) if context.kind.own(outer) in resolver.layers:
            return GroupOf(
                resolver.contacts.standing_groups(expr, Context(Role.VARYING, kind=context.kind)), span=expr.span
            )
        case "directed", Truth(value):
            return value
        case "directed", _:
            raise ModelError("`directed` is `True` or `False`.", expr.span, hint="Write `directed=True`.")
        case "mixing", _:
            if not (table := resolver.declarations.table(expr, keys=2)):
                hint = "Declare one, as in `given matrix[age_group, contact_group]`, and write `mixing=matrix`."
                raise ModelError("`mixing` needs a look-up table with two keys.", expr.span, hint=hint)
            return table
    return resolver.expression(expr, context)


def _as_founded(argument: Expr | None, resolver: Resolver, kind: Domain) -> Read | None:
    """A variable for the argument's value at the start, which no intervention will touch."""
    if not argument:
        return None
    name, span = resolver.hidden_name((RandomGroups, argument, kind), "founders"), argument.span
    resolver.hidden[name] = Variable(name, Role.BASELINE, span, argument, hidden=True, founds_groups=True, owner=kind)
    return Read(name, span=span)
