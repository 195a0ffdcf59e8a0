"""Sharing numbered jobs among threads, with results that do not depend on how many there are."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..threads import Abandoned, run_together

__all__ = ["Pause", "Workers"]

Pause = Callable[[], None]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    """Some threads. `pause` is that of the job within which they run, if any."""

    threads: int = 1
    progress: Callable[[float], None] | None = None
    pause: Pause = lambda: None

    def map(self, prepare: Callable[[Pause], Callable[[int], _Result]], count: int) -> list[_Result]:
        """The results of jobs 0 to `count`. Each thread calls `prepare` once, for the function that does a job.

        `prepare` is given a function to call now and then, which raises if the work has been abandoned.
        """
        results: dict[int, _Result] = {}
        numbers, cancelled = itertools.count(), threading.Event()

        def pause() -> None:
            self.pause()
            if cancelled.is_set():
                raise Abandoned

        def work() -> None:
            try:
                job = prepare(pause)
                while (number := next(numbers)) < count:
                    pause()
                    results[number] = job(number)
                    if self.progress:
                        self.progress(len(results) / count)
            except BaseException:
                cancelled.set()
                raise

        run_together([work] * min(self.threads, count), cancelled)
        return [results[number] for number in range(count)]
