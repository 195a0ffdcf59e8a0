"""A table reads the same however it was saved or passed, or else the error names the cause."""

import gzip
import os
import threading
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from paribus import DataError
from paribus.tables import read_table, reading, require_column, require_numbers, row_name

CLEAN = "id,sex,weight,ill\n1,F,61.5,true\n2,M,,false\n3,F,1080.25,true\n"
COLUMNS = {"id": [1, 2, 3], "sex": ["F", "M", "F"], "weight": [61.5, None, 1080.25], "ill": [True, False, True]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1080", "1.080"),
    "quoted thousands": CLEAN.replace("1080.25", '"1,080.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "title": "Enquête, wave 1\n\n" + CLEAN,
    "padded title": "\ufeffSurvey,,,\n,,,\n" + CLEAN,
    "title with the other separator": "Survey, wave 1, final\n" + EUROPEAN,
    "export details": "Exported by,a program\nRows,3\n" + CLEAN,
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,,\n2") + ",,,\n\n",
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",", ", ").replace("F", '"F"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quoted": "\n".join(",".join(f'"{x}"' for x in row.split(",")) for row in CLEAN.split()),
    "write.csv": '"","id","sex","weight","ill"\n"1",1,"F",61.5,TRUE\n"2",2,"M",NA,FALSE\n"3",3,"F",1080.25,TRUE\n',
    "write.table": '"id" "sex" "weight" "ill"\n"1" 1 "F" 61.5 TRUE\n"2" 2 "M" NA FALSE\n"3" 3 "F" 1080.25 TRUE\n',
    "aligned": " id sex  weight   ill\n  1   F    61.5  True\n  2   M       . False\n  3   F 1080.25  True\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=(), name="table.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, "table", wanted)

    return read


def cells(table):
    return {name: [None if pd.isna(x) else x for x in column] for name, column in table.items()}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("wanted", [(), ("id", "sex")])
@pytest.mark.parametrize("how", SAVED)
def test_text_reads_the_same_however_it_was_saved(read, how, wanted):
    table = read(SAVED[how], wanted)
    assert cells(table) == COLUMNS
    assert [table[name].dtype for name in ("id", "weight", "ill")] == [np.int64, np.float64, bool]


def test_other_kinds_of_file_are_known_by_their_content(read, tmp_path):
    assert cells(read(gzip.compress(EUROPEAN.encode()))) == COLUMNS
    parquet.write_table(pa.table(COLUMNS), tmp_path / "a.csv")
    assert cells(read_table(tmp_path / "a.csv", "table")) == COLUMNS
    pd.DataFrame(COLUMNS).to_feather(tmp_path / "b")
    assert cells(read_table(tmp_path / "b", "table")) == COLUMNS
    rows = [["Survey"], [], [None, *COLUMNS], *([None, *row] for row in zip(*COLUMNS.values(), strict=True))]
    assert cells(read_table(workbook(tmp_path / "c.xlsx", people=rows), "table")) == COLUMNS


def test_the_sheet_is_the_one_with_the_wanted_columns(tmp_path):
    path = workbook(tmp_path / "a.xlsx", people=[["id", "age"], ["007", 3]], edges=[["From", "To"], [1, 2]])
    assert cells(read_table(path, "table", ["from", "to"])) == {"from": [1], "to": [2]}
    assert cells(read_table(path, "table", ["id"])) == {"id": ["007"], "age": [3]}
    with pytest.raises(DataError, match="`people` and `edges`"):
        read_table(path, "table")


def test_tables_in_memory_keep_long_ids_beside_missing_ones():
    polars = pytest.importorskip("polars")
    columns = {"id": [2**60 + 1, None], "ill": [True, None], "sex": ["F", None]}
    for source in (pa.table(columns), polars.DataFrame(columns), polars.LazyFrame(columns)):
        assert cells(read_table(source, "table")) == columns
    assert cells(read_table(pa.table({"x": [Decimal("0.1")], "k": [Decimal(7)]}), "table")) == {"x": [0.1], "k": [7]}


def test_wanted_names_are_found_in_other_spellings_and_in_the_index(read):
    table = read(" ID ,Age Group,Re\u0301gion\n1,a,Zürich\n", ["id", "age_group", "région"])
    assert cells(table) == {"id": [1], "age_group": ["a"], "région": ["Zürich"]}
    frame = pd.DataFrame({"age": [3]}, pd.Index([9], name="ID"))
    assert cells(read_table(frame, "table", ["id"])) == {"id": [9], "age": [3]}
    assert list(frame) == ["age"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["F", "F"], ["F", "F"]),
        (["Zoe\u0308", "NA", "Zoë", ""], ["Zoë", None, "Zoë", None]),
        (["T", "F"], ["T", "F"]),
        (["yes", "no"], ["yes", "no"]),
        (["None", "n/a", "NA", '"NA"'], ["None", "n/a", None, "NA"]),
        (["null", "."], ["null", "."]),
        (["007", "12"], ["007", "12"]),
        (["01.5", "12"], ["01.5", "12"]),
        (["0x1F", "12"], ["0x1F", "12"]),
        (["2020-01-02", "12:30"], ["2020-01-02", "12:30"]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        (["9007199254740993", "1.0"], ["9007199254740993", "1.0"]),
        (["1", "n/a", "#N/A", '"NA"', "NaN"], [1, None, None, None, None]),
        (["0", "0.1", "1e-3", "-Inf", "+2"], [0, 0.1, 0.001, -np.inf, 2]),
        (["\u22121.5", "2"], [-1.5, 2]),
        (["TRUE", "", "false"], [True, None, False]),
        (["1"] * 100 + ["007"], ["1"] * 100 + ["007"]),
        ([""] * 100 + ["F"], [None] * 100 + ["F"]),
        (['"a, ""b""\nc"', "'t Hart"], ['a, "b"\nc', "'t Hart"]),
    ],
)
def test_cells_keep_their_meaning(read, written, expected):
    text = "row,x\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(written))
    assert cells(read(text, name="table.csv"))["x"] == expected


def test_a_table_that_was_read_can_be_changed_one_column_at_a_time(read):
    table = read("a,b,c,d\n1,2,0.5,1.5\n3,4,2.5,3.5\n")
    table.loc[1, ["a", "c"]] = 9
    assert cells(table) == {"a": [1, 9], "b": [2, 4], "c": [0.5, 9], "d": [1.5, 3.5]}


def test_a_wide_table_is_found_below_its_title(read):
    names, row = ",".join(f"g{i}" for i in range(3000)), ",".join(map(str, range(3000)))
    table = read("Expression, by gene\n\n" + names + f"\n{row}" * 50, ["G7"], name="table.csv")
    assert table.shape == (50, 3000)
    assert (table.to_numpy() == np.arange(3000)).all()
    assert table.columns[7] == "G7"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1,5;2,5\n3,5;4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("x;y\n1,250;2,5\n", {"x": [1.25], "y": [2.5]}),
        ("x;y\n1.250;2.5\n", {"x": [1.25], "y": [2.5]}),
        ("x,y\n1.250,2\n3,4\n", {"x": [1.25, 3], "y": [2, 4]}),
        ("x\ty\n1.250\t2\n3.125\t4\n", {"x": [1.25, 3.125], "y": [2, 4]}),
        ("x;y\n1.250;2\n1.000.000;4\n", {"x": [1250, 10**6], "y": [2, 4]}),
        ("x;y\n1 250;2\n", {"x": [1250], "y": [2]}),
        ("x\ty\n1,250\t2,5\n", {"x": [1.25], "y": [2.5]}),
        ("id;weight, kg\n1;2,5\n", {"id": [1], "weight, kg": [2.5]}),
        ("id,x\n1,a;b;c\n2,a;b;d\n", {"id": [1, 2], "x": ["a;b;c", "a;b;d"]}),
        ("x,y,\na,b,\nc,d,note\ne,f,\n", {"x": [*"ace"], "y": [*"bdf"], "column 3": [None, "note", None]}),
        ("x,y,\na,1,\nb,2,n\nc,3,n\nd,4,n\n", {"x": [*"abcd"], "y": [1, 2, 3, 4], "column 3": [None, *"nnn"]}),
        ("x,y,\na,e,\nb,f,n\nc,g,n\nd,h,n\n", {"x": [*"abcd"], "y": [*"efgh"], "column 3": [None, *"nnn"]}),
        ("Rates\nage,2019,2020\n1,2,3\n", {"age": [1], "2019": [2], "2020": [3]}),
        ("# A network\n# from\tto\n1\t2\n", {"# from": [1], "to": [2]}),
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("x,y", {"x": [], "y": []}),
    ],
)
def test_layouts_that_could_be_misread(read, text, expected):
    assert cells(read(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "x\ty\n1,250\t2\n",
        "x;y\n1.250;2,5\n",
        "x;y\n1,250;2.5\n",
        'x,y\n1.250,"2,5"\n',
        "x;y\n1,5;1\n2.5;2\n",
        "x;y\n12.000;1\n950;2\n",
        "x;y\n12.125;1\n",
        "x;y\n1,250;1\n",
        'x,y\n"1,250",1\n950,2\n',
        "x\ty\n12.000\t1\n950\t2\n",
        "x\n12.000\n950\n",
        "x;y\n1,250;1\n1.250;2\n",
    ],
)
def test_a_number_that_could_mean_two_things_is_refused(read, text):
    with pytest.raises(DataError, match=r"Row 1 \(line 2\).*decimal"):
        require_numbers(read(text), "x", "table")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* 2 values, but the header has 3"),
        ("a,b\n1,2\n\n3,4,5\n", "Line 4 .* 3 values"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 .* 3 values"),
        ("a,b\nx,y\nx,y,z\nx,y,z\n", "Line 3 .* 3 values"),
        ("a;b;c\n1;2,5;1\n2;4,5\n3;6,1;1\n", "Line 3 .* 2 values"),
        ("Title\na,b\n" + "1,2\n" * 3000 + "3\n", "Line 3003 .* 1 value,"),
        ('a,b\n1,2\n3,"x\n5,6\n7,8\n', "Line 3 .* never closes"),
        ('a,b\n1,2\n"3,x\n5,6\n7,8\n', "(?s)Line 3 .*never closed"),
        ("a;b\n16;\n48\n30;84;q\n", "Line 3 .* 1 value,"),
        ("1,2\n3,4\n", "no header"),
        ("a,b\nx,1\ny,2\nTotal,3\n", r"Row 3 \(line 4\) .* totals"),
        (" \n,,\n", "empty"),
        ("", "empty"),
        pytest.param("a" * 2**22 + ",b\n", "a row of over 4 MB", id="endless"),
        (b"a,b\n1,2\n3,Z\xfcrich\n", "Line 3 .* not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "Line 1 .* not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PAR1\x15 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "not an Excel workbook"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_broken_file_is_refused_at_its_line(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name="table.csv")


def test_spaces_within_values_do_not_hide_a_ragged_row(read):
    with pytest.raises(DataError, match=r"Line 2 .* 2 values"):
        read("a;b;c\ny z;7\ny z;70;x\ny z;79;x;q\n")


def test_a_fault_far_into_a_large_file_is_found(read):
    rows = b"a,b\n" + b"1234567,1234567\n" * 300_000
    with pytest.raises(DataError, match=r"Line 300002 .* not UTF-8"):
        read(rows + b"1,\xfc\n")
    with pytest.raises(DataError, match=r"Row 300001 \(line 300002\) .* `x`"):
        require_column(read(rows + b"1,x\n"), "b", "table")


def test_rows_are_named_by_their_lines(read):
    table = read("Title\n\nx,y\n1,1\n\n  \n2,2\n,\n \n3,3\n")
    assert [row_name(table["x"], row) for row in range(3)] == ["Row 1 (line 4)", "Row 2 (line 7)", "Row 3 (line 10)"]
    assert row_name(table.iloc[::-1], 0) == "Row 1"


def test_a_stray_word_among_numbers_is_named_and_numbered_levels_pass(read):
    table = read("age,parity,code\n34,0,01\n8,1,02\nold,3+,03\n50,3+,04\n61,2,05\n")
    with pytest.raises(DataError, match=r"Row 3 \(line 4\) of the table has `old` in the column `age`"):
        require_column(table, "age", "table")
    assert require_column(table, "age", "table", labels=True)[2] == "old"
    assert require_column(table, "parity", "table")[2] == "3+"
    assert require_column(table, "code", "table")[0] == "01"
    assert require_numbers(table, "code", "table").tolist() == [1, 2, 3, 4, 5]


def test_yes_and_no_are_truths_only_where_a_number_is_needed(read):
    table = read("ill,asked\nYes,yes\nNO,no\n,unsure\nno,no\n")
    assert cells(require_numbers(table, "ill", "table").to_frame()) == {"ill": [True, False, None, False]}
    assert require_column(table, "asked", "table")[0] == "yes"
    with pytest.raises(DataError, match="needs a number"):
        require_numbers(table, "asked", "table")


@pytest.mark.parametrize(("written", "expected"), [(["No", "Yes"], [False, True]), (["07", "NaN"], [7, None])])
def test_text_that_is_part_of_a_longer_column_is_read_as_numbers(written, expected):
    column = pa.array(["other text"] * 50 + written).slice(50).cast(pa.large_string())
    table = pd.DataFrame({"x": pd.arrays.ArrowStringArray(column)})
    assert cells(require_numbers(table, "x", "table").to_frame()) == {"x": expected}


def test_a_longer_heading_is_suggested(read):
    with pytest.raises(DataError, match=r"Did you mean `Age \(years\)`\? If so, head it `age`"):
        require_column(read("Wage,Age (years),stage\n1,2,3\n"), "age", "table")


def test_missing_and_repeated_columns(read):
    table = read("weigth,age,AGE ,x,x\n1,2,3,4,5\n")
    with pytest.raises(DataError, match="Did you mean `weigth`"):
        require_column(table, "weight", "table")
    with pytest.raises(DataError, match="2 columns called `x`"):
        require_column(table, "x", "table")
    assert require_column(table, "age", "table")[0] == 2


def test_a_path_means_one_file(read, tmp_path):
    read("x\n1\n", name="a1.csv")
    assert cells(read("x\n2\n", name="a[1].csv")) == cells(read("x\n2\n", name="it's; --.csv")) == {"x": [2]}
    for path in (tmp_path / "a*.csv", tmp_path, f"file://{tmp_path}/a1.csv", "select 1 as x", CLEAN):
        with pytest.raises(DataError, match="path"):
            read_table(path, "table")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert cells(read_table(pipe, "table")) == COLUMNS


def test_an_open_file_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", EUROPEAN)
        with archive.open("a.csv") as file:
            assert cells(read_table(file, "table")) == COLUMNS


def test_text_past_the_limit_is_refused_however_well_it_packs(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    with pytest.raises(DataError, match="Parquet"):
        read(gzip.compress(b"x\n" + b"1\n" * 1000))


@pytest.mark.parametrize("source", [3, None, object(), {"a": [1], "b": [1, 2]}, {"a": 1}])
def test_what_is_not_a_table(source):
    with pytest.raises(DataError, match="a table"):
        read_table(source, "population")


@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        (b"x;y\n12.000;1\n950;2\n", {"decimal": ","}, {"x": [12000, 950], "y": [1, 2]}),
        (b"x;y\n12.000;1,250\n", {"decimal": "."}, {"x": [12], "y": [1250]}),
        (b"x:y\n1,5:a;b\n", {"separator": ":"}, {"x": [1.5], "y": ["a;b"]}),
        (b"x,y\tz\n1,2\t3\n", {"separator": ","}, {"x": [1], "y\tz": ["2\t3"]}),
        (b"x,y\nZ\xfcrich,1\n", {"encoding": "cp1252"}, {"x": ["Zürich"], "y": [1]}),
        ("x\ty\nZürich\t1\n".encode("utf-16"), {"encoding": "utf-16", "separator": "tab"}, {"x": ["Zürich"], "y": [1]}),
    ],
)
def test_settings_say_how_a_file_is_written(tmp_path, content, settings, expected):
    (tmp_path / "a.csv").write_bytes(content)
    assert cells(read_table(tmp_path / "a.csv", **settings)) == expected


def test_a_frames_text_needs_its_decimal_mark_too():
    frame = pd.DataFrame({"x": ["12.000", "950"]})
    with pytest.raises(DataError, match="decimal"):
        require_column(frame, "x", "table")
    assert cells(read_table(frame, decimal=",")) == {"x": [12000, 950]}
    assert frame.x[0] == "12.000"


@pytest.mark.parametrize("setting", ["separator", "decimal", "encoding", "dates"])
def test_a_setting_that_means_nothing_is_named(setting):
    with pytest.raises(DataError, match=f"`{setting}`"):
        read_table({"x": [1]}, **{setting: "base64"})
