"""Users' tables in, and result tables out. Every table is read here, so that all are read alike."""

from .columns import find_column, require_column, require_levels, require_numbers, row_name
from .dates import holds_dates, require_dates
from .reading import read_table
from .writing import write_table

__all__ = [
    "find_column",
    "holds_dates",
    "read_table",
    "require_column",
    "require_dates",
    "require_levels",
    "require_numbers",
    "row_name",
    "write_table",
]
