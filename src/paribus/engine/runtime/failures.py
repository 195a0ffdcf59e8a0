"""The error for a check that fails during a run: its line, step and person."""

import math
from itertools import starmap, zip_longest

import numpy as np

from ...errors import ModelError
from ...language.dates import Calendar
from ...language.domains import PERSON
from ..data.setting import Setting
from ..ir.sizes import Shape, members_of
from ..ir.stages import CheckError, Spelling

__all__ = ["failure"]

_MISSING_HINT = (
    "A value that it reads is missing or undefined, as `log(-1)` is. Fill it in, as in "
    "`0 if is_missing(x) else x`, or give a mean of nobody a `default=`."
)


def failure(
    error: CheckError, setting: Setting, shape: Shape, replicates: np.ndarray, who: np.ndarray | None
) -> ModelError:
    """`replicates` are the numbers of those in the batch. `who` is in each row, if that changes."""
    check, shown = error.check, error.shown
    replicate, member = divmod(error.row, members_of(error.domain).given(shape))
    places = [f"at step {error.step}"] if shape.steps else []
    if error.domain == PERSON:
        reference = member if who is None else who[replicate, member]
        places.append(f"for the {shape.kind.name} with id {setting.population.ids_of(np.array([reference], float))[0]}")
    if len(setting.replicates) > 1 and not setting.are_particles:
        places.append(f"in replicate {replicates[replicate]}")
    message = check.message.format(*starmap(_shown, zip_longest(shown, check.codes)))
    if places:
        message = f"{message.removesuffix('.')} ({', '.join(places)})."
    return ModelError(message, check.span, hint=_MISSING_HINT if any(map(math.isnan, shown)) else check.hint)


def _shown(value: float, codes: Spelling) -> str:
    if isinstance(codes, Calendar):
        return codes.shown(value)
    levels = [f'"{level}"' for level, code in (codes or {}).items() if code == value]
    return levels[0] if levels else "missing" if math.isnan(value) else f"{value:.12g}"
