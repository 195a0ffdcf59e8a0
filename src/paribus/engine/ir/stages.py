"""The steps of a plan: loops over rows, calls of kernels, and calls of Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from ...errors import Span
from ...kernels.compile.jit import Kernel
from .memory import Column, Resource, Scratch
from .nodes import Node

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["Arg", "Call", "Check", "Host", "Loop", "Reach", "Stage", "Store", "Stream", "escaped"]


class Reach(IntEnum):
    """How a stage shares a batch among threads. They wait for each other wherever this changes."""

    OWN = 0  # each thread reads and writes its own rows
    SERIAL = 1  # one thread does it all
    SHARED = 2  # each thread reads any row, and writes so as not to collide with the others


class Arg(Enum):
    """A kernel's argument that is known only once the batch is."""

    PART = auto()
    LOW = auto()  # this thread's rows
    HIGH = auto()
    PEOPLE = auto()
    REPLICATES = auto()
    ROWS = auto()


class Stream(NamedTuple):
    """The key of a noise stream, which comes from this name and the run's seed."""

    name: str


class Store(NamedTuple):
    column: Column
    value: Node
    where: Node | None = None
    fold: int | None = None  # among pairs: how to combine the values into each person's cell
    passed: Scratch | None = None  # for thresholds: take the value off, and mark here who has none left


class Check(NamedTuple):
    """Stops the run unless `condition` is true. `message` has a `{}` for each of `shown`."""

    condition: Node
    span: Span
    message: str
    shown: tuple[Node, ...] = ()
    hint: str = ""
    codes: Sequence[Mapping[str, int] | None] = ()  # for each of `shown` that is a category, its levels' codes


def escaped(text: str) -> str:
    """A user's text, made safe for a check's message."""
    return text.replace("{", "{{").replace("}", "}}")


@dataclass(eq=False)
class Loop:
    """Stores and checks, in order, for each replicate, for each person, or for those in a mask."""

    personal: bool
    rows: Scratch | None
    actions: list[Store | Check]
    reads: set[Resource]
    writes: set[Resource]
    pairs: tuple[Any, ...] = ()  # to run over each of those people's contacts: the arguments of `next_pair_tile`
    program: list[Any] = field(default_factory=list)  # set by `loops.assemble`

    @property
    def reach(self) -> Reach:
        return Reach.SHARED if self.pairs else Reach.OWN if self.personal else Reach.SERIAL


@dataclass(eq=False)
class Call:
    """A kernel. Each argument is a resource, an `Arg`, a `Stream`, an int, or a function of the `Shape`."""

    kernel: Kernel
    arguments: tuple[Any, ...]
    reads: set[Resource]
    writes: set[Resource]
    reach: Reach


@dataclass(eq=False)
class Host:
    function: Callable[["Batch"], None]
    reads: set[Resource]
    writes: set[Resource]
    reach: Reach = Reach.SERIAL


Stage = Loop | Call | Host
