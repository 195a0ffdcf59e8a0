import numpy as np
import pytest
from generated import Generator, networks, population

import paribus as pb
from paribus.language import PERSON, Kind, Role, Type
from paribus.model import prepare
from paribus.plots.looks import looks
from paribus.snapshots.colouring import ABSENT, colouring
from paribus.snapshots.comparing import Difference, differences
from paribus.snapshots.taking import Values, everyone_in, spaced, take

HERE = [np.ones((1, 1), bool)] * 2


def values(*numbers, kind=Kind.REAL, levels=()):
    return Values(np.array([numbers], float), Type(Kind.CATEGORY if levels else kind, levels=tuple(levels)))


@pytest.mark.parametrize("seed", range(12))
def test_snapshots_are_the_panel_at_its_people_and_steps(seed):
    people = population(9)
    options = {"population": people, "contacts": networks(people), "steps": 11, "seed": seed}
    (model,), setting = prepare([pb.Model(Generator(seed).text)], options)
    own = [each for each in model.typed(setting).visible if each.type.domain == PERSON]
    names, last = ([e.name for e in own if (e.role == Role.OUTCOME) == final] for final in (False, True))
    rows, steps = [8, 0, 3], spaced(12, 5)
    who = np.array(rows, float)
    taken, run = take(model, setting, names, who, steps, last), model.simulate(record=names, **options)

    def numbers(column):
        column = column.cat.codes.replace(-1, np.nan) if column.dtype == "category" else column
        return column.to_numpy(float, na_value=np.nan)

    for name in names:
        expected = numbers(run.panel[name]).reshape(9, 12)[rows][:, steps].T
        np.testing.assert_array_equal(np.broadcast_to(taken.values[name].array, expected.shape), expected, name)
    for name in last:
        np.testing.assert_array_equal(taken.last_of(name, who)[0].array[0], numbers(run.people[name])[rows], name)


@pytest.mark.parametrize("frames", [41, 6])
def test_where_rows_are_used_again_each_person_keeps_their_own_values(frames):
    model = pb.Model("""
        luck ~ Uniform(0, 1)
        age[0] = 3
        age[birth] = 0
        age[t] = age[t-1] + 1
        growth[t] = age[t] - age[t-1] + luck
        birth at rate 0.25
        leave at rate 0.17
        outcome oldest = peak(age[t])
    """)
    options = {"population": {"id": [*"abcdefghijklmnopqrst"]}, "steps": 40, "seed": 1}
    (prepared,), setting = prepare([model], options)
    names, steps, everyone = ["luck", "age", "growth"], spaced(41, frames), everyone_in(prepared, setting)
    taken, run = (
        take(prepared, setting, names, everyone[::2], steps, ["oldest"]),
        model.simulate(record=names, **options),
    )
    ids = setting.population.ids_of(everyone)
    assert list(ids) == list(run.people["id"])
    assert len(ids) > 2 * run.panel["t"].value_counts().max() > 100
    for name in names:
        expected = run.panel.pivot(index="t", columns="id", values=name).loc[steps, ids[::2]]
        np.testing.assert_array_equal(np.where(taken.present, taken.values[name].array, np.nan), expected, name)
    np.testing.assert_array_equal(taken.last_of("oldest", everyone[::2])[0].array[0], run.people["oldest"][::2])


def test_a_level_has_one_code_in_both_worlds():
    worlds = [values(0, 1, np.nan, 0, levels="SI"), values(0, 1, 2, 0, levels="VIS")]
    codes, key = colouring(worlds, [HERE[0], np.array([[True, True, True, False]])])
    assert [name for name, _ in key] == ["S", "I", "V", "missing"]
    assert [each.tolist() for each in codes] == [[[0, 1, 3, 0]], [[2, 1, 0, ABSENT]]]


def test_values_are_compared_and_not_their_colours():
    same, lower, higher, other, alone = Difference
    first, second = values(0.1 * 3, 1, 5, np.nan, np.nan, np.inf, 1), values(0.3, 1.001, 4, 2, np.nan, np.inf, 1)
    present = [HERE[0], np.arange(7)[None] < 6]
    assert differences([first, second], present).tolist() == [[same, lower, higher, other, same, same, alone]]
    many = [f"level {i}" for i in range(40)]
    assert differences([values(30, 31, levels=many), values(9, 7, levels=many[::-1])], HERE).tolist() == [[same, other]]
    assert not differences([values(0, 1, kind=Kind.TRUTH), values(0, 1, kind=Kind.BINARY)], HERE).any()


@pytest.mark.parametrize(
    "numbers",
    [
        *(getattr(np.random.default_rng(1), draw)(0.7, size=4000) for draw in ("normal", "poisson", "geometric")),
        12007100 + np.arange(40),
        1930 + np.arange(40) / 2,
        40 + np.arange(50) * 1e-9,
    ],
    ids=range(6),
)
def test_every_number_lies_in_the_range_that_its_key_names(numbers):
    (codes,), key = colouring([values(*numbers)], HERE[:1])
    assert len(np.unique(codes)) == len(key) > 2
    for code, (label, _) in enumerate(key):
        ends = [float(word) for word in label.split() if word[-1].isdigit()]
        low, high = [-np.inf] * label.startswith("under") + ends + [np.inf] * label.endswith("more")
        assert low <= numbers[codes[0] == code].min() <= numbers[codes[0] == code].max() < high


@pytest.mark.parametrize("named", [[], [*"SEIRD"]])
def test_no_two_of_24_levels_differ_by_hue_alone(named):
    levels = [*named, *map(str, range(24 - len(named)))]
    assert len({(look.marker, look.fill == "#FFFFFF") for look in looks(levels)}) == 24
