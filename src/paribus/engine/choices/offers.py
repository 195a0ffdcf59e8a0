"""`Pick`, `argmin` and `argmax` in a plan: who chooses, among whom, and on what noise."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...kernels.contacts.choices import UNKNOWN
from ...language.domains import PERSON, POPULATION
from ...language.nodes import Choice, EdgeValue, Least, Own, Pick
from ...language.structures import Layer
from ...language.tree import contains
from ..constructs.aggregates import insist_of_members, refuse_past_layer
from ..constructs.draws import on_noise_of, person_noise
from ..ir.arguments import Arg
from ..ir.memory import Column, Scratch, Slot
from ..ir.nodes import Node
from ..ir.sizes import ROWS
from ..ir.stages import Check, Store
from ..layers.across_kinds import is_across_kinds, meetings_across
from ..layers.connections import Connections, lasting_noise
from ..layers.groups import Groups
from ..layers.membership import meetings
from ..lowering.lowering import Lowering
from ..lowering.open_lowering import OpenLowering
from ..lowering.places import first_row, of_first_row
from .serving import Offer, no_whole_trees, plant_trees, room_for_pairs, serve, serve_in_turn

__all__ = ["choose", "lower_choice", "named_by_row"]


class _Candidates(NamedTuple):
    weight: Node  # 0 for whoever cannot be chosen
    score: Node | None
    room: Node | None
    among: Node


@dataclass
class _Queue:
    """The choices that share the room in one variable's lines."""

    out: Column
    words: Column
    priorities: list[Column]
    offers: list[Offer] = field(default_factory=list)


def lower_choice(lowering: Lowering, expr: Choice) -> Node:
    """Only those who take the branch that it stands in choose."""
    m, builder = lowering.m, lowering.builder
    asked = first_row(lowering) if expr.per == POPULATION else m.both(lowering.asked, lowering.present)
    if asked is m.false:
        return m.nan
    if isinstance(expr, Pick):
        noise = person_noise(lowering, lowering.now if expr.each_step else m.false)
    else:  # ties last, as those of `rank` do
        noise = person_noise(lowering, m.false, " ties")._replace(replicate=lowering.provided("replicate"))
    word = on_noise_of(lowering, expr.per, noise)(lambda own: own.uniform(expr.stream))
    if expr.capacity:
        return m.load(builder.once((id(expr), asked), True, partial(_join_queue, lowering, expr, asked, word)))
    out = _new_choices()
    out.volatile = isinstance(expr, Pick) and asked is lowering.present
    choose(lowering, expr, out, builder.mask(asked), word)
    return of_first_row(lowering, m.load(out)) if expr.per == POPULATION else m.load(out)


def named_by_row(lowering: Lowering) -> Column | None:
    """The reference to each row's own person, unless that is the row."""
    return lowering.roster.who if isinstance(lowering, OpenLowering) else None


def choose(lowering: Lowering, expr: Choice, out: Column, choosers: Scratch, word: Node) -> None:
    """Add the stages that write the choices of some rows, each on the uniform `word`."""
    builder, words = lowering.builder, _for_choosers("word")
    builder.loop([Store(words, word), Store(out, lowering.m.nan)], choosers)
    for offer in _offers(lowering, expr, choosers):
        builder.host(serve, out, *_people(lowering.of(expr.of), words), Arg.THREADS_OFFERED, list(offer), writes=[out])


def _join_queue(lowering: Lowering, expr: Choice, asked: Node, word: Node) -> Column:
    """The queue is served once the variable's equation has been lowered, and so all of its lines have joined."""
    m, builder = lowering.m, lowering.builder

    def serve_queue() -> None:
        queue, offers = lowering.queue, [list(each) for each in lowering.queue.offers]
        people = _people(lowering.of(expr.of), queue.words)
        builder.host(serve_in_turn, queue.out, *people, queue.priorities, *offers, writes=[queue.out])
        lowering.queue = None

    if not lowering.queue:
        newcomers_first = [lowering.roster.continuing] if isinstance(lowering, OpenLowering) else []
        priorities = [_for_choosers("turn"), _for_choosers("order"), *newcomers_first]
        lowering.queue = _Queue(_new_choices(), _for_choosers("word"), priorities)
        lowering.before_storing.append(serve_queue)
    queue: _Queue = lowering.queue
    order, checks = lowering.collecting(lambda: lowering.lower(expr.order) if expr.order else m.false, lowering.guard)
    if expr.order:
        checks.append(Check(m.negation(m.is_missing(order)), expr.order.span, "`order` is {}.", (order,)))
    turn = person_noise(lowering, lowering.now if expr.each_step else m.false).uniform(f"{expr.stream} turn")
    values = zip([queue.out, queue.words, *queue.priorities], [m.nan, word, turn, order], strict=False)
    builder.loop([*checks, *(Store(*each) for each in values)], builder.mask(asked))
    queue.offers += _offers(lowering, expr, builder.mask(asked))
    return queue.out


def _offers(lowering: Lowering, expr: Choice, choosers: Scratch) -> list[Offer]:
    refuse_past_layer(lowering, expr)
    theirs = lowering.of(expr.of)
    with theirs.visited_by(lowering):
        candidates, checks = theirs.collecting(partial(_candidates, theirs, expr))
    insist_of_members(lowering, checks, expr)
    return list(_in_each_structure(lowering, expr, candidates, choosers))


def _candidates(lowering: Lowering, expr: Choice) -> _Candidates:
    m = lowering.m
    among = m.both(lowering.lower(expr.among), lowering.covered_by(expr))
    with lowering.only_if(among):
        value = lowering.lower(expr.operand)
    room = m.floor(m.nearly_whole(lowering.lower(expr.capacity))) if expr.capacity else None
    among = m.both(among, m.negation(m.holds(m.less(room, 1)))) if room else among
    if not isinstance(expr, Least):
        return _Candidates(_kept(lowering, among, value), None, room, among)
    score = m.minimum(m.maximum(value, -sys.float_info.max), sys.float_info.max)  # the infinities have meanings
    return _Candidates(among, m.select(m.is_missing(value), UNKNOWN, score), room, among)


def _in_each_structure(lowering: Lowering, expr: Choice, candidates: _Candidates, choosers: Scratch) -> Iterator[Offer]:
    m, theirs = lowering.m, lowering.of(expr.of)
    message, hint = "A weight must be zero or more, and finite, but it is {}.", "Leave them out with `among=`."
    offer = Offer(
        choosers,
        Check(m.true, expr.operand.span, message, hint=hint, kind=expr.of),
        with_self=expr.per != PERSON or theirs is not lowering,
    )
    if expr.capacity and candidates.room:
        rooms = theirs.builder.column(candidates.room, PERSON, np.float64)
        offer = offer._replace(
            rooms=rooms, valid_room=Check(m.true, expr.capacity.span, "`capacity` is {}.", kind=expr.of)
        )
    layer = expr.per if isinstance(expr.per, Layer) else expr.over
    if not layer:
        yield _from_trees(offer, candidates, Groups(lowering, m.false, m.true), Groups(theirs, m.false, m.true))
        return
    if is_across_kinds(lowering, expr):
        for applies, contacts in meetings_across(lowering, expr, candidates.among):
            yield _from_lists(lowering, _for_some(lowering, offer, applies), candidates, contacts)
        return
    reads_pairs = contains((Own, EdgeValue), expr.operand, expr.among)
    for applies, takes_part, connections in meetings(lowering, layer):
        own = _for_some(lowering, offer, applies)
        met = candidates._replace(weight=_kept(lowering, takes_part, candidates.weight))
        if isinstance(connections, Groups) and not reads_pairs:
            yield _from_trees(own, met, connections, connections)
        else:
            yield _from_lists(lowering, own, met, connections)


def _for_some(lowering: Lowering, offer: Offer, some: Node) -> Offer:
    if some is lowering.m.true:
        return offer
    return offer._replace(choosers=lowering.builder.intersection(offer.choosers, lowering.builder.mask(some)))


def _from_trees(offer: Offer, candidates: _Candidates, own: Groups, groups: Groups) -> Offer:
    """Trees that never change are planted once, and the others for those who choose at each step.

    The choosers' `own` groups are numbered as the candidates' `groups` are.
    """
    lowering, (weight, score, *_) = groups.lowering, candidates
    m, builder = lowering.m, lowering.builder
    varying, group = weight.varying or bool(score and score.varying) or groups.varying, groups.numbers()
    choosers = offer.choosers if varying and own.lowering is lowering else None

    def plant() -> list[Slot | Scratch]:
        slots, roots = [Slot("links"), Slot("sums")], Scratch("roots", np.int32, ROWS)
        weights = builder.column(weight, PERSON, np.int8 if weight.truth and not weight.missing else np.float64)
        columns = _places(lowering), score and builder.column(score, PERSON, np.float64), weights
        everyone, whole = builder.column(m.true, PERSON, np.int8), []
        if varying and not groups.varying and lowering.present is m.true:
            whole = builder.tables(("whole trees", group), ["rows", "links", "roots"], no_whole_trees)
        with builder.repeated_in_copies(varying):
            if choosers:
                masks = choosers, builder.where_equal(weights, 0)
            else:
                masks = builder.fresh_mask(everyone), builder.fresh_mask(weights, 0)
            arguments = roots, *masks, group, *columns, offer.valid_weight, whole
            builder.host(plant_trees, *arguments, writes=[roots], fills=[*slots, *whole])
        return [*slots, roots]

    key = "trees", weight, score, group, choosers
    return offer._replace(trees=builder.once(key, varying, plant), group=own.numbers())


def _from_lists(lowering: Lowering, offer: Offer, candidates: _Candidates, connections: Connections) -> Offer:
    builder, contacts = lowering.builder, connections.lists_of(offer.choosers)
    lists = [*contacts.incoming, contacts.group or 0, bool(contacts.group)]
    values = [each for each in (candidates.weight, candidates.score) if each]
    found: list[Column] | list[Slot]
    if by_pair := any(each.pairwise for each in values):
        found, cursors = [Slot("of pairs") for _ in values], [_for_choosers("next pair") for _ in values]
        builder.host(room_for_pairs, offer.choosers, lists, cursors, writes=cursors, fills=found)
        stores = [Store(cursor, x, listed=slot) for cursor, x, slot in zip(cursors, values, found, strict=True)]
        builder.over_pairs(stores, offer.choosers, connections.pairs(contacts, *values), connections.theirs.builder)
    else:
        found = [connections.theirs.builder.column(each, PERSON, np.float64) for each in values]
    return offer._replace(lists=lists, weights=found[0], scores=found[1] if found[1:] else None, by_pair=by_pair)


def _kept(lowering: Lowering, condition: Node, weight: Node) -> Node:
    m = lowering.m
    return m.both(condition, weight) if weight.truth and not weight.missing else m.select(condition, weight, 0)


def _people(lowering: Lowering, words: Column) -> tuple[Column | None, Column, Column]:
    return named_by_row(lowering), words, _places(lowering)


def _places(lowering: Lowering) -> Column:
    return lowering.builder.column(lasting_noise(lowering, "the places of candidates"))


def _new_choices() -> Column:
    return Column("choice", np.float64, PERSON, varying=True, missing=True, names_people=True)


def _for_choosers(name: str) -> Column:
    return Column(name, np.float64, PERSON, varying=True)
