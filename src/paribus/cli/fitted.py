"""`--data`, which lets a causal question be asked of a model whose coefficients are still to be estimated."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from ..engine.data.setting import Options
    from ..fitting import Fit
    from ..model import Model

__all__ = ["Data", "fitted"]

_HELP = "A table, with every column needed, to fit the model's `?`s to. Intervals then cover their error too."
Data = Annotated[str | None, Parameter(metavar="FILE", help=_HELP)]


def fitted(model: "Model", data: str | None, options: "Options") -> "Model | Fit":
    if not data:
        return model
    from ..fitting import fit

    return fit(
        model, data, contacts=options.get("contacts"), inputs=options.get("inputs"), threads=options.get("threads")
    )
