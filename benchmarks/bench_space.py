"""Space and the Leeds study, beside hand-written NumPy and SciPy."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

import paribus as pb
from paribus.engine.layers.space import EARTH_RADIUS_KM
from paribus.populations import county
from paribus.studies import leeds

from .harness import Row, best_times

_tree = partial(cKDTree, balanced_tree=False, compact_nodes=False)


def rows():
    for group in (wandering, geography, study):
        yield from group()


def wandering():
    model = pb.example("spatial")
    for n, target, rounds in ((1500, "5x", 20), (100_000, "15x", 3)):
        ours, theirs = best_times(
            lambda n=n: model.simulate(n=n, seed=1).series, partial(wander_by_hand, n), rounds=rounds
        )
        yield Row(f"`spatial`, {n:,} people", ours, theirs, target, against="SciPy")


def geography():
    people = county(30_000, seed=1)
    model = pb.Model("""
        given latitude, longitude
        contacts near = Nearby(latitude, longitude, km=0.25)
        state[0] ~ Categorical(S=0.99, I=0.01)
        state: S -> I with probability 1 - 0.998 ** count(state[t-1] == "I", over=near)
        state: I -> R with probability 0.1
    """)
    ours, theirs = best_times(
        lambda: model.simulate(population=people, steps=100, seed=1).series,
        partial(stay_home_by_hand, people),
        rounds=2,
    )
    yield Row("infection within 250 m, a county of 30,000, 100 steps", ours, theirs, against="SciPy")


def study():
    (once,) = best_times(partial(leeds.run, replicates=1, brief=True, seed=1))
    yield Row("the three Leeds models to their end, with their population", once, target="under 0.5 s")
    (whole,) = best_times(partial(leeds.run, seed=1), rounds=1)
    yield Row("the Leeds study: 30 replicates of eight models", whole)


def epidemic_by_hand(rng, n, chance, exposed):
    """100 steps, in which `exposed(ill, well)` lists a position in `well` for each contact."""
    state = (rng.random(n) < 0.01).astype(np.int8)
    history = []
    for _ in range(100):
        ill, well = np.flatnonzero(state == 1), np.flatnonzero(state == 0)
        hit = well[exposed(ill, well)]
        state[hit[rng.random(len(hit)) < chance]] = 1
        state[ill[rng.random(len(ill)) < 0.1]] = 2
        history.append([np.count_nonzero(state == k) for k in range(3)])
    return history


def wander_by_hand(n):
    rng, side = np.random.default_rng(1), n**0.5
    places = rng.uniform(0, side, (n, 2))

    def exposed(ill, well):
        angle = rng.uniform(0, 2 * np.pi, n)
        np.add(places, np.c_[np.cos(angle), np.sin(angle)], out=places)
        np.remainder(places, side, out=places)
        sources, targets = (_tree(places[each], boxsize=side) for each in (ill, well))
        return sources.sparse_distance_matrix(targets, 1, output_type="ndarray")["j"]

    return epidemic_by_hand(rng, n, 0.1, exposed)


def stay_home_by_hand(people):
    north, east = np.radians(people[["latitude", "longitude"]].to_numpy().T)
    places = EARTH_RADIUS_KM * np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]

    def exposed(ill, well):
        return _tree(places[ill]).sparse_distance_matrix(_tree(places[well]), 0.25, output_type="ndarray")["j"]

    return epidemic_by_hand(np.random.default_rng(1), len(people), 0.002, exposed)
