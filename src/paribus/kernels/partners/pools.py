"""Drawing someone at random from a pool of people, so that a change in the pool changes few draws.

Each member keeps a numbered seat, and about half of the seats are empty. A draw tries keyed seats until one is taken.
A pool's seats lie side by side in `occupants`, which holds the row in each, or -1.
"""

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..maths.hashing import keyed, unit
from ..simd.machine import offset

FIRST, ROOM, WIDTH, MEMBERS, POOL = range(5)  # a pool's cells; its width ends with the last seat that is taken
NO_POOL = 0  # it is always empty


@Kernel
def vacate(
    rows: Ints, count: int, labels: Floats, held: Floats, seats: Rows, pool_of: Rows, pools: Ints, occupants: Rows
) -> int:
    """Unseat those of `rows` whose label is not the one that they `held`. Keep those who need a seat, and count them.

    `seats` count from 1, and 0 is none.
    """
    waiting = 0
    for i in range(count):
        row = rows[i]
        if seats[row] and labels[row] != held[row]:
            pool = offset(pools, POOL * pool_of[row])
            occupants[pool[FIRST] + seats[row] - 1] = -1
            seats[row], pool_of[row] = 0, NO_POOL
            pool[MEMBERS] -= 1
            while pool[WIDTH] and occupants[pool[FIRST] + pool[WIDTH] - 1] < 0:
                pool[WIDTH] -= 1
        if not seats[row] and labels[row] == labels[row]:
            held[row], rows[waiting] = labels[row], row
            waiting += 1
    return waiting


@Kernel
def join_pools(
    rows: Ints, count: int, labels: Floats, people: int, names: Floats, known: int, pool_of: Rows, pools: Ints
) -> bool:
    """Count each into their pool, unless one is new or lacks room. `names` has each pool's replicate and label."""
    for i in range(count):
        name, low, high = (float(rows[i] // people), labels[rows[i]]), 0, known - 1
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if (names[2 * middle], names[2 * middle + 1]) < name else (low, middle)
        pool, pool_of[rows[i]] = offset(pools, POOL * low), low
        pool[MEMBERS] += 1
        if (names[2 * low], names[2 * low + 1]) != name or 2 * pool[MEMBERS] > pool[ROOM]:
            return False
    return True


@Kernel
def take_seats(
    rows: Ints,
    count: int,
    keys: Ints,
    numbers: Floats,
    people: int,
    stream: int,
    anchor: int,
    seats: Rows,
    pool_of: Rows,
    pools: Ints,
    occupants: Rows,
) -> None:
    """In turn, each takes the first free one of some keyed seats, among twice as many as their pool has members."""
    for i in range(count):
        row, attempt = rows[i], 0
        pool, word = offset(pools, POOL * pool_of[row]), keyed(keyed(stream, int(numbers[row // people])), keys[row])
        while not seats[row]:
            attempt += 1
            seat = one_of(2 * pool[MEMBERS], keyed(word, attempt), anchor)
            if occupants[pool[FIRST] + seat] < 0:
                occupants[pool[FIRST] + seat], seats[row], pool[WIDTH] = row, seat + 1, max(pool[WIDTH], seat + 1)


@scalar
def one_of(count: int, word: int, anchor: int) -> int:
    """A uniform choice that changes as seldom as it can when the count does (after Lamping and Veach 2014).

    It is the last point below `count` of a Poisson process of intensity 1/x, which is drawn outwards from `anchor`.
    """
    place, jumps = anchor * unit(word), 0
    if count > anchor:
        reached, share = float(anchor), unit(keyed(word, 1))
        while reached < count * share:
            place = reached = reached / share
            jumps += 1
            share = unit(keyed(word, 1 + jumps))
    while place >= count:
        jumps += 1
        place *= unit(keyed(word, -jumps))
    return int(place)


@scalar
def one_of_each(out: Ints, counts: Ints, words: Ints, size: int, anchor: int) -> None:
    """The same. Most need one jump at most, and are found on vector instructions."""
    for i in range(size):
        reached = anchor / unit(keyed(words[i], 1))
        has_jumped = anchor < counts[i] * unit(keyed(words[i], 1))
        place = reached if has_jumped else anchor * unit(words[i])
        goes_on = (place >= counts[i]) | (has_jumped & (reached < counts[i] * unit(keyed(words[i], 2))))
        out[i] = -1 if goes_on else int(place)
    for i in range(size):
        if out[i] < 0:
            out[i] = one_of(counts[i], words[i], anchor)
