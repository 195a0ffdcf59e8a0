"""Numbers, keys and tables, in the forms that the page reads."""

import io
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...engine.data.population import Population
from ...plots.looks import Look
from ...snapshots.taking import spaced
from ...tables import write_table

__all__ = ["as_csv", "as_ids", "as_key", "as_numbers", "frame_steps", "telling_steps"]

_MOST_FRAMES = 1001


def frame_steps(last: int) -> np.ndarray:
    """The steps at which the page can stand."""
    return spaced(last + 1, _MOST_FRAMES)


def telling_steps(values: np.ndarray) -> np.ndarray:
    """Enough steps to draw a long series by: those of the frames, and the least and greatest between each two."""
    frames = frame_steps(len(values) - 1)
    if len(frames) == len(values):
        return frames
    gap, starts = frames[1], frames[:-1]
    between = np.pad(values, (0, gap), "edge")[: len(starts) * gap].reshape(-1, gap)
    missing = np.isnan(between)
    ends = np.where(missing, np.inf, between).argmin(axis=1), np.where(missing, -np.inf, between).argmax(axis=1)
    return np.union1d(frames, np.minimum(starts + np.array(ends), len(values) - 1))


def as_numbers(values: np.ndarray) -> list[float | str | None]:
    """JSON has no NaN and no infinity."""
    numbers = values.astype(object)
    numbers[np.isnan(values)], numbers[values == np.inf], numbers[values == -np.inf] = None, "Infinity", "-Infinity"
    return numbers.tolist()


def as_ids(references: np.ndarray, population: Population) -> list[str]:
    return [str(each) for each in population.ids_of(references)]


def as_key(entries: Iterable[tuple[str, Look]]) -> list[dict[str, str]]:
    return [{"name": name, **look._asdict()} for name, look in entries]


def as_csv(table: pd.DataFrame) -> str:
    write_table(table, file := io.BytesIO())
    return file.getvalue().decode()
