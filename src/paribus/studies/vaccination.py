"""Who does vaccination protect: those who take it, or those around them?"""

import math
from dataclasses import replace

from ..causal import Effect, Effects, effect, spillover
from ..engine.data.setting import Options
from ..model import example
from ..progress import Progress

__all__ = ["run"]

_NOBODY = "vaccinated = 0"
_PEOPLE = {"everyone": None, "under 18": "age < 18", "18 to 64": "18 <= age < 65", "65 and over": "age >= 65"}
_AS_OBSERVED = {  # with nobody vaccinated, the first is 0 and the second is everyone's mean
    "direct": "mean(admitted, among=vaccinated, default=mean(admitted)) - mean(admitted, among=not vaccinated)",
    "indirect": "mean(admitted, among=not vaccinated)",
}


def run(*, n: int = 20_000, replicates: int = 100, seed: int = 1, progress: Progress | None = None) -> Effects:
    """Who vaccination protects: direct and indirect effects by age, beside a confounded comparison.

    Args:
        n: The number of people.
        replicates: The number of independent runs of each world.
        seed: Fixes all noise.
    """
    model, options = example("vaccine"), Options(n=n, replicates=replicates, seed=seed)
    rows: dict[tuple[str, str], Effect] = {}
    for done, (who, among) in enumerate(_PEOPLE.items(), 1):
        result = spillover(model, "admitted", "vaccinated", None, _NOBODY, among=among, **options)
        rows |= {(who, name): result[name] for name in ("direct", "indirect", "total", "overall")}
        if progress:
            progress(done / (len(_PEOPLE) + 1))
    for name, outcome in _AS_OBSERVED.items():
        rows["by uptake", name] = replace(effect(model, outcome, "", _NOBODY, **options), outcome="admitted")
    indirect, naive = rows["everyone", "indirect"], rows["by uptake", "indirect"]
    points, times = -100 * indirect.estimate, naive.estimate / (indirect.estimate or math.nan)
    notes = (
        f"Someone left unvaccinated has a risk {points:.1f} points lower because others were vaccinated.",
        '"By uptake" compares those who happened to be vaccinated with those who were not, as a cohort study might.',
        f"It makes that {times:.1f} times as large, since the unvaccinated are younger and fitter.",
    )
    labels = tuple({"people": who, "effect": name} for who, name in rows)
    return Effects(result.sentence.replace(f" among `{among}`", ""), labels, tuple(rows.values()), notes=notes)
