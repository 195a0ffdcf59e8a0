"""Spreading a job over cores or a cluster, in pieces that are sized by how long they take."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, Literal, TypeVar

from ..errors import ParibusError
from ..limits import available_threads
from ..progress import Progress
from ..validation import whole_number
from .pools import Pool, ProcessPool, given_pool, timed

__all__ = ["PIECE_SECONDS", "Parallelism", "Workers", "parallel_map"]

PIECE_SECONDS = 0.25  # about the most work that a killed worker loses, unless one run takes longer

_LARGEST_PIECE = 65_536
_GROWTH = 16
_WORTH_STARTING = 2.0  # seconds of work; a process takes about half of that to import NumPy and pandas
_WORTH_SENDING = 0.005  # seconds of work in a round
_CHEAPER_THAN_SENDING = 2e-5  # seconds for an item

# How a job uses this machine's cores: by itself, on threads because it waits, or on processes because of the GIL.
Parallelism = Literal["own", "threads", "processes"]
_Done = TypeVar("_Done", bound=Sized)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Workers(AbstractContextManager["Workers[_Done]"], Generic[_Done]):
    """Runs `job(piece)`, which does at least the first item of a piece and returns what it did.

    With no executor, work starts in this process, and moves to others once it has proved long enough to repay them.
    """

    def __init__(
        self, job: Callable[[Any], _Done], parallelism: Parallelism, threads: int | None = None, executor: Any = None
    ) -> None:
        self.cores = available_threads() if threads is None else whole_number("threads", threads, 1, 1024)
        self._job, self._least = job, self.cores if parallelism == "own" and executor is None else 1
        self._pool: Pool | None = None
        self._may_start = executor is None and parallelism == "processes" and self.cores > 1
        self._starting: Future[None] | None = None
        self._each, self._spent, self._longest, self._pieces, self._first = 0.0, 0.0, 0, 0, 1
        if executor is not None:
            self._pool = given_pool(executor, job, self.cores)
        elif parallelism == "threads" and self.cores > 1:
            self._pool = Pool(ThreadPoolExecutor(self.cores), job, self.cores, owned=True)

    def spread(
        self, count: int, cut: Callable[[int, int], Any], first: int = 1
    ) -> Generator[tuple[int, _Done], None, None]:
        """Do `count` items, of which `cut(start, stop)` makes a piece. Yields `(start, done)`, in any order.

        `first` is the size of a piece while none has been timed.
        """
        self._first = first
        waiting = deque([(0, count)] if count else [])
        flying: dict[Any, tuple[int, int]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        try:
            while waiting or flying:
                pool = self._pool if flying or self._should_send(count) else None
                if pool:
                    size = pool.size()
                    while waiting and len(flying) < 2 * size:
                        span = _take(waiting, min(self._piece_size(), -(-count // (2 * size))))
                        flying[future := pool.submit(cut(*span))] = span
                        future.add_done_callback(lambda _, future=future: finished.put(future))
                    start, stop = flying.pop(future := finished.get())
                    done, seconds = pool.result(future)
                else:
                    start, stop = _take(waiting, self._piece_size())
                    done, seconds = timed(self._job, cut(start, stop))
                self._each, self._longest = seconds / len(done), max(self._longest, len(done))
                self._spent, self._pieces, count = self._spent + seconds, self._pieces + 1, count - len(done)
                if start + len(done) < stop:
                    waiting.appendleft((start + len(done), stop))
                yield start, done
        finally:
            for future in flying:
                future.cancel()

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _piece_size(self) -> int:
        most = min(max(_GROWTH * self._longest, self._first), _LARGEST_PIECE)
        size = min(int(PIECE_SECONDS / max(self._each, 1e-9)), most)
        return max(1, -(-size // self._least)) * self._least

    def _should_send(self, count: int) -> bool:
        left = count * self._each
        worthwhile = count > 1 and left > _WORTH_SENDING and self._each > _CHEAPER_THAN_SENDING
        costly = self._each > _WORTH_STARTING
        # A first item often pays for imports, and says little about the rest.
        if self._may_start and worthwhile and (self._pieces > 1 or costly) and self._spent + left > _WORTH_STARTING:
            self._start_processes()
        if self._starting is None:
            return self._pool is not None
        return worthwhile and (costly or self._starting.done()) and self._starting.exception() is None

    def _start_processes(self) -> None:
        self._may_start = False
        with suppress(ParibusError):  # it holds a lock, a random generator or the like, so it can only run here
            self._pool = pool = ProcessPool(self._job, self.cores)
            self._starting = pool.started


def parallel_map(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    threads: int | None = None,
    executor: Any = None,
    progress: Progress | None = None,
) -> list[_Result]:
    """`function` of each item, in order, on all cores or on `executor`. An exception in it is raised here.

    >>> parallel_map(lambda x: x * x, range(4))
    [0, 1, 4, 9]
    """
    every = list(items)
    results: list[Any] = [None] * len(every)
    finished = 0
    with (
        Workers(partial(_map_piece, function), "processes", threads, executor) as workers,
        closing(workers.spread(len(every), lambda start, stop: every[start:stop])) as pieces,
    ):
        for start, done in pieces:
            results[start : start + len(done)] = done
            finished += len(done)
            if progress:
                progress(finished / len(every))
    return results


def _map_piece(function: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    deadline, results = time.perf_counter() + 2 * PIECE_SECONDS, []
    for item in items:
        results.append(function(item))
        if time.perf_counter() > deadline:
            break
    return results


def _take(waiting: deque[tuple[int, int]], size: int) -> tuple[int, int]:
    start, stop = waiting.popleft()
    if start + size < stop:
        waiting.appendleft((start + size, stop))
    return start, min(stop, start + size)
