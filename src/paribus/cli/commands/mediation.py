"""Split an effect by whether it passes through a mediator."""

from typing import Annotated

from cyclopts import Parameter

from .. import (
    Against,
    Among,
    Interventions,
    ModelName,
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
    do: Interventions,
    through: Names,
    against: Against = (),
    controlled: Annotated[Interventions, Parameter(help="Holds the mediator, for the controlled direct effect.")] = (),
    scale: Scale = "difference",
    among: Among = None,
    width: Width = None,
    data: Data = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Split an effect by whether it passes through a mediator.

    Args:
        outcome: A variable, or an expression.
        through: The mediator, or several that are taken together.
    """
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import mediation

    with working() as options["progress"]:
        result = mediation(
            fitted(loaded, data, options),
            outcome,
            joined(do),
            joined(against),
            through=through,
            controlled=joined(controlled),
            scale=scale,
            among=among,
            width=width,
            **options,
        )
    output.show(result)
