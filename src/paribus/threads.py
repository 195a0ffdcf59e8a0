"""Running jobs side by side, so that an error or Ctrl-C stops them all."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

__all__ = ["Abandoned", "run_together"]

_Result = TypeVar("_Result")


class Abandoned(Exception):  # noqa: N818
    """A job stopped because another one failed."""


def run_together(jobs: Sequence[Callable[[], _Result]], cancelled: threading.Event | None = None) -> list[_Result]:
    """Run each job on a thread of its own, the first on this one. Return their results, or raise the first error.

    They get new threads, not a pool's, because they may wait for each other. Ctrl-C sets `cancelled`.
    """
    results: dict[int, _Result] = {}
    errors: dict[int, Exception] = {}

    def run(number: int) -> None:
        try:
            results[number] = jobs[number]()
        except Exception as error:
            errors[number] = error

    helpers = [threading.Thread(target=run, args=[number], daemon=True) for number in range(1, len(jobs))]
    try:
        for helper in helpers:
            helper.start()
        run(0)
        for helper in helpers:
            helper.join()
    except BaseException:
        if cancelled:
            cancelled.set()
        for helper in helpers:
            if helper.is_alive():
                helper.join()
        raise
    if errors:
        raise errors[min(errors, key=lambda number: (isinstance(errors[number], Abandoned), number))]
    return [results[number] for number in range(len(jobs))]
