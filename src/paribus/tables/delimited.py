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
from .cells import Cells
from .dialect import current_dialect, how_to_set
from .layout import ROWS_SEEN, find_layout
from .sheet import Sheet, empty_error

__all__ = ["decoded", "read_delimited"]

_SEPARATORS = "\t;,|"  # a tie goes to the one that is rarer within a value
_LONGEST_ROW = 2**22
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_ENOUGH_LINES, _ENOUGH_TEXT = 20, 2**16  # with both, a wide table has shown its layout
_SEEN_FOR_PADDING = 2**20


def decoded(content: bytes | bytearray, what: str) -> str:
    encoding = current_dialect().encoding
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        hint = f"Save it as CSV UTF-8, or name its encoding, as in {how_to_set('encoding', 'cp1252')}."
        raise DataError(f"Line {line} of the {what} is not {encoding} text.", hint=hint) from None


def read_delimited(text: str, what: str, wanted: Sequence[str], spaced: bool) -> Sheet:
    """The cells of a text. With `spaced`, spaces may be what separates them."""
    ends = _first_line_ends(text, what)
    head = text[: ends[-1]]
    separators = current_dialect().separator or [x for x in _SEPARATORS + " " * spaced if x in head or x == ","]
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
    text = text[ends[reader.line_num] :]
    if text.startswith('"') and all(len(row) == len(names) + 1 for row in rows[header + 1 : header + 3]):
        names = ["", *names]  # R's `write.table` leaves out the name of its quoted row names
    if _is_padded(text[:_SEEN_FOR_PADDING], separator):
        text = _unpadded(text, separator)
    columns, skipped = _columns(text, separator, len(names), header + 2, what)
    return Sheet(names, columns, header + 2, skipped, separator if len(names) > 1 else "")


def _first_line_ends(text: str, what: str) -> list[int]:
    """Zero, and then where each of the lines ends among which the header is looked for."""
    ends = [0]
    while len(ends) <= ROWS_SEEN and (len(ends) <= _ENOUGH_LINES or ends[-1] < _ENOUGH_TEXT):
        if not (line := _LINE.match(text, ends[-1], ends[-1] + _LONGEST_ROW)):
            break
        if line.end() - line.start() == _LONGEST_ROW:
            raise _misfit_error(None, len(ends), what)
        ends.append(line.end())
    return ends


def _parsed(text: str, separator: str) -> Any:
    lines = io.StringIO(text, newline="")
    trimmed = (line.strip(" \r\n") + "\n" for line in lines) if separator == " " else lines
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # a runaway quotation, which the full reading reports
        yield from _parsed(text, separator)


def _is_padded(start: str, separator: str) -> bool:
    if separator == " ":
        return start.startswith(" ") or any(mark in start for mark in ("  ", "\n ", " \n", " \r"))
    return f'{separator} "' in start


def _unpadded(text: str, separator: str) -> str:
    """The text without the spaces that line its columns up, which Arrow would take for content."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(_parsed(text, separator))
    return output.getvalue()


def _columns(text: str, separator: str, width: int, first_line: int, what: str) -> tuple[list[Cells], list[int]]:
    """The cells below the header, and the lines that were left out because they hold nothing."""
    names = [str(position) for position in range(width)]
    skipped: list[int] = []
    misfits: list[Any] = []

    def on_misfit(row: Any) -> str:
        if row.text.strip(f' \t"{separator}'):
            misfits.append(row)
            return "error"
        skipped.append(first_line + row.number - 1)
        return "skip"

    ending = "\n" if text.endswith("\n") else "\n\n"  # a blank last row, unless an open quotation swallows it
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader((text + ending).encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW),  # to number lines
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_misfit
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        raise _misfit_error(misfits[0] if misfits else None, first_line, what) from None
    if table.column(width - 1)[-1].as_py() != "":
        line = first_line + len(table) + len(skipped) - 1
        raise DataError(f"Line {line} of the {what} opens a quotation that never closes.", hint='Add or remove a `"`.')
    return table.slice(0, len(table) - 1).columns, skipped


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
