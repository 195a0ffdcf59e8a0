"""Describe a model's partnerships, or find the rate that gives a mean degree."""

from ...errors import ModelError
from .. import Interventions, ModelName, Names, Output, RunOptions, load_model, working


def command(
    model: ModelName,
    layer: str | None = None,
    /,
    *,
    by: Names = (),
    mean_degree: float | None = None,
    do: Interventions = (),
    run: RunOptions = RunOptions(),
    output: Output = Output(),
) -> None:
    """Describe a model's partnerships, or find the rate that gives a mean degree.

    It prints their degree, concurrency, duration and mixing. `--out` writes a row for each.

    Args:
        layer: A layer of `Partners`, if there are several.
        by: A variable to describe the mixing by.
        mean_degree: Print the `rate` that gives this at step 0, or over `--steps`.
    """
    if mean_degree is not None and (by or output.plot):
        raise ModelError(
            "`--by` and `--plot` describe a run, so they do not go with `--mean-degree`.", hint="Remove one."
        )
    loaded, options = load_model(model, do), run.keywords()
    from ...partnerships.rate import solve_rate
    from ...uncertainty.ensemble import model_of

    with working() as progress:
        if mean_degree is not None:
            result: object = solve_rate(model_of(loaded), mean_degree, layer, **options)
        else:
            result = loaded.simulate(people=False, **options).partnerships(layer, by=by, progress=progress)
    output.show(result)
