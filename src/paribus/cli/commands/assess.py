"""Score observational estimators against a model's own truth."""

from typing import Literal

from .. import ModelName, Names, Output, RunOptions, TableFile, load_model, working
from ..experiments import QuestionRuns
from ..output import save_table


def command(
    model: ModelName,
    exposure: str,
    outcome: str,
    /,
    *,
    estimator: Names = (),
    adjust: Names = (),
    cluster: str | None = None,
    truth: float | None = None,
    scale: Literal["difference", "ratio"] = "difference",
    estimates: TableFile = None,
    run: RunOptions = RunOptions(),
    many: QuestionRuns = QuestionRuns(),
    output: Output = Output(),
) -> None:
    """Score observational estimators against a model's own truth.

    Each of `--replicates` data sets (by default 1,000) has the rows that are `selected`, and no `latent` column.

    Args:
        exposure: The column whose effect is estimated.
        outcome: The column that it may affect.
        estimator: crude, regression, weighting, standardisation or doubly_robust. By default, all.
        adjust: The columns to adjust for; by default, the model's graph says which.
        cluster: A column or a layer of groups, for cluster-robust errors.
        truth: The true effect, if not that of the exposure on the outcome in the model's whole population.
        scale: How to compare the means.
        estimates: Write each data set's estimates to this file.
    """
    options = many.keywords(run, loaded := load_model(model))
    from ...causal import study
    from ...causal.estimators import METHODS

    with working() as options["progress"]:
        result = study(
            loaded,
            estimator or METHODS,
            truth=truth,
            exposure=exposure,
            outcome=outcome,
            adjust=adjust or None,
            cluster=cluster,
            scale=scale,
            **options,
        )
    output.show(result)
    if estimates:
        save_table(result.estimates, estimates)
