"""Uniform noise as a pure function of its key: Philox4x32-10 (Salmon et al. 2011).

The generator's key is the stream. Its counter is `(who // 2, when, replicate)`, with 64 bits for the
first, and each block serves two people: the even `who` takes words 0 and 1, the odd one words 2 and 3.
"""

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import from_bits, offset, shift_right, to_bits, wrapping_product
from ..simd.wide import interleave_by_two
from ..tape.control import COUNT, tile_of_ints
from .elementary import ROUNDER

_WORD = 2**32 - 1
_Words = tuple[int, int, int, int]  # only the low 32 bits of each count


@Kernel
def uniform(part: Ints, out: Floats, who: Ints, when: Floats, replicate: Floats, stream: int) -> None:
    count = part[COUNT]
    uniforms(count, out, who, when, replicate, stream, are_neighbours(count, who, when, replicate))


@Kernel
def join_keys(part: Ints, out: Floats, a: Ints, b: Ints) -> None:
    """A whole number below 2**52 that stands for two keys."""
    for i in range(part[COUNT]):
        out[i] = uniform_pair(a[i], b[i], shift_right(b[i], 32), 0)[0] * 2.0**52 - 0.5


@scalar
def uniforms(count: int, out: Floats, who: Ints, when: Floats, replicate: Floats, stream: int, shared: bool) -> None:
    """The ten rounds take three passes over the tile, since a processor cannot look past so long a chain."""
    a, b, c, d = tile_of_ints(), tile_of_ints(), tile_of_ints(), tile_of_ints()
    pair, odd, moment, run = shift_right(who[0], 1), who[0] & 1, _whole(when[0]), _whole(replicate[0])
    if shared:  # neighbours go two to a block, which halves the work
        high, count = shift_right(pair, 32), (count + 1 - odd) >> 1
        for i in range(count):
            a[i], b[i], c[i], d[i] = _first_rounds((pair + odd + i, high, moment, run), stream)
    else:
        for i in range(count):
            counter = shift_right(who[i], 1), shift_right(who[i], 33), _whole(when[i]), _whole(replicate[i])
            a[i], b[i], c[i], d[i] = _first_rounds(counter, stream)
    for i in range(count):
        a[i], b[i], c[i], d[i] = _middle_rounds((a[i], b[i], c[i], d[i]), stream)
    if shared:
        if odd:
            out[0] = uniform_of(who[0], when[0], replicate[0], stream)
        rest = offset(out, odd)
        for i in range(count):
            left, right = _last_rounds((a[i], b[i], c[i], d[i]), stream)
            rest[2 * i], rest[2 * i + 1] = _to_unit(left), _to_unit(right)
    else:
        for i in range(count):
            left, right = _last_rounds((a[i], b[i], c[i], d[i]), stream)
            out[i] = _to_unit(right if who[i] & 1 else left)
    interleave_by_two()


@scalar
def uniform_of(who: int, when: float, replicate: float, stream: int) -> float:
    even, odd = uniform_pair(shift_right(who, 1), _whole(when), _whole(replicate), stream)
    return odd if who & 1 else even


@scalar
def uniform_pair(pair: int, when: int, replicate: int, stream: int) -> tuple[float, float]:
    left, right = philox((pair, shift_right(pair, 32), when, replicate), stream)
    return _to_unit(left), _to_unit(right)


@scalar
def philox(counter: _Words, key: int) -> tuple[int, int]:
    """One block, as two halves of 64 bits. In each, the earlier word is the higher."""
    return _last_rounds(_middle_rounds(_first_rounds(counter, key), key), key)


@scalar
def _first_rounds(words: _Words, key: int) -> _Words:
    return _round(_round(_round(_round(words, key, 0), key, 1), key, 2), key, 3)


@scalar
def _middle_rounds(words: _Words, key: int) -> _Words:
    return _round(_round(_round(words, key, 4), key, 5), key, 6)


@scalar
def _last_rounds(words: _Words, key: int) -> tuple[int, int]:
    """The last products already hold each half's two words side by side."""
    left, right, onto_left, onto_right = _terms(_round(_round(words, key, 7), key, 8), key, 9)
    return left ^ onto_left << 32, right ^ onto_right << 32


@scalar
def _round(words: _Words, key: int, number: int) -> _Words:
    left, right, onto_left, onto_right = _terms(words, key, number)
    return shift_right(left, 32) ^ onto_left, left, shift_right(right, 32) ^ onto_right, right


@scalar
def _terms(words: _Words, key: int, number: int) -> tuple[int, int, int, int]:
    """A round's two products, and what it lays over the high word of each."""
    k0, k1 = (key & _WORD) + number * 0x9E3779B9, shift_right(key, 32) + number * 0xBB67AE85
    left, right = wrapping_product(words[2] & _WORD, 0xCD9E8D57), wrapping_product(words[0] & _WORD, 0xD2511F53)
    return left, right, words[1] ^ k0, words[3] ^ k1


@scalar
def _to_unit(bits: int) -> float:
    """The midpoint of one of 2**52 equal cells, so never 0 or 1, and `1 - u` is exact."""
    return from_bits(shift_right(bits, 12) | 0x3FF << 52) - (1.0 - 2.0**-53)


@scalar
def _whole(x: float) -> int:
    """In its low 32 bits, a whole number's own."""
    return to_bits(x + ROUNDER)


@scalar
def are_neighbours(count: int, who: Ints, when: Floats, replicate: Floats) -> bool:
    """Whether the keys are consecutive, and their counters differ in the first word alone."""
    first, last = who[0], who[count - 1]
    others = (last - first) ^ (count - 1) | shift_right(first ^ last, 33)
    for i in range(0 if others else count):
        others |= (who[i] - i) ^ first | to_bits(when[i]) ^ to_bits(when[0])
        others |= to_bits(replicate[i]) ^ to_bits(replicate[0])
    return others == 0
