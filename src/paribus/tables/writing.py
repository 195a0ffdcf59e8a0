"""Frames as CSV or Parquet files."""

import gzip
import os
import re
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..errors import DataError
from ..files import replacing
from .cells import FORMULA

__all__ = ["PARQUET", "write_table"]

PARQUET = {"dictionary_pagesize_limit": 2**16}  # give up sooner on a column whose values do not repeat

_ENDINGS = ".csv", ".tsv", ".parquet", ".txt", ""
_ROWS_AT_ONCE = 2**17  # between which Ctrl-C is heard


def write_table(table: pd.DataFrame, destination: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a frame whole or not at all: as Parquet, TSV or CSV (gzipped or not), by its file's ending.

    An open binary file gets CSV. An index is written only if it has a name. In CSV, text that a
    spreadsheet would run as a formula is written behind an apostrophe, which `read_table` removes.
    """
    name = os.fspath(destination).lower() if isinstance(destination, str | os.PathLike) else ""
    if os.path.splitext(name.removesuffix(".gz"))[1] not in _ENDINGS:
        hint = "End its name with `.csv`, `.tsv` or `.parquet`."
        raise DataError(f"Cannot tell what kind of file to write as `{destination}`.", hint=hint)
    named = table.reset_index() if any(name is not None for name in table.index.names) else table
    columns = pa.table([_arrow(column) for _, column in named.items()], names=list(map(str, named.columns)))
    if not isinstance(destination, str | os.PathLike):
        _write_text(columns, destination, ",")
        return
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(destination) as file:
        if name.endswith(".parquet"):
            from pyarrow import parquet

            parquet.write_table(columns, file, **PARQUET)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                _write_text(columns, packed, separator)
        else:
            _write_text(columns, file, separator)


def _arrow(column: "pd.Series[Any]") -> Any:
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # of mixed types, or a seed of over 64 bits
        values = None
    is_plain = values is not None and not pa.types.is_nested(values.type)
    return values if is_plain else pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _write_text(table: pa.Table, file: Any, separator: str) -> None:
    names = [f"'{name}" if re.match(FORMULA, name) else name for name in table.column_names]
    quoted = [name if re.fullmatch(r"\w+", name) else '"' + name.replace('"', '""') + '"' for name in names]
    file.write(f"{separator.join(quoted)}\n".encode())
    safe = pa.table([_escaped(column.combine_chunks()) for column in table.columns], names=names)
    options = csv.WriteOptions(include_header=False, batch_size=8192, delimiter=separator)
    for start in range(0, len(safe), _ROWS_AT_ONCE):
        text = pa.BufferOutputStream()
        csv.write_csv(safe.slice(start, _ROWS_AT_ONCE), text, options)
        file.write(text.getvalue())


def _escaped(values: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(values.type) and pc.all(pc.equal(pc.floor_temporal(values, unit="day"), values)).as_py():
        return values.cast(pa.date32())  # and not with a midnight after each
    if pa.types.is_dictionary(values.type):
        return pa.DictionaryArray.from_arrays(values.indices, _escaped(values.dictionary))
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pc.replace_substring_regex(values, f"^({FORMULA})", r"'\1")
    return values
