"""Reading and writing tables, beside pandas, which is told each file's dialect and checks nothing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from paribus.engine.data.population import Population
from paribus.tables import read_table, write_table

from .harness import Job, Row, at_two_sizes

_READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}
_WRITERS = {".csv": "to_csv", ".parquet": "to_parquet", ".xlsx": "to_excel"}


def rows() -> Iterator[Row]:
    sizes = partial(at_two_sizes, against="pandas", budget=1)
    with tempfile.TemporaryDirectory() as name:
        csv, parquet, xlsx = (Path(name, f"table{ending}") for ending in _READERS)
        yield from sizes("write {} people as CSV", 50_000, partial(_writing, csv))
        yield from sizes("write {} people as Parquet", 50_000, partial(_writing, parquet))
        yield from sizes("read {} people from CSV", 50_000, partial(_reading, csv, people))
        european = partial(_reading, csv, _survey, sep=";", decimal=",")
        yield from sizes("read a survey of {}, with gaps, names and decimal commas", 50_000, european)
        yield from sizes("read {} columns of 200 rows", 300, partial(_reading, csv, _wide))
        yield from sizes("read a survey of {} from Parquet", 50_000, partial(_reading, parquet, _survey))
        yield from sizes("read a survey of {} from .xlsx", 2000, partial(_reading, xlsx, _survey))
        yield from sizes("read {} dates, day first", 50_000, partial(_dates, csv))
        yield from sizes("read {} people from Stata", 50_000, partial(_stata, Path(name, "table.dta")))
        for kind in ("numbers", "text"):
            yield from sizes(
                f"read {{}} edges and find their people, ids as {kind}", 250_000, partial(_edges, csv, kind)
            )


def people(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": rng.permutation(count) + 1,
            "age": rng.integers(0, 95, count),
            "sex": pd.Categorical.from_codes(rng.integers(0, 2, count), ["F", "M"]),
            "bmi": rng.normal(26, 4, count),
        }
    )


def _survey(count: int) -> pd.DataFrame:
    rng, table = np.random.default_rng(2), people(count)
    return table.assign(
        bmi=table.bmi.round(1).mask(rng.random(count) < 0.05),
        visits=pd.Series(rng.poisson(2, count), dtype="Int64").mask(rng.random(count) < 0.02),
        smoker=rng.random(count) < 0.2,
        town=rng.choice(["Leeds", "Zürich", "St Ives"], count),
        name="p" + table.id.astype(str),
    )


def _wide(columns: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(3).normal(size=(200, columns)).round(4)).add_prefix("gene ")


def _writing(path: Path, count: int) -> tuple[Job, Job]:
    table = people(count)
    return partial(write_table, table, path), partial(getattr(table, _WRITERS[path.suffix]), path, index=False)


def _reading(path: Path, make, size: int, **dialect) -> tuple[Job, Job]:
    getattr(make(size), _WRITERS[path.suffix])(path, index=False, **dialect)
    return partial(read_table, path, "population", ["id", "age"]), partial(_READERS[path.suffix], path, **dialect)


def _dates(path: Path, count: int) -> tuple[Job, Job]:
    days = pd.date_range("2020-01-01", periods=1000).strftime("%d/%m/%Y")
    pd.DataFrame({"id": range(count), "onset": np.resize(days, count)}).to_csv(path, index=False)
    return partial(read_table, path), partial(pd.read_csv, path, parse_dates=["onset"], date_format="%d/%m/%Y")


def _stata(path: Path, count: int) -> tuple[Job, Job]:
    people(count).to_stata(path, write_index=False)
    return partial(read_table, path), partial(pd.read_stata, path)


def _edges(path: Path, kind: str, count: int) -> tuple[Job, Job]:
    ids = people(count // 5).id
    ids = ids if kind == "numbers" else "p" + ids.astype(str)
    ends = np.random.default_rng(4).integers(0, len(ids), (2, count))
    write_table(pd.DataFrame({"source": ids.array[ends[0]], "target": ids.array[ends[1]]}), path)
    population, index = Population(len(ids), ids.to_frame()), pd.Index(ids)

    def ours() -> list[np.ndarray]:
        return [population.rows_of(column) for _, column in read_table(path, "contacts").items()]

    assert np.array_equal(ours(), ends)
    return ours, lambda: [index.get_indexer(column) for _, column in pd.read_csv(path).items()]
