"""Spreading a job over cores or a cluster, in pieces that are sized by how long they take."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, Literal, TypeVar

from ..errors import ParibusError
from ..limits import available_threads
from ..processes import ending_children
from ..progress import Progress
from ..validation import whole_number
from .pools import Pool, ProcessPool, WorkerDiedError, given_pool, timed
from .sending import pickled

__all__ = ["PIECE_SECONDS", "Parallelism", "Workers", "parallel_map"]

PIECE_SECONDS = 0.25  # about the most work that a killed worker loses, unless one run takes longer

_LARGEST_PIECE = 65_536
_GROWTH = 16
_TIMES_THE_QUICKEST, _LONGEST_BATCH = 4, 5.0  # how long a batch may take, and the most seconds
_WORTH_STARTING = 2.0  # seconds of work; a process takes about half of that to import NumPy and pandas
_WORTH_SENDING = 0.005  # seconds of work in a round
_CHEAPER_THAN_SENDING = 2e-5  # seconds for an item
_PATIENCE = 2.0  # seconds
_MOST_BYTES_KEPT_COLD = 16 * 2**20

# How a job uses this machine's cores: by itself, on threads because it waits, or on processes because of the GIL.
Parallelism = Literal["own", "threads", "processes"]
_Span = tuple[int, int]
_Done = TypeVar("_Done", bound=Sized)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Workers(AbstractContextManager["Workers[_Done]"], Generic[_Done]):
    """Runs `job(piece)`, which does at least the first item of a piece and returns what it did.

    With no executor, work starts in this process, and moves to others once it has proved long enough to repay them.

    Args:
        crashed: Gives the result of one item that ended its worker, from the way in which that ended. Without it, a
            worker's death is an error.
        isolate: Use other processes from the start, if the job can be sent to them.
    """

    def __init__(
        self,
        job: Callable[[Any], _Done],
        parallelism: Parallelism,
        threads: int | None = None,
        executor: Any = None,
        crashed: Callable[[str], _Done] | None = None,
        isolate: bool = False,
    ) -> None:
        self.cores = available_threads() if threads is None else whole_number("threads", threads, 1, 1024)
        self._job, self._least = job, self.cores if parallelism == "own" and executor is None else 1
        self._crashed, self._isolated = crashed, isolate
        self._pool: Pool | None = None
        self._may_start = executor is None and parallelism == "processes" and (self.cores > 1 or isolate)
        self._starting: Future[None] | None = None
        self._each, self._spent, self._longest, self._pieces, self._first = 0.0, 0.0, 0, 0, 1
        self._batches, self._quickest = parallelism == "own", math.inf
        # Its first run may leave it holding what cannot be sent, such as a link to NetLogo.
        self._cold = self._pickled(_MOST_BYTES_KEPT_COLD) if self._may_start and not isolate else None
        with ExitStack() as stack:
            if parallelism != "own":
                stack.enter_context(ending_children())
            stack.callback(self._close_pool)
            if executor is not None:
                self._pool = given_pool(executor, job, self.cores)
            elif parallelism == "threads" and self.cores > 1:
                self._pool = Pool(ThreadPoolExecutor(self.cores), job, self.cores, owned=True)
            self._open = stack.pop_all()

    def spread(
        self, count: int, cut: Callable[[int, int], Any], first: int = 1
    ) -> Generator[tuple[int, _Done], None, None]:
        """Do `count` items, of which `cut(start, stop)` makes a piece. Yields `(start, done)`, in any order.

        `first` is the size of a piece while none has been timed.
        """
        self._first = first
        work = _Round(count, cut)
        try:
            while work.left:
                if self._pool_wanted(work) and self._pool:
                    if not (finished := self._next_from(self._pool, work)):
                        continue
                    (start, stop), done, seconds = finished
                else:
                    start, stop = work.take(self._piece_size())
                    done, seconds = timed(self._job, cut(start, stop))
                if seconds is not None:
                    self._each, self._longest = seconds / len(done), max(self._longest, len(done))
                    self._spent, self._pieces = self._spent + seconds, self._pieces + 1
                    self._quickest = min(self._quickest, seconds)
                work.left -= len(done)
                if start + len(done) < stop:
                    work.waiting.appendleft((start + len(done), stop))
                yield start, done
        finally:
            work.recall()

    def close(self) -> None:
        self._open.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _close_pool(self) -> None:
        if self._pool:
            self._pool.close()

    def _next_from(self, pool: Pool, work: "_Round") -> tuple[_Span, _Done, float | None] | None:
        """Keep the pool supplied, and wait for a piece. Gives its span, result and seconds, unless none is ready."""
        size = min(self._piece_size(), -(-work.left // (2 * pool.size())))
        backlog = pool.backlog() if size * self._each > PIECE_SECONDS / 4 else 2 * pool.size()
        while work.waiting and len(work.flying) < backlog:
            work.send(pool, size)
        try:
            future = work.finished.get(timeout=_PATIENCE)
        except Empty:  # a first piece that is this slow need not end to show that runs are dear
            self._each = self._each or _PATIENCE
            return None
        if (span := work.flying.pop(future, None)) is None:
            return None
        try:
            done, seconds = pool.result(future)
        except WorkerDiedError as death:
            if not self._crashed:
                raise
            self._isolated = True
            return (span, self._crashed(death.how), None) if work.blames(span, death.how) and death.how else None
        return span, done, seconds

    def _piece_size(self) -> int:
        most = min(max(_GROWTH * self._longest, self._first), _LARGEST_PIECE)
        # A batch of many steps may be slow however few runs it holds, and then shrinking it only adds to the work.
        seconds = min(_TIMES_THE_QUICKEST * self._quickest, _LONGEST_BATCH) if self._batches else 0
        size = min(int(max(seconds, PIECE_SECONDS) / max(self._each, 1e-9)), most)
        size = size if size == most else 2 ** size.bit_length() // 2  # sizes that recur find their batches laid out
        return max(1, -(-size // self._least)) * self._least

    def _pool_wanted(self, work: "_Round") -> bool:
        if work.flying:
            return True
        left = work.left * self._each
        worthwhile = work.left > 1 and left > _WORTH_SENDING and self._each > _CHEAPER_THAN_SENDING
        costly = self._each > _WORTH_STARTING
        # A first item often pays for imports, and says little about the rest.
        long = worthwhile and (self._pieces > 1 or costly) and self._spent + left > _WORTH_STARTING
        if self._may_start and (long or self._isolated):
            self._start_processes()
        if self._starting is None:
            return True
        ready = self._isolated or (worthwhile and (costly or self._starting.done()))
        return ready and self._starting.exception() is None

    def _start_processes(self) -> None:
        self._may_start = False
        if job := self._pickled() or self._cold:
            self._pool = pool = ProcessPool(job, self.cores)
            self._starting = pool.started

    def _pickled(self, most_bytes: float = float("inf")) -> bytes | None:
        with suppress(ParibusError):  # it holds a lock, a random generator or the like, so it can only run here
            return pickled(self._job, with_imports=True, most_bytes=most_bytes)
        return None


class _Round:
    """The items of one call: spans that wait, and pieces that a pool has."""

    def __init__(self, count: int, cut: Callable[[int, int], Any]) -> None:
        self.left, self._cut = count, cut
        self.waiting = deque([(0, count)])
        self.flying: dict[Any, _Span] = {}
        self.finished: SimpleQueue[Any] = SimpleQueue()
        self._killed_once: set[int] = set()

    def take(self, size: int) -> _Span:
        start, stop = self.waiting.popleft()
        if start + size < stop:
            self.waiting.appendleft((start + size, stop))
        return start, min(stop, start + size)

    def send(self, pool: Pool, size: int) -> None:
        span = self.take(size)
        self.flying[future := pool.submit(self._cut(*span))] = span
        future.add_done_callback(lambda _: self.finished.put(future))

    def recall(self) -> None:
        for future, span in self.flying.items():
            future.cancel()
            self.waiting.appendleft(span)
        self.flying.clear()

    def blames(self, span: _Span, how: str | None) -> bool:
        """Whether a worker's death is the fault of one item. If not, the span waits to be tried again."""
        start, stop = span
        if how is None:
            self.waiting.appendleft(span)
            self.recall()
        elif stop - start > 1:
            self.waiting.extendleft((item, item + 1) for item in reversed(range(start, stop)))
        elif how == "SIGKILL" and start not in self._killed_once:  # perhaps for memory that another had taken
            self._killed_once.add(start)
            self.waiting.append(span)
        else:
            return True
        return False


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
