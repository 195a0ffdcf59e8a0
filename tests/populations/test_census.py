"""The same five people in each layout, and every way in which the files can be wrong."""

import shutil
import zipfile

import pandas as pd
import pytest

import paribus as pb
from paribus.populations import read_census

LONG = 2**53 + 1  # no float holds it
RTI = {
    "2010_ver1_01001_synth_people.txt": f"""\
sp_id,sp_hh_id,serialno,stcotrbg,age,sex,race,sporder,relate,sp_school_id,sp_work_id
{LONG},11,"2007000123","010010201001",41,2,1,1,0,,{LONG + 2}
2,11,"2007000123","010010201001",9,1,1,2,2,450001,
3,12,"2009000456","010010201002",70,1,2,1,0,,
4,11,"2007000123","010010201001",43,1,1,3,1,,510002
""",
    "2010_ver1_01001_synth_households.txt": """\
sp_id,serialno,stcotrbg,hh_race,hh_income,hh_size,hh_age,latitude,longitude
12,"2009000456","010010201002",2,18000,1,70,32.48,-86.49
11,"2007000123","010010201001",1,61000,3,41,32.47,-86.48
""",
    "2010_ver1_01001_synth_gq_people.txt": "sp_id,sp_gq_id,age,sex\n5,11,88,2\n",
    "2010_ver1_01001_synth_gq.txt": 'sp_id,gq_type,stcotrbg,latitude,longitude\n11,"N","010010201002",32.5,-86.5\n',
}
FRED = {
    name: text.replace(" ", "\t")
    for name, text in {
        "people.txt": f"""\
sp_id sp_hh_id age sex race relate school_id work_id
{LONG} 11 41 F 1 0 X {LONG + 2}
2 11 9 M 1 2 450001 X
3 12 70 M 2 0 X X
4 11 43 M 1 1 X 510002
""",
        "households.txt": """\
sp_id stcotrbg hh_race hh_income latitude longitude
12 10010201002 2 18000 32.48 -86.49
11 10010201001 1 61000 32.47 -86.48
""",
        "gq_people.txt": "sp_id sp_gq_id age sex\n5 11 88 F\n",
        "gq.txt": "sp_id gq_type stcotrbg latitude longitude\n11 N 10010201002 32.5 -86.5\n",
    }.items()
}
EXPECTED = {
    "id": [LONG, 2, 3, 4, 5],
    "age": [41, 9, 70, 43, 88],
    "sex": ["female", "male", "male", "male", "female"],
    "household": [11, 11, 12, 11, None],
    "school": [None, 450001, None, None, None],
    "workplace": [LONG + 2, None, None, 510002, None],
    "latitude": [32.47, 32.47, 32.48, 32.47, 32.5],
    "longitude": [-86.48, -86.48, -86.49, -86.48, -86.5],
    "group_quarters": [None, None, None, None, 11],
    "stcotrbg": ["010010201001", "010010201001", "010010201002", "010010201001", "010010201002"],
    "hh_income": [61000, 61000, 18000, 61000, None],
    "race": [1, 1, 2, 1, None],
}


def saved(folder, files, **changes):
    """The files in a folder. A change is `role=(old, new)`, or `role=None` to leave the file out."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if change := changes.get(name.removesuffix(".txt"), ("", "")):
            assert change[0] in text
            (folder / name).write_text(text.replace(*change))
    return folder


def values(column):
    return [None if pd.isna(each) else each for each in column.tolist()]


@pytest.mark.parametrize("files", [RTI, FRED], ids=["RTI", "FRED"])
@pytest.mark.parametrize("zipped", [False, True])
def test_both_layouts_from_a_folder_or_a_zip(tmp_path, files, zipped):
    saved(tmp_path / "all" / "01001", files)
    saved(tmp_path / "all" / "__MACOSX", {"._people.txt": "\0"})
    people = read_census(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "all") if zipped else tmp_path / "all")
    assert list(people)[:8] == list(EXPECTED)[:8]
    assert {name: values(people[name]) for name in EXPECTED} == EXPECTED


def test_as_a_spreadsheet_saves_them(tmp_path):
    files = {}
    for name, text in FRED.items():
        header, rest = text.replace("\t", ";").replace(".", ",").split("\n", 1)
        files[name.upper().replace("TXT", "csv")] = f"Autauga County\n\n{header.upper()}\n{rest.lower()}\n\n"
    people = read_census(saved(tmp_path, files))
    assert {name: values(people[name]) for name in EXPECTED} == EXPECTED


def test_it_can_be_simulated(tmp_path):
    model = pb.Model("given household, age\ncontacts home = Groups(by=household)\nmates = count(age > 0, over=home)")
    people = model.simulate(population=read_census(saved(tmp_path, FRED))).people
    assert people.id.tolist() == EXPECTED["id"]
    assert people.mates.tolist() == [2, 2, 0, 2, 0]


def test_several_counties_with_ids_too_long_for_a_number(tmp_path):
    saved(tmp_path / "01001", FRED, gq=None)
    huge = "9" * 25
    other = {
        "people.txt": f"sp_id,sp_hh_id,age,sex,school_id,work_id\n{huge},{huge},30,F,X,510002\n",
        "households.txt": f"sp_id,latitude,longitude\n{huge},33,-87\n7,0,0\n",
    }
    saved(tmp_path / "01003", other)
    people = read_census(tmp_path)
    assert values(people.id) == [*map(str, EXPECTED["id"]), huge]
    assert values(people.household) == ["11", "11", "12", "11", None, huge]
    assert values(people.workplace) == [*EXPECTED["workplace"], 510002]
    assert values(people.latitude)[-2:] == [None, 33]


def test_two_counties_cannot_share_a_household(tmp_path):
    saved(tmp_path / "a", FRED)
    other = {"people.txt": "sp_id,sp_hh_id,age,sex,school_id,work_id\n77,12,30,F,X,X\n"}
    saved(tmp_path / "b", other | {"households.txt": "sp_id,latitude,longitude\n12,33,-87\n"})
    with pytest.raises(pb.DataError, match=r"Row 1 .*`b/people.txt` .*`12`.*another area"):
        read_census(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"people": ("3\t12", "3\t13")}, r"Row 3 \(line 4\) of the file `people.txt` has `13` .*`households.txt`"),
        ({"people": ("3\t12", "3\tX")}, r"Row 3 .* has no `sp_hh_id`"),
        ({"people": ("3\t12", "2\t12")}, r"Row 3 .* repeats the id `2`"),
        ({"people": ("\t70\t", "\t-1\t")}, r"Row 3 .* age -1"),
        ({"people": ("\t70\t", "\told\t")}, r"Row 3 .* `old`"),
        ({"people": ("70\tM", "70\tW")}, r"Row 3 .* `W` in the column `sex`"),
        ({"people": ("sp_hh_id", "home")}, r"no column `sp_hh_id`"),
        ({"people": ("work_id", "job")}, r"no column `work_id`"),
        ({"people": (str(LONG), "9.0072E+15")}, r"Row 1 .*\n.*spreadsheet"),
        ({"households": ("32.47", "132.47")}, r"Row 2 \(line 3\) of the file `households.txt` .*latitude 132.47"),
        ({"households": ("-86.49", "-186.49")}, r"Row 1 .* longitude -186.49"),
        ({"households": ("12\t1", "11\t1")}, r"Row 2 .* repeats the id `11`"),
        ({"households": None}, "no file of households"),
        ({"gq_people": ("5\t11", "4\t11")}, r"Row 1 .*`gq_people.txt` repeats the id `4`"),
        ({"gq_people": ("5\t11", "5\t99")}, r"Row 1 .*`gq_people.txt` has `99`"),
        ({"people": (FRED["people.txt"].partition("\n")[2], "")}, "a header, but no people"),
        ({"people": None}, "no file of people"),
    ],
)
def test_a_mistake_names_its_row(tmp_path, changes, message):
    with pytest.raises(pb.DataError, match=message):
        read_census(saved(tmp_path, FRED, **changes))


def test_group_quarters_may_be_empty(tmp_path):
    assert len(read_census(saved(tmp_path, FRED, gq_people=("5\t11\t88\tF\n", "")))) == 4


def test_what_is_no_census(tmp_path):
    saved(tmp_path / "twice", FRED | {"people.csv": FRED["people.txt"]})
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for name, message in [
        ("nowhere", "Cannot read"),
        ("twice/people.txt", "neither a folder nor"),
        ("twice", "has both"),
        ("empty.zip", "no census population"),
    ]:
        with pytest.raises(pb.DataError, match=message):
            read_census(tmp_path / name)
