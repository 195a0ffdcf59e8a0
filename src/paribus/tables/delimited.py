"""Separated text as a sheet of cells. Arrow parses it, strictly: every row must fit the header."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import DataError
from .layout import ROWS_SEEN, find_layout
from .sheet import Sheet, empty_error

__all__ = ["read_delimited"]

_SEPARATORS = "\t;,|"  # a tie goes to the one that is rarer within a value
_LONGEST_ROW = 2**22
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_ENOUGH_LINES, _ENOUGH_BYTES = 20, 2**16  # with both, a wide table has shown its layout
_BYTES_SEEN_FOR_PADDING = 2**20


def read_delimited(content: bytearray, what: str, wanted: Sequence[str], spaced: bool) -> Sheet:
    """The cells of a text. With `spaced`, spaces may be what separates them."""
    ends = _first_line_ends(content, what)
    head = _decoded(content[: ends[-1]], what)
    separators = [each for each in _SEPARATORS + " " * spaced if each in head or each == ","]
    readings = {each: list(_rows(head, each)) for each in separators}
    layouts = {each: layout for each, rows in readings.items() if (layout := find_layout(rows, wanted))}
    if not layouts:
        raise empty_error(what)
    if " " in layouts and set(_SEPARATORS) & set("".join(readings[" "][layouts[" "].header])):
        layouts[" "] = layouts[" "]._replace(fitting=-1)  # the spaces are within values
    separator = max(layouts, key=lambda each: layouts[each][:2])
    rows, header = readings[separator], layouts[separator].header
    names, reader = rows[header], _parsed(head, separator)
    list(islice(reader, header + 1))
    del content[: ends[reader.line_num]]
    if content.startswith(b'"') and all(len(row) == len(names) + 1 for row in rows[header + 1 : header + 3]):
        names = ["", *names]  # R's `write.table` leaves out the name of its quoted row names
    if _is_padded(content, separator):
        content = _unpadded(_decoded(content, what, header + 2), separator)
    columns, skipped = _columns(content, separator, len(names), header + 2, what)
    return Sheet(names, columns, header + 2, skipped, separator)


def _first_line_ends(content: bytearray, what: str) -> list[int]:
    """Zero, and then where each of the lines ends among which the header is looked for."""
    ends = [0]
    while len(ends) <= ROWS_SEEN and (len(ends) <= _ENOUGH_LINES or ends[-1] < _ENOUGH_BYTES):
        if not (line := _LINE.match(content, ends[-1], ends[-1] + _LONGEST_ROW)):
            break
        if line.end() - line.start() == _LONGEST_ROW:
            raise _misfit_error(None, len(ends), what)
        ends.append(line.end())
    return ends


def _decoded(content: bytearray, what: str, first_line: int = 1) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        hint = "Save it as CSV UTF-8, .xlsx or Parquet."
        raise DataError(f"Line {line} of the {what} is not UTF-8 text.", hint=hint) from None


def _parsed(text: str, separator: str) -> Any:
    lines = io.StringIO(text, newline="")
    trimmed = (line.strip(" \r\n") + "\n" for line in lines) if separator == " " else lines
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # a runaway quotation, which the full reading reports
        yield from _parsed(text, separator)


def _is_padded(body: bytearray, separator: str) -> bool:
    start = body[:_BYTES_SEEN_FOR_PADDING]
    if separator == " ":
        return start.startswith(b" ") or any(mark in start for mark in (b"  ", b"\n ", b" \n", b" \r"))
    return b'"' in start and f'{separator} "'.encode() in start


def _unpadded(text: str, separator: str) -> bytearray:
    """The text without the spaces that line its columns up, which Arrow would take for content."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(_parsed(text, separator))
    return bytearray(output.getvalue().encode())


def _columns(
    body: bytearray, separator: str, width: int, first_line: int, what: str
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """The cells below the header, and the lines that were left out because they hold nothing."""
    names = [str(position) for position in range(width)]
    quoted = b'"' in body
    if quoted or not body:
        body += b"\n\n"  # a blank last row, unless an open quotation swallows it
    skipped: list[int] = []
    misfits: list[Any] = []

    def on_misfit(row: Any) -> str:
        if row.text.strip(f' \t"{separator}'):
            misfits.append(row)
            return "error"
        skipped.append(first_line + row.number - 1)
        return "skip"

    def read(carefully: bool) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, use_threads=not carefully, block_size=_LONGEST_ROW),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_misfit if carefully else None,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=not body.isascii(),
                null_values=["NA"],
                strings_can_be_null=b"N" in body,
                quoted_strings_can_be_null=False,
            ),
        )

    try:
        table = read(carefully=False)
    except pa.ArrowInvalid:  # again on one thread, which knows its line numbers
        _decoded(body, what, first_line)
        try:
            table = read(carefully=True)
        except pa.ArrowInvalid:
            raise _misfit_error(misfits[0] if misfits else None, first_line, what) from None
    if quoted and table.column(width - 1)[-1].as_py() != "":
        line = first_line + len(table) + len(skipped) - 1
        raise DataError(f"Line {line} of the {what} opens a quotation that never closes.", hint='Add or remove a `"`.')
    return table.columns, skipped


def _misfit_error(row: Any, first_line: int, what: str) -> DataError:
    if row is None:
        return DataError(f"The {what} has a row of over 4 MB.", hint='Look for a `"` that is never closed.')
    count, shown = row.actual_columns, row.text.splitlines()[0][:100]
    hint = "Give every row one value for each column, and remove any notes below the table."
    if "\n" in row.text:
        hint = 'Look for a `"` on that line that is never closed.'
    elif count > row.expected_columns:
        hint = "Give every column a name, and put quotes around a value that holds the separator."
    return DataError(
        f"Line {first_line + row.number - 1} of the {what} has {count} value{'s' * (count != 1)}, "
        f"but the header has {row.expected_columns}:\n  {shown}",
        hint=hint,
    )
