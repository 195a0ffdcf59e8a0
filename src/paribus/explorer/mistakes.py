"""Where on the page an error belongs."""

from dataclasses import replace

from ..errors import ParibusError
from ..progress import Progress
from .exploration import Exploration
from .scenario import BOXES, Scenario

__all__ = ["PARAMETERS", "place_of"]

PARAMETERS = "params"


def place_of(error: ParibusError, exploration: Exploration, scenario: Scenario, progress: Progress) -> str | None:
    """One of the two boxes, or the parameters; or None if both worlds run, so that only this answer cannot be given.

    An error may point into the model though a box caused it, as `beta = -1` does. So each world is tried alone,
    and a box is at fault if its world fails with the sliders where they began too.
    """

    def fails(intervention: str, at: Scenario) -> bool:
        try:
            exploration.worlds(replace(at, do=intervention, against=intervention)).run(progress)
        except ParibusError:
            return True
        return False

    boxes = dict(zip(BOXES, scenario.interventions, strict=True))
    pointed_at = {span.source.text for span in error.spans if span.source.name == "the intervention"}
    for box, text in boxes.items():
        if text in pointed_at:
            return box
    for box, text in boxes.items():
        if fails(text, scenario):
            return box if text.strip() and fails(text, exploration.opening) else PARAMETERS
    return None
