"""Whether a question's steps are too long for its stays. Its runs may be made elsewhere or come from a store."""

from collections.abc import Sequence
from contextlib import suppress

from ..engine.data.setting import Setting
from ..engine.planner.plan import Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.moved_up import notes_on_moving_up, stay_totals
from ..engine.transitions.stay_noise import Stay
from ..errors import ModelError
from ..language.clock import may_move_up
from ..language.nodes import Transitions
from ..model import Model

__all__ = ["coarse_step_notes"]

_MOST_WORK = 10_000_000  # people times steps, for all the worlds
_FEWEST_STEPS = 5


def coarse_step_notes(worlds: Sequence[Model], setting: Setting) -> tuple[str, ...]:
    """By the start of each world's first replicate. A state's note comes from the first world that has one."""
    notes: dict[Stay, str] = {}
    for model in worlds:
        steps = [each.step for each in model.system.variables.values()]
        if names := tuple(each.name for each in steps if isinstance(each, Transitions) and may_move_up(each)):
            with suppress(ModelError):  # the question's own runs report it
                batch = Batch(*model.world(setting, Request(series=names)), 1, setting.threads)
                batch.start()
                batch.advance(max(_MOST_WORK // (setting.people * len(worlds)), _FEWEST_STEPS))
                notes = notes_on_moving_up(stay_totals(batch), setting.dt) | notes
    return tuple(notes.values())
