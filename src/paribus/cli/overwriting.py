"""Keeping an output from replacing a file that a user's function or program opens by itself.

Only the disk knows what another process has read: it moves a file's time of access when that is the older of its two.
"""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import DataError
from .console import tell

__all__ = ["expect_destinations", "sparing_inputs", "watch_destinations"]

_A_DAY = 86_400 * 10**9  # the coarsest that a disk records a time of access, in nanoseconds

_expected: list[Path] = []
_unread_at: dict[Path, int | None] = {}  # None where the disk does not record reads


def expect_destinations(paths: Iterable[str]) -> None:
    """Start a command that will write these."""
    _expected[:] = [Path(os.path.realpath(each)) for each in paths]
    _unread_at.clear()


def watch_destinations() -> None:
    """Call before any of the user's code runs."""
    for path in _expected:
        if path.is_file() and path not in _unread_at:
            _unread_at[path] = None
            with suppress(OSError):
                before = _marked_unread(path)
                with path.open("rb") as file:
                    file.read(1)
                if path.stat().st_atime_ns != before:
                    _unread_at[path] = _marked_unread(path)


@contextmanager
def sparing_inputs(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Where to write: the destination, or a new file beside it if the job has read it, which is then an error."""
    path, real = Path(destination), Path(os.path.realpath(destination))
    if real not in _unread_at or not real.is_file() or not real.stat().st_size:
        yield path
    elif (unread_at := _unread_at.pop(real)) is None:
        shutil.copy2(path, kept := _beside(path, "old"))
        tell(f"This disk cannot show whether the simulator reads `{path}`, so what it held is kept in `{kept}`.")
        yield path
    elif real.stat().st_atime_ns == unread_at:
        yield path
    else:
        yield (other := _beside(path, "new"))
        raise DataError(
            f"`{path}` was read during the job, so it may be an input, and is left as it was.",
            hint=f"The output is in `{other}`.",
        )


def _marked_unread(path: Path) -> int:
    modified = path.stat().st_mtime_ns
    os.utime(path, ns=(modified - 2 * _A_DAY, modified))
    return path.stat().st_atime_ns


def _beside(path: Path, word: str) -> Path:
    names = (path.with_name(f"{word}{number if number > 1 else ''}-{path.name}") for number in itertools.count(1))
    return next(each for each in names if not each.exists())
