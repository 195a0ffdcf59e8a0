"""Estimate the effect of an intervention on an outcome."""

from .. import Against, Among, Interventions, ModelName, Output, RunOptions, Scale, Width, joined, load_model, working
from ..experiments import QuestionRuns
from ..fitted import Data, fitted


def command(
    model: ModelName,
    outcome: str,
    /,
    *,
    do: Interventions,
    against: Against = (),
    scale: Scale = "difference",
    among: Among = None,
    width: Width = None,
    data: Data = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Estimate the effect of an intervention on an outcome.

    Both worlds share all their noise. Without `--replicates` or `--width`, enough are run for an honest interval.

    Args:
        outcome: A variable (at the last step, if it varies in time), or an expression.
    """
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import effect

    with working() as options["progress"]:
        result = effect(
            fitted(loaded, data, options),
            outcome,
            joined(do),
            joined(against),
            scale=scale,
            among=among,
            width=width,
            **options,
        )
    output.show(result)
