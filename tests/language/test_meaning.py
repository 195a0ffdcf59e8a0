"""What small models mean, worked out by hand."""

import pandas as pd
import pytest

import paribus as pb

PEOPLE = {"age": [10, 40, 70], "x": [1, None, 0], "house": ["a", "a", None], "ignored": [1, 2, 3]}
BASE = "given age, x, house\ncontacts home = Groups(by=house)\n"
_ = None


def cells(column):
    return [None if pd.isna(each) else each for each in column]


def paths(model, name="y", steps=3):
    """Each person's values over time."""
    panel = model.simulate(population=PEOPLE, steps=steps, record=name, seed=1).panel
    return [cells(own[name]) for __, own in panel.groupby("id")]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("y = x * 0", [0, _, 0]),
        ("y = x ** 0", [1, _, 1]),
        ("y = 1 ** x", [1, _, 1]),
        ("y = x == x", [True, _, True]),
        ("y = x not in (1, 2)", [False, _, True]),
        ("y = not x", [False, _, True]),
        ("y = x and False", [False] * 3),
        ("y = x and True", [True, _, False]),
        ("y = x or True", [True] * 3),
        ("y = x or False", [True, _, False]),
        ("y = clip(x, 2, 3)", [2, _, 2]),
        ("y = 5 if is_missing(x) else x", [1, 5, 0]),
        ('y = house != "a"', [False, False, _]),
        ('y = "old" if age > 65 else missing if age > 18 else "young"', ["young", _, "old"]),
        ("y ~ Bernoulli(x) if not is_missing(x) else missing", [1, _, 0]),
        ("y ~ Bernoulli(1) if age < 18 else Normal(age, 0)", [1, 40, 70]),
        ("y = age - mean(age)", [-30, 0, 30]),
        ("y = age - min(age, among=x == 0)", [-60, -30, 0]),
        ("y = count(age > 18, over=home)", [1, 0, 0]),
        ("y = any(age > self.age, over=home)", [True, False, False]),
        ("y = mean(age, over=home, default=age)", [40, 10, 70]),
        ("y = sum(age, per=home, among=age > 18)", [40, 40, 0]),
        ("y = rank(-age) <= 2", [False, True, True]),
    ],
)
def test_values_and_missing_values(lines, expected):
    assert cells(pb.Model(BASE + lines).simulate(population=PEOPLE).people.y) == expected


def test_a_variable_is_per_person_only_if_it_reads_a_person():
    model = pb.Model(BASE + "a[t] = t\nb[t] = mean(age) + t\nc[t] = age + t\noutcome d = b[t]\noutcome e = c[t]")
    run = model.simulate(population=PEOPLE, steps=2)
    assert list(run.people) == ["id", "age", "x", "house", "c", "e"]
    assert run.series.to_dict("list") == {"replicate": [0] * 3, "t": [0, 1, 2], "a": [0, 1, 2], "b": [40, 41, 42]}
    assert run.outcomes.to_dict("list") == {"replicate": [0], "d": [42], "e": [42]}
    assert model.do("c[t] = 1").simulate(population=PEOPLE, steps=2).people.c.tolist() == [1, 1, 1]


def test_a_missing_outcome_makes_its_mean_missing_and_stops_effect():
    model = pb.Model(BASE + "outcome y = x + age")
    assert cells(model.simulate(population=PEOPLE).outcomes.y) == [_]
    with pytest.raises(pb.ModelError, match="missing"):
        pb.effect(model, "y", "age = 1", population=PEOPLE, replicates=2)


def test_per_shares_a_draw():
    lines = (
        'a[t] ~ Normal(0, 1, per=population) if age else 0\nb ~ Normal(0, 1, per=home) if age < 50 else 0\ns[0] = "A"'
    )
    model = pb.Model(BASE + lines + "\ns: A -> B after 2\nc[t] ~ Normal(0, 1, per=episode(s))")
    a, b, c = (paths(model, name) for name in "abc")
    assert a[0] == a[1] == a[2]
    assert len(set(a[0])) == 4
    assert b[0] == b[1] != b[2]
    assert c[0][0] == c[0][1] != c[0][2] == c[0][3] != c[1][3]


WAVE = "w[t] = 3 if t == 0 else 5 if t < 3 else 1\n"  # 3, 5, 5, 1, 1


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("y[t] = w[t] - w[0]", [0, 2, 2, -2, -2]),
        ("y[t] = w[t-1]", [_, 3, 5, 5, 1]),
        ("y[t] = v[t]\nv[t] = w[t-1]", [_, 3, 5, 5, 1]),
        ("y[0] = 0\ny[t] = w[t-3]", [0, 3, 3, 3, 5]),
        ("y[0] = 1\ny[t] = y[t-1] + y[t-2]", [1, 2, 3, 5, 8]),
        ("y[t] = ever(w[t] == 5)", [False, True, True, True, True]),
        ("y[t] = total(w[t])", [3, 8, 13, 14, 15]),
        ("y[t] = total(w[t] - w[t-1])", [0, 2, 2, -2, -2]),
        ("y[t] = total(total(w[t]))", [3, 11, 24, 38, 53]),
        ("y[t] = peak(-w[t])", [-3, -3, -3, -1, -1]),
        ("y[t] = peak(w[t-2])", [_, _, 3, 5, 5]),
        ("y[t] = first(w[t] == 1)", [_, _, _, 3, 3]),
        ("y[t] = duration(w[t])", [0, 0, 1, 0, 1]),
        ("y[t] = duration(w[t] > 2)", [0, 1, 2, 0, 1]),
        ('y[0] = "A"\ny: A -> B after w[t]', [*"AAABB"]),  # read on entry
        ('y[0] = "A"\ny: A -> Categorical(B=w[t] == 5, C=w[t] != 5) after 2', [*"AABBB"]),  # read on exit
        ('y[0] = "A"\ny: A -> B when w[t] == 1\ny: B -> A when True', [*"AAABA"]),
        ('y[0] = "A"\ny: A -> B when duration(y[t-1]) >= 1', [*"AABBB"]),
        ('y[0] = "A"\ny: A -> A after 2\ny: A -> B after 3', [*"AAAAA"]),
        ('y[0] = "A"\ny: A -> B at rate 1/0 if t == 2 else 0', [*"AABBB"]),
        ('y[0] = "A"\ny: A -> B after 1/0\ny: B -> A with probability missing', [*"AAAAA"]),
        ('y[0] = "A"\ny: A -> Categorical({"per": 1}) after 1', ["A", *["per"] * 4]),
        ('y[0] = "stage 1"\ny: "stage 1" -> "stage 2" after 1', ["stage 1", *["stage 2"] * 4]),
    ],
)
def test_time_summaries_and_transitions(lines, expected):
    assert paths(pb.Model(BASE + WAVE + lines), steps=4)[0] == expected


WORLD = f"""{BASE}
param p = 1
twice = 2 * p
drawn ~ Normal(p, 0)
treated ~ Bernoulli(0)
weight[0] = age
weight[t] = weight[t-1] + p
gain[t] = weight[t] - weight[t-1]
others[t] = count(True, over=home)
s[0] = "S"
s: S -> I after 1
s: I -> R after 2
outcome sum_gain = total(gain[t])
"""


@pytest.mark.parametrize(
    ("intervention", "read", "youngest", "oldest"),
    [
        ("treated = 1", "treated", [1] * 4, [1] * 4),
        ("treated ~ Bernoulli(age > 65)", "treated", [0] * 4, [1] * 4),
        ("treated = 1 where age >= 65", "treated", [0] * 4, [1] * 4),
        ("treated[t] = 1 where t >= 2 and age < 65", "treated", [0, 0, 1, 1], [0] * 4),
        ("treated = 1 where weight[t-1] > 70", "treated", [0] * 4, [0, 0, 1, 1]),
        ("age = age - 2", "weight", [8, 9, 10, 11], [68, 69, 70, 71]),
        ("weight[0] = 0 where age > 65", "weight", [10, 11, 12, 13], [0, 1, 2, 3]),
        ("weight[t] = weight[t] - 2", "weight", [8, 7, 6, 5], [68, 67, 66, 65]),
        ("weight[t] = 0", "weight", [0] * 4, [0] * 4),
        ("weight[t] = weight[t-1] * 2", "weight", [10, 20, 40, 80], [70, 140, 280, 560]),
        ("weight[t] = 0 where t == 1", "weight", [10, 0, 1, 2], [70, 0, 1, 2]),
        ("weight[t] = 0\nweight[0] = 5", "weight", [5, 0, 0, 0], [5, 0, 0, 0]),
        ("weight[t] = weight[0]", "weight", [10] * 4, [70] * 4),
        ("weight[t] = weight[0] - 2 where age > 65", "weight", [10, 11, 12, 13], [70, 68, 68, 68]),
        ("weight[t] = weight[0]\nweight[0] = 5", "weight", [5] * 4, [5] * 4),
        ("age[t] = age[0] + t", "age", [10, 11, 12, 13], [70, 71, 72, 73]),
        ("p = 3", "weight", [10, 13, 16, 19], [70, 73, 76, 79]),
        ("p = 0 where t >= 2", "weight", [10, 11, 11, 11], [70, 71, 71, 71]),
        ("p = 0 where t >= 2", "twice", [2, 2, 0, 0], [2, 2, 0, 0]),
        ("p = 0 where t >= 2", "drawn", [1] * 4, [1] * 4),
        ("p = 0 where age > 65", "twice", [2] * 4, [0] * 4),
        ("contacts home = None where t >= 2", "others", [1, 1, 0, 0], [0] * 4),
        ("contacts home = Groups(by=age > 18)", "others", [0] * 4, [1] * 4),
        ("s: I -> R with probability 1", "s", [*"SIRR"], [*"SIRR"]),
        ("s: S -> I with probability 0 where age > 65", "s", [*"SIIR"], [*"SSSS"]),
        ('s[t] = "R" where t == 2 and s[t] == "I" and age > 65', "s", [*"SIIR"], [*"SIRR"]),
        ('s[t] = "I" where t == 2', "s", [*"SIIR"], [*"SIIR"]),  # no change, so no new episode
        ('s[t] = "I" where t == 0', "s", [*"IIRR"], [*"IIRR"]),
        ('s[0] = "R" where age > 65\np = 5 where s[t] == "R"', "gain", [_, 1, 1, 5], [_, 5, 5, 5]),
    ],
)
def test_interventions(intervention, read, youngest, oldest):
    found = paths(pb.Model(WORLD).do(intervention), read)
    assert (found[0], found[2]) == (youngest, oldest)


@pytest.mark.parametrize("more", ["", "treated = 1"])
def test_an_unrelated_line_does_not_move_the_step_at_which_a_variable_starts(more):
    model = pb.Model(WORLD).do(f"gain[t] = 2\n{more}")
    assert model.simulate(population=PEOPLE, steps=3).outcomes.sum_gain[0] == 6


def test_do_and_plus_leave_the_model_as_it_was():
    model = pb.Model(WORLD)
    changed = (model + "chosen = age > 65").do("treated = 1 where chosen")
    assert [each[0] for each in paths(changed, "treated")] == [0, 0, 1]
    assert str(model) == WORLD
    assert [each[0] for each in paths(model, "treated")] == [0, 0, 0]


def test_a_targeted_draw_leaves_the_others_following_a_timed_parameter():
    model = pb.Model(WORLD).do("p = 0 where t >= 2").do("twice ~ Normal(twice + 1, 0) where age > 65")
    assert paths(model, "twice")[::2] == [[2, 2, 0, 0], [3, 3, 1, 1]]


@pytest.mark.parametrize("rounds", ["{0}\n{1}", "{0};{1}", "{1};{0}"])
def test_a_replacement_on_a_draw_follows_a_timed_parameter_through_a_derived_one(rounds):
    model = pb.Model(WORLD) + "dose ~ Normal(5*p, 0)"
    for lines in rounds.format("p = 0 where t >= 2", "dose = twice where age > 65").split(";"):
        model = model.do(lines)
    assert paths(model, "dose")[::2] == [[5] * 4, [2, 2, 0, 0]]


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_an_interventions_lines_never_matters(order):
    model = pb.Model(WORLD).do("\n".join(["p = 0 where t >= 2", "treated = p where age > 65"][::order]))
    assert paths(model, "treated")[::2] == [[0] * 4, [1, 1, 0, 0]]


@pytest.mark.parametrize("name", ["noise", "scenario", "founders", "step", "natural"])
def test_a_column_may_have_a_name_that_the_engine_uses_inside(name):
    model = pb.Model(f'given {name}\ny = {name} == "a"')
    assert model.simulate(population={name: ["a", "b"]}).people.y.tolist() == [True, False]
