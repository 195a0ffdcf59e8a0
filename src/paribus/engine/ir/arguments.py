"""What stands in a stage's arguments for something that only a run has. Sizes and resources do so too."""

from enum import Enum, auto
from typing import NamedTuple

from ...language.domains import Domain

__all__ = ["Arg", "GivenFunction", "GivenNetwork", "GivenRows", "GivenTable", "Stream"]


class Arg(Enum):
    PART = auto()  # this thread's current step and tile
    LOW = auto()  # this thread's rows
    HIGH = auto()
    STEP = auto()  # these five are for stages in Python
    THREADS_OFFERED = auto()
    PAST = auto()
    LOG = auto()  # the batch's log of transitions and their sources
    PEOPLE_BY_KEY = auto()  # one replicate's rows, in an order that the population table's does not affect


class Stream(NamedTuple):
    """The key of a noise stream, which comes from this name and the run's seed."""

    name: str


class GivenTable(NamedTuple):
    name: str


class GivenRows(NamedTuple):
    """The `Population` of a kind."""

    kind: Domain


class GivenNetwork(NamedTuple):
    layer: str
    directed: bool


class GivenFunction(NamedTuple):
    name: str
