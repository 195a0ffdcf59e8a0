"""Rates and dwells at exact times, beside a NumPy simulation that goes from one event to the next."""

from functools import partial

import numpy as np
import pandas as pd

import paribus as pb

from .harness import at_two_sizes

YEARS, DISCOUNT = 40, 0.03
MODEL = pb.Model(f"""
param steps = {YEARS}
state[0] = "well"
state: well -> ill at rate 0.2
state: well -> dead at rate 0.02
state: ill -> well after Weibull(2, 3)
state: ill -> dead at rate 0.1
""")
QUALITY = MODEL + f'outcome qalys = integral((state[t] == "well") + 0.6*(state[t] == "ill"), discount={DISCOUNT})'


def rows():
    for name, jobs in {"`events`, with exact times": events, "`integral`": integral}.items():
        yield from at_two_sizes(f"{name}, {{}} people for {YEARS} steps", 100_000, jobs, budget=1)


def stays_by_hand(n):
    """For each round of stays: whose they are, whether they are ill, their start and stop, and who dies."""
    rng, who, start, is_ill = np.random.default_rng(1), np.arange(n), np.zeros(n), False
    while len(who):
        moves = 3 * rng.weibull(2, len(who)) if is_ill else rng.exponential(1 / 0.2, len(who))
        dies = rng.exponential(1 / (0.1 if is_ill else 0.02), len(who))
        stop = start + np.minimum(moves, dies)
        yield who, is_ill, start, stop, dies < moves
        goes_on = (moves < dies) & (stop < YEARS)
        who, start, is_ill = who[goes_on], stop[goes_on], not is_ill


def events(n):
    def by_hand():
        rounds = [
            pd.DataFrame({"id": who, "time": stop, "was_ill": is_ill, "dies": dies})[stop <= YEARS]
            for who, is_ill, _, stop, dies in stays_by_hand(n)
        ]
        return pd.concat(rounds).sort_values("id", kind="stable")

    return lambda: MODEL.simulate(n=n, seed=1).events(), by_hand


def integral(n):
    def by_hand():
        total = np.zeros(n)
        for who, is_ill, start, stop, _ in stays_by_hand(n):
            area = (np.exp(-DISCOUNT * start) - np.exp(-DISCOUNT * np.minimum(stop, YEARS))) / DISCOUNT
            total[who] += 0.6 * area if is_ill else area
        return total.mean()

    return partial(QUALITY.simulate, n=n, seed=1), by_hand
