"""One step's proposals. Each has a word, from its proposer, step and ordinal, and all about it follows from that.

So a proposal that cannot succeed, since one of the two has no room throughout the step, need never be drawn.
"""

from ..compile.jit import Floats, Ints, Kernel, Rows
from ..maths.elementary import exp
from ..maths.hashing import keyed, unit
from ..simd.machine import offset
from ..tape.control import TILE, bits_between, is_set, list_ones, tile_of_floats, tile_of_ints
from .pools import FIRST, MEMBERS, POOL, WIDTH, one_of_each

MOST_EXPECTED, MOST_EACH = 625, 1024  # of one person's proposals in a step
ENOUGH = 32_768  # to judge at once
_COIN, _LENGTH = -1, -2  # the keys of a proposal's noise; its attempts at a seat count from 1


@Kernel
def propose(
    cursor: Ints,
    proposers: Rows,
    words: Ints,
    available: Ints,
    expected: Floats,
    keys: Ints,
    numbers: Floats,
    people: int,
    replicates: int,
    stream: int,
    step: int,
) -> int:
    """List a Poisson number for each who is `available`, from the row at `cursor` on, until there are `ENOUGH`.

    Return how many; or -1, with the cursor at someone whose expected number is out of range.
    """
    rows, own, means, terms, left = tile_of_ints(), tile_of_ints(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    lanes, found = tile_of_ints(), 0
    while cursor[0] < people * replicates and found < ENOUGH:
        low, replicate, count = cursor[0], cursor[0] // people, 0
        high, word, salt = (replicate + 1) * people, low >> 6, keyed(keyed(stream, int(numbers[replicate])), step)
        while word << 6 < high and count <= TILE - 64:
            count += list_ones(offset(rows, count), available[word] & bits_between(word, low, high), word << 6)
            word += 1
        cursor[0] = min(word << 6, high)
        for i in range(count):
            own[i], means[i] = keys[rows[i]], expected[rows[i]]
        sound = 0
        for i in range(count):
            own[i], terms[i] = keyed(salt, own[i]), exp(-means[i])
            left[i], lanes[i] = unit(own[i]) - terms[i], i
            sound += (means[i] >= 0) & (means[i] <= MOST_EXPECTED)
        for i in range(count if sound < count else 0):
            if not 0 <= means[i] <= MOST_EXPECTED:
                cursor[0] = rows[i]
                return -1
        for ordinal in range(1, MOST_EACH + 1):  # in rounds, so that no branch depends on chance
            going, share = 0, 1 / ordinal
            for i in range(count):
                lanes[going] = lanes[i]
                going += left[lanes[going]] > 0
            for i in range(going):
                lane = lanes[i]
                proposers[found + i], words[found + i] = rows[lane], keyed(own[lane], ordinal)
                terms[lane] *= means[lane] * share
                left[lane] -= terms[lane]
            found, count = found + going, going
            if not going:
                break
    return found


@Kernel
def aim(
    proposers: Rows,
    targets: Rows,
    words: Ints,
    count: int,
    available: Ints,
    anchor: int,
    pool_of: Rows,
    pools: Ints,
    occupants: Rows,
) -> int:
    """Draw each proposal's target from the rest of the proposer's pool. Keep those to someone who is `available`."""
    lanes, own, firsts, widths, seats = tile_of_ints(), tile_of_ints(), tile_of_ints(), tile_of_ints(), tile_of_ints()
    tries, kept = tile_of_ints(), 0
    for first in range(0, count, TILE):
        size, pending, attempt = min(TILE, count - first), 0, 0
        asking, found = offset(proposers, first), offset(targets, first)
        for lane in range(size):
            pool, found[lane] = offset(pools, POOL * pool_of[asking[lane]]), asking[lane]
            lanes[pending], own[pending] = lane, words[first + lane]
            firsts[pending], widths[pending] = pool[FIRST], pool[WIDTH]
            pending += pool[MEMBERS] > 1
        while pending:
            attempt, missed = attempt + 1, 0
            for i in range(pending):
                tries[i] = keyed(own[i], attempt)
            one_of_each(seats, widths, tries, pending, anchor)
            for i in range(pending):
                seats[i] = occupants[firsts[i] + seats[i]]
            for i in range(pending):
                lane = lanes[i]
                found[lane] = seats[i]
                lanes[missed], own[missed], firsts[missed], widths[missed] = lane, own[i], firsts[i], widths[i]
                missed += (seats[i] < 0) | (seats[i] == asking[lane])
            pending = missed
        for lane in range(size):
            proposer, target = asking[lane], found[lane]
            proposers[kept], targets[kept], words[kept] = proposer, target, words[first + lane]
            kept += is_set(available, target) & (target != proposer)
    return kept


@Kernel
def keep_accepted(proposers: Rows, targets: Rows, words: Ints, chances: Floats, count: int) -> int:
    kept = 0
    for i in range(count):
        proposers[kept], targets[kept], words[kept] = proposers[i], targets[i], words[i]
        kept += unit(keyed(words[i], _COIN)) < chances[i]
    return kept


@Kernel
def draw_times(shares: Floats, uniforms: Floats, targets: Rows, words: Ints, keys: Ints, count: int) -> None:
    """How far into the step each proposal falls, and the noise of its length."""
    for i in range(count):
        shares[i], uniforms[i] = unit(words[i]), unit(keyed(keyed(words[i], _LENGTH), keys[targets[i]]))
