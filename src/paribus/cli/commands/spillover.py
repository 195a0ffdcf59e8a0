"""Split a policy's effect into a person's own treatment and other people's."""

from typing import Annotated, Any

from cyclopts import Parameter

from ...errors import ModelError
from .. import Among, Interventions, ModelName, Numbers, Output, RunOptions, Scale, Width, joined, load_model, working
from ..experiments import QuestionRuns
from ..fitted import Data, fitted


def command(
    model: ModelName,
    outcome: str,
    treatment: str,
    /,
    *,
    do: Annotated[Interventions, Parameter(help="The policy; by default, the model as it is.")] = (),
    against: Annotated[Interventions, Parameter(help="The policy to compare it with.")] = (),
    coverage: Annotated[Numbers, Parameter(show_default=False)] = (),
    scale: Scale = "difference",
    among: Among = None,
    width: Width = None,
    data: Data = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Estimate the direct, indirect, total and overall effects of a treatment.

    Without `--against`, the policy is compared with the model as it is, or a curve with nobody treated.

    Args:
        outcome: A variable that each person has, or an expression.
        treatment: A variable that is 0 or 1.
        coverage: Shares of people to treat, for a curve: at random, or by a `--do` with `{coverage}` in it.
    """
    if not (do or against or coverage):
        hint = f'Give `--do`, `--against` or `--coverage`. To compare with no treatment: `--against "{treatment} = 0"`.'
        raise ModelError("There are no policies to compare.", hint=hint)
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import spillover, spillover_curve

    with working() as options["progress"]:
        rest: dict[str, Any] = {"scale": scale, "among": among, "width": width, **options}
        policy, control = joined(do) or None, joined(against) if against else None
        asked = fitted(loaded, data, options)
        if coverage:
            result = spillover_curve(asked, outcome, treatment, coverage, policy=policy, control=control, **rest)
        else:
            result = spillover(asked, outcome, treatment, policy, control, **rest)
    output.show(result)
