"""Ending the processes that a job has started, however deep."""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

__all__ = ["TERMINATING", "descendants", "ending_children", "kill_all"]

TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Terminated(BaseException):
    pass


def descendants() -> set[Any]:
    """This process's children and theirs. Ask before any is ended, since an orphan cannot be traced."""
    import psutil

    return set(psutil.Process().children(recursive=True))


def kill_all(processes: Iterable[Any]) -> None:
    """Kill those that still run, but for Python's resource trackers, which tidy up and then end by themselves."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            if "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()


@contextmanager
def ending_children() -> Iterator[None]:
    """Where a signal would end this process at once, it first unwinds the block and kills what that has started."""
    numbers = [each for each in TERMINATING if signal.getsignal(each) == signal.SIG_DFL]
    if not numbers or threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = descendants()
    heard: dict[int, set[Any]] = {}

    def unwind(number: int, _: object) -> NoReturn:
        heard[number] = descendants() - earlier
        raise _Terminated

    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            if signal.getsignal(number) is unwind:
                signal.signal(number, signal.SIG_DFL)
        for number, started in heard.items():
            kill_all(started)
            os.kill(os.getpid(), number)
