"""Write one HTML file about a model, for a co-author."""

from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...errors import DataError
from ...files import require_writable
from .. import (
    Against,
    Among,
    Interventions,
    ModelName,
    Named,
    OtherFile,
    RunOptions,
    Scale,
    joined,
    load_model,
    say,
    working,
)


def command(
    model: ModelName,
    /,
    *,
    do: Interventions = (),
    against: Against = (),
    outcome: Annotated[Named, Parameter(metavar="NAME")] = (),
    scale: Scale = "difference",
    among: Among = None,
    title: str | None = None,
    run: RunOptions = RunOptions(),
    out: OtherFile = None,
) -> None:
    """Write one HTML file about a model, for a co-author.

    It has the equations, diagrams, parameters and curves, the effects of any `--do`, and how to make it again.

    Args:
        outcome: A variable or expression to estimate the effect on. Repeat it for more; by default, every outcome.
        title: By default, the model's name.
        out: The .html file to write; by default, a new one here that is named after the model.
    """
    loaded, options, name = load_model(model), run.as_written(), Path(model).stem
    out = out or next(path for path in (f"{name}{f'-{i}' * (i > 1)}.html" for i in count(1)) if not Path(path).exists())
    if not out.lower().endswith((".html", ".htm")):
        raise DataError(f"A report is a web page, so it cannot be `{out}`.", hint="End its name with `.html`.")
    require_writable(out)
    from ...reports import report

    with working() as progress:
        result = report(
            loaded,
            joined(do),
            joined(against),
            outcomes=outcome,
            scale=scale,
            among=among,
            title=title or name,
            progress=progress,
            **options,
        )
    result.save(out)
    say(f"{result}, is in {out}")
