"""A straight row of lane kernels, run on one tile of rows at a time, so that its temporaries stay in fast memory."""

from ..compile.jit import Ints, Kernel
from ..simd.machine import MAX_ARGUMENTS, call, offset, on_stack
from .control import COUNT, TILE

STEP_WIDTH = 1 + MAX_ARGUMENTS  # a kernel's address, how many registers it takes, and their numbers
_words_on_stack = on_stack("int64", MAX_ARGUMENTS)


@Kernel
def run_steps(steps: Ints, count: int, addresses: Ints, strides: Ints, part: Ints, rows: int) -> None:
    """A register has an address, and a stride of 8 bytes a row, or 0 if it is one tile. Register 0 is `part`."""
    words = _words_on_stack()
    words[0] = addresses[0]
    for start in range(0, rows, TILE):
        part[COUNT] = min(TILE, rows - start)
        for number in range(count):
            step = offset(steps, number * STEP_WIDTH)
            for at in range(step[1]):
                words[1 + at] = addresses[step[2 + at]] + strides[step[2 + at]] * start
            call(step[0], words)
