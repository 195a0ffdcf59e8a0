"""`logistic_fit`: a regression over the population, refitted at each step in which its data change."""

import numpy as np

from ...distributions import REAL, Range
from ...kernels.statistics import regression as kernels
from ...language import Expr
from ...language.domains import PERSON
from ...language.nodes import Regression
from ..ir.arguments import Arg
from ..ir.memory import Column, Scratch
from ..ir.nodes import Node
from ..ir.sizes import PEOPLE, REPLICATES, ROWS, Formula
from ..ir.stages import Check, Reach
from ..lowering.lowering import Lowering

__all__ = ["lower_regression"]

_RESPONSE = Range(0, 1, "true or false, or between 0 and 1", "It comes first: `logistic_fit(y, x1, x2)`.")


def lower_regression(lowering: Lowering, expr: Regression) -> Node:
    """Each person's fitted probability. Those with a missing value are left out of the fit."""
    m, builder = lowering.m, lowering.builder
    seen = [lowering.for_others(arg) for arg in (expr.response, *expr.predictors)]
    response, *predictors = values = [m.select(lowering.present, each, m.nan) for each in seen]
    incomplete = m.any_of(m.is_missing(each) for each in predictors if each.missing)
    varying = any(each.varying for each in values)

    def fit() -> Column:
        design, columns = _design(lowering, expr, predictors)
        observed = _checked(lowering, m.select(incomplete, m.nan, response), _RESPONSE, expr.response, "The response")
        changed = builder.union(builder.changed(observed), *(builder.changed(each) for each in columns if each.varying))
        out = Column("fitted", np.float64, PERSON, varying=varying, missing=True, volatile=varying)
        work = Scratch("coefficients", np.float64, Formula(kernels.work_size, len(values)))
        arguments = out, work, design, observed, changed, len(predictors), ROWS
        builder.call(kernels.fit_logistic, Arg.PART, *arguments, writes=[out, work], reach=Reach.SERIAL)
        return out

    return m.select(incomplete, m.nan, m.load(builder.once(("regression", *values), varying, fit)))


def _design(lowering: Lowering, expr: Regression, predictors: list[Node]) -> tuple[Scratch, list[Column]]:
    """The standardised predictors, and the columns that they come from."""
    builder, count = lowering.builder, len(predictors)
    design = builder.once(
        ("design", *predictors),
        False,
        lambda: Scratch("design", np.float64, REPLICATES * count * Formula(kernels.padded, PEOPLE)),
    )

    def place(position: int, value: Node) -> Column:
        def make() -> Column:
            column = _checked(lowering, value, REAL, expr.predictors[position], "A predictor")
            with lowering.builder.repeated_in_copies(value.varying):
                arguments = Arg.PART, design, column, position, count, REPLICATES
                builder.call(kernels.standardise, *arguments, writes=[design], reach=Reach.SERIAL)
            return column

        # An outcome cannot reuse the last step's design, which a copy of the run lacks.
        return builder.once((design, position, value.varying and builder.phase), value.varying, make)

    return design, [place(*each) for each in enumerate(predictors)]


def _checked(lowering: Lowering, value: Node, allowed: Range, expr: Expr, what: str) -> Column:
    m, column = lowering.m, Column(what, np.float64, PERSON, varying=value.varying, missing=True)
    message = f"{what} of `logistic_fit` must be {allowed}, but it is {{}}."
    fits = m.true if value.truth else m.either(m.is_missing(value), allowed.holds(m, value))
    lowering.builder.assign(column, value, [Check(fits, expr.span, message, (value,), allowed.hint)])
    return column
