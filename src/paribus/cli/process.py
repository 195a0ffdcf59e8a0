"""What is set up once for the command's own process: signals, warnings, and a quick start and end."""

import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from ..files import remove_drafts
from ..processes import TERMINATING, descendants, kill_all
from .console import owes_notice, tell

__all__ = ["run_process"]

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # imports make many, and no garbage
_INSISTENCE = 0.05  # seconds after which a lost interrupt is raised again
_GRACE = 0.4  # seconds in which work can stop by itself
_WIPE_BAR = "\r\x1b[2K\x1b[?25h"  # and show the cursor again
_SIGNALS = signal.SIGINT, *TERMINATING
_COMPUTING = "paribus.engine", "paribus.kernels", "paribus.tables"  # these hold nothing that needs closing


def run_process(work: Callable[[], int]) -> NoReturn:
    """Do the work, and exit with its status."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    warnings.showwarning = lambda message, *_, **__: tell(str(message), "Warning")
    owes_notice.set(True)
    interrupts = _Interrupts()
    try:
        status = work()
    except BaseException:
        if not interrupts.heard:  # an import or the compiler may have turned it into an error of its own
            raise
    try:
        sys.stdout.flush()
    except OSError:  # already reported, and Python would report it again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares a last pass over every object
    if interrupts.heard:
        interrupts.end()
    sys.exit(status)


class _Interrupts:
    """Ctrl-C and `kill` raise `KeyboardInterrupt`, so that unfinished files are removed and children are ended."""

    def __init__(self) -> None:
        self.heard = False
        self._children: set[Any] = set()
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._raise)
        sys.unraisablehook = self._on_unraisable
        self._ear, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        if hasattr(os, "register_at_fork"):  # a worker's signals are its own
            os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
        threading.Thread(target=self._watch, daemon=True).start()

    def end(self) -> NoReturn:
        """Have Python end by the signal, which also stops a shell's loop."""
        kill_all(self._children | descendants())
        _say_stopped()
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt

    def _watch(self) -> None:
        """End a process that is deep in a kernel or in the compiler, where Python cannot interrupt it."""
        while (number := self._ear.recv(1)[0]) not in _SIGNALS:
            pass
        while True:
            time.sleep(_GRACE)
            frames = traceback.walk_stack(sys._current_frames().get(threading.main_thread().ident or 0))
            if any(frame.f_globals.get("__name__", "").startswith(_COMPUTING) for frame, _ in frames):
                remove_drafts()
                kill_all(self._children | descendants())
                _say_stopped()
                os._exit(128 + number)

    def _raise(self, *_: object) -> NoReturn:
        self.heard = True
        self._children |= descendants()
        raise KeyboardInterrupt

    def _on_unraisable(self, details: Any) -> None:
        """An interrupt is lost if it arrives in a finaliser, or in one of the compiler's callbacks."""
        if not self.heard:
            sys.__unraisablehook__(details)
        elif details.exc_type is KeyboardInterrupt and hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, self._raise)
            signal.setitimer(signal.ITIMER_REAL, _INSISTENCE)


def _say_stopped() -> None:
    with suppress(OSError):
        if sys.stderr.isatty():
            sys.stderr.write(_WIPE_BAR)
        tell("Stopped.")
