"""`Partners`. Its partnerships have a history, so a hidden variable forms and ends them, once for all their readers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import ModelError
from .context import Context
from .domains import PERSON
from .nodes import And, Draw, EdgeValue, Holds, If, Matching, Not, Or, Read, Terms, Truth
from .signatures import LAYERS, match_arguments
from .structures import Closed, Membership, Partners
from .system import Role, Variable
from .tree import Expr, find, rewrite
from .written import Call, ContactsLine

if TYPE_CHECKING:
    from .resolve import Resolver

__all__ = ["PartnerLines", "eligibility_of", "is_partners", "matching_of"]

_CONTEXT = Context(Role.VARYING, in_layer=True)


def matching_of(layer: str) -> str:
    return f"the partnerships of {layer}"


def eligibility_of(layer: str) -> str:
    """The hidden variable that says who meets `among`."""
    return f"who may have partners in {layer}"


def is_partners(line: ContactsLine) -> bool:
    return isinstance(line.body, Call) and line.body.name == Partners.word


class PartnerLines:
    """A layer's `Partners` lines. One with a `where` changes the terms of some people, in one web of partnerships."""

    def __init__(self, resolver: "Resolver", as_in_any_layer: Callable[..., Expr]) -> None:
        self._resolver, self._as_in_any_layer = resolver, as_in_any_layer
        self._lines: list[Terms] = []

    def add(self, line: ContactsLine, arms: Sequence[Membership]) -> list[Membership]:
        """The layer's arms, with this line applied to them."""
        resolver, span, name = self._resolver, line.span, matching_of(line.name)
        if line.owner != PERSON:
            raise ModelError("Only people form `Partners`.", line.span, hint="Make these rows the model's people.")
        guard = self._guard(line)
        self._lines = [self._terms(line, guard), *(self._lines if line.where else [])]
        matching = Matching(tuple(self._lines), line.name, span=line.body.span)
        among: Expr = Truth(False, span=span)
        for each in reversed(self._lines):
            among = If(each.guard, each.among or Truth(True, span=span), among, span=span)
        for label, step in (name, matching), (eligibility_of(line.name), among):
            resolver.hidden[label] = Variable(label, Role.VARYING, span, rewrite(step, _unlagged), step, hidden=True)
        structure = Partners(Read(name, span=line.name_span), layer=line.name, span=line.body.span)
        arms = arms if line.where else []
        at = next((at for at, arm in enumerate(arms) if isinstance(arm.structure, Partners)), None)
        if at is None:
            return [Membership(guard, structure, span=span), *arms]
        others = [replace(arm, guard=And((arm.guard, Not(guard, span=span)), span=span)) for arm in arms[:at]]
        return [*others, Membership(Or((guard, arms[at].guard), span=span), structure, span=span), *arms[at + 1 :]]

    def replaced_by(self, line: ContactsLine, structure: object) -> None:
        """Note a line of another kind. A closure stops contact, but ends no partnership."""
        if not line.where and not isinstance(structure, Closed):
            self._lines = []

    def _guard(self, line: ContactsLine) -> Expr:
        """A `where` is false at step 0 if it reads a lag."""
        guard = self._resolver.condition(line.where, line.span, _CONTEXT)
        if not line.where:
            return guard
        name, never = self._resolver.hidden_name((Partners, guard), "where"), Truth(False, span=line.span)
        variable = Variable(name, Role.VARYING, line.span, None, guard, hidden=True, start_if_undefined=never)
        self._resolver.hidden[name] = variable
        return Holds(Read(name, span=guard.span), span=guard.span)

    def _terms(self, line: ContactsLine, guard: Expr) -> Terms:
        assert isinstance(line.body, Call)
        found = match_arguments(line.body, LAYERS[Partners.word][1])
        fields: dict[str, Any] = {name: self._argument(name, each, line.name) for name, each in found.items()}
        return Terms(guard, **fields, span=line.body.span)

    def _argument(self, name: str, written: Expr, layer: str) -> Expr:
        if name == "accept":
            for edge in find(EdgeValue, written):
                hint = "`accept` reads the one who is asked, and with `self.` the proposer."
                raise ModelError("A proposal has no edge yet.", edge.span, hint=hint)
            return self._resolver.expression(written, replace(_CONTEXT, among_pairs=True))
        if name != "lasts":
            return self._as_in_any_layer(name, written, self._resolver, _CONTEXT)
        lasts = self._resolver.mixture(written, replace(_CONTEXT, stream=f"contacts {layer}"))
        for draw in find(Draw, lasts):
            if draw.per != PERSON:
                raise ModelError("Each partnership draws its own length.", draw.span, hint="Remove `per=`.")
        return lasts


def _unlagged(node: Expr) -> Expr:
    """Step 0 is at the equilibrium for its own values."""
    return replace(node, lag=0) if isinstance(node, Read) and node.lag > 0 else node
