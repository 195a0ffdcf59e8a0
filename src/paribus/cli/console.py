"""What the command shows: results on standard output; messages and progress on standard error.

Results and messages quote users' models and tables, so they are never read as markup.
"""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

__all__ = ["owes_notice", "say", "table_is_piped", "tell", "working"]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey them
_PATIENCE = 1.0  # seconds of work before the bar appears
_COMPILING = "Compiling kernels for this machine. Each is compiled only once."

table_is_piped = ContextVar("table_is_piped", default=False)
owes_notice = ContextVar("owes_notice", default=False)  # of compiling; only the command's own process gives one


def say(result: object) -> None:
    """Print a result: on standard output, unless a table goes there."""
    stream = sys.stderr if table_is_piped.get() else sys.stdout
    print(_printable(result, stream.encoding), file=stream)


def tell(message: str, label: str = "") -> None:
    """Print a message, with a label such as "Error" before it."""
    message = _printable(message, sys.stderr.encoding)
    if label and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        Console(stderr=True, soft_wrap=True).print(Text.assemble((f"{label}: ", "bold red"), message))
    else:
        print(f"{label}: {message}" if label else message, file=sys.stderr)


@contextmanager
def working(description: str = "Simulating") -> Iterator[Callable[[float], None]]:
    """A function to pass as `progress=`. In a terminal, it draws a bar once the work has proved long.

    While it is open, the user is also told if kernels have to be compiled.
    """
    if owes_notice.get():
        owes_notice.set(False)
        _announce_compiling()
    bar = _Bar(description)
    try:
        yield bar.update
    finally:
        bar.close()


class _Bar:
    def __init__(self, description: str) -> None:
        self._description = description
        self._due = time.monotonic() + _PATIENCE if sys.stderr.isatty() else float("inf")
        self._display: Progress | None = None
        self._lock = threading.Lock()

    def update(self, share: float) -> None:
        if time.monotonic() >= self._due:
            with self._lock:
                self._display = self._display or self._opened()
                self._display.update(self._display.task_ids[0], completed=share)

    def close(self) -> None:
        if self._display:
            self._display.stop()

    def _opened(self) -> "Progress":
        from rich import console, progress

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        display.add_task(self._description, total=1)
        display.start()
        return display


def _announce_compiling() -> None:
    from ..kernels.compile.jit import on_compile

    unsaid = [_COMPILING]  # the compiler's own lock keeps two threads from saying it
    on_compile(lambda: tell(unsaid.pop()) if unsaid else None)


def _printable(text: object, encoding: str | None) -> str:
    shown = _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", str(text).replace("\r\n", "\n"))
    return shown.encode(encoding or "utf-8", "replace").decode(encoding or "utf-8")
