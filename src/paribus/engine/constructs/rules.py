"""How each kind of expression that is more than elementwise arithmetic becomes part of a plan."""

from ..layers.membership import group_label
from ..lowering.lowering import Rule
from .aggregates import lower_aggregate
from .draws import lower_draw
from .functions import lower_external
from .lookups import lower_lookup
from .ranks import lower_comparison, lower_rank
from .regression import lower_regression
from .samples import lower_sample
from .summaries import lower_summary

__all__ = ["RULES"]

RULES: dict[str, Rule] = {
    **dict.fromkeys(["<", "<=", ">", ">="], lower_comparison),
    "aggregate": lower_aggregate,
    "draw": lower_draw,
    "external": lower_external,
    "formula": lambda lowering, expr: expr.value(lowering, expr),
    "group": lambda lowering, expr: group_label(lowering, expr.args[0]),
    "lookup": lower_lookup,
    "rank": lower_rank,
    "regression": lower_regression,
    "sample": lower_sample,
    "summary": lower_summary,
}
