"""Compare several arms, by subgroup or over time."""

from typing import Annotated

from cyclopts import Parameter

from ...errors import ModelError
from .. import (
    Against,
    Among,
    Interventions,
    ModelName,
    Named,
    Names,
    Output,
    RunOptions,
    Scale,
    Width,
    joined,
    load_model,
    working,
)
from ..experiments import QuestionRuns
from ..fitted import Data, fitted


def command(
    model: ModelName,
    outcome: str,
    /,
    *,
    arm: Annotated[Named, Parameter(metavar="TEXT")] = (),
    do: Annotated[
        Interventions, Parameter(help="The intervention, if there is one arm. Repeat it for more lines.")
    ] = (),
    against: Against = (),
    by: Annotated[Names, Parameter(metavar="EXPRESSION")] = (),
    over_time: bool = False,
    scale: Scale = "difference",
    among: Among = None,
    width: Width = None,
    data: Data = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Compare several arms with one control, by subgroup or over time.

    Args:
        outcome: A variable, or an expression.
        arm: An intervention, of one line or more. Repeat it for each arm.
        by: A category, condition or whole number, for each of its values. In a list, a condition is one subgroup.
        over_time: Give the effect at every step.
    """
    if bool(arm) == bool(do):
        raise ModelError(
            "Give the arms in one way.", hint="Use `--do` for one intervention, or `--arm` for each of several."
        )
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import effects

    with working() as options["progress"]:
        result = effects(
            fitted(loaded, data, options),
            outcome,
            arm or joined(do),
            joined(against),
            by=by[0] if len(by) == 1 else by or None,
            over_time=over_time,
            scale=scale,
            among=among,
            width=width,
            **options,
        )
    output.show(result)
