"""The data files of Stata, SPSS, SAS and R, with their value labels."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError, listing
from .cells import as_array, as_cells, as_text
from .columns import name_key, remember_codes
from .dialect import Dialect, current_dialect

__all__ = ["PACKAGES", "read_package_file"]

PACKAGES = {
    ".dta": "Stata",
    **dict.fromkeys([".sav", ".zsav", ".por"], "SPSS"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "SAS"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "R"),
}

_Labels = Mapping[Any, str]


class _Labelled(NamedTuple):
    values: np.ndarray
    labels: _Labels


def read_package_file(file: IO[bytes], path: Path, what: str, wanted: Sequence[str]) -> pd.DataFrame:
    """A column whose values all have labels is a category. Any other keeps its numbers, as in the package itself."""
    package = PACKAGES[path.suffix.lower()]
    encoding = None if current_dialect().encoding == Dialect.encoding else current_dialect().encoding
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes and formats that do not matter here
            if package == "R":
                table, labels = _read_r(file, encoding, what, wanted)
            else:
                table, labels = _read_with_readstat(file, path, encoding)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        hint = "Save it again, or export it as CSV. If an old file's text is not UTF-8, give its `encoding`."
        raise DataError(f"The {what} cannot be read as a file from {package}: {error}.", hint=hint) from None
    columns, codes = {}, {}
    for name, column in table.reset_index(drop=True).items():
        columns[str(name)] = column = _as_text_files_give_it(column)
        named = {code: str(label).strip() for code, label in labels.get(str(name), {}).items()}
        if named and column.count() and column.dropna().isin(named).all():
            used = {code: named[code] for code in sorted(column.dropna().unique().tolist())}
            columns[str(name)] = (
                column.astype(object).map(used).astype(pd.CategoricalDtype(list(dict.fromkeys(used.values()))))
            )
            if column.dtype.kind in "if" and len(set(used.values())) == len(used):
                codes[str(name)] = {label: code for code, label in used.items()}
    table = pd.DataFrame(columns, copy=False)
    remember_codes(table, codes)
    return table


def _as_text_files_give_it(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """These packages hold whole numbers as floats, and missing text as empty text."""
    column = column.infer_objects()
    if pd.api.types.infer_dtype(column) == "string":
        return pd.Series(as_array(as_text(as_cells(column))))
    if column.dtype.kind not in "biuf" or column.isna().all():
        return column
    values = pa.chunked_array([pa.array(column, from_pandas=True)])
    is_whole = column.dtype.kind != "b" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53
    return pd.Series(as_array(values.cast(pa.int64()) if is_whole else values))


def _read_with_readstat(file: IO[bytes], path: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, _Labels]]:
    import pyreadstat

    kind = path.suffix.lower()[1:]
    read = getattr(pyreadstat, "read_" + {"zsav": "sav", "xpt": "xport"}.get(kind, kind))
    table, about = read(file, dates_as_pandas_datetime=True, **({} if kind == "por" else {"encoding": encoding}))
    catalogs = [each for each in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")) if each.is_file()]
    if kind != "sas7bdat" or not catalogs:
        return table, about.variable_value_labels
    formats = pyreadstat.read_sas7bcat(catalogs[0], encoding=encoding)[1].value_labels  # where SAS keeps its labels
    return table, {name: formats.get(each, {}) for name, each in about.variable_to_label.items()}


def _read_r(
    file: IO[bytes], encoding: str | None, what: str, wanted: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, _Labels]]:
    """The only data frame in the file, or the one that has most of the wanted columns."""
    import rdata

    def frame(columns: dict[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
        labelled = {str(name): each for name, each in columns.items() if isinstance(each, _Labelled)}
        plain = columns | {name: values for name, (values, _) in labelled.items()}
        table = rdata.conversion.dataframe_constructor(plain, attributes)
        table.attrs = {name: labels for name, (_, labels) in labelled.items()}
        return table

    classes: Any = dict(rdata.conversion.DEFAULT_CLASS_MAP) | _R_CLASSES | {"data.frame": frame}
    saved = rdata.read_rds(file, constructor_dict=classes, default_encoding=encoding or "utf-8")
    objects = saved if isinstance(saved, dict) else {"": saved}
    keys = set(map(name_key, wanted))
    found = {
        name: len(keys.intersection(map(name_key, each.columns)))
        for name, each in objects.items()
        if isinstance(each, pd.DataFrame)
    }
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) != 1:
        problem = f"several data frames that could be meant: {listing(best)}" if best else "no data frame"
        raise DataError(f"The {what} has {problem}.", hint="Save the data frame that you mean with `saveRDS`.")
    table = objects[best[0]]
    labels, table.attrs = table.attrs, {}
    return table, labels


def _r_floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(float), np.nan)


def _r_factor(codes: np.ndarray, attributes: Mapping[str, Any]) -> pd.Categorical:
    return pd.Categorical.from_codes(np.ma.filled(codes, 0) - 1, pd.Index(attributes["levels"].tolist()))


def _r_time(seconds: np.ndarray, attributes: Mapping[str, Any]) -> Any:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(_r_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None).to_numpy()


def _r_labelled(values: np.ndarray, attributes: Mapping[str, Any]) -> _Labelled:
    """A column that haven brought from another package. Its labels are the names of a vector of codes."""
    if values.dtype.kind in "if":
        values, (low, high) = _r_floats(values), attributes.get("na_range", (np.inf, np.inf))
        values[np.isin(values, attributes.get("na_values", ())) | ((low <= values) & (values <= high))] = np.nan
    codes = attributes.get("labels")
    return _Labelled(values, {} if codes is None else {code: name for name, code in codes.to_series().items()})


_R_CLASSES: dict[Any, Any] = {
    "factor": _r_factor,
    "Date": lambda days, _: pd.to_datetime(_r_floats(days), unit="D").to_numpy(),
    "POSIXct": _r_time,
    "haven_labelled": _r_labelled,
}
