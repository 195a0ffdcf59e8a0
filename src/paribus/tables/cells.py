"""What a column of text holds: whole numbers, numbers, truths, or just text.

A column changes type only if every cell allows it and nothing is lost: codes with leading zeros, ids
too long for a number, and levels such as `F` or `yes` stay as they were written.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

__all__ = [
    "FORMULA",
    "ambiguous",
    "as_array",
    "as_numbers",
    "as_plain",
    "as_text",
    "holds",
    "is_blank",
    "marked_numbers",
    "not_numbers",
    "present",
    "unescaped_name",
]

FORMULA = r"'*[\s]*[-=+@\t\r]"  # starts a cell that we write behind an apostrophe, lest a spreadsheet run it

_NO_NUMBER = pa.array(["", "na", "n/a", "#n/a", "nan", "<na>", "null", "."])  # missing, where the rest is not text
_CODE = r"^(0[0-9]|[-+]?[0-9]{16,}$)"
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # thousands, or three decimal places
_GROUPING = {".": ",'\u2019\u00a0\u202f\u2009", ",": ".'\u2019\u00a0\u202f\u2009"}  # for each decimal mark
_PROBED = 64  # cells that are tried first, since most columns that fail do so at once
_FIRST_BYTE_OF_ACCENTS = 0xCC  # of those that are saved as characters of their own
_EMPTY, _POINT, _NULL = pa.scalar(""), pa.scalar("."), pa.scalar(None, pa.string())
_NULLABLE = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_PANDAS_TEXT: Any = pd.Series(["text"]).dtype  # Python objects, before pandas 3


def as_plain(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The numbers or truths that Python would read in the cells; None if there are others."""
    if len(column) > _PROBED and _numbers_or_truths(present(column[:_PROBED])) is None:
        return None
    cells = present(column)
    if cells.null_count == len(cells) and not _all(pc.is_in(_trimmed(column.drop_null()), pa.array(["", "NA"]))):
        return None
    return _numbers_or_truths(cells)


def marked_numbers(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The numbers that a column holds with each decimal mark that fits it, and any marks between thousands.

    If both marks give the same numbers, these are under `""`.
    """
    readings, probe = {}, present(column[:_PROBED])
    for mark, grouping in _GROUPING.items():
        if not _all(pc.match_substring_regex(probe, _number(mark))):
            continue
        cells = present(column)
        changes = {each: "" for each in grouping if _may_hold(cells, each)}
        if cells.null_count == len(cells) or (changes and not _all(pc.match_substring_regex(cells, _number(mark)))):
            continue
        for old, new in {**changes, mark: ".", "\u2212": "-"}.items():
            cells = pc.replace_substring(cells, old, new) if old != new and _may_hold(cells, old) else cells
        if (numbers := _numbers(cells)) is not None:
            readings[mark] = numbers
    if len(readings) == 2 and readings["."].equals(readings[","]):
        return {"": readings["."]}
    return readings


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without padding or a guarding apostrophe, with accents in one form, and null where empty."""
    cells = _trimmed(column)
    if _byte_range(cells)[1] >= _FIRST_BYTE_OF_ACCENTS:
        distinct = cells.unique()
        composed = [each and unicodedata.normalize("NFC", each) for each in distinct.to_pylist()]
        cells = pc.take(pa.array(composed, pa.string()), pc.index_in(cells, distinct))
    if _may_hold(cells, "'") and _any(pc.starts_with(cells, "'")):
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    return _null_where(pc.equal(cells, _EMPTY), cells)


def as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Text that is known to mean numbers, with leading zeros or as yes and no; None if some of it does not."""
    cells = present(column)
    whole = _cast(cells, pa.int64()) if not holds(_lower(cells), "x") else None
    numbers = whole if whole is not None or _any(ambiguous(cells)) else _cast(cells, pa.float64())
    return _truths(cells, "yes", "no") or _truths(cells, "true", "false") if numbers is None else numbers


def not_numbers(column: pa.ChunkedArray) -> tuple[Any, Any]:
    """Which cells are words, and which are numbers with either decimal mark, as two NumPy masks."""
    numbers = pc.match_substring_regex(present(column), f"{_number('.')}|{_number(',')}")
    return pc.invert(numbers).fill_null(False).to_numpy(), numbers.fill_null(False).to_numpy()


def ambiguous(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, _AMBIGUOUS).fill_null(False)


def present(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without padding, and null for every way of writing that there is no number."""
    cells = _trimmed(column)
    if _byte_range(cells)[1] > ord("9"):
        return _null_where(pc.is_in(_lower(cells), _NO_NUMBER), cells)
    if len(cells) and (pc.min(pc.binary_length(cells)).as_py() or 0) > 1:
        return cells
    return _null_where(pc.or_(pc.equal(cells, _EMPTY), pc.equal(cells, _POINT)), cells)


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Which cells hold nothing but spaces; null for `NA`."""
    return pc.equal(_trimmed(column), _EMPTY)


def holds(cells: pa.ChunkedArray, mark: str) -> bool:
    return _may_hold(cells, mark) and _any(pc.match_substring(cells, mark))


def as_array(column: pa.ChunkedArray) -> Any:
    """A column's values for pandas, where whole numbers and truths stay such even if some are missing."""
    if column.null_count and (column.type in _NULLABLE or pa.types.is_integer(column.type)):
        column = column if column.type in _NULLABLE else column.cast(pa.int64())
        return _NULLABLE[column.type].__from_arrow__(column)  # type: ignore[attr-defined]
    if column.type == pa.string() and isinstance(_PANDAS_TEXT, pd.StringDtype):
        return _PANDAS_TEXT.__from_arrow__(column)  # type: ignore[attr-defined]
    return column.chunk(0).to_numpy(False, writable=True) if column.num_chunks == 1 else column.to_numpy()


def unescaped_name(name: str) -> str:
    return name[1:] if name.startswith("'") and re.match(f"'{FORMULA}", name) else name


def _numbers_or_truths(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    numbers = _numbers(cells)
    return _truths(cells, "true", "false") if numbers is None else numbers


def _numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if cells.null_count == len(cells):
        return cells.cast(pa.float64())
    if (whole := _cast(cells, pa.int64())) is not None:
        zeros = pc.starts_with(cells, "0")
        return None if _any(zeros) and _any(pc.and_(zeros, pc.greater(pc.binary_length(cells), 1))) else whole
    numbers = _cast(cells, pa.float64())
    if numbers is None or not _any(pc.is_finite(numbers)):
        return None
    zeros, huge = pc.starts_with(cells, "0"), pc.greater(pc.abs(numbers), 1e15)
    suspects = pc.or_(pc.and_not(zeros, pc.starts_with(cells, "0.")), huge) if _any(zeros) else huge
    return None if _any(suspects) and _any(pc.match_substring_regex(cells.filter(suspects), _CODE)) else numbers


def _truths(cells: pa.ChunkedArray, true: str, false: str) -> pa.ChunkedArray | None:
    words = _lower(cells)
    truths = pc.equal(words, true)
    return truths if _all(pc.or_(truths, pc.equal(words, false))) else None


def _number(mark: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{_GROUPING[mark]}][0-9]{{3}})+)"
    return f"^[-+\u2212]?(({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf)$"


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        if len(cells) > _PROBED:  # Arrow goes on past a failure, and slowly
            cells[:_PROBED].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _lower(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow 27's `ascii_lower` is quicker, but reads out of bounds on a slice that has been cast."""
    return pc.utf8_lower(cells)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    lowest, highest = _byte_range(cells)
    return pc.utf8_trim_whitespace(cells) if lowest <= ord(" ") or highest > 127 else cells


def _null_where(mask: pa.ChunkedArray, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(mask, _NULL, cells) if _any(mask) else cells


def _bytes(cells: pa.ChunkedArray) -> Iterator[np.ndarray]:
    """The cells' text, end to end. A look at it is ten times as quick as a pass over the cells, and often spares it."""
    for chunk in cells.chunks:
        _, offsets, text = chunk.buffers()
        if len(chunk) and text is not None:
            starts = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            yield np.frombuffer(text, np.uint8, starts[-1] - starts[0], starts[0])


def _byte_range(cells: pa.ChunkedArray) -> tuple[int, int]:
    ends = [(int(each.min()), int(each.max())) for each in _bytes(cells) if len(each)]
    return min((low for low, _ in ends), default=255), max((high for _, high in ends), default=0)


def _may_hold(cells: pa.ChunkedArray, mark: str) -> bool:
    return any(mark.encode()[0] in each for each in _bytes(cells))


def _any(mask: pa.ChunkedArray) -> bool:
    return any(chunk.true_count for chunk in mask.chunks)


def _all(mask: pa.ChunkedArray) -> bool:
    return not any(chunk.false_count for chunk in mask.chunks)
