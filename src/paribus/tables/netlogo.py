"""The cells of a BehaviorSpace table, which NetLogo writes in ways of its own."""

import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, as_text, typed_columns

__all__ = ["RUN", "STEP", "is_netlogo", "netlogo_columns"]

RUN, STEP = "[run number]", "[step]"

_FAILED = r"^\s*(N/A|<[\w.$]*(Exception|Error)\b.*>)\s*$"


def is_netlogo(names: list[str]) -> bool:
    return {RUN, STEP} <= set(map(str.casefold, names))


def netlogo_columns(
    names: list[str], cells: list[Cells], separator: str, decimal: str | None
) -> tuple[list[str], list[Cells]]:
    """The names and typed columns. Parameters stand before `[step]`, and metrics after it.

    A metric that failed is missing, but a parameter never is: a chooser may well have the value `NA`.
    """
    step = list(map(str.casefold, names)).index(STEP)
    settings = [column.fill_null("NA") for column in cells[:step]]
    metrics = [pc.if_else(pc.match_substring_regex(column, _FAILED), "", column) for column in cells[step:]]
    columns = typed_columns([*settings, *metrics], separator, decimal)
    for position, column in enumerate(settings):
        if columns[position].null_count and (text := as_text(column)).null_count < columns[position].null_count:
            columns[position] = text
    names = [f"{name} (setting)" if name and name in names[step:] else name for name in names[:step]] + names[step:]
    return names, [pc.utf8_trim(each, '"') if each.type == pa.string() else each for each in columns]
