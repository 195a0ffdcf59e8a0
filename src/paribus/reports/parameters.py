"""The parameters and sizes that each world ran with."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.data.setting import Setting
from ..language import Kind, System
from ..language.dates import START_DATE, Calendar
from ..language.declarations import SETTINGS, is_setting
from ..language.written import EquationLine
from ..model import Model
from ..plots.text import distinct_labels
from ..uncertainty.ensemble import Ensemble

__all__ = ["Parameter", "calendar_for", "central_range", "dates_of", "parameters_of"]


class Parameter(NamedTuple):
    name: str
    values: list[str]  # in each world
    prior: str
    note: str


def parameters_of(worlds: Sequence[Model], ensemble: Ensemble, setting: Setting) -> list[Parameter]:
    own = ensemble.model.system
    used: dict[str, float | np.ndarray] = {"n": setting.people, **({"steps": setting.steps} if setting.steps else {})}
    used |= {name: value for name, value in setting.params.items() if name not in SETTINGS[:2]}
    used |= {each.kind.own("n"): each.size for each in setting.population.family[1:]}
    rows = []
    for name, value in used.items():
        systems = [world.system for world in worlds if is_setting(name) or name in world.system.variables]
        if not systems:  # such as the number of a posterior's past
            continue
        if name in ensemble.draws:
            words, note = central_range(ensemble.draws[name], calendar_for(name, own)), f"drawn from {ensemble.origin}"
        else:
            words, default = (_number(x, name, systems[0]) for x in (value, own.defaults.get(name, value)))
            note = f"in place of {default}" * (words != default)
        values = [_in_world(world, name, words) if world.system in systems else "-" for world in worlds]
        rows.append(Parameter(name, values, own.priors[name].span.text if name in own.priors else "", note))
    return rows


def dates_of(system: System, setting: Setting) -> str:
    """Those of the first step and the last, if the model has a calendar."""
    if not (calendar := system.calendar):
        return ""
    return " to ".join(
        calendar.shown(float(setting.params[START_DATE]) + step * setting.dt) for step in (0, setting.steps)
    )


def calendar_for(name: str, system: System) -> Calendar | None:
    """The model's, if this parameter is a date."""
    return system.calendar if system.calendar and name in system.calendar.params else None


def central_range(draws: np.ndarray, calendar: Calendar | None = None) -> str:
    """The median, and what holds 95% of the draws.

    >>> central_range(np.linspace(0, 1, 401))
    '0.5 (0.025 to 0.975)'
    """
    points = np.quantile(draws, [0.5, 0.025, 0.975])
    return "{} ({} to {})".format(*(map(calendar.shown, points) if calendar else distinct_labels(points, 3)))


def _number(value: float | np.ndarray, name: str, system: System) -> str:
    if calendar := calendar_for(name, system):
        return calendar.shown(float(value))
    is_truth = name in system.variables and system.variables[name].type.kind == Kind.TRUTH
    return str(bool(value)) if is_truth else f"{value:.15g}"


def _in_world(world: Model, name: str, words: str) -> str:
    """What the world's interventions make of the value."""
    for line in world.statements:
        if line.round and line.name == name and isinstance(line, EquationLine):
            body = line.span.text.partition("=" if "=" in line.span.text.partition("~")[0] else name)[2].strip()
            if name in re.findall(r"\w+", line.body.span.text):
                words = f"{body}, from {words}"
            else:
                words = f"{body}; otherwise {words}" if line.where else body
    return words
