"""What a panel cannot tell about a model in which people come and go."""

from ...errors import ModelError
from ...language import System, Variable
from ...language.nodes import Newcomer, Unknown
from ...language.tree import contains
from ...language.turnover import ARRIVALS, BIRTHS, turnover_word
from .layout import Layout

__all__ = ["require_no_fit_of_entry"]


def require_no_fit_of_entry(system: System, layout: Layout, drawn: set[str]) -> None:
    """A late first row may be a newcomer's step 0, or a founder's first visit. The `drawn` are read from columns."""
    fitted = [name for name, each in system.variables.items() if contains(Unknown, *each.equations)]
    for name in filter(turnover_word, fitted):
        message = "`fit` cannot estimate who is born, arrives or leaves."
        raise ModelError(message, system.variables[name].span, hint="Make it a parameter, and use `calibrate`.")
    if not {BIRTHS, ARRIVALS} & set(system.turnover) or not layout.t[layout.firsts].any():
        return
    computed = system.ancestors(fitted) - drawn if fitted else set()
    for name, variable in system.variables.items():
        if (name in fitted or name in computed) and not turnover_word(name) and _differs_on_entry(variable):
            raise ModelError(
                "Some people's first row is after step 0, and `fit` cannot tell if it has a newcomer's first value.",
                variable.span,
                hint="Fit this equation to those who were there at step 0, or use `calibrate`.",
            )


def _differs_on_entry(variable: Variable) -> bool:
    return contains(Newcomer, *variable.equations) or len(set(variable.equations)) > 1
