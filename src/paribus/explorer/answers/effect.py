"""The effect, as `effect` gives it."""

from typing import Any, cast

import numpy as np

from ... import causal
from ...causal.results import Scale
from ...engine.data.setting import Options
from ...progress import Progress
from ...reports.effects import in_words
from ..exploration import Exploration
from ..scenario import Scenario
from .encoding import as_csv, as_numbers

__all__ = ["effect", "rough_effect"]

_ROUGH_REPLICATES = 6


def effect(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any]:
    return _effect(exploration, scenario, exploration.options(scenario), progress)


def rough_effect(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any] | None:
    """A first look, from a few replicates. They could not cover draws of the parameters, so then there is none."""
    options = exploration.options(scenario) | {"replicates": _ROUGH_REPLICATES}
    return None if exploration.ensemble.draws else _effect(exploration, scenario, options, progress)


def _effect(exploration: Exploration, scenario: Scenario, options: Options, progress: Progress) -> dict[str, Any]:
    asked = exploration.source, scenario.outcome, *scenario.interventions
    result = causal.effect(*asked, scale=cast(Scale, scenario.scale), progress=progress, **options)
    numbers, table = result.numbers(), result.to_frame()
    table.insert(1, "treated", scenario.do)
    table.insert(2, "control", scenario.against)
    return {
        "numbers": dict(zip(numbers, as_numbers(np.array([*numbers.values()], float)), strict=True)),
        "noEffect": int(result.scale == "ratio"),
        "words": in_words(result)._asdict(),
        "csv": as_csv(table),
    }
