"""Dates are read however they are spelt, and never guessed."""

import datetime

import openpyxl
import pandas as pd
import pytest

import paribus as pb
from paribus.tables import holds_dates, require_dates

DAYS = pd.Series(pd.to_datetime(["2020-03-23 14:30", None, "1999-12-01 00:05", "2021-05-09 12:00"]))
SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%d.%m.%y"),
    *("%d-%m-%Y", "%d %b %Y", "%d-%b-%y", "%d%b%Y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%a %d. %m. %Y"),
]


def dates(cells, **settings):
    table = pb.read_table({"day": cells}, "data", ["day"], **settings)
    return [
        None if pd.isna(each) else str(each).removesuffix(" 00:00:00") for each in require_dates(table, "day", "data")
    ]


@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.000Z", ":%H:%M:%S", " %I:%M %p", " %H:%M:%S+02:00"])
def test_every_spelling_gives_the_same_dates(tmp_path, time):
    pd.DataFrame({each: DAYS.dt.strftime(each + time) for each in SPELLINGS}).assign(n=1).to_csv(tmp_path / "a.csv")
    table = pb.read_table(tmp_path / "a.csv")
    for each in SPELLINGS:
        assert table[each].tolist() == (DAYS if time else DAYS.dt.normalize()).tolist(), each


@pytest.mark.parametrize(
    "cells",
    [
        ["3/23/20", "n/a", " 4/1/20"],
        ["23rd of March 2020", "", "1st APR 2020"],
        ["2020-03-23", ".", "1 April 2020"],
        [43913, None, 43922],
        [20200323, None, 20200401],
        [datetime.date(2020, 3, 23), None, datetime.date(2020, 4, 1)],
        pd.to_datetime(["2020-03-23", None, "2020-04-01"]).tz_localize("Asia/Tokyo"),
        pd.Categorical(["23/03/2020", None, "01/04/2020"]),
    ],
)
def test_dates_in_a_frame(cells):
    assert dates(cells) == ["2020-03-23", None, "2020-04-01"]


def test_a_spreadsheets_own_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (["day", "cases"], [datetime.date(2020, 3, 1), 1], [datetime.datetime(2020, 3, 2, 8), 2]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert pb.read_table(tmp_path / "a.xlsx").day.tolist() == [
        pd.Timestamp("2020-03-01"),
        pd.Timestamp("2020-03-02 08"),
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["01/01/2020", "01/02/2020"],
            "(?s)Row 2 .* ambiguous: it could be 1 February 2020 or 2 January 2020.*--dates",
        ),
        (["01.02.2020"], "ambiguous"),
        (["20-03-23"], "20 March 2023 or 23 March 2020"),
        (["23/03/2020", "03/24/2020"], "Row 2 .* not in the order `dmy` of the rows above"),
        (["2020-03-23", "2020-02-30"], "Row 2 .* needs a date"),
        (["2020-03-23", "soon"], "Row 2 .* `soon` .* needs a date"),
        ([18344], "needs a date"),
        (["March 2020"], "needs a date"),
        (["23/03/45"], "1945 or 2045"),
        (["2020-03-23 25:00"], "time cannot be read"),
    ],
)
def test_what_is_not_clear_is_refused(cells, message):
    with pytest.raises(pb.DataError, match=message):
        dates(cells)


def test_the_order_can_be_stated():
    assert [dates(["01/02/03"], dates=each)[0] for each in ("dmy", "mdy", "ymd")] == [
        "2003-02-01",
        "2003-01-02",
        "2001-02-03",
    ]
    assert dates(["2020-03-04", "01/02/2020"], dates="mdy") == ["2020-03-04", "2020-01-02"]
    with pytest.raises(pb.DataError, match="not in the order `dmy`"):
        require_dates(pb.read_table({"day": ["03/24/2020"]}, dates="dmy"), "day", "data")


def test_which_columns_hold_dates():
    assert all(holds_dates(pd.Series(each)) for each in (["01/02/2020"], ["2020-03-23", "typo", "2020-03-24"], DAYS))
    others = [20200323], ["20200323"], ["202020"], ["a", "b"], ["1.2.3"], ["12:30"], [None], ["0-4", "5-14"], ["1.250"]
    assert not any(holds_dates(pd.Series(each)) for each in others)


def test_parquet_keeps_its_types(tmp_path):
    pd.DataFrame({"day": ["2020-03-23"], "blob": [b"\xff"]}).to_parquet(path := tmp_path / "a.parquet")
    assert pb.read_table(path).day[0] == "2020-03-23"
    assert pb.read_table(path, dates="dmy").day[0] == pd.Timestamp("2020-03-23")


def test_dates_that_are_not_read_as_dates_stop_nothing(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,visit,seen\n1,23/03/2020,01/02/2020\n2,24/03/2020,02/03/2020\n")
    model = pb.Model('given visit\nearly = visit == "23/03/2020"')
    assert model.simulate(population=path).people.early.tolist() == [True, False]
    assert pb.read_table(path).seen.tolist() == ["01/02/2020", "02/03/2020"]
