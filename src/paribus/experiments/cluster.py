"""Running pieces of a job on a Dask cluster. Importing this needs the extra `paribus[cluster]`."""

import multiprocessing
import secrets
import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cached_property
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from ..errors import ParibusError
from .pools import RESUME, Job, Pool, ProcessPool, WorkerDiedError, timed
from .sending import pickled, unpickled

__all__ = ["ClusterPool"]

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_HEADCOUNTS = 1.0
_BACKLOG_FOR_EACH, _LEAST_BACKLOG = 64, 256


class ClusterPool(Pool):
    """The job, population and all, goes to each worker once; a task then holds only its piece.

    It travels as a worker plugin and not as scattered data, since the scheduler keeps a plugin and hands it to
    workers that join later, as those of a batch queue do, or that replace dead ones.
    """

    def __init__(self, client: Any, job: Job) -> None:
        carrier = _Carrier(pickled(job))
        self._owned = isinstance(client, str)
        self._client = _connect(client) if self._owned else client
        self._name, self._size, self._counted = f"paribus-{secrets.token_hex(8)}", 1, -float("inf")
        self._apart = False
        self._client.register_plugin(carrier, name=self._name)

    def size(self) -> int:
        if time.monotonic() - self._counted > _SECONDS_BETWEEN_HEADCOUNTS:
            self._size, self._counted = max(1, sum(self._client.nthreads().values())), time.monotonic()
        return self._size

    def backlog(self) -> int:
        """An adaptive cluster asks for a worker for each five seconds of work that it can see."""
        return max(_BACKLOG_FOR_EACH * self.size(), _LEAST_BACKLOG)

    def submit(self, piece: Any) -> Any:
        return self._client.submit(_run_piece, self._name, piece, self._apart, pure=False)

    def result(self, future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            if not self._apart:  # Dask blames every piece that the worker held
                self._apart = True
                raise WorkerDiedError from error
            hint = f"The workers may need more memory. {RESUME}"
            raise ParibusError("The same runs killed several of the cluster's workers.", hint=hint) from error
        except CancelledError as error:
            raise ParibusError("The cluster stopped, or cancelled the job.", hint=RESUME) from error

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone, and that error has been raised already
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)
        if self._owned:
            self._client.close()


class _Carrier(WorkerPlugin):
    def __init__(self, job: bytes) -> None:
        self.pickled = job

    def setup(self, worker: Any) -> None:
        self._threads, self._lock = worker.state.nthreads, threading.Lock()
        self._children: ProcessPool | None = None

    def teardown(self, worker: Any) -> None:
        if self._children:
            self._children.close()
        if stop := getattr(vars(self).get("job"), "stop", None):
            stop()

    @cached_property
    def job(self) -> Job:
        return unpickled(self.pickled)

    def run_apart(self, piece: Any) -> Any:
        """In a child of the worker, which a crash can take without harm."""
        with self._lock:
            multiprocessing.current_process().daemon = False  # a daemon may have no children
            self._children = children = self._children or ProcessPool(self.pickled, self._threads)
        return children.result(children.submit(piece))


def _run_piece(name: str, piece: Any, apart: bool) -> Any:
    carrier = get_worker().plugins[name]
    return carrier.run_apart(piece) if apart else timed(carrier.job, piece)


def _connect(address: str) -> Any:
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        raise ParibusError(f"No Dask scheduler answers at `{address}`.", hint=hint) from error
