"""What a user says about how their files are written, where a file cannot show it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from ..errors import DataError

__all__ = ["Dialect", "current_dialect", "how_to_set", "reading_with"]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Dialect:
    """The settings of `read_table`. One that is None is read from the file, or else is an error."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "UTF-8"
    dates: str | None = None

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and not (len(str(mark)) == 1 and str(mark) in "\t ,;|:^~!#$%&*/@\\"):
            hint = "Give one punctuation mark, such as `;`, or else `tab` or `space`."
            raise DataError(f"The `separator` cannot be `{mark}`.", hint=hint)
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The `decimal` mark cannot be `{self.decimal}`.", hint="Give `.` or `,`.")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            hint = "Give the order of day, month and year: `dmy`, `mdy` or `ymd`."
            raise DataError(f"`dates` cannot be `{self.dates}`.", hint=hint)
        try:
            "a".encode(self.encoding)
        except (LookupError, TypeError, ValueError):
            hint = "Excel on Windows writes `cp1252` in western Europe and the Americas, and `utf-16` as Unicode text."
            raise DataError(f"There is no `encoding` called `{self.encoding}`.", hint=hint) from None


_current: ContextVar[Dialect] = ContextVar("dialect")


def current_dialect() -> Dialect:
    return _current.get(Dialect())


@contextmanager
def reading_with(**settings: str | None) -> Iterator[None]:
    """Apply settings to every table that is read inside, as the command does for all of a verb's files."""
    given = {name: value for name, value in settings.items() if value is not None}
    if (separator := given.get("separator")) in _SEPARATOR_NAMES:
        given["separator"] = _SEPARATOR_NAMES[separator]
    token = _current.set(replace(current_dialect(), **given))
    try:
        yield
    finally:
        _current.reset(token)


def how_to_set(setting: str, value: str) -> str:
    """The way out of an error, for the command and for Python.

    >>> how_to_set("decimal", ",")
    '`--decimal ,` or `pb.read_table(path, decimal=",")`'
    """
    return f'`--{setting} {value}` or `pb.read_table(path, {setting}="{value}")`'
