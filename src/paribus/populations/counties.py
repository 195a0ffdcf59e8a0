"""A made-up county, in round figures like those of the United States, so that examples need no download."""

import math

import numpy as np
import pandas as pd

from ..engine.layers.space import EARTH_RADIUS_KM
from ..errors import ModelError
from ..limits import MAX_PEOPLE, require_memory
from ..validation import seed_or_fresh, whole_number

__all__ = ["SEXES", "county"]

SEXES = ("female", "male")

_HOUSEHOLD_SIZES = (0.28, 0.35, 0.15, 0.125, 0.06, 0.023, 0.012)  # shares with 1, 2, ... members
_SCHOOLS = ((5, 10, 450), (11, 13, 600), (14, 17, 1000))  # youngest, oldest, and usual number of pupils
_EMPLOYED = ((17, 18, 25, 54, 64, 70, 80), (0, 0.45, 0.8, 0.8, 0.55, 0.15, 0))  # ages, and the shares at work
_LARGEST_WORKPLACE = 5_000
_PEOPLE_PER_KM2 = 600
_PEOPLE_PER_TOWN = 25_000
_COMMUTE_KM = 6.0
_STRIP_KM = 2.0
_BYTES_PER_PERSON = 150


def county(n: int = 100_000, *, seed: int | None = None, centre: tuple[float, float] = (40.0, -80.0)) -> pd.DataFrame:
    """`n` people who live in households, go to schools near home, and commute to workplaces.

    The columns are `id`, `age`, `sex`, `household`, `school`, `workplace`, `latitude`, `longitude` and
    `group_quarters`, as from `read_census`. Missing means none, and nobody here lives in group quarters.
    `attrs["seed"]` names the seed.

    >>> people = county(5_000, seed=1)
    >>> len(people), bool(people.school[people.age.between(5, 17)].notna().all())
    (5000, True)
    """
    n = whole_number("n", n, 1, MAX_PEOPLE)
    seed = seed_or_fresh(seed)
    require_memory(n * _BYTES_PER_PERSON, f"A county of {n:,}", "Ask for fewer people.")
    if len(centre) != 2 or not (abs(centre[0]) <= 80 and abs(centre[1]) <= 180):
        hint = "Give a latitude from -80 to 80 and a longitude from -180 to 180."
        raise ModelError(f"A county cannot have its centre at {centre}.", hint=hint)
    rng = np.random.default_rng(seed)
    sizes = _cut(rng.choice(len(_HOUSEHOLD_SIZES), n // 2 + 100, p=_HOUSEHOLD_SIZES) + 1, n)
    household = np.repeat(np.arange(len(sizes)), sizes)
    homes = _homes(rng, len(sizes), n)
    age, male = _members(rng, sizes, household)
    km_per_degree = math.radians(EARTH_RADIUS_KM)
    latitude = np.clip(centre[0] + homes[1] / km_per_degree, -90, 90)
    longitude = (centre[1] + homes[0] / (km_per_degree * math.cos(math.radians(centre[0]))) + 180) % 360 - 180
    columns = {
        "id": np.arange(n),
        "age": age,
        "sex": pd.Categorical.from_codes(male.astype(np.int8), pd.Index(SEXES)),
        "household": household,
        "school": _or_none(_schools(rng, age)),
        "workplace": _or_none(_workplaces(rng, age, homes, household)),
        "latitude": latitude[household],
        "longitude": longitude[household],
        "group_quarters": _or_none(np.full(n, -1, np.int8)),
    }
    people = pd.DataFrame(columns, copy=False)
    people.attrs["seed"] = seed
    return people


def _homes(rng: np.random.Generator, count: int, people: int) -> np.ndarray:
    """Kilometres east and north: in towns whose sizes follow Zipf's law, or scattered. Neighbours are adjacent."""
    radius = math.sqrt(people / _PEOPLE_PER_KM2 / math.pi)

    def in_disc(size: int) -> np.ndarray:
        distance, angle = radius * np.sqrt(rng.random(size)), rng.uniform(0, 2 * math.pi, size)
        return distance * np.stack([np.cos(angle), np.sin(angle)])

    shares = 1 / np.arange(1, people // _PEOPLE_PER_TOWN + 4)
    shares /= shares.sum()
    towns = 0.8 * in_disc(len(shares))
    towns[:, 0] = 0
    rural = count // 5
    town = np.repeat(np.arange(len(shares)), rng.multinomial(count - rural, shares))
    urban = towns[:, town] + 0.25 * radius * np.sqrt(shares[town]) * rng.standard_normal((2, len(town)))
    homes = np.hstack([urban, in_disc(rural)])
    return homes[:, _tour(homes)]


def _tour(places: np.ndarray) -> np.ndarray:
    """An order that ploughs the map in strips, so that any stretch of it is a neighbourhood."""
    strip = np.floor(places[1] / _STRIP_KM).astype(np.int64)
    return np.argsort(strip * 1e6 + np.where(strip & 1, -places[0], places[0]))


def _members(rng: np.random.Generator, sizes: np.ndarray, household: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ages, and who is male. A household is a head, perhaps a partner, and the head's children."""
    count = len(sizes)
    couple = (sizes > 1) & (rng.random(count) < np.where(sizes == 2, 0.88, 0.8))
    family = sizes > 1 + couple
    head = np.where(family, rng.triangular(21, 38, 66, count), 19 + 77 * rng.beta(1.6, 1.7, count))
    youngest = np.maximum(head - rng.triangular(22, 32, 44, count), rng.uniform(0, 3, count))
    place = np.arange(len(household)) - (np.cumsum(sizes) - sizes)[household]
    male = rng.random(len(household)) < 0.5
    heads, partners = np.flatnonzero(place == 0), np.flatnonzero((place == 1) & couple[household])
    male[partners] = male[partners - 1] ^ (rng.random(len(partners)) < 0.97)
    oldest = np.minimum(youngest + 2.5 * (sizes - 1 - couple), head - 17)
    age = youngest[household] + (oldest - youngest)[household] * rng.random(len(household))
    age[heads] = head
    age[partners] = np.clip(head[couple] + rng.normal(0, 3.5, len(partners)), 18, 99)
    return age.astype(np.int64), male


def _schools(rng: np.random.Generator, age: np.ndarray) -> np.ndarray:
    school = np.full(len(age), -1)
    opened = 0
    for youngest, oldest, usual in _SCHOOLS:
        pupils = np.flatnonzero((youngest <= age) & (age <= oldest))
        weights = rng.uniform(0.6, 1.4, max(1, round(len(pupils) / usual)))
        ends = np.cumsum(weights) / weights.sum() * len(pupils)
        school[pupils] = opened + np.searchsorted(ends, np.arange(len(pupils)), "right")
        opened += len(weights)
    return school


def _workplaces(rng: np.random.Generator, age: np.ndarray, homes: np.ndarray, household: np.ndarray) -> np.ndarray:
    """Most workplaces are small, and most workers are in large ones."""
    workers = np.flatnonzero(rng.random(len(age)) < np.interp(np.arange(age.max() + 1), *_EMPLOYED)[age])
    jobs = homes[:, household[workers]] + _COMMUTE_KM * rng.standard_normal((2, len(workers)))
    largest = min(_LARGEST_WORKPLACE, len(workers) // 10 + 1)
    drawn = np.minimum(np.ceil(rng.lognormal(1.4, 1.6, len(workers) // 4 + 100)), largest).astype(np.int64)
    sizes = _cut(drawn, len(workers))
    workplace = np.full(len(age), -1)
    workplace[workers[_tour(jobs)]] = np.repeat(np.arange(len(sizes)), sizes)
    return workplace


def _cut(sizes: np.ndarray, total: int) -> np.ndarray:
    """As many of the sizes as make up the total, with the last one fitted to it."""
    kept = sizes[:-1][np.cumsum(sizes[:-1]) < total]
    return np.append(kept, total - kept.sum())


def _or_none(numbers: np.ndarray) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(numbers, numbers < 0)
