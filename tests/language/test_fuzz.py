"""Damaged copies of the example models and of interventions: only our own errors come out."""

import random
import re
from contextlib import suppress

import pytest

import paribus as pb
from paribus.examples import example_text

words = str.split
MODELS = "adverse_events bmi cluster_trial life_course opioid ring rollout school_flu sick_sicker sir spatial vaccine"
INTERVENTIONS = """
vaccinated = 1 where age >= 65
vaccinated ~ Bernoulli(0.7, per=home)
age = age - 2 where rank(-age) <= 3
risk[t] = risk / 2 where t >= 2 and prevalence[t-1] > 0.05
work_rate = 0 where duration(state[t-1]) > 1
contacts work = None where t >= 2
contacts home = Groups(by=comorbid, among=age > 18) where ever(state[t-1] == "I")
state: S -> I with probability 0.2 where vaccinated
state: I -> Categorical(H=0.5, R=0.5) after Gamma(2, 1)
state[t] = "R" where t == 2 and state[t] == "S"
state[0] = "I" where id < 3
force[t] = force[t] + mean(self.age - age, over=work[t-1], default=0)
deaths = deaths + total(shedding[t])
force[t] = lag(force[t], age > 9, before=0) where ever(shedding[t-1] > 0, last=2)
""".strip().splitlines()
WORDS = words("""
( ) [ ] { } , : . ? = == ~ -> - + * / ** ^ % < <- <= " ' # \u2212 \u201c \u00b2 \0 0 1 -1 0.5 2 1e308 1e-320 1e18
and or not if else in True None missing where when after do param given outcome contacts latent selected
t id n steps dt pi self edge.weight population replicate [t] [0] [t-1] [t-3] "S" "" () (1,2) {1:1} per= over= among=
2020-03-23 2020-02-30 date weekday day_of_year start last= before= mean= sd= took(state:S->I)
""")
WRAPPERS = words("""
ever(@) total(@) peak(@) first(@) duration(@) mean(@) count(@) min(@) rank(@) is_missing(@) log(@) round(@,@)
(@==@) (-@) (@**@) (@/0) logistic_fit(@,@) Normal(@,1) Bernoulli(@) Poisson(@) Categorical(a=@,b=1-@)
lag(@,2) lag(@,@,before=@) lag(t,@) total(@,last=3) peak(t,last=@) ever(@,last=@) took(@) Gamma(mean=@,sd=1) (date-@)
""")
OPENERS = words("= ~ rate probability after when")
JOINTS = words("and or not if else in where")
PIECE = re.compile(r'\d+-\d+-\d+|\w+\[[^\]\n]*\]|"[^"\n]*"|[\w.]+|\*\*|->|[<>=!]=|\s+|.')


def value_places(pieces):
    """Those of the pieces that are numbers, levels or reads, on the right of a line that is not a declaration."""
    places, on_right, line = [], False, ""
    for at, (piece, following) in enumerate(zip(pieces, [*pieces[1:], ""], strict=True)):
        is_value = (piece[:1].isalnum() or piece[:1] == '"') and following not in ("(", "=") and piece not in JOINTS
        places += [at] * (on_right and is_value and not line.startswith("param"))
        line, on_right = ("", False) if "\n" in piece else (line + piece, on_right or piece in OPENERS)
    return places


def damaged(text, others, rng):
    """A text after a few edits, most of which keep it well formed, so that they reach the checker and the engine."""
    pieces = PIECE.findall(re.sub("#.*", "", text))
    theirs = PIECE.findall(re.sub("#.*", "", others))
    values = [theirs[at] for at in value_places(theirs)] or ["1"]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if (places := value_places(pieces)) and rng.random() < 0.8:
            old, new = pieces[at := rng.choice(places)], rng.choice(values)
            choice = f"({old} if {new} else {rng.choice([*values[:9], 'missing'])})"
            pieces[at] = rng.choice([new, choice, *(rng.choice(WRAPPERS).replace("@", old) for _ in range(2))])
        else:
            old = pieces[at := rng.choice([i for i, each in enumerate(pieces) if each.strip()] or [0])]
            pieces[at] = rng.choice([rng.choice(values), rng.choice(WORDS), "", f"{old} {rng.choice(WORDS)}"])
    lines = "".join(pieces).split("\n")
    if rng.random() < 0.15:
        lines[rng.randrange(len(lines))] = rng.choice(["", "do " + rng.choice(lines), rng.choice(lines)])
    return "\n".join(lines)


def runs(make):
    """Whether the model loads and runs. Whatever loads also prints, parses back and has a graph."""
    try:
        model = make()
        assert pb.Model(model.equations()).system.variables.keys() >= {each.name for each in model.system.visible}
        assert pb.Model(str(model)) == model
        model._repr_latex_()
        with suppress(pb.ModelError):
            model.unroll(1)
        model.simulate(n=12, steps=3, seed=1)
    except (pb.ModelError, pb.DataError) as error:
        assert str(error).startswith(error.message)  # noqa: PT017
        assert all(0 <= span.start <= len(span.source.text) for span in error.spans)  # noqa: PT017
        return False
    return True


@pytest.mark.parametrize("name", MODELS.split())
def test_damaged_models(name):
    text, rng = example_text(name), random.Random(name)
    ran = [runs(lambda: pb.Model(damaged(text, text, rng))) for _ in range(40)]
    assert not all(ran)


DATED = """
param start = 2020-02-28
param lockdown = 2020-03-01 ~ Uniform(2020-02-20, 2020-03-10)
param delay = 1
state[0] ~ Categorical(S=0.7, I=0.3)
state: S -> I at rate (0.2 if date >= lockdown or weekday == "Sun" else 1) * lag(cases[t], delay, before=1)
state: S, I -> D after LogNormal(mean=2 + day_of_year/100, sd=1)
cases[t] = total(count(took(state: S -> I)), last=delay + 1)
outcome recent = ever(took(state: S, I -> D), last=2) and t < 2020-04-01
"""


def test_a_damaged_model_with_dates_lags_and_windows():
    rng = random.Random(1)
    ran = [runs(lambda: pb.Model(damaged(DATED, DATED, rng))) for _ in range(150)]
    assert runs(lambda: pb.Model(DATED))
    assert 0 < sum(ran) < len(ran)


def test_damaged_interventions():
    model, rng = pb.example("vaccine"), random.Random(1)

    def intervened():
        first = model.do(rng.choice(INTERVENTIONS))
        return first.do(damaged(rng.choice(INTERVENTIONS), str(model), rng))

    ran = [runs(intervened) for _ in range(150)]
    assert 0 < sum(ran) < len(ran)


def test_any_words_in_any_order():
    rng = random.Random(1)
    for _ in range(3000):
        text = rng.choice(["", "x = ", "x[t] ~ ", "x: "]) + " ".join(
            rng.choices([*WORDS, "x", "\n"], k=rng.randrange(7))
        )
        with suppress(pb.ModelError):
            assert pb.Model(text).system.variables
