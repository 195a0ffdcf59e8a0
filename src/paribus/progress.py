"""Reporting how much of a long job is done."""

from collections.abc import Callable

__all__ = ["Progress", "part_of"]

Progress = Callable[[float], None]  # hears the share of the work that is done


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    """What hears of the work between these two shares of the whole."""
    return progress and (lambda share: progress(start + share * (end - start)))
