"""The stages in Python that make a step's choices. Their work follows the choosers and their candidates."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...kernels.contacts import choices as kernels
from ...kernels.contacts.choices import BARRED, CHOSEN, END, FIRST, LEFT, LINE, LINKS, NOBODY, RIGHT, TURN, WORD
from ...language.domains import PERSON
from ...limits import require_memory
from ...threads import run_together
from ..data.sorting import marked_rows, stable_order
from ..ir.stages import Check, CheckError

__all__ = ["Offer", "no_whole_trees", "plant_trees", "room_for_pairs", "serve", "serve_in_turn"]

_LEAST_TURNS_PER_THREAD = 20_000
_SHARE_FOR_WHOLE_TREES = 0.15  # of the rows; sorting costs several times as much as weighing


class Offer(NamedTuple):
    """Some choosers and their candidates: as resources in a plan, and as arrays in a run.

    The candidates are in `lists`, with scores and weights for each row or, if `by_pair`, for each pair. Or else they
    are in `trees`, one for each `group`.
    """

    choosers: Any
    valid_weight: Check
    lists: Any = None
    scores: Any = None
    weights: Any = None
    by_pair: bool = False
    trees: Any = None
    group: Any = None
    with_self: bool = False
    rooms: Any = None
    valid_room: Check | None = None


def plant_trees(
    roots: np.ndarray,
    choosers: np.ndarray,
    weightless: np.ndarray,
    group: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray | None,
    weights: np.ndarray,
    valid_weight: Check,
    whole: list[np.ndarray],
) -> list[np.ndarray]:
    """The `links` and `sums` of the trees of the choosers' groups, whose `roots` it writes; and then `whole` again.

    Groups that last have the `whole` trees of all their members, from the first step at which many are candidates.
    Those give the same choices, and need only be weighed afresh.
    """
    rows = np.empty(places.size + 1, np.int32)
    count = kernels.list_candidates(rows, roots, np.empty_like(choosers), choosers, weightless, group, places.size)
    candidates = rows[:count]
    _require_weights(_taken(weights, candidates), candidates, valid_weight)
    if whole and count > _SHARE_FOR_WHOLE_TREES * places.size:
        if not len(whole[0]):
            members = np.flatnonzero(group[: places.size] >= 0).astype(np.int32)
            whole = [*_planted(members, roots, group, places), roots[: group[places.size]].copy()]
        rows, links, roots[: group[places.size]] = whole
    else:
        rows, links = _planted(candidates, roots, group, places)
    sums, own = np.empty((len(links), 2)), _taken(weights, rows)
    kernels.weigh(
        sums, links, len(rows), len(links), own if scores is None else scores.take(rows), scores is not None, own
    )
    return [links, sums, *whole]


def no_whole_trees() -> list[np.ndarray]:
    """Their rows, links and roots, before they are needed."""
    return [np.empty(0, np.int32)] * 3


def _planted(
    rows: np.ndarray, roots: np.ndarray, group: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their leaves, and the links."""
    rows = rows.take(stable_order(places.take(rows)))
    order = group.take(rows).astype(np.int64) << 32 | np.arange(len(rows))
    order.sort()
    rows, links = rows.take(order & 0xFFFFFFFF), np.empty((2 * len(rows), LINKS), np.int32)
    return rows, links[: kernels.plant(links, roots, rows, len(rows), group, places)]


def room_for_pairs(choosers: np.ndarray, lists: list[Any], cursors: list[np.ndarray]) -> list[np.ndarray]:
    """An array for each of `cursors`, which is set to where each chooser's pairs begin in it."""
    rows = marked_rows(choosers)
    ends = _ends(rows, lists)
    for each in cursors:
        each.ravel()[rows] = ends[:-1]
    return [np.empty(ends[-1]) for _ in cursors]


def serve(
    out: np.ndarray, who: np.ndarray | None, words: np.ndarray, places: np.ndarray, threads: int, fields: list[Any]
) -> None:
    """Choices that do not bear on each other."""
    offer = Offer(*fields)
    if not len(rows := marked_rows(offer.choosers)):
        return
    turns, menus = _turns(offer, rows, words)
    size = max(-(-len(rows) // threads), _LEAST_TURNS_PER_THREAD)
    shares = [turns[first : first + size] for first in range(0, len(rows), size)]
    kernel, arguments = (kernels.walk_all, offer.trees[:2]) if offer.trees else (kernels.race_all, (*menus, places))
    run_together([partial(kernel, each, len(each), *arguments) for each in shares])
    if offer.trees:
        kernels.name_leaves(turns, len(turns), *arguments)
    _store(out, rows, turns[:, CHOSEN], who, places)


def serve_in_turn(
    out: np.ndarray,
    who: np.ndarray | None,
    words: np.ndarray,
    places: np.ndarray,
    priorities: list[np.ndarray],
    *fields: list[Any],
) -> None:
    """Choices that share the room. Choosers come in order of the last of `priorities`, and then of the one before."""
    offers = [(offer, rows) for offer in (Offer(*each) for each in fields) if len(rows := marked_rows(offer.choosers))]
    if not offers:
        return
    every_turn, every_menu, listed = [], [], 0
    leaves = np.full((len(offers), places.size), -1, np.int32)
    for line, (offer, rows) in enumerate(offers):
        turns, menus = _turns(offer, rows, words)
        turns[:, LINE] = line
        if offer.trees:
            links, sums, _ = offer.trees
            nodes = np.flatnonzero((links[:, RIGHT] < 0) & (sums[:, 1] > 0))
            candidates = links[nodes, LEFT]
            leaves[line, candidates] = nodes
        else:
            turns[:, [FIRST, END]] += listed
            candidates, listed = menus[0][menus[2] > 0], listed + len(menus[0])
        assert offer.valid_room
        for row in candidates[np.isnan(offer.rooms.ravel()[candidates])][:1]:
            raise CheckError(offer.valid_room, PERSON, int(row), [np.nan])
        every_turn.append(turns)
        every_menu.append(menus)
    rows = np.concatenate([each for _, each in offers])
    order = np.arange(len(rows))
    for each in priorities:
        order = order[stable_order(each.ravel()[rows[order]].astype(np.float64))]
    turns, rooms = np.concatenate(every_turn)[order], np.stack([offer.rooms for offer, _ in offers])
    trees = [
        offer.trees[:2] if offer.trees else (np.empty((0, LINKS), np.int32), np.empty((0, 2))) for offer, _ in offers
    ]
    bases = np.cumsum([0, *(len(links) for links, _ in trees)])
    arrays = *_joined(every_menu), places, *_joined(trees), bases, leaves, rooms
    kernels.take_turns(turns, len(turns), *arrays, len(offers), places.size)
    _store(out, rows[order], turns[:, CHOSEN], who, places)


def _turns(offer: Offer, rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """The choosers' turns; and the rows, scores and weights of any candidates that are listed."""
    turns = np.empty((len(rows), TURN), np.int64)
    turns[:, WORD], turns[:, BARRED] = words.ravel()[rows] * 2.0**52, NOBODY if offer.with_self else rows
    if offer.trees:
        groups = offer.group.take(rows)
        turns[:, FIRST], turns[:, END] = np.where(groups < 0, -1, offer.trees[2].take(groups)), -1
        return turns, (np.empty(0, np.int32), np.empty(0), np.empty(0))
    ends = _ends(rows, offer.lists)
    turns[:, FIRST], turns[:, END], listed = ends[:-1], ends[1:], np.empty(ends[-1], np.int32)
    kernels.list_contacts(listed, rows, len(rows), *offer.lists)
    scores, weights = (
        each if offer.by_pair and each is not None else _taken(each, listed) for each in (offer.scores, offer.weights)
    )
    _require_weights(weights, listed, offer.valid_weight)
    return turns, (listed, scores, weights)


def _ends(rows: np.ndarray, lists: list[Any]) -> np.ndarray:
    """0, and then where each chooser's pairs end."""
    ends = np.zeros(len(rows) + 1, np.int64)
    kernels.count_contacts(ends[1:], rows, len(rows), *lists)
    hint = "Let fewer choose, or among fewer. In a large group, do without `self`."
    require_memory(20.0 * ends[-1], f"The {ends[-1]:,} pairs of a chooser and a contact", hint)
    return ends


def _taken(column: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    return np.zeros(len(rows)) if column is None else column.take(rows).astype(np.float64, copy=False)


def _joined(parts: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _require_weights(weights: np.ndarray, rows: np.ndarray, check: Check) -> None:
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        wrong = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
        at = wrong[rows[wrong].argmin()]
        raise CheckError(check, PERSON, int(rows[at]), [weights[at]])


def _store(out: np.ndarray, rows: np.ndarray, chosen: np.ndarray, who: np.ndarray | None, places: np.ndarray) -> None:
    out.ravel()[rows] = np.where(
        chosen == NOBODY, np.nan, chosen % places.shape[1] if who is None else who.ravel()[chosen]
    )
