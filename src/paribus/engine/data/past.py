"""What the engine needs of a posterior's pasts: runs whose first steps were drawn given data.

A past is noise. Each of its steps has the noise of some replicate number, as a particle and its ancestors had, and the
steps after it have the noise of a future. So any world can be run on it, and two worlds share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from ...language import System
from ...language.written import Statement
from .keys import digest

__all__ = ["NOISE_NUMBERS", "PAST", "Past"]

PAST = "the past"  # the parameter that says which of the pasts a replicate has
NOISE_NUMBERS = 2**32


class Past(ABC):
    seed: int  # of all the noise, a future's included
    lineages: np.ndarray  # for each past, the noise number of each step from 0

    @property
    def last_step(self) -> int:
        return self.lineages.shape[1] - 1

    @property
    @abstractmethod
    def digest(self) -> str:
        """Tells it from any other, for a store of runs."""

    @property
    @abstractmethod
    def recalls_stays(self) -> bool:
        """Whether `recalled` has each stay's noise. If not, it is renewed along the lineage, as in the filter."""

    @abstractmethod
    def recalled(self, pasts: np.ndarray, futures: np.ndarray) -> Mapping[object, np.ndarray]:
        """What the factual runs on this noise came to know. Each array has a row for each replicate, or each person."""

    @abstractmethod
    def conditioned(self, system: System) -> System:
        """A world, or several, with each observed draw on the noise that would have given its observation."""

    @abstractmethod
    def admit(self, statements: Sequence[Statement], params: Mapping[str, float | np.ndarray]) -> None:
        """Refuse a model whose runs on these pasts would not be exact."""

    @abstractmethod
    def holds_at(self, params: Mapping[str, float]) -> bool:
        """Whether these values leave the runs up to the data's end as they are, as a later lockdown's day does."""

    def futures(self, pasts: np.ndarray, replicates: np.ndarray, seed: int, steps: int) -> np.ndarray:
        """Each run's noise number for all that its past leaves open. If it has no future, that belongs to the past."""
        if steps <= self.last_step:
            return (pasts + digest("left open") % NOISE_NUMBERS) % NOISE_NUMBERS
        return (replicates + digest(f"{seed} future") % NOISE_NUMBERS) % NOISE_NUMBERS
