"""The generated county holds together, and looks like a county."""

import pandas as pd
import pytest

import paribus as pb
from paribus.populations import county


@pytest.fixture(scope="module")
def people():
    return county(100_000, seed=1)


@pytest.mark.parametrize("n", [1, 2, 3, 7, 1000])
def test_any_size(n):
    for seed in range(10):
        people = county(n, seed=seed)
        assert people.id.tolist() == list(range(n))
        assert people.groupby("household").age.max().min() >= 18


def test_the_columns_and_the_seed(people):
    assert list(people) == [
        "id",
        "age",
        "sex",
        "household",
        "school",
        "workplace",
        "latitude",
        "longitude",
        "group_quarters",
    ]
    fresh = county(500)
    pd.testing.assert_frame_equal(county(500, seed=fresh.attrs["seed"]), fresh)
    assert not county(500, seed=1).equals(county(500, seed=2))


def test_ages_and_households(people):
    assert 0.2 < (people.age < 18).mean() < 0.26
    assert 0.11 < (people.age >= 65).mean() < 0.19
    assert people.age.between(0, 100).all()
    assert 0.48 < (people.sex == "female").mean() < 0.52
    homes = people.groupby("household")
    assert 2.3 < homes.size().mean() < 2.6
    assert (homes[["latitude", "longitude"]].nunique() == 1).all(axis=None)


def test_schools_are_local_and_of_one_stage(people):
    assert people.school.notna().equals(people.age.between(5, 17))
    schools = people.groupby("school")
    assert (schools.age.max() - schools.age.min()).max() <= 5
    assert schools.size().between(200, 1600).all()
    assert schools.latitude.std().median() < people.latitude.std() / 4


def test_most_workplaces_are_small_and_most_workers_are_in_large_ones(people):
    sizes = people.workplace.value_counts()
    assert people.age[people.workplace.notna()].between(18, 80).all()
    assert 0.42 < sizes.sum() / len(people) < 0.55
    assert sizes.median() < 10 < 30 < people.workplace.map(sizes).median()


def test_it_can_lie_on_the_date_line_and_be_simulated():
    people = county(2000, seed=1, centre=(-17, 180))
    assert people.longitude.min() < -179.9 < 179.9 < people.longitude.max()
    model = pb.Model("""
        given household, latitude, longitude, age
        contacts home = Groups(by=household)
        contacts near = Nearby(latitude, longitude, km=0)
        outcome same = count(age >= 0, over=home) == count(age >= 0, over=near)
    """)
    assert model.simulate(population=people).outcomes.same[0] == 1


@pytest.mark.parametrize("options", [{"n": 0}, {"n": 1.5}, {"centre": (95, 0)}, {"seed": -1}])
def test_bad_input(options):
    with pytest.raises(pb.ModelError):
        county(**options)
