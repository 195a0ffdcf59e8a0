"""Reading users' text files, and writing files whole or not at all."""

import errno
import os
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import DataError, ModelError

__all__ = ["read_text", "remove_drafts", "replacing", "require_writable"]

MAX_BYTES = 8_000_000

_drafts: set[Path] = set()


def read_text(path: Path, what: str) -> str:
    """A UTF-8 file's text, with accents in the form that tables have. `what` names the file's kind in errors."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"Cannot read the {what} `{path}`: {error.strerror}.", hint="Check the path.") from None
    if len(content) > MAX_BYTES:
        raise ModelError(f"`{path}` is over {MAX_BYTES:,} bytes, too large for a {what}.", hint="Check the path.")
    try:
        return unicodedata.normalize("NFC", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ModelError(f"Line {line} of `{path}` is not UTF-8 text.", hint="Save the file as UTF-8.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    with _explained(path):
        target = _target(path)
        if target.exists() and not target.is_file():  # a pipe or a device, which a rename would destroy
            with target.open("wb") as file:
                yield file
            return
        _drafts.add(draft := _draft_beside(target))
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
            _drafts.discard(draft)


def remove_drafts() -> None:
    """Remove what `replacing` has begun, for a process that must end at once."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, and not after the work, if `replacing(path)` would."""
    with _explained(path):
        target = _target(path)
        if target.is_file() or not target.exists():
            draft = _draft_beside(target)
            draft.touch(exist_ok=False)
            draft.unlink()


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.is_dir():
        raise OSError(errno.EISDIR, "It is a folder")
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "Its folder does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "It is read-only")
    return target


def _draft_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        hint = "Free some space, or write elsewhere." if is_full else "Check the path, or write elsewhere."
        raise DataError(f"Cannot write `{os.fspath(path)}`. {error.strerror or error}.", hint=hint) from None
