"""The error for a check that fails during a run: its line, step and person."""

import math
from collections.abc import Mapping, Sequence
from itertools import starmap, zip_longest
from typing import TYPE_CHECKING

from ...errors import ModelError
from .stages import Check

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["failure"]

_MISSING_HINT = (
    "A value that it reads is missing or undefined, as `log(-1)` is. Fill it in, as in "
    "`0 if is_missing(x) else x`, or give a mean of nobody a `default=`."
)


def failure(batch: "Batch", check: Check, step: int, row: int, personal: bool, shown: Sequence[float]) -> ModelError:
    replicate, person = divmod(row, batch.shape.people) if personal else (row, None)
    places = [f"at step {step}"] if batch.shape.steps else []
    if person is not None:
        places.append(f"for the person with id {batch.setting.population.ids[person]}")
    if len(batch.setting.replicates) > 1:
        places.append(f"in replicate {batch.replicates[replicate]}")
    message = check.message.format(*starmap(_shown, zip_longest(shown, check.codes)))
    if places:
        message = f"{message.removesuffix('.')} ({', '.join(places)})."
    return ModelError(message, check.span, hint=_MISSING_HINT if any(map(math.isnan, shown)) else check.hint)


def _shown(value: float, codes: Mapping[str, int] | None) -> str:
    levels = [f'"{level}"' for level, code in (codes or {}).items() if code == value]
    return levels[0] if levels else "missing" if math.isnan(value) else f"{value:.12g}"
