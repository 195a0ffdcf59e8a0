"""Show who is saved and who is harmed."""

from .. import Against, Among, Interventions, ModelName, Output, RunOptions, Width, joined, load_model, working
from ..experiments import QuestionRuns
from ..fitted import Data, fitted


def command(
    model: ModelName,
    outcome: str,
    /,
    *,
    do: Interventions,
    against: Against = (),
    among: Among = None,
    width: Width = None,
    data: Data = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Show who is saved and who is harmed by an intervention.

    `--out` writes everyone in both worlds, and `--json` prints the estimates.

    Args:
        outcome: A variable that each person has, or an expression.
    """
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import individuals

    with working() as options["progress"]:
        result = individuals(
            fitted(loaded, data, options),
            outcome,
            joined(do),
            joined(against),
            among=among,
            width=width,
            **options,
        )
    output.show(result, data={"seed": result.seed, "average": result.average.numbers(), "shares": result.shares})
