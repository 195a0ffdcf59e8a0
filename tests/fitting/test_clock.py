"""A panel's rates and dwells are recovered when its steps are long, whichever way their stays began."""

import re

import numpy as np
import pytest
from support import SIGMAS

import paribus as pb

START = 's[0] = "a"\n'
MODELS = {
    "after a probability": "s: a -> b with probability 0.5\ns: b -> c at rate <0.8>\ns: b -> d at rate <0.3>",
    "a fast cycle": "s: a -> b at rate <0.5>\ns: b -> a at rate <0.8>",
    "an infection": 's: a -> b at rate <0.6> * (1 - mean(s[t-1] == "b"))\ns: b -> a at rate <0.7>',
    "a dwell after a rate": "s: a -> b at rate <0.6>\ns: b -> a after Weibull(<2>, <2.5>)",
    "dwells from the start": "s: a -> b after 1.3\ns: b -> c after Poisson(<2>, lower=1)\n"
    "s: c -> d after Weibull(<2>, <2>)",
    "a rate before a fixed dwell": "s: a -> b at rate 0.5\ns: b -> a after 2.2\ns: b -> d at rate <0.2>",
    "a rate before a whole dwell": "s: a -> b after Poisson(<2.5>)\ns: a -> d at rate <0.3>",
    "a rate beside a dwell": "s: a -> b with probability 0.7\ns: b -> c after Weibull(<2>, <3>)\n"
    "s: b -> d at rate <0.2>",
}


@pytest.mark.parametrize("kind", MODELS)
def test_the_truth_is_recovered(kind):
    text = START + MODELS[kind]
    numbers = [float(each) for each in re.findall(r"<([\d.]+)>", text)]
    panel = pb.Model(re.sub(r"<([\d.]+)>", r"\1", text)).simulate(n=12_000, steps=8, seed=1, record="s").panel
    found = pb.fit(pb.Model(re.sub(r"<[\d.]+>", "?", text)), panel).coefficients
    assert (abs(found.estimate - numbers) < SIGMAS * found.se).all()
    assert (found.se < 0.02 * np.array(numbers)).all()  # so that half a step's error would show
