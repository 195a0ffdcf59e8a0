"""Who sits where, in the pools from which proposals draw their targets. `kernels.partners.pools` has the method."""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.partners import pools as kernels
from ...kernels.partners.pools import FIRST, MEMBERS, NO_POOL, POOL, ROOM, WIDTH
from ..data.sorting import marked_rows

__all__ = ["Index", "Seats", "anchor_for", "index_seats", "reseat", "seat_everyone"]

_SEATS_EACH, _SPARE_SEATS = 3, 8  # a pool needs two for each member


class Seats(NamedTuple):
    """As columns in a plan, and as arrays in a run."""

    labels: Any  # of each person's pool; missing for none
    held: Any  # the label that they had when they sat down
    seats: Any
    keys: Any
    numbers: Any  # of the replicates
    stream: Any
    founders: Any


class Index(NamedTuple):
    """What follows from the seats, for the kernels. It is made afresh only when a pool is new or full."""

    pool_of: np.ndarray
    pools: np.ndarray
    occupants: np.ndarray
    names: np.ndarray  # of the pools, in order


def anchor_for(founders: np.ndarray) -> int:
    """A number of seats that is the same in every world, and near to that of a pool of everyone."""
    return 2 * int(founders.flat[0])


def seat_everyone(fields: list[Any]) -> Index:
    seats = Seats(*fields)
    seats.seats[:], seats.held[:] = 0, seats.labels
    waiting = np.flatnonzero(~np.isnan(seats.labels))
    return _seated(seats, _indexed(seats, waiting), waiting)


def index_seats(fields: list[Any]) -> Index:
    return _indexed(Seats(*fields), np.empty(0, np.int64))


def reseat(fields: list[Any], arrays: list[np.ndarray], changed: np.ndarray) -> Index:
    """Move those whose label has changed, who are all among `changed`."""
    seats, index, rows = Seats(*fields), Index(*arrays), marked_rows(changed)
    waiting = rows[: kernels.vacate(rows, len(rows), seats.labels, seats.held, seats.seats, *index[:3])]
    if not len(waiting):
        return index
    known = index.names.view(np.float64), len(index.names)
    fits = kernels.join_pools(waiting, len(waiting), seats.held, seats.held.shape[1], *known, *index[:2])
    return _seated(seats, index if fits else _indexed(seats, waiting), waiting)


def _seated(seats: Seats, index: Index, waiting: np.ndarray) -> Index:
    keys = seats.keys.view(np.int64)
    waiting = waiting[keys.ravel()[waiting].argsort()]
    noise = keys, seats.numbers, keys.shape[1], seats.stream, anchor_for(seats.founders)
    kernels.take_seats(waiting, len(waiting), *noise, seats.seats, *index[:3])
    return index


def _indexed(seats: Seats, waiting: np.ndarray) -> Index:
    """Of those who have a seat, and with room for those who are waiting."""
    seated = np.flatnonzero(seats.seats)
    rows, taken = np.concatenate([seated, waiting]), seats.seats.ravel()[seated].astype(np.int64)
    names = np.r_[-1, _names(seats, rows)]  # the first sorts first, as `NO_POOL` must
    differs = np.r_[True, names[1:] != names[:-1]]
    known, places = np.unique(names[differs], return_inverse=True)
    pool_of, own = np.full(seats.seats.size, NO_POOL, np.int32), places[np.cumsum(differs)[1:] - 1]
    pool_of[rows] = own
    pools = np.zeros((len(known), POOL), np.int64)
    pools[:, MEMBERS] = np.bincount(own, minlength=len(known))
    np.maximum.at(pools[:, WIDTH], own[: len(seated)], taken)
    pools[:, ROOM] = np.maximum(pools[:, WIDTH], _SEATS_EACH * pools[:, MEMBERS] + _SPARE_SEATS)
    pools[:, FIRST] = np.cumsum(pools[:, ROOM]) - pools[:, ROOM]
    occupants = np.full(pools[:, ROOM].sum(), -1, np.int32)
    occupants[pools[own[: len(seated)], FIRST] + taken - 1] = seated
    return Index(pool_of, pools, occupants, known)


def _names(seats: Seats, rows: np.ndarray) -> np.ndarray:
    """A pool's replicate and label, as one number that sorts by both."""
    names = np.empty(len(rows), np.complex128)
    names.real, names.imag = rows // seats.held.shape[1], seats.held.ravel()[rows]
    return names
