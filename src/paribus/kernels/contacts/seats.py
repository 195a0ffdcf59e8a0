"""Random contacts among people who come and go.

Each person has a numbered seat for life, and about half of the seats are empty. Their proposals are the points of a
keyed Poisson process over all seats, each with a height. A layer takes those that are low enough and fall on someone.
So whether two people meet depends on the others only through how many there are.
"""

from ..compile.jit import Bytes, Floats, Ints, Kernel, Rows, scalar
from ..maths.elementary import log
from ..maths.noise import uniform_pair
from ..simd.machine import offset

_MOST_JUMPS = 64  # for one attempt; each jump doubles the seat on average
_POINTS_APART = 2**26  # how many of a person's points each block of seats can number


@Kernel
def take_seats(
    occupants: Rows,
    width: int,
    seats: Floats,
    present: Bytes,
    new: Bytes,
    keys: Ints,
    numbers: Floats,
    people: int,
    replicates: int,
    stream: int,
) -> None:
    """Seat each newcomer among twice as many seats as there are people, and note the row in each seat, or -1."""
    for replicate in range(replicates):
        own, count = offset(occupants, replicate * width), 0
        for seat in range(width):
            own[seat] = -1
        for row in range(replicate * people, (replicate + 1) * people):
            count += present[row]
            if present[row] and not new[row]:
                own[int(seats[row])] = row
        for row in range(replicate * people, (replicate + 1) * people):
            attempt = 0
            while new[row]:
                seat = _one_of(2 * count, keys[row], attempt, int(numbers[replicate]), stream)
                if own[seat] < 0:
                    own[seat], seats[row] = row, seat
                    break
                attempt += 1


@Kernel
def propose(
    pairs: Ints,
    heights: Floats,
    room: int,
    occupants: Rows,
    width: int,
    first_block: int,
    keys: Ints,
    reach: Floats,
    moment: Floats,
    people: int,
    replicates: int,
    stream: int,
) -> int:
    """Write `proposer << 32 | other` for each proposal below its proposer's `reach`. Return their number, or -1.

    Seats lie in blocks that double, so that a point stays where it is when there are more. `moment` has the step and
    the number of each replicate.
    """
    found = 0
    for row in range(replicates * people):
        replicate, low, high, block = row // people, 0, first_block, 0
        step, number = int(moment[2 * replicate]), int(moment[2 * replicate + 1])
        own = stream ^ step * 0x2545F4914F6CDD1D
        while reach[row] > 0 and low < width:
            height, point = 0.0, block * _POINTS_APART
            while True:
                gap, place = uniform_pair(keys[row], point, number, own)
                height, seat = height - log(gap) / (high - low), low + int(place * (high - low))
                if height >= reach[row]:
                    break
                other = occupants[replicate * width + seat] if seat < width else -1
                if other >= 0 and other != row:
                    if found == room:
                        return -1
                    pairs[found], heights[found] = row << 32 | other, height
                    found += 1
                point += 1
            low, high, block = high, 2 * high, block + 1
    return found


@scalar
def _one_of(count: int, key: int, attempt: int, replicate: int, stream: int) -> int:
    """A uniform choice that changes as seldom as it can when the count does (Lamping and Veach 2014)."""
    seat = 0
    for jump in range(_MOST_JUMPS):
        following = (seat + 1) / uniform_pair(key, attempt * _MOST_JUMPS + jump, replicate, stream)[0]
        if following >= count:
            break
        seat = int(following)
    return seat


@Kernel
def keyed_uniforms(out: Floats, keys: Ints, count: int, use: int, replicate: int, stream: int) -> None:
    """One for each person. A negative `use` is apart from every proposal."""
    for each in range(count):
        out[each] = uniform_pair(keys[each], use, replicate, stream)[0]
