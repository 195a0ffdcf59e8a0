"""Estimate a model's `?`s, or a model for a DAG, from data."""

from typing import Annotated, Literal

from cyclopts import Parameter

from ...files import replacing
from .. import Named, OtherFile, Output, TableOptions, load_model, named, working
from ..fitted import to_fit
from ..options import is_dag


def command(
    model: Annotated[str, Parameter(help="A model file with `?` in it; or a DAG in a .dag, .dot or .txt file.")],
    data: str,
    /,
    *,
    targets: Annotated[str | None, Parameter(metavar="COLUMN")] = None,
    censored: Annotated[Named, Parameter(metavar="NAME=CONDITION")] = (),
    missing: Literal["error", "drop"] = "error",
    population: Annotated[str | None, Parameter(metavar="FILE")] = None,
    contacts: Annotated[Named, Parameter(metavar="NAME=FILE")] = (),
    inputs: Annotated[Named, Parameter(metavar="NAME=FILE")] = (),
    threads: int | None = None,
    save: OtherFile = None,
    tables: TableOptions = TableOptions(),
    output: Output = Output(),
) -> None:
    """Estimate a model's `?`s, or a model for a DAG, from data.

    `--out` writes the coefficients. A saved model takes them as true; `effect --data` allows for their error.

    Args:
        data: A table with a row for each person, or for each `id` and `t`.
        targets: A column that names, in each row, the variables that an intervention set.
        censored: When a variable's value is only a lower bound, as in `"time=not died"`.
        missing: With `drop`, each equation leaves out the rows that lack its values, and says how many.
        population: A table with a row for each id, for baseline columns that the data lack.
        contacts: The edge table of a contact layer that an equation reads.
        inputs: A look-up table that an equation reads.
        threads: At most this many; by default, all cores. Results do not depend on it.
        save: Write the fitted model to this file.
    """
    from ...fitting import fit
    from ...graph import Dag

    loaded = Dag.load(model) if is_dag(model) or model.lower().endswith(".txt") else to_fit(load_model(model))
    with working("Fitting") as progress:
        result = fit(
            loaded,
            data,
            targets=targets,
            censored=named(censored, "--censored", '"time=not died"'),
            missing=missing,
            population=population,
            contacts=named(contacts, "--contacts", "friends=edges.csv"),
            inputs=named(inputs, "--inputs", "temperature=weather.csv"),
            threads=threads,
            progress=progress,
        )
    if save:
        with replacing(save) as file:
            file.write(f"{str(result.model).rstrip()}\n".encode())
    summary = {"model": str(result.model), "log_likelihood": result.log_likelihood, "notes": result.notes}
    output.show(result, data={**summary, "equations": result.equations, "rows": result.coefficients})
