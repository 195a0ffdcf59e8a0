"""The model, and what the page's controls offer."""

from dataclasses import asdict
from typing import Any

from ...language import Kind, Role
from ...language.declarations import is_setting
from ...language.overview import transitions
from ...plots.images import image
from ...progress import Progress
from ...reports.parameters import calendar_for
from ...snapshots.pictures import drawable
from ..exploration import Exploration
from ..scenario import Scenario
from ..sliders import slider

__all__ = ["description", "diagrams"]


def description(exploration: Exploration, scenario: Scenario, _: Progress) -> dict[str, Any]:
    system, draws = exploration.system, exploration.ensemble.draws
    return {
        "title": exploration.title,
        "opening": asdict(exploration.opening),
        "sliders": [slider(system, name, value, draws.get(name)) for name, value in exploration.values.items()],
        "drawnFrom": exploration.ensemble.origin,
        "choices": {
            "colour": list(dict.fromkeys(filter(None, [*drawable(system), exploration.opening.colour]))),
            "chart": list(exploration.charts),
            "outcome": exploration.outcomes,
        },
        "equations": exploration.model.equations(),
        "example": _example(exploration),
    }


def diagrams(exploration: Exploration, scenario: Scenario, _: Progress) -> list[dict[str, Any]]:
    """The graph and the state diagrams of the world with the intervention."""
    model = exploration.model.do(scenario.do)
    drawings = {"What causes what": lambda: model.plot(outcome=scenario.outcome)}
    for name in transitions(model.statements, model.system):
        drawings[f"Transitions of {name}"] = lambda name=name: model.plot_states(variable=name)  # type: ignore[misc]
    return [{"title": title, **image(draw)._asdict()} for title, draw in drawings.items()]


def _example(exploration: Exploration) -> str:
    """An intervention that fits the model, for the empty box to suggest."""
    for each in exploration.system.visible:
        if each.role == Role.BASELINE and each.type.two_valued:
            return f"{each.name} = {True if each.type.kind == Kind.TRUTH else 1}"
    found = [(name, value) for name, value in exploration.values.items() if not is_setting(name)]
    found = [(name, value) for name, value in found if not calendar_for(name, exploration.system)]
    return f"{found[0][0]} = {found[0][1] / 2:g}" if found else "name = value"
