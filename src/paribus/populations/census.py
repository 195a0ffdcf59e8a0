"""Census populations in the layouts of RTI's synthetic populations and of FRED 5, from a folder or a zip."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from ..tables import find_column, read_table
from .census_columns import alike, id_column, numbers_within, other_columns, refuse, sex_column

__all__ = ["read_census"]

_FILE = re.compile(r"(.*?)(?:synth_)?(gq_people|people|households|gq)\.(?:txt|csv|tsv)(?:\.gz)?", re.IGNORECASE)
_FIRST = ("id", "age", "sex", "household", "school", "workplace", "latitude", "longitude")
_MEMBERSHIPS = {"school": ("sp_school_id", "school_id"), "workplace": ("sp_work_id", "work_id")}
_OLDEST = 130
_DEEPEST = 3  # levels of folders, as in `usa/pa/42003`

_Entry = Path | zipfile.Path


class _Housing(NamedTuple):
    """A kind of dwelling: the files of its residents and of itself, and the column that joins them."""

    people: str
    places: str
    link: str
    column: str


class _Part(NamedTuple):
    people: dict[str, "pd.Series[Any]"]
    rows: pd.DataFrame  # as they were read, to name them
    what: str


_HOUSING = (
    _Housing("people", "households", "sp_hh_id", "household"),
    _Housing("gq_people", "gq", "sp_gq_id", "group_quarters"),
)


def read_census(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Everyone in a folder or zip of census files, which may hold several counties.

    The columns are `id`, `age`, `sex`, `household`, `school`, `workplace`, `latitude` and `longitude`, and then
    whatever else the files say of people and their homes. A missing school or workplace means none. Residents
    of dormitories, barracks, prisons and nursing homes have `group_quarters` in place of a household.
    That column is there even if nobody has one.
    """
    with _opened(Path(os.path.expanduser(path))) as root:
        areas: dict[tuple[str, str], dict[str, _Entry]] = {}
        for folder, entry in _files(root, "", _DEEPEST):
            if match := _FILE.fullmatch(entry.name):
                files, role = areas.setdefault((folder, match[1].casefold()), {}), match[2].lower()
                if files.setdefault(role, entry) is not entry:
                    raise DataError(f"`{path}` has both `{files[role].name}` and `{entry.name}`.", hint="Keep one.")
        for (folder, _), files in areas.items():
            if ("people" in files) != ("households" in files):
                present, absent = ("people", "households") if "people" in files else ("households", "people")
                message = f"The file `{folder}{files[present].name}` has no file of {absent} beside it."
                raise DataError(message, hint=f"Put the area's `{absent}.txt` or `synth_{absent}.txt` there too.")
        parts = [
            _residents(folder, files, housing)
            for (folder, _), files in areas.items()
            for housing in _HOUSING
            if housing.people in files
        ]
    if not parts:
        hint = "It needs `people.txt` and `households.txt`, or `synth_people.txt` and `synth_households.txt`."
        raise DataError(f"`{path}` holds no census population.", hint=hint)
    return _joined(parts)


@contextmanager
def _opened(path: Path) -> Iterator[_Entry]:
    try:
        if path.is_dir():
            yield path
        else:
            with zipfile.ZipFile(path) as archive:
                yield zipfile.Path(archive)
    except zipfile.BadZipFile:
        hint = "Give the folder that holds the census files, or a whole zip of it."
        raise DataError(f"`{path}` is neither a folder nor a sound zip file.", hint=hint) from None
    except OSError as error:
        raise DataError(f"Cannot read `{error.filename or path}`: {error.strerror}.", hint="Check the path.") from None


def _files(entry: _Entry, folder: str, depth: int) -> Iterator[tuple[str, _Entry]]:
    children: list[_Entry] = list(entry.iterdir())
    for child in sorted(children, key=lambda each: each.name):
        if child.name.startswith((".", "__MACOSX")):
            continue
        if not child.is_dir():
            yield folder, child
        elif depth:
            yield from _files(child, f"{folder}{child.name}/", depth - 1)


def _table(folder: str, entry: _Entry, wanted: Sequence[str]) -> tuple[pd.DataFrame, str]:
    what = f"file `{folder}{entry.name}`"
    try:
        file = entry.open("rb")
    except RuntimeError:  # how `zipfile` refuses a password, or a compression that it lacks
        raise DataError(f"Cannot unpack the {what}.", hint="Unzip it yourself, and give the folder.") from None
    with file:
        return read_table(file, what, wanted), what


def _residents(folder: str, files: dict[str, _Entry], housing: _Housing) -> _Part:
    rows, what = _table(folder, files[housing.people], ["sp_id", housing.link, "age", "sex"])
    if rows.empty and housing.column == "household":
        raise DataError(f"The {what} has a header, but no people.", hint="It may be cut short: copy it again.")
    home = id_column(rows, housing.link, what, required=True)
    people = {
        "id": id_column(rows, "sp_id", what, required=True),
        "age": numbers_within(rows, "age", what, 0, _OLDEST),
        "sex": sex_column(rows, what),
        housing.column: home,
    }
    for column, spellings in _MEMBERSHIPS.items():
        name = next((each for each in spellings if find_column(rows, each, what) is not None), None)
        if name or housing.column == "household":
            people[column] = id_column(rows, name or spellings[-1], what)
    others = other_columns(
        rows, ["sp_id", housing.link, "age", "sex", *(x for each in _MEMBERSHIPS.values() for x in each)]
    )
    if housing.places in files:
        places = _dwellings(folder, files[housing.places], housing, _Part(people, rows, what))
        others = places | others
    return _Part(people | {name: each for name, each in others.items() if name not in people}, rows, what)


def _dwellings(folder: str, entry: _Entry, housing: _Housing, residents: _Part) -> dict[str, "pd.Series[Any]"]:
    """The columns of each resident's dwelling."""
    rows, what = _table(folder, entry, ["sp_id", "latitude", "longitude"])
    ids, homes = alike([id_column(rows, "sp_id", what, required=True), residents.people[housing.column]])
    refuse(ids.duplicated(), rows, ids, what, "repeats the id `{}`", "Give each row an id of its own.")
    positions = pd.Index(ids).get_indexer(pd.Index(homes))
    problem = f"has `{{}}` in the column `{housing.link}`, which is no `sp_id` of the {what}"
    refuse(positions < 0, residents.rows, homes, residents.what, problem, "Use files from one area and version.")
    columns = {
        "latitude": numbers_within(rows, "latitude", what, -90, 90).astype(float),
        "longitude": numbers_within(rows, "longitude", what, -180, 180).astype(float),
        **other_columns(rows, ["sp_id", "latitude", "longitude"]),
    }
    return {name: pd.Series(column.array.take(positions), copy=False) for name, column in columns.items()}


def _joined(parts: list[_Part]) -> pd.DataFrame:
    names = dict.fromkeys([*_FIRST, *(name for part in parts for name in part.people), "group_quarters"])
    people = pd.DataFrame({name: _stacked(parts, name) for name in names}, copy=False)
    _refuse_repeats(parts, "id", people["id"].duplicated().to_numpy(), "repeats the id `{}`")
    for name in (housing.column for housing in _HOUSING):
        if sum(name in part.people for part in parts) > 1:
            area = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
            firsts = people[name].notna() & ~pd.DataFrame({"area": area, "home": people[name]}).duplicated()
            shared = people[name][firsts].duplicated().reindex(people.index, fill_value=False).to_numpy()
            _refuse_repeats(parts, name, shared, f"has the `{name}` `{{}}`, which another area has too")
    return people


def _stacked(parts: list[_Part], name: str) -> "pd.Series[Any]":
    """A column of all the parts, missing in those that lack it."""
    present = {at: part.people[name] for at, part in enumerate(parts) if name in part.people}
    if len({each.dtype for each in present.values()}) > 1:
        present = dict(zip(present, alike([*present.values()]), strict=True))
    kind = next((each.dtype for each in present.values()), np.dtype(float))
    kind = {"i": pd.Int64Dtype(), "b": pd.BooleanDtype()}.get(kind.kind, kind)
    pieces = [
        present[at] if at in present else pd.Series(index=part.rows.index, dtype=kind) for at, part in enumerate(parts)
    ]
    return pd.concat(pieces, ignore_index=True) if len(pieces) > 1 else pieces[0]


def _refuse_repeats(parts: list[_Part], name: str, repeats: np.ndarray, problem: str) -> None:
    hint = "Ids must be unique across the files. Keep one copy of each area."
    start = 0
    for part in parts:
        if (own := repeats[start : start + len(part.rows)]).any():
            refuse(own, part.rows, part.people[name], part.what, problem, hint)
        start += len(part.rows)
