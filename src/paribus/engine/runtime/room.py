"""How many rows a batch has where people come and go: at first, and whenever a step finds too few."""

import math

import numpy as np

from ...errors import ModelError
from ...language import PERSON, Domain
from ...limits import MAX_PEOPLE, memory_limit
from ..ir.memory import Column
from ..lowering.roster import DEPARTED
from ..planner.plan import Lives, Plan
from .storage import Storage, memory_needed

__all__ = ["first_rows", "forget_the_unnamed", "lacks_room", "more_rows"]

_GROWTH = 1.25  # free rows cost as much time as any other
_SHARE_OF_MEMORY = 0.3  # growing holds the old rows beside the new


def first_rows(plan: Plan, people: int) -> dict[Domain, int]:
    if not plan.lives:
        return {PERSON: people}
    rows = _whole_words(people * (1.05 if plan.lives.growth else 1))
    return {PERSON: rows, DEPARTED: 2 * rows}


def lacks_room(lives: Lives, storage: Storage) -> bool:
    return any(storage.view(needed).max() > storage.shape.members[domain] for domain, needed in lives.needs.items())


def more_rows(plan: Plan, storage: Storage, step: int) -> dict[Domain, int]:
    """Enough for this step and for many more, unless the population has run away."""
    assert plan.lives
    members, people = dict(storage.shape.members), storage.view(plan.lives.needs[PERSON]).max()
    for domain, needed in plan.lives.needs.items():
        most = min(storage.view(needed).max(), MAX_PEOPLE)
        members[domain] = max(members[domain], _whole_words(most * (2 if domain == DEPARTED else _GROWTH)))
    shape = storage.shape._replace(members=members)
    if shape.rows > MAX_PEOPLE or memory_needed(plan, shape) > _SHARE_OF_MEMORY * memory_limit():
        kept = ", or keep less of each with `people=False` and no `record`" * bool(plan.lives.final or plan.panel)
        raise ModelError(
            f"The population has grown to {people:,.0f} at step {step:,}, which is more than memory can hold.",
            *plan.lives.growth,
            hint=f"Balance those who enter with a `leave`, run fewer steps{kept}.",
        )
    return members


def forget_the_unnamed(plan: Plan, storage: Storage) -> None:
    """Drop those of the departed whom no reference leads to, unless a table of everyone is wanted."""
    lives = plan.lives
    if not lives or lives.final or not lives.departed_who:
        return
    columns = [each for each in plan.resources if isinstance(each, Column)]
    kept = [storage.view(each) for each in columns if each.domain == DEPARTED]
    naming = [each for each in columns if each.names_people]
    for replicate, (count,) in enumerate(storage.view(lives.departed).astype(int)):
        who = storage.view(lives.departed_who)[replicate, :count]
        named, found = np.zeros(count, bool), np.zeros(count, bool)
        for column in naming:
            if column.domain != DEPARTED:
                found |= np.isin(who, storage.view(column)[..., replicate, :])
        while found.any():
            named |= found
            onward = [storage.view(each)[replicate, :count][found] for each in naming if each.domain == DEPARTED]
            found = np.isin(who, onward) & ~named
        for values in kept:
            values[replicate, : named.sum()] = values[replicate, :count][named]
        for total in lives.departed, lives.needs[DEPARTED]:
            storage.view(total)[replicate] -= count - named.sum()


def _whole_words(rows: float) -> int:
    """So that each replicate's sums fall into the same lanes, whatever the number of rows."""
    return 64 * math.ceil(rows / 64)
