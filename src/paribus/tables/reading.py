"""Any kind of table as a pandas frame."""

import gzip
import io
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import DataError
from .cells import as_array
from .columns import name_key
from .delimited import read_delimited
from .sheet import sheet_frame

__all__ = ["read_table"]

MAX_BYTES = 4_000_000_000  # of text, after any decompression

_PIECE = 2**20


def read_table(source: Any, what: str, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, a mapping of columns, a path or an open binary file, as a pandas frame.

    Args:
        what: Names the table in errors, such as "population".
        wanted: Columns that the caller will look for. They tell the header from a title and the right
            sheet from the others, and they come back spelt as they are here. None has to be there.

    >>> read_table({"ID ": [7, 9], "Age group": ["child", "adult"]}, "population", ["id", "age_group"])
       id age_group
    0   7     child
    1   9     adult
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(os.fspath(source), what, wanted)
    elif hasattr(type(source), "peek"):
        with _explained(what):
            table = _read_open(source, what, wanted)
    else:
        table = source if isinstance(source, pd.DataFrame) else _converted(source, what)
    return _with_wanted_names(table, wanted)


def _read_file(path: str, what: str, wanted: Sequence[str]) -> pd.DataFrame:
    if "\n" in path or "\0" in path or "://" in path:
        hint = "Save the table as a file on this computer, and give its path."
        raise DataError(f"The {what} must be a file's path, but it is {path[:60]!r}.", hint=hint)
    what = f"{what} ({path})"
    with _explained(what), open(os.path.expanduser(path), "rb") as file:
        return _read_open(file, what, wanted)


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        raise DataError(f"The {what} is damaged or cut short: {error}", hint="Save or copy it again.") from None
    except OSError as error:
        raise DataError(f"Cannot read the {what}: {error.strerror or error}.", hint="Check the path.") from None


def _read_open(file: io.BufferedReader, what: str, wanted: Sequence[str]) -> pd.DataFrame:
    """A file's kind is told by its first bytes, since names mislead."""
    start = file.peek(8)
    if start.startswith((b"PAR1\x15", b"ARROW1\0", b"PK\x03\x04")):
        seekable = file if file.seekable() else io.BytesIO(file.read())
        if start.startswith(b"PK"):
            from .workbook import read_workbook

            return sheet_frame(read_workbook(seekable, what, wanted), what)
        from pyarrow import ipc, parquet

        reader = parquet.ParquetFile(seekable).read if start.startswith(b"PAR1") else ipc.open_file(seekable).read_all
        return _from_arrow(reader())
    stream = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
    content = bytearray()
    while piece := stream.read(_PIECE):
        content += piece
        if len(content) > MAX_BYTES:
            raise DataError(f"The {what} is over {MAX_BYTES / 1e9:g} GB of text.", hint="Save it as Parquet.")
    spaced = not str(file.name).lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    return sheet_frame(read_delimited(content, what, wanted, spaced), what)


def _converted(source: Any, what: str) -> pd.DataFrame:
    if type(source).__module__.startswith("polars") and hasattr(source, "collect"):
        source = source.collect()
    try:
        if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.Series):
            return _from_arrow(source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source))
        if isinstance(source, Mapping | list | tuple) or hasattr(source, "__array__"):
            return pd.DataFrame(dict(source) if isinstance(source, Mapping) else source)
    except (ValueError, TypeError, AttributeError) as error:
        hint = "Give every column one value for each row."
        raise DataError(f"The {what} is not a table: {error}.", hint=hint) from None
    hint = "Pass a pandas, Polars or Arrow table, a dict of columns, or a file's path."
    raise DataError(f"The {what} must be a table, not {type(source).__name__}.", hint=hint)


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(date_as_object=False)
    for position, name in enumerate(frame.columns):
        if len(found := table.schema.get_all_field_indices(str(name))) == 1:
            column = table.column(found[0])
            if pa.types.is_decimal(column.type):
                column = column.cast(pa.string())  # and from there, rounded as a text file's numbers are
                column = column.cast(pa.float64()) if table.field(found[0]).type.scale else _whole(column)
            elif not column.null_count or not (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
                continue
            frame.isetitem(position, as_array(column))  # pandas would round long ids to floats
    return frame


def _whole(digits: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:
        return digits


def _with_wanted_names(table: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
    missing = {name_key(name): name for name in wanted if name not in table.columns}
    if not missing:
        return table
    keys = Counter(map(name_key, names := table.columns.tolist()))
    levels = [name for name in table.index.names if name and name_key(name) in missing.keys() - keys]
    if levels:
        return _with_wanted_names(table.reset_index(levels), wanted)
    free = set(names).difference(wanted)
    spellings = {name: missing[key] for name in free if (key := name_key(name)) in missing and keys[key] == 1}
    return table.rename(columns=spellings) if spellings else table
