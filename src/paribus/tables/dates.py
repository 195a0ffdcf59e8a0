"""Dates, however they are spelt. The order of day and month is never guessed."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .cells import Cells, as_cells, present
from .columns import cell_error, require_column
from .dialect import current_dialect, how_to_set

__all__ = ["as_dates", "holds_dates", "require_dates"]

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *"
_PART = r"([0-9]{1,4}+|[a-z]{3,9}+)(?:(?<=[0-9])(?:st|nd|rd|th)(?: of)?)?"
_DAY = re.compile(rf"(?:{_WEEKDAY})?{_PART}[-/., ]*{_PART}[-/., ]*{_PART}\.?")
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:[ t:,]+(?P<time>[0-9]{1,2}:[0-9]{2}(?:[^0-9].*)?))?$"
_TIME = re.compile(
    r"([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))? *(?:([ap])\.?m\.?)? *(?:z|utc|gmt)?(?:[-+][0-9:]{2,5})?"
)
_DISPUTED_YEARS = range(30, 69)  # of two digits: Excel puts them in the 1900s, and R and Python in the 2000s
_SERIAL_DAYS = 32_874, 55_153  # 1990 to 2050 in a spreadsheet; as counts from 1960 or 1970, after 2050
_SAMPLE = 100
_TYPE = np.dtype("datetime64[us]")


def require_dates(table: pd.DataFrame, name: str, what: str) -> "pd.Series[Any]":
    """A column that must be there and hold dates, with or without a time, some of which may be missing.

    A time is kept as its own clock showed it, whatever the time zone.

    >>> require_dates(pd.DataFrame({"onset": ["23/03/2020", "1/4/2020"]}), "onset", "data").dt.date.tolist()
    [datetime.date(2020, 3, 23), datetime.date(2020, 4, 1)]
    """
    return as_dates(require_column(table, name, what, labels=True), what)


def holds_dates(column: "pd.Series[Any]") -> bool:
    """Whether a column is meant as dates, though some may be mistyped or ambiguous. Numbers never are."""
    if column.dtype.kind not in "OU":
        return column.dtype.kind == "M"
    sample = column.dropna().head(_SAMPLE).map(str)
    days, _ = _days_and_times(present(as_cells(sample)).drop_null())
    dates = sum(not day.isdigit() and bool(_readings(day)) for day in days.to_pylist())
    return dates > 0 and 2 * dates >= len(days)


def as_dates(column: "pd.Series[Any]", what: str) -> "pd.Series[Any]":
    if column.dtype.kind == "M":
        return pd.to_datetime(column).dt.tz_localize(None).astype(_TYPE)
    if column.dtype.kind in "iuf" and column.dropna().between(*_SERIAL_DAYS).all():
        dates = pd.to_datetime(column.astype(float), unit="D", origin=pd.Timestamp("1899-12-30"))
        return dates.dt.round("s").astype(_TYPE)
    cells = as_cells(column.convert_dtypes() if column.dtype.kind == "f" else column)
    days, times = (part.to_pandas() for part in _days_and_times(present(cells)))
    moments = _days(days, column, what) + _times(times, column, what)
    return pd.Series(moments, column.index, name=column.name).__finalize__(column)


def _days_and_times(cells: Cells) -> tuple[Cells, Cells]:
    distinct = cells.unique()
    parts = pc.extract_regex(pc.utf8_lower(distinct), _DAY_AND_TIME)
    days, times = pa.chunked_array([parts]).take(pc.index_in(cells, distinct)).flatten()
    return days, times


def _days(days: "pd.Series[Any]", column: "pd.Series[Any]", what: str) -> np.ndarray:
    """The dates in the one order of day, month and year that fits all of the column."""
    codes, texts = pd.factorize(days)

    def refusal(code: int, problem: str, hint: str) -> DataError:
        return cell_error(column, int(np.argmax(codes == code)), what, problem, hint)

    readings = [_readings(text) for text in texts]
    stated = column.attrs.get("dates") or current_dialect().dates
    orders = [stated] if stated else ["dmy", "mdy", "ymd"]
    for code, found in enumerate(readings):
        if not found:
            hint = "Write a date such as 2020-03-23, or leave the cell empty if it is missing."
            raise refusal(code, "which needs a date", hint)
        fitting = [order for order in orders if order in found]
        if not fitting:
            problem = f"which is not in the order `{orders[0]}`" + (" of the rows above" if not stated else "")
            raise refusal(code, problem, "Write all of its dates in one way, such as 2020-03-23.")
        orders = fitting
    if len(orders) > 1 and "ymd" in orders and not all("-" in text for text in texts):
        orders.remove("ymd")  # a year of two digits comes first only before a hyphen
    for code, found in enumerate(readings):
        if len({found[order] for order in orders}) > 1:
            spelt = " or ".join(f"{day.day} {day:%B %Y}" for day in dict.fromkeys(found[order] for order in orders))
            hint = f"If the day comes first, use {how_to_set('dates', 'dmy')}; if the month, `mdy`; if the year, `ymd`."
            raise refusal(code, f"whose day and month are ambiguous: it could be {spelt}", hint)
    dates = [found[orders[0]] for found in readings]
    for code, (day, text) in enumerate(zip(dates, texts, strict=True)):
        if day.year % 100 in _DISPUTED_YEARS and str(day.year) not in text:
            problem = f"whose year is ambiguous: it could be 19{day:%y} or 20{day:%y}"
            raise refusal(code, problem, "Write years with four digits.")
    return np.array([*dates, None], _TYPE)[codes]


def _readings(text: str) -> dict[str, date]:
    """The date that a text stands for in each order that it fits. One that shows its own order fits all three.

    >>> list(_readings("3/23/20")), list(_readings("23 mar 2020"))
    (['mdy'], ['dmy', 'mdy', 'ymd'])
    """
    match = re.fullmatch("([0-9]{4})([0-9]{2})([0-9]{2})", text) or _DAY.fullmatch(text)
    if not match:
        return {}
    first, second, third = match.groups()
    shown = "ymd" if len(first) == 4 and first.isdigit() else "mdy" if first.isalpha() else None
    shown = shown or ("dmy" if second.isalpha() else None)
    dates = {}
    for order in ("dmy", "mdy", "ymd"):
        parts = dict(zip(shown or order, (first, second, third), strict=True))
        with suppress(ValueError):
            dates[order] = date(_year(parts["y"]), _month(parts["m"]), int(parts["d"]))
    return dates


def _year(text: str) -> int:
    if len(text) == 2:
        return int(text) + (2000 if int(text) < _DISPUTED_YEARS.stop else 1900)
    return int(text) if len(text) == 4 else 0


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(text)), 0)


def _times(times: "pd.Series[Any]", column: "pd.Series[Any]", what: str) -> np.ndarray:
    codes, texts = pd.factorize(times)
    since_midnight = [_time(text or "0:00") for text in texts.tolist()]
    if None in since_midnight:
        row = int(np.argmax(codes == since_midnight.index(None)))
        raise cell_error(column, row, what, "whose time cannot be read", "Write a time such as 14:30, or none.")
    return np.array([*since_midnight, None], "timedelta64[us]")[codes]


def _time(text: str) -> timedelta | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    hours, minutes, seconds, half = match.groups("")
    if int(hours) > (12 if half else 23):
        return None
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return timedelta(hours=hour, minutes=int(minutes), seconds=float(seconds.replace(",", ".") or 0))
