"""`--data`, which lets a causal question be asked of a model whose coefficients are still to be estimated."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ..errors import ModelError

if TYPE_CHECKING:
    from ..engine.data.setting import Options
    from ..model import Model
    from ..uncertainty.ensemble import Source

__all__ = ["Data", "fitted", "to_fit"]

_HELP = "A table, with every column needed, to fit the model's `?`s to. Intervals then cover their error too."
Data = Annotated[str | None, Parameter(metavar="FILE", help=_HELP)]


def fitted(model: "Source", data: str | None, options: "Options") -> "Source":
    if not data:
        return model
    from ..fitting import fit

    return fit(
        to_fit(model),
        data,
        contacts=options.get("contacts"),
        inputs=options.get("inputs"),
        threads=options.get("threads"),
    )


def to_fit(source: "Source") -> "Model":
    from ..model import Model

    if not isinstance(source, Model):
        raise ModelError("A saved fit or posterior has no `?` left to estimate.", hint="Name the model's own file.")
    return source
