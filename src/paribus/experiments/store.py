"""The SQLite file that keeps each finished run. `docs/runs.md` describes its format."""

import errno
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import DataError
from .fingerprint import Identity, digest
from .runs import Design, Outputs

__all__ = ["FORMAT_VERSION", "Key", "Store", "read_store", "run_keys"]

FORMAT_VERSION = 2

Key = tuple[int, str, str]  # replicate, intervention, parameters

_APPLICATION_ID = 0x50524253  # "PRBS"
_STAMP = f"PRAGMA user_version = {FORMAT_VERSION}"
_SCHEMA = (
    "CREATE TABLE origin (name TEXT, value TEXT, PRIMARY KEY (name, value)) WITHOUT ROWID",
    "CREATE TABLE runs (replicate INTEGER, intervention TEXT, params TEXT, outputs TEXT NOT NULL, error TEXT,"
    " PRIMARY KEY (replicate, intervention, params)) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    _STAMP,
)
_SOURCE, _UNCONFIRMED = "source ", "unconfirmed "
_VALUES_IN_VERSION_1 = "set of values that the function reads"
_WORDED = {"params": "set of `params`", "inputs": "set of `inputs`", "contacts": "set of `contacts`"}
_FULL = "its disk is full, or your quota is used up", "Free some space, and run again to resume. Its runs are safe."
_NO_LOCKS = "its disk has no file locks", "Keep it on another disk, such as a local one. Its runs are safe."
_HINTS = {
    "BUSY": "Another job is using it. Wait for that one to end, or name another store.",
    "CANTOPEN": "Check that its folder exists and can be written to.",
    "READONLY": "Copy it to a place that can be written to.",
    **dict.fromkeys(("CORRUPT", "NOTADB", "ERROR"), "It is damaged, or is no store. Name another file."),
}
_FIND = "SELECT outputs FROM runs WHERE replicate = ? AND intervention = ? AND params = ? AND error IS NULL"
_SAMPLE = "SELECT replicate, intervention, params, outputs FROM runs WHERE error IS NULL ORDER BY random() LIMIT ?"
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=digest).encode


class Store:
    """An open store, which one job holds at a time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        with _explained(self.path):
            self._db = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
            try:
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which also lets the log work on network disks
                fresh = not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
                if not fresh:
                    _require_known_format(self._db, self.path)
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA synchronous = NORMAL")
                with self._db:
                    self._db.execute("BEGIN EXCLUSIVE")
                    for statement in _SCHEMA if fresh else ():
                        self._db.execute(statement)
                    if not self._db.execute("SELECT 1 FROM runs WHERE error IS NULL").fetchone():  # so it is anyone's
                        self._db.execute("DELETE FROM runs")
                        self._db.execute("DELETE FROM origin")
                self._origin = dict(self._db.execute("SELECT name, value FROM origin"))
                # Outputs that a recheck did not reproduce, in a job that did not need them. `adopt` records them.
                self.unconfirmed = {x.removeprefix(_UNCONFIRMED) for x in self._origin if x.startswith(_UNCONFIRMED)}
                self._version = self._db.execute("PRAGMA user_version").fetchone()[0]
            except BaseException:
                self._db.close()
                raise

    @property
    def seed(self) -> int | None:
        return int(self._origin["seed"]) if self._origin else None

    def claim(self, seed: int, identity: Identity) -> bool:
        """Refuse a store that is plainly another job's. Tells whether the user's code may have been edited since."""
        if not self._origin:
            self.adopt(seed, identity)
        if seed != self.seed:
            raise DataError(
                f"The store `{self.path}` was made with seed {self.seed}, not {seed}.",
                hint="Leave `seed` out to resume it, or name a new store.",
            )
        # A file that was not there at first is the command's output, and no part of it.
        names = {name for name in identity.settings if not name.startswith("file ")}
        names |= {name for name in self._origin if name != "seed" and not name.startswith((_SOURCE, _UNCONFIRMED))}
        if untraced := self._version == 1 and bool(identity.sources):  # its digests of code are not today's
            labelled = names.isdisjoint({_VALUES_IN_VERSION_1, "outcome"})  # a function with a `version`
            names -= {"params"} if labelled else {"params", "simulator", _VALUES_IN_VERSION_1}
        if changed := sorted(name for name in names if self._origin.get(name) != identity.settings.get(name)):
            what = "simulator" if "simulator" in changed else " and ".join(_WORDED.get(x, x) for x in changed)
            hint = "Its runs cannot be mixed with these. Name a new store, or put things back as they were."
            raise DataError(f"The store `{self.path}` was made with a different {what}.", hint=hint)
        return untraced or any(self._origin.get(_SOURCE + name, x) != x for name, x in identity.sources.items())

    def adopt(self, seed: int, identity: Identity) -> None:
        """Record whose store this is, in today's format."""
        origin = {"seed": str(seed), **{_SOURCE + name: value for name, value in identity.sources.items()}}
        origin |= {_UNCONFIRMED + name: "" for name in self.unconfirmed}
        for name, value in identity.settings.items():
            if not self._origin or name in self._origin:
                origin[name] = value
        if origin != self._origin or self._version != FORMAT_VERSION:
            with _explained(self.path), self._db:
                self._db.execute("DELETE FROM origin")
                self._db.executemany("INSERT INTO origin VALUES (?, ?)", origin.items())
                self._db.execute(_STAMP)
            self._origin, self._version = origin, FORMAT_VERSION

    def find(self, keys: list[Key]) -> tuple[np.ndarray, Outputs]:
        """Which of these runs are here, and what they gave. One that raised an error is to be tried again."""
        with _explained(self.path):
            execute = self._db.execute
            rows = [execute(_FIND, key).fetchone() for key in keys]
            records = json.loads(f"[{','.join(row[0] for row in rows if row)}]")
        return np.array([row is not None for row in rows], bool), Outputs.from_records(records, {})

    def sample(self, most: int) -> tuple[list[Key], Outputs]:
        """Some of the runs that would be reused, in random order."""
        with _explained(self.path):
            rows = self._db.execute(_SAMPLE, [most]).fetchall()
            records = json.loads(f"[{','.join(row[3] for row in rows)}]")
        return [row[:3] for row in rows], Outputs.from_records(records, {})

    def has_error(self, start: str) -> bool:
        with _explained(self.path):
            return bool(self._db.execute("SELECT 1 FROM runs WHERE instr(error, ?) = 1", [start]).fetchone())

    def add(self, keys: list[Key], outputs: Outputs) -> None:
        rows = (
            (*key, _encode(record), outputs.errors.get(row))
            for row, (key, record) in enumerate(zip(keys, outputs.records(), strict=True))
        )
        with _explained(self.path), self._db:
            self._db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        with _explained(self.path), closing(self._db):
            self._db.execute("PRAGMA journal_mode = DELETE")  # leaves one plain file


def run_keys(design: Design, as_floats: bool) -> list[Key]:
    """What tells runs apart. To a model, though not to a function, 1 and 1.0 are the same."""
    params = {name: design.params[name] for name in sorted(design.params)}
    if as_floats:
        params = {name: values.astype(np.float64) for name, values in params.items()}
    texts = [_encode(record) for record in design._replace(params=params).records()]
    interventions = [""] * len(texts) if design.do is None else design.do.tolist()
    return list(zip(design.replicates.tolist(), interventions, texts, strict=True))


def read_store(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Every run in a store: its intervention (`do`), parameters, `replicate`, outputs and `error`.

    The seed is in the frame's `attrs`.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise DataError(f"There is no store `{path}`.")
    with _explained(path), closing(sqlite3.connect(path, timeout=1)) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # a killed job's log is then read without shared memory
        _require_known_format(db, path)
        rows = pd.read_sql_query("SELECT * FROM runs", db)
        seed = db.execute("SELECT value FROM origin WHERE name = 'seed'").fetchone()
        params, outputs = (pd.DataFrame(json.loads(f"[{','.join(rows[x])}]")) for x in ("params", "outputs"))
    left = pd.concat([rows["intervention"].rename("do"), params, rows["replicate"]], axis=1)
    outputs = outputs.rename(columns={name: f"{name}_outcome" for name in (*left, "error")})
    frame = pd.concat([left, outputs, rows["error"]], axis=1)
    frame.attrs["seed"] = int(seed[0]) if seed else None
    return frame if rows["intervention"].ne("").any() else frame.drop(columns="do")


def _require_known_format(db: sqlite3.Connection, path: Path) -> None:
    application, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if application != _APPLICATION_ID:
        raise DataError(f"`{path}` is a database, but not a store of runs.", hint="Name another file.")
    if version > FORMAT_VERSION:
        message = f"The store `{path}` has format {version}, and this Paribus reads up to {FORMAT_VERSION}."
        raise DataError(message, hint="Upgrade Paribus.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, json.JSONDecodeError) as error:
        code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")
        if code[1] in ("BUSY", "CANTOPEN", "IOERR", "PROTOCOL") and (fault := _fault_of_the_disk(path.parent)):
            problem, hint = fault
        elif code[1] == "IOERR" and "LOCK" in code[-1]:
            problem, hint = _NO_LOCKS
        elif code[1] == "FULL" or (code[1] == "IOERR" and code[-1] in ("WRITE", "FSYNC", "TRUNCATE")):
            problem, hint = _FULL
        else:
            problem, hint = str(error), _HINTS.get(code[1], "Check the disk that it is on, and run again to resume.")
        raise DataError(f"The store `{path}` cannot be used: {problem}.", hint=hint) from error


def _fault_of_the_disk(folder: Path) -> tuple[str, str] | None:
    """SQLite reports a disk without locks as busy, and one without room for a file as a path that it cannot open."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file, suppress(ImportError):
            file.write(bytes(4096))
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _FULL
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            return _NO_LOCKS
    return None
