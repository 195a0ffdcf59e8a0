"""What would have happened to observed people: infer their noise, act, and predict."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from operator import call
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..engine.data.setting import Options, Setting
from ..engine.runtime.recording import presented
from ..errors import DataError, ModelError, listing
from ..language import Role
from ..language.rewriting import differing
from ..limits import MAX_REPLICATES, require_memory
from ..model import Model, prepare
from ..progress import Progress
from ..tables import read_table
from ..validation import whole_number
from .evidence import WHAT, Evidence
from .links import channels
from .results import world_words
from .sampling import Sample, Sampler
from .twin_network import TwinNetwork
from .worlds import require_model

__all__ = ["counterfactual", "described"]

_ADDED = "draw", "effective_size"
_PEOPLE_SHOWN = 10


def counterfactual(
    model: Model,
    observed: Any,
    do: str,
    *,
    draws: int = 100,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Each observed row, `draws` times, as it would have been under an intervention.

    The draws have equal weight. Where all that the evidence depends on is observed they are exact, and
    `effective_size` is infinite. Elsewhere they are resampled from weighted samples, and it says how many
    independent ones those were worth. The frame's `attrs` hold a `sentence`, the `seed`, and the variables `observed`.

    Args:
        observed: A table with a row for each person: `given` columns, any `id`, and any of the model's variables.
            One with no column, or a blank cell, is inferred. But if its equation says `missing`, a blank is that.
            A `selected` variable with no column is taken to hold.
        options: `Model.simulate`'s `seed`, `params`, `contacts`, `inputs` and `threads`.

    >>> model = Model("dose ~ Bernoulli(0.5)\\nscore ~ Normal(10 + 2*dose, 1)")
    >>> counterfactual(model, {"dose": [0, 1], "score": [9.5, 13]}, "dose = 1", draws=1, seed=1)
       id  draw  dose  score  effective_size
    0   0     0     1   11.5             inf
    1   1     0     1   13.0             inf
    """
    draws = whole_number("draws", draws, 1, MAX_REPLICATES)
    require_model(model)
    models = [model, model.do(do)]
    names = [each.name for each in model.system.visible if each.role != Role.PARAM]
    _require_static(models, names, options)
    table = read_table(observed, WHAT, ["id", *names])
    if not len(table):
        raise DataError(f"The {WHAT} has no rows.", hint="Give it a row for each person.")
    prepared, setting = prepare(models, options | {"population": table})
    if setting.params_vary:
        raise ModelError("A counterfactual takes one value for each parameter.", hint="Call it once for each set.")
    require_memory(16.0 * (len(names) + 3) * draws * len(table), "The result", "Ask for fewer `draws`, or rows.")
    factual, other = (each.typed(setting) for each in prepared)
    evidence = Evidence(table, factual, setting)
    sampler = Sampler(TwinNetwork(factual, other, evidence.types), evidence, names, draws)
    result = _drawn(sampler, names, draws, setting, progress)
    sentence = f"Each person as they would have been {world_words(do)}, given their {listing(evidence.columns)}"
    reaches_others = bool(channels(other, differing(other, factual), names))
    sentence += "; other people changed too" * reaches_others + "."
    result.attrs = {"sentence": sentence, "seed": setting.seed, "observed": list(evidence.columns)}
    return result


def _drawn(sampler: Sampler, names: list[str], draws: int, setting: Setting, progress: Progress | None) -> pd.DataFrame:
    """The frame, in which each row's draws lie together. Threads take a piece of the rows each, and then a column."""
    pieces, people = list(sampler.pieces()), setting.people
    columns, sizes = [np.empty((people, draws), each.column.dtype) for each in sampler.outputs], np.empty(people)

    def fill(rows: np.ndarray, sample: Sample) -> int:
        drawn, sizes[rows] = sample(rows, max(1, setting.threads // len(pieces)))
        place = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows  # a slice is much faster
        for column, each in zip(columns, drawn, strict=True):
            column[place] = each.T
        return len(rows)

    makers: dict[str, Callable[[], Any]] = {
        "id": lambda: setting.population.ids.repeat(draws).array,
        "draw": lambda: np.tile(np.arange(draws), people),
        **{x: partial(presented, y.ravel(), z) for x, y, z in zip(names, columns, sampler.outputs, strict=True)},
        "effective_size": lambda: sizes.repeat(draws),
    }
    with ThreadPoolExecutor(setting.threads) as pool:
        for done in accumulate(pool.map(lambda piece: fill(*piece), pieces)):
            if progress:
                progress(done / people)
        return pd.DataFrame(dict(zip(makers, pool.map(call, makers.values()), strict=True)), copy=False)


def described(result: pd.DataFrame) -> str:
    """The result of `counterfactual` in brief: the first people's means over their draws, and everyone's."""
    draws, about = int(result["draw"].max()) + 1, result.attrs
    names = [name for name in result.columns if name not in ("id", *_ADDED)]
    numbers = pd.get_dummies(result[names]).astype(float)
    first = slice(_PEOPLE_SHOWN * draws)
    means = numbers[first].groupby(result["id"][first].astype(str), sort=False).mean()
    means = pd.concat([means, numbers.mean().to_frame("everyone").T])
    least = result["effective_size"].min()
    return "\n".join(
        [
            f"{about['sentence']} The means over their draws:",
            means.to_string(float_format="{:.4g}".format, max_cols=16),
            "The draws are exact." if np.isinf(least) else f"The least effective sample size is {least:,.0f}.",
            f"{draws:,} draws of each of {len(result) // draws:,} people, seed {about['seed']}",
        ]
    )


def _require_static(models: list[Model], names: list[str], options: Options) -> None:
    for system in (each.system for each in models):
        if varying := [each for each in system.visible if each.role == Role.VARYING]:
            hint = "Write a variable for each time, or use `individuals` for simulated people."
            raise ModelError("Counterfactuals need a model that does not vary in time.", varying[0].span, hint=hint)
    if unused := [name for name in ("n", "population", "replicates", "steps") if options.get(name) is not None]:
        hint = "The observed rows are the people, and `draws` says how often each is repeated."
        raise ModelError(f"A counterfactual does not take {listing(unused)}.", hint=hint)
    for name in set(names).intersection(_ADDED):
        raise ModelError(f"The result has a column `{name}` of its own.", hint="Rename the variable.")
