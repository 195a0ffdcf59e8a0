import numpy as np
import pytest
from generated import Generator, networks, population
from PIL import Image, ImageSequence

import paribus as pb
from paribus import snapshots
from paribus.cli.app import run as command
from paribus.language import Role
from paribus.model import prepare
from paribus.reports import animate

RED, MARKED = (196, 40, 27), (124, 198, 242)
WALK = """
x[t] = t if id == 0 else 4
y = 4 * id
contacts near = Nearby(x[t], y, radius=1)
state[t] = "I" if id == 0 else "R" if any(True, over=near) else "S"
"""


def where(path, colour):
    """In each frame, the columns of the pixels above the key that have a colour."""
    with Image.open(path) as file:
        frames = [np.asarray(each.convert("RGB"))[:-50] for each in ImageSequence.Iterator(file)]
    return [np.nonzero((each == colour).all(axis=2))[1] for each in frames]


@pytest.mark.parametrize("ending", ["gif", "webp", "png"])
def test_a_person_walks_across_the_map(tmp_path, ending):
    animate(pb.Model(WALK).simulate(n=2, steps=4, seed=1), tmp_path / f"walk.{ending}")
    places = np.array([each.mean() for each in where(tmp_path / f"walk.{ending}", RED)])
    assert len(places) == 5
    assert len(where(tmp_path / f"walk.{ending}", (255, 255, 255))[0])  # the susceptible stay white
    assert np.diff(places) == pytest.approx(np.full(4, 100), abs=10)


def test_the_command_marks_whoever_differs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.model").write_text('state[0] = "S"\nstate: S -> I after 3')
    line = ["animate", "m.model", "--n", "9", "--steps", "4", "--do", "state: S -> I after 2", "--out", "a.gif"]
    assert command(line) == 0
    assert [bool(len(each)) for each in where("a.gif", MARKED)] == [False, False, True, False, False]


def test_mistakes(tmp_path):
    run, other = (pb.Model(WALK).simulate(n=2, steps=2, seed=seed) for seed in (1, 2))
    for arguments, options, words in [
        ((run, "a.mp4"), {}, ".gif"),
        (([run, other], "a.gif"), {}, "same people"),
        ((run, "a.gif"), {"colour": "stat"}, "Did you mean `state`"),
        ((run, "a.gif"), {"fps": 0}, "fps"),
        ((pb.example("bmi").simulate(n=5), "a.gif"), {}, "needs steps"),
    ]:
        with pytest.raises(pb.ParibusError, match=words):
            animate(arguments[0], tmp_path / arguments[1], **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(12))
def test_snapshots_are_the_panel_at_its_rows_and_steps(seed):
    people = population(9)
    options = {"population": people, "contacts": networks(people), "steps": 11, "seed": seed}
    (model,), setting = prepare([pb.Model(Generator(seed).text)], options)
    own = [each for each in model.typed(setting).visible if each.type.personal]
    names, last = ([e.name for e in own if (e.role == Role.OUTCOME) == final] for final in (False, True))
    rows, steps = np.array([0, 3, 8]), snapshots.spaced(12, 5)
    taken, run = snapshots.take(model, setting, names, rows, steps, last), model.simulate(record=names, **options)

    def numbers(column):
        column = column.cat.codes.replace(-1, np.nan) if column.dtype == "category" else column
        return column.to_numpy(float, na_value=np.nan)

    for name in names:
        expected = numbers(run.panel[name]).reshape(9, 12)[rows][:, steps].T
        np.testing.assert_array_equal(np.broadcast_to(taken[name].values, expected.shape), expected, name)
    for name in last:
        np.testing.assert_array_equal(taken[f"({name})"].values[0], numbers(run.people[name])[rows], name)


def test_a_level_has_one_code_in_both_worlds():
    first, second = (
        snapshots.Reel(np.array([[0, 1, np.nan]]), ("S", "I")),
        snapshots.Reel(np.array([[0, 1, 2.0]]), ("V", "I", "S")),
    )
    painted = snapshots.painted([first, second])
    assert painted.levels == ["S", "I", "V"]
    assert [each.tolist() for each in painted.codes] == [[[0, 1, snapshots.MISSING]], [[2, 1, 0]]]


@pytest.mark.parametrize("draw", ["normal", "poisson", "geometric"])
def test_every_number_lies_in_the_range_that_its_key_names(draw):
    values = getattr(np.random.default_rng(1), draw)(0.7, size=(3, 4000)).astype(float)
    (codes,), levels, _ = snapshots.painted([snapshots.Reel(values, None)])
    assert len(np.unique(codes)) == len(levels) > 2
    for code, level in enumerate(levels):
        ends = [float(word) for word in level.split() if word[-1].isdigit()]
        low, high = [-np.inf] * level.startswith("under") + ends + [np.inf] * level.endswith("more")
        assert low <= values[codes == code].min() <= values[codes == code].max() < high
