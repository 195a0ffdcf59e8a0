"""Cheap keyed noise, for kernels that use a few words for each of very many events."""

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import from_bits, shift_right, wrapping_product

_GOLDEN, _FIRST_FACTOR, _SECOND_FACTOR = (
    each - 2**64 for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@Kernel
def key_each(words: Ints, keys: Ints, count: int) -> None:
    for i in range(count):
        words[i] = keyed(words[i], keys[i])


@Kernel
def uniform_each(out: Floats, words: Ints, count: int, key: int) -> None:
    for i in range(count):
        out[i] = unit(keyed(words[i], key))


@scalar
def keyed(word: int, key: int) -> int:
    """A fresh word for each key, by the last stage of SplitMix64 (Steele, Lea and Flood 2014)."""
    word ^= wrapping_product(key, _GOLDEN)
    word = wrapping_product(word ^ shift_right(word, 30), _FIRST_FACTOR)
    word = wrapping_product(word ^ shift_right(word, 27), _SECOND_FACTOR)
    return word ^ shift_right(word, 31)


@scalar
def unit(word: int) -> float:
    """A uniform that is never 0 or 1."""
    return from_bits(shift_right(word, 12) | 0x3FF << 52) - (1.0 - 2.0**-53)
