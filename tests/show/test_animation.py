import numpy as np
import pytest
from PIL import Image, ImageSequence

import paribus as pb
from paribus.cli.app import run as command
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


def test_the_top_of_a_crowd_is_a_fair_sample_of_it(tmp_path):
    """Some 250 people show. A share of them misses the truth by 0.2 less than once in a million."""
    model = pb.Model("param risk = 0.2\nx ~ Uniform(0, 1)\ny ~ Uniform(0, 0.02)\nill ~ Bernoulli(risk)")
    model += 'state[t] = "I" if ill else "S"'
    shares = []
    for risk in (0.2, 0.8, 1):
        animate(model.simulate(n=8000, steps=1, seed=1, params={"risk": risk}), tmp_path / "a.png", position="xy")
        shares.append(len(where(tmp_path / "a.png", RED)[0]))
    assert np.divide(shares, shares[-1]) == pytest.approx([0.2, 0.8, 1], abs=0.2)
