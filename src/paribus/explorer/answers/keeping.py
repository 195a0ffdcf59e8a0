"""What keeps a scenario: its report, and the commands and the Python that give the same answers."""

from typing import Any, cast

from ...causal.results import Scale
from ...model import Model
from ...progress import Progress
from ...reports.document import Subject, report_of
from ...reports.recipe import file_for
from ..exploration import Exploration
from ..scenario import Scenario

__all__ = ["recipes", "report"]


def report(exploration: Exploration, scenario: Scenario, progress: Progress) -> str:
    title, outcomes = exploration.title or "Model", [scenario.outcome] * _compares(scenario)
    subject = Subject(title, scenario.do, scenario.against, outcomes, cast(Scale, scenario.scale))
    recipe = exploration.recipe(scenario, file_for(exploration.source, title), folders=False)
    return report_of(exploration.source, subject, exploration.options(scenario), recipe, progress).html


def recipes(exploration: Exploration, scenario: Scenario, _: Progress) -> dict[str, Any]:
    source, position = exploration.source, exploration.picture.position
    recipe = exploration.recipe(scenario, exploration.file or file_for(source, exploration.title), folders=True)
    worlds = {"treated": scenario.do, "control": scenario.against}
    page = {"outcome": scenario.outcome, "colour": scenario.colour, "position": position}
    commands = [recipe.command("explore", **worlds, **page)]
    python = f"{recipe.python('explore', **worlds, **page)}.wait()"
    if _compares(scenario):
        stated = worlds | {
            "treated": scenario.do or " ",
            "scale": scenario.scale,
        }  # `effect` needs one, if only a blank
        commands.insert(0, recipe.command("effect", scenario.outcome, **stated))
        python = f"effect = {recipe.python('effect', outcome=scenario.outcome, **stated)}\nprint(effect)"
    return {
        "commands": "\n\n".join(filter(None, commands)),
        "python": f"import paribus as pb\n\n{python}",
        "needs": recipe.needs,
        "unsaved": None if exploration.file else {"file": recipe.file, "text": str(source) * isinstance(source, Model)},
    }


def _compares(scenario: Scenario) -> bool:
    return bool(scenario.outcome) and scenario.do.strip() != scenario.against.strip()
