"""`Nearby` against brute force, and the laws of its bits."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.engine.layers.space import EARTH_RADIUS_KM

AGGREGATES = """
given x, y, v, ill
n_ill = count(ill, over=near)
any_ill = any(ill, over=near)
v_sum = sum(v, over=near)
v_mean = mean(v, over=near)
v_min = min(v, over=near, among=ill)
v_max = max(v, over=near, default=-9)
v_gaps = sum(v - self.v, over=near, among=v > self.v)
"""


def people_at(x, y, seed=0):
    rng = np.random.default_rng(seed)
    v = rng.normal(size=len(x)) * 10.0 ** rng.integers(-6, 6, len(x)) * (rng.random(len(x)) < 0.8)
    return pd.DataFrame({"x": x, "y": y, "v": v, "ill": rng.random(len(x)) < 0.3})


def in_reach(x, y, radius, wrap=None):
    squares = 0
    with np.errstate(all="ignore"):
        for axis in map(np.asarray, (x, y)):
            axis = axis % wrap if wrap else axis
            gap = abs(axis[:, None] - axis)
            squares = squares + (np.minimum(gap, wrap - gap) if wrap else gap) ** 2
    return (squares <= (radius * (1 + 1e-11)) ** 2) & ~np.eye(len(x), dtype=bool)


def great_circle_km(latitude, longitude):
    north, east = np.radians(np.asarray(latitude)), np.radians(np.asarray(longitude))
    across = np.cos(north)[:, None] * np.cos(north) * np.sin((east[:, None] - east) / 2) ** 2
    haversine = np.sin((north[:, None] - north) / 2) ** 2 + across
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def assert_aggregates(layer, table, reach):
    got = pb.Model(f"contacts near = {layer}" + AGGREGATES).simulate(population=table, seed=1).people
    v, ill = table.v.to_numpy(), table.ill.to_numpy()
    sums = np.cumsum(np.where(reach, v, 0), axis=1)[:, -1]  # in order of row, so equal to the bit
    with np.errstate(all="ignore"):
        expected = {
            "n_ill": (reach & ill).sum(axis=1),
            "any_ill": (reach & ill).any(axis=1),
            "v_sum": sums,
            "v_gaps": np.cumsum(np.where(reach, np.maximum(v - v[:, None], 0), 0), axis=1)[:, -1],
            "v_mean": sums / reach.sum(axis=1),
            "v_min": np.where((reach & ill).any(axis=1), np.where(reach & ill, v, np.inf).min(axis=1), np.nan),
            "v_max": np.where(reach.any(axis=1), np.where(reach, v, -np.inf).max(axis=1), -9),
        }
    for name, values in expected.items():
        np.testing.assert_array_equal(got[name].to_numpy(float, na_value=np.nan), values, err_msg=name)


@pytest.mark.parametrize("wrap", [None, 10, 4.05, 3, 0.7])
@pytest.mark.parametrize("radius", [0, 0.3, 1, 2.5, 40])
def test_scattered_people(radius, wrap):
    x, y = np.random.default_rng(1).uniform(-12, 12, (2, 400))
    x[:20], y[:20] = x[20:40], y[20:40]
    layer = f"Nearby(x, y, radius={radius}{f', wrap={wrap}' if wrap else ''})"
    assert_aggregates(layer, people_at(x, y), in_reach(x, y, radius, wrap))


@pytest.mark.parametrize(("radius", "wrap"), [(1, None), (1, 12), (0.1, 1.2), (5, 60), (1, 12.12), (1, 6.06)])
@pytest.mark.parametrize("spacing", [1, 1.01, 0.2])
def test_people_on_the_edges_of_cells_and_discs(radius, wrap, spacing):
    rng = np.random.default_rng(2)
    points = rng.integers(-7, 8, (2, 600)) * spacing * radius
    x, y = np.nextafter(points, points + rng.integers(-1, 2, points.shape)) * rng.choice([1, 1 + 1e-11], 600)
    layer = f"Nearby(x, y, radius={radius}{f', wrap={wrap}' if wrap else ''})"
    assert_aggregates(layer, people_at(x, y), in_reach(x, y, radius, wrap))


@pytest.mark.parametrize("radius", [1e-12, 1.0, 1e9])
def test_far_flung_clusters(radius):
    rng = np.random.default_rng(3)
    centres = np.array([0, 2.0**40, 2.0**41, 2.02 * 2**40, 1e15, 2.0**53, 1e19, 1e250]) * radius
    centres = np.concatenate([centres, -centres])[rng.integers(16, size=700)]
    x, y = centres + rng.normal(0, 2 * radius, (2, 700))
    x[:3] = np.inf, -np.inf, np.nan
    assert_aggregates(f"Nearby(x, y, radius={radius})", people_at(x, y), in_reach(x, y, radius))


def test_a_tiny_radius_across_the_wrap():
    x, y = np.random.default_rng(4).normal(0, 3e-9, (2, 300))
    assert_aggregates("Nearby(x, y, radius=1e-9, wrap=1000)", people_at(x, y), in_reach(x, y, 1e-9, 1000))


def test_only_those_among_take_part():
    x, y = np.random.default_rng(5).uniform(0, 8, (2, 300))
    reach = in_reach(x, y, 1) & (x > y) & (x > y)[:, None]
    assert_aggregates("Nearby(x, y, radius=1, among=x > y)", people_at(x, y), reach)


def test_a_missing_value_reaches_only_its_neighbours():
    table = pd.DataFrame({"x": [0, 1, 5, 6], "y": 0, "v": [np.nan, 1, 2, 3], "ill": True})
    got = pb.Model("contacts near = Nearby(x, y, radius=1)" + AGGREGATES).simulate(population=table).people
    np.testing.assert_array_equal(got.v_sum, [1, np.nan, 3, 2])
    np.testing.assert_array_equal(got.v_max, [1, np.nan, 3, 2])


@pytest.mark.parametrize("km", [2, 300, 9000, 30000])
def test_great_circles_at_the_poles_and_the_date_line(km):
    rng = np.random.default_rng(6)
    places = np.array([[53.8, -1.55], [90, 0], [-90, 0], [0, 180], [0, 90], [-17, -180]])[rng.integers(6, size=600)]
    latitude = np.clip(places[:, 0] + rng.normal(0, km / 100, 600), -90, 90)
    longitude = (places[:, 1] + rng.normal(0, np.where(abs(places[:, 0]) == 90, 500, km / 100)) + 180) % 360 - 180
    reach = (great_circle_km(latitude, longitude) <= km) & ~np.eye(600, dtype=bool)
    assert_aggregates(f"Nearby(x, y, km={km})", people_at(latitude, longitude), reach)


def test_known_distances_and_two_names_for_one_place():
    model = pb.Model("given x, y\nparam km = 0\ncontacts near = Nearby(x, y, km=km)\nk = count(x < 99, over=near)")
    table = pd.DataFrame({"x": [90, 90, 10, 10, 51.5074, 48.8566], "y": [0, 77, 180, -180, -0.1278, 2.3522]})
    counts = [list(model.simulate(population=table, params={"km": km}).people.k) for km in (0, 343, 344)]
    assert counts == [[1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0], [1] * 6]  # London to Paris is 343.6 km


@pytest.mark.parametrize(("column", "value", "word"), [("x", 91, "latitude"), ("y", -180.5, "longitude")])
def test_a_coordinate_out_of_range_names_the_person(column, value, word):
    table = people_at([1.0, 2, np.nan], [1.0, 2, 3]).assign(id=[11, 12, 13])
    table.loc[1, column] = value
    with pytest.raises(pb.ModelError, match=rf"{word} must be .* {value} .*id 12"):
        pb.Model("contacts near = Nearby(x, y, km=2)" + AGGREGATES).simulate(population=table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x, y", "exactly one of"),
        ("x, y, radius=1, km=1", "exactly one of"),
        ("x, y, km=1, wrap=3", "does not go with"),
        ("x, y, radius=-1", "`radius` must be zero or more"),
        ("x, y, km=log(-1)", "`km` must be zero or more, but it is missing"),
        ("x, y, radius=1, wrap=0", "`wrap` must be more than zero"),
        ("x, y, radius=v", "one number for the whole layer"),
        ("x, y, km=v", "one number for the whole layer"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(pb.ModelError, match=message) as error:
        pb.Model(f"contacts near = Nearby({arguments})" + AGGREGATES).simulate(population=people_at([0.0], [0.0]))
    assert error.value.lines == (1,)


WATCHED = """
exposure[t] = count(state[t-1] == "I", over=near)
load[t] = sum(heading[t], over=near) + sum(x[t] - self.x[t], over=near)
"""


def test_each_step_of_moving_people():
    run = (pb.example("spatial") + WATCHED).simulate(n=300, steps=12, seed=1, record=["x", "y", "state", "exposure"])
    steps = [table for _, table in run.panel.groupby("t")]
    for before, now in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        reach = in_reach(now.x, now.y, 1, np.sqrt(300))
        np.testing.assert_array_equal(now.exposure, (reach & (before.state == "I").to_numpy()).sum(axis=1))


@pytest.mark.parametrize(
    "more",
    [
        "",
        'state: R -> S when count(state[t-1] == "S", over=near) > 2',
        'state: R -> S when sum(count(state[t-1] == "I", over=near), over=near) > 2',
        'state: R -> S when mean(count(state[t-1] == "I", over=near)) > 0.3',
        'state: R -> S when count(state[t-1] == "I", over=near[t-1]) > 1',
        'state: R -> S when any(state[t-1] == "I" and x[t] > self.x[t], over=near)',
        'state: R -> S after 1 + count(state[t] == "I", over=near)',
    ],
)
def test_asking_only_those_at_risk_changes_nothing(more):
    model = pb.example("spatial") + more
    alone, watched = (each.simulate(n=500, steps=40, seed=2) for each in (model, model + WATCHED))
    assert alone.series.state_I.max() > 20
    pd.testing.assert_frame_equal(alone.series, watched.series)


def test_threads_batches_and_copies_change_no_bit():
    model, options = pb.example("spatial") + WATCHED, {"n": 11_111, "steps": 3, "seed": 3}
    together = model.simulate(replicates=3, threads=2, people=True, **options).people
    alone = model.simulate(replicates=[1], threads=1, **options).people
    copied = model.start(replicates=[1], **options).advance(2).copy().finish().people
    for table in (together[together.replicate == 1], copied):
        np.testing.assert_array_equal(table[["load", "exposure"]], alone[["load", "exposure"]])


def test_each_replicate_has_its_own_radius():
    x, y = np.random.default_rng(7).uniform(0, 9, (2, 101))
    model = pb.Model("given x, y\nparam r = 1\ncontacts near = Nearby(x, y, radius=r)\nk = count(x < 99, over=near)")
    radii = [2, 0, 0.5]
    got = model.simulate(population=people_at(x, y), params=pd.DataFrame({"r": radii}), people=True).people
    np.testing.assert_array_equal(got.k, np.concatenate([in_reach(x, y, r).sum(axis=1) for r in radii]))


def test_past_neighbours_and_those_who_lie_east():
    more = 'before[t] = count(state[t] == "S", over=near[t-2])\neast[t] = count(x[t] > self.x[t], over=near)'
    recorded = ["x", "y", "state", "before", "east"]
    run = (pb.example("spatial") + more).simulate(n=150, steps=6, seed=1, replicates=2, record=recorded)
    steps = dict(list(run.panel.groupby(["replicate", "t"])))
    for (replicate, t), now in steps.items():
        reach, x = in_reach(now.x, now.y, 1, np.sqrt(150)), now.x.to_numpy()
        np.testing.assert_array_equal(now.east, (reach & (x > x[:, None])).sum(axis=1))
        if t:
            then = steps[replicate, max(t - 2, 0)]
            reach = in_reach(then.x, then.y, 1, np.sqrt(150))
            np.testing.assert_array_equal(now.before, (reach & (now.state == "S").to_numpy()).sum(axis=1))


def test_a_copy_keeps_the_neighbours_of_people_who_stay_put():
    model = pb.Model("""
        x ~ Uniform(0, 10)
        y ~ Uniform(0, 10)
        contacts near = Nearby(x, y, radius=1)
        view[0] ~ Normal(0, 1)
        view[t] = view[t-1] + mean(view[t-1] - self.view[t-1], over=near, default=0) / 2
    """)
    options = {"n": 200, "steps": 3, "seed": 1}
    start = model.start(**options)
    view, reach = start.people.view.to_numpy(), in_reach(start.people.x, start.people.y, 1)
    for _ in range(3):
        view = view + (reach * (view - view[:, None])).sum(axis=1) / np.maximum(reach.sum(axis=1), 1) / 2
    np.testing.assert_allclose(start.advance(1).copy().finish().people.view, view, atol=1e-12)
