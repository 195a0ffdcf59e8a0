"""Writing a table that is too large to hold, a piece at a time."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa

from ..errors import DataError
from ..files import replacing
from .writing import PARQUET

__all__ = ["write_pieces"]


def write_pieces(pieces: Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Write frames with the same columns as one Parquet file, whole or not at all. No two may share memory."""
    from pyarrow import parquet

    if not os.fspath(path).lower().endswith(".parquet"):
        raise DataError(f"Cannot write `{os.fspath(path)}` in pieces.", hint="End its name with `.parquet`.")
    with replacing(path) as file:
        rest = iter(pieces)
        first = next(rest)
        schema = pa.Schema.from_pandas(first, preserve_index=False).remove_metadata()
        with parquet.ParquetWriter(file, schema, **PARQUET) as writer, ThreadPoolExecutor(1) as beside:

            def write(piece: pd.DataFrame) -> None:
                writer.write_table(pa.Table.from_pandas(piece, schema, preserve_index=False))

            writing = beside.submit(write, first)
            for piece in rest:  # which is made while the last is written
                writing.result()
                writing = beside.submit(write, piece)
            writing.result()
