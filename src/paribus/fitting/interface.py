"""`fit`: a model's `?`s, or a whole model for a `Dag`, estimated from data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from ..errors import ModelError
from ..graph import Dag
from ..limits import available_threads
from ..model import Model
from ..progress import Progress
from ..validation import whole_number
from .estimation import estimate
from .result import Fit

__all__ = ["fit"]


def fit(
    model: Model | Dag,
    data: Any,
    *,
    targets: str | None = None,
    censored: Mapping[str, str] | None = None,
    missing: Literal["error", "drop"] = "error",
    population: Any = None,
    contacts: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Estimate each `?` by maximum likelihood. For a `Dag`, choose each node's equation first.

    Args:
        data: A table with a row for each person; if the model varies in time, for each `id` and `t`. Or a `Run`.
        targets: A column that names, in each row, the variables that an intervention set.
        censored: For each variable named, the condition under which its value is only a lower bound.
        missing: With "drop", each equation leaves out the rows that lack its values, and the result counts them.
        population: A table with a row for each id, for baseline columns that `data` lacks.
        contacts, inputs: As for `Model.simulate`, if a fitted equation reads them.

    >>> import paribus as pb
    >>> fitted = fit(pb.Model("visits ~ Poisson(?)"), {"visits": [2, 0, 1, 4, 3]})
    >>> print(fitted.model)
    visits ~ Poisson(2)
    """
    if not isinstance(model, Model | Dag):
        raise TypeError(f"`fit` takes a `Model` or a `Dag`, not {type(model).__name__}.")
    if missing not in ("error", "drop"):
        raise ModelError(f"`missing` cannot be {missing!r}.", hint='It is "error" or "drop".')
    if censored is not None and not (
        isinstance(censored, Mapping) and all(isinstance(e, str) for e in censored.values())
    ):
        raise ModelError("`censored` must give a condition for each variable.", hint='Write {"time": "not died"}.')
    threads = available_threads() if threads is None else whole_number("threads", threads, 1, 1024)
    notes: list[str] = []
    if isinstance(model, Dag):
        from .diagrams import draft_model

        if censored or population is not None or contacts or inputs:
            hint = "Write the model's equations, with `?` for each coefficient."
            raise ModelError("With only a DAG, `fit` takes one table, and no censoring.", hint=hint)
        (model, data, targets, notes), progress = draft_model(model, data, targets, progress), None
    sources = {"targets": targets, "population": population, "contacts": contacts, "inputs": inputs}
    result = estimate(
        model, data, drop_missing=missing == "drop", censored=censored, threads=threads, progress=progress, **sources
    )
    return replace(result, notes=(*notes, *result.notes))
