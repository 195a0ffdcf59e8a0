"""The transitions that a batch has traced to their sources, which `run.tree()` lists."""

from typing import NamedTuple

import numpy as np

from ...limits import require_memory
from ..data.sorting import marked_rows

__all__ = ["Log", "Transitions", "note_transitions"]

Key = tuple[str, str]  # the hidden variable, and the transition
_BYTES_EACH = 200  # in the end, with the table that is made of them


class Transitions(NamedTuple):
    replicates: np.ndarray  # by position in the batch
    who: np.ndarray  # references, as are `sources`
    steps: np.ndarray
    times: np.ndarray  # in steps
    sources: np.ndarray
    terms: np.ndarray  # which of the cause's people each source is, or -1

    @classmethod
    def none(cls) -> "Transitions":
        return cls(*(np.empty(0, dtype) for dtype in (np.int64, float, np.int64, float, float, np.int8)))


class Log:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.parts: dict[Key, list[Transitions]] | None = {}  # None once it has been given up
        self.size = 0


def note_transitions(
    log: Log,
    key: Key,
    most: int | None,
    step: int,
    movers: np.ndarray,
    who: np.ndarray | None,
    *columns: np.ndarray,
) -> None:
    """`columns` hold the times, sources and terms."""
    if log.parts is None or not len(rows := marked_rows(movers)):
        return
    log.size += len(rows)
    if most is not None and log.size > most:
        log.parts = None
        return
    require_memory(_BYTES_EACH * log.size, "The tree", "Ask for fewer people, steps or replicates.")
    replicates, members = np.divmod(rows, columns[0].shape[1])
    people = members.astype(np.float64) if who is None else who.ravel()[rows]
    values = (each.ravel()[rows] for each in columns)
    log.parts.setdefault(key, []).append(Transitions(replicates, people, np.full(len(rows), step), *values))
