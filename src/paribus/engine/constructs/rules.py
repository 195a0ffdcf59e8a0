"""How each kind of expression that is more than elementwise arithmetic becomes part of a plan."""

from ...language import Expr
from ...language.nodes import (
    Aggregate,
    Comparison,
    Draw,
    Episode,
    External,
    Formula,
    GroupOf,
    Integral,
    Lag,
    Lookup,
    Rank,
    Regression,
    RowWithId,
    Sample,
    Summary,
    Through,
    Window,
)
from ..layers.membership import group_label
from ..lowering.lowering import Rule
from .aggregates import lower_aggregate
from .draws import lower_draw
from .functions import lower_external
from .integrals import lower_integral
from .lookups import lower_lookup
from .ranks import lower_comparison, lower_rank
from .references import lower_through
from .regression import lower_regression
from .row_ids import lower_row_with_id
from .samples import lower_sample
from .summaries import lower_summary
from .windows import lower_lag, lower_window

__all__ = ["RULES"]

RULES: dict[type[Expr], Rule] = {
    Aggregate: lower_aggregate,
    Comparison: lower_comparison,
    Draw: lower_draw,
    Episode: lambda lowering, expr: lowering.episodes[expr.state.name].key,
    External: lower_external,
    Formula: lambda lowering, expr: expr.rule(lowering, expr),
    GroupOf: lambda lowering, expr: group_label(lowering, expr.layer),
    Lag: lower_lag,
    Integral: lower_integral,
    Lookup: lower_lookup,
    Rank: lower_rank,
    Regression: lower_regression,
    RowWithId: lower_row_with_id,
    Sample: lower_sample,
    Summary: lower_summary,
    Through: lower_through,
    Window: lower_window,
}
