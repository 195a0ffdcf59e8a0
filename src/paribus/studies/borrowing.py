"""A model whose parameters are borrowed from another population can find an effect where there is none.

The bias is that of Murray and colleagues (2017).
"""

from itertools import product

from ..causal import Effects, effect
from ..errors import ModelError
from ..model import Model
from ..progress import Progress

__all__ = ["POPULATION", "run"]

POPULATION = """\
param frail_share = 0.5
frail ~ Bernoulli(frail_share)
latent frail
treated ~ Bernoulli(0.5)
marker ~ Bernoulli(0.1 + 0.8*frail*(1 - treated))
died ~ Bernoulli(0.1 + 0.6*frail)
"""

_MARKER = {f"marker_{a}": f"mean(marker, among=treated == {a})" for a in (0, 1)}
_RISK = {f"risk_{a}{m}": f"mean(died, among=treated == {a} and marker == {m})" for a, m in product((0, 1), repeat=2)}
_MICROSIMULATION = (
    "".join(f"param {name} = 0\n" for name in _MARKER | _RISK)
    + """\
treated ~ Bernoulli(0.5)
marker ~ Bernoulli(marker_1 if treated else marker_0)
died ~ Bernoulli((risk_11 if marker else risk_10) if treated else (risk_01 if marker else risk_00))
"""
)
_LEAST_PEOPLE = 1_000  # so that every cell of the regression has someone


def run(
    *,
    source: float = 0.5,
    targets: tuple[float, ...] = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9),
    n: int = 20_000,
    replicates: int = 100,
    seed: int = 1,
    progress: Progress | None = None,
) -> Effects:
    """The false effect that comes of borrowing a regression from another population.

    Args:
        source: The share of people who are frail, where the risks of death are estimated.
        targets: The same share in each population that the microsimulation is about.
        n: The number of people in each sample.
        replicates: How many times the samples are drawn, and the microsimulation built and run.
        seed: Fixes all noise.
    """
    if n < _LEAST_PEOPLE or not targets:
        raise ModelError(f"This study needs a target, and at least {_LEAST_PEOPLE:,} people.")
    sample = Model(POPULATION + "".join(f"outcome {name} = {text}\n" for name, text in (_MARKER | _RISK).items()))
    borrowed = sample.simulate(
        n=n, replicates=range(replicates, 2 * replicates), params={"frail_share": source}, seed=seed
    )
    microsimulation, rows = Model(_MICROSIMULATION), {}
    for done, share in enumerate(targets, 1):
        numbers = range(2 * replicates, 3 * replicates)
        own = sample.simulate(n=n, replicates=numbers, params={"frail_share": share}, seed=seed).outcomes
        for label, risks in ("borrowed", borrowed.outcomes), ("own", own):
            params = own[list(_MARKER)].join(risks[list(_RISK)])
            rows[label, share] = effect(
                microsimulation, "died", "treated = 1", "treated = 0", params=params, n=n, seed=seed
            )
        if progress:
            progress(done / len(targets))
    sentence = (
        "The mean of `died` with everyone treated against nobody, in a microsimulation whose risks of death are "
        f"its own population's or are borrowed from one that is {source:.0%} frail."
    )
    notes = ("The true effect is 0: treatment only hides a marker of frailty.",)
    keys = sorted(rows)
    labels = tuple({"risks": label, "share frail": share} for label, share in keys)
    return Effects(sentence, labels, tuple(rows[key] for key in keys), "share frail", notes)
