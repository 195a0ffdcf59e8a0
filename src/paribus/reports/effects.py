"""An effect in words, for a page."""

from typing import NamedTuple

from ..causal import Effect
from ..causal.results import shown

__all__ = ["EffectWords", "in_words"]


class EffectWords(NamedTuple):
    outcome: str
    when: str  # the step, for an outcome that varies in time
    scale: str
    estimate: str
    interval: str
    means: tuple[str, ...]
    runs: str
    covers: str  # which uncertainty the interval holds
    doubt: str  # why it may be too narrow
    notes: tuple[str, ...]


def in_words(effect: Effect, origin: str) -> EffectWords:
    """`origin` is that of any draws of the parameters."""
    estimate, low, high, *means = (shown(x, effect.error) for x in (effect.estimate, *effect.interval(), *effect.means))
    covers = "Monte Carlo error only, and takes the model and its parameters as true"
    if effect.over_draws:
        covers = f"the uncertainty of the parameters, as drawn from {origin}, and Monte Carlo error"
    doubt = "It rests on few or skewed results, so run more replicates."
    if not effect.error:
        doubt = f"Every {effect.unit} gave the same result, and a rare event may be unseen."
    passing = "Other people's treatment changed too, so the effect includes what passes between people."
    return EffectWords(
        effect.outcome,
        effect.when.strip(),
        effect.scale,
        estimate,
        f"{low} to {high}",
        tuple(means),
        f"{effect.replicates:,}",
        covers,
        "" if effect.reliable else doubt,
        (*[passing] * effect.interference, *(each.replace("`", "") for each in effect.remarks)),
    )
