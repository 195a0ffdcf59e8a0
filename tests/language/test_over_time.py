"""Windows, lags, `took` and several origins, against pandas on the same run's panel."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.engine.runtime.batch import Batch
from paribus.engine.runtime.recording import request_for
from paribus.model import prepare

LOOKING_BACK = """
param k = 3
own = 1 + floor(4 * luck)
luck ~ Uniform(0, 1)
x[t] ~ Normal(0, 1)
c[t] = x[t] > 0.8
level[t] = mean(x[t])
sum_x[t] = total(x[t], last=k)
sum_c[t] = total(c[t], last=k)
sum_own[t] = total(x[t], last=own)
count_own[t] = total(c[t], last=own)
top[t] = peak(x[t], last=4)
lately[t] = ever(c[t], last=k)
fixed[t] = lag(x[t], 2, before=-9)
by_k[t] = lag(x[t], k, before=-9)
by_own[t] = lag(x[t], own, before=-9)
held[t] = lag(x[t], k)
level_own[t] = lag(level[t], own, before=-9)
"""
TURNOVER = "birth at rate 0.15\narrive 2\nleave with probability 0.15\n"
RECORDED = "own x c sum_x sum_c sum_own count_own top lately fixed by_k by_own held level_own".split()  # noqa: SIM905


def own_length(panel, values_for):
    return np.select([panel["own"] == k for k in range(1, 5)], [values_for(k) for k in range(1, 5)])


@pytest.mark.parametrize(
    ("turnover", "n", "ks", "threads"), [("", 30, [1, 3, 20], 1), (TURNOVER, 30, [3, 1], 1), ("", 17_001, [2, 3], 2)]
)
def test_windows_and_lags_are_those_of_pandas(turnover, n, ks, threads):
    steps = 12 if n < 100 else 4
    run = pb.Model(LOOKING_BACK + turnover).simulate(
        n=n, steps=steps, seed=1, params={"k": ks}, record=RECORDED, threads=threads
    )
    for replicate, panel in run.panel.groupby("replicate"):
        panel = panel.sort_values(["id", "t"], ignore_index=True)
        k, people = ks[replicate], panel.astype({"c": float}).groupby("id")
        level = run.series.query("replicate == @replicate").set_index("t")["level"]

        def window(name, length, people=people):
            return pd.concat([people[name].shift(back) for back in range(length)], axis=1)

        expected = {
            "sum_x": window("x", k).sum(axis=1),
            "sum_c": window("c", k).sum(axis=1),
            "sum_own": own_length(panel, lambda each: window("x", each).sum(axis=1)),
            "count_own": own_length(panel, lambda each: window("c", each).sum(axis=1)),
            "top": window("x", 4).max(axis=1),
            "lately": window("c", k).max(axis=1),
            "fixed": people["x"].shift(2).fillna(-9),
            "by_k": people["x"].shift(k).fillna(-9),
            "by_own": own_length(panel, lambda each, people=people: people["x"].shift(each).fillna(-9)),
            "held": people["x"].shift(k).fillna(people["x"].transform("first")),
            "level_own": level.reindex(panel["t"] - panel["own"]).fillna(-9),
        }
        for name, values in expected.items():
            np.testing.assert_allclose(panel[name].astype(float), values, atol=1e-12, err_msg=name)


def series(text, steps=5, **options):
    return pb.Model(text).simulate(n=1, steps=steps, seed=1, **options).series["y"].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y[t] = total(1e17 if t == 1 else 0.1 if t == 2 else 0, last=2)", [0, 1e17, 1e17, 0.1, 0, 0]),
        ("y[t] = total(missing if t == 1 else 1, last=2)", [1, np.nan, np.nan, 2, 2, 2]),
        ("x[t] = t + 1\ny[t] = total(x[t-2], last=2)", [0, 0, 1, 3, 5, 7]),
        ("x[t] = t + 1\ny[t] = peak(x[t-2], last=2)", [np.nan, np.nan, 1, 2, 3, 4]),
        ("x[t] = t + 1\nnew[t] = x[t-1]\ny[t] = lag(new[t], 2, before=7)", [7, 7, 7, 1, 2, 3]),
        ("param k = 0\ny[t] = lag(t + 1, k, before=7)", [1, 2, 3, 4, 5, 6]),
        ("param k = 2\ny[t] = 1 + lag(y[t], k, before=0)", [1, 1, 2, 2, 3, 3]),
        ("param dt = 0.1\nparam wait = 0.3\ny[t] = lag(t, wait/dt, before=9)", [9, 9, 9, 0, 1, 2]),
        ('s[t] = "a" if t < 2 else "b"\ny[t] = lag(s[t], 1, before="b") == "b"', [1, 0, 0, 1, 1, 1]),
    ],
)
def test_known_values(text, expected):
    np.testing.assert_array_equal(series(text), expected)


def test_a_lag_that_feeds_back_cannot_be_zero():
    with pytest.raises(pb.ModelError, match="from 1 to 10,000, but it is 0"):
        series("param k = 0\ny[t] = 1 + lag(y[t], k, before=0)")


def test_a_ring_holds_only_the_steps_that_the_parameters_need_and_grows_with_them():
    model = pb.Model("param k = 2\nx[t] = id + t\ny[t] = lag(x[t], 2*k, before=0)\noutcome last = y[t]")
    settings = [prepare([model], {"n": 3, "steps": 500, "params": {"k": k}})[1] for k in (2, 50)]
    batch = Batch(*model.world(settings[0], request_for(model.system, True, ())), 1)
    for setting, k in zip(settings, (2, 50), strict=True):
        batch.setting = setting
        batch.start()
        batch.finish()
        assert batch.shape.longest_lag == 2 * k
        assert batch.numbers(batch.plan.final["last"]).tolist() == [[500 - 2 * k + i for i in range(3)]]


def test_a_copy_keeps_its_windows():
    model, options = pb.Model(LOOKING_BACK), {"n": 20, "steps": 9, "seed": 1}
    assert model.start(**options).advance(5).copy().finish().people.equals(model.simulate(**options).people)


MACHINE = """
state[0] ~ Categorical(S=0.6, I=0.4)
state: S -> I with probability 0.3
state: I -> Categorical(S=0.5, I=0.5) with probability 1
"""


def test_took_is_true_at_the_step_that_shows_the_transition():
    lines = "ill[t] = took(state: S -> I)\nagain[t] = took(state: I -> I)\neither[t] = took(state: S, I -> I)"
    panel = pb.Model(MACHINE + lines).simulate(n=50, steps=8, seed=1, record=["state", "ill", "again", "either"]).panel
    before, is_ill = panel.groupby("id")["state"].shift(), panel["state"] == "I"
    assert panel["ill"].equals((before == "S") & is_ill)
    assert panel["again"].equals((before == "I") & is_ill)
    assert panel["either"].equals(before.notna() & is_ill)


def test_a_blocked_transition_is_not_taken():
    model = pb.Model(MACHINE + "outcome infections = total(took(state: S -> I))")
    blocked = model.do('state[t] = "S" where took(state: S -> I) and id < 25')
    people = blocked.simulate(n=50, steps=20, seed=1).people
    assert people["infections"][:25].sum() == 0 < people["infections"][25:].min()


def test_took_counts_births_and_exits():
    lines = "born[t] = count(took(birth))\ngone[t] = count(took(leave))\nsize[t] = count(True)"
    run = pb.Model(f"birth with probability 0.2\nleave at rate 0.1\nleave when t == 7 and id == 1\n{lines}")
    counts = run.simulate(n=100, steps=9, seed=1).series
    assert counts["gone"].sum() > 0
    assert (counts["size"].diff() == counts["born"] - counts["gone"].shift())[1:].all()


def test_several_origins_are_several_lines():
    base, options = MACHINE + "param r = 0.1\n", {"n": 200, "steps": 9, "seed": 1}
    joined, apart = (
        pb.Model(base + "state: S, I -> D at rate r"),
        pb.Model(base + "state: I -> D at rate r\nstate: S -> D at rate r"),
    )
    for text in "", "state: S -> D at rate 0", "state: I, S -> D after 3 where id < 99":
        assert joined.do(text).simulate(**options).people.equals(apart.do(text).simulate(**options).people)
    assert joined.equations().count("-> D") == 1
    assert r"\mathsf{S}, \mathsf{I} \to" in joined._repr_latex_()


def test_the_graph_has_an_edge_from_each_step_that_is_read():
    text = "param k = 1\nx[t] ~ Normal(0, 1)\na[t] = total(x[t], last=2)\nb[t] = lag(x[t], 2, before=0)"
    edges = pb.Model(f"{text}\nc[t] = lag(x[t], k)").unroll(3).edges
    causes = {name: {tail for tail, head in edges if head == name} for name in ("a[3]", "b[3]", "b[1]", "c[2]")}
    assert causes == {"a[3]": {"x[2]", "x[3]"}, "b[3]": {"x[1]"}, "b[1]": set(), "c[2]": {"x[0]", "x[1]", "x[2]"}}


def test_fit_reads_windows_lags_and_transitions_as_a_run_does():
    terms = [
        "total(x[t], last=k)",
        "peak(x[t], last=2)",
        "lag(x[t], k, before=1)",
        "lag(x[t], id % 3)",
        "took(state: S -> I)",
    ]
    causes = MACHINE.replace("Categorical(S=0.5, I=0.5)", "S") + "param k = 3\nx[t] ~ Normal(0, 1)\n"
    named = "".join(f"z{place}[t] = {term}\n" for place, term in enumerate(terms))
    columns = [f"z{place}" for place in range(len(terms))]
    run = pb.Model(f"{causes}{named}y[t] ~ Normal(z0[t] - z2[t], 1)")
    panel = run.simulate(n=40, steps=6, seed=1, record=["x", "y", "state", *columns]).panel
    model = pb.Model(f"{causes}y[t] ~ Normal({' + '.join(f'?*{term}' for term in terms)}, 1)")
    fitted = pb.fit(model, panel.drop(columns=columns))
    least_squares = np.linalg.lstsq(panel[columns].astype(float), panel["y"], rcond=None)[0]
    np.testing.assert_allclose(fitted.to_frame()["estimate"], least_squares, atol=1e-6)


def test_a_shift_may_read_a_summary_of_ranks():
    model = pb.Model("x[t] = id + t\noutcome y = 10").do("y = y + total(rank(x[t]))")
    assert model.simulate(n=2, steps=2, seed=1).people["y"].tolist() == [13, 16]


def test_a_computed_key_is_no_lag():
    model = pb.Model("given rates[k]\nx[t] = 0\ny[t] = sum(x[t])").do("x[t] = rates[id + 1]")
    assert model.simulate(n=1, steps=1, inputs={"rates": [0, 5]}).series["y"].tolist() == [5, 5]


def test_a_users_function_wins_over_a_new_name():
    model = pb.Model("lag = 2\noutcome took = lag(lag) + took(1)", functions={"lag": np.square, "took": np.negative})
    assert model.simulate(n=1).outcomes["took"].tolist() == [3]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("y[t] = took(state: S -> R)", "no transition `S -> R`"),
        ("y[t] = took(stat: S -> I)", "Did you mean `state`"),
        ("y[t] = took(S -> I)", "Name the variable first"),
        ('y[t] = took(state[t] == "I")', "needs a transition"),
        ("y[t] = took(birth)", "no `birth` line"),
        ("y = took(state: S -> I)", "changes with time"),
        ("y[t] = count(state: S -> I)", r"Write `took\(state: S -> I\)`"),
        ("state: S, S -> D at rate 1", "named twice"),
        ("y[t] = total(t, last=0)", "from 1 to"),
        ("y[t] = first(t, last=2)", "no argument `last`"),
        ("y[t] = lag(t, 1.5)", "whole number"),
        ("param k = 1\ny[t] = state[t-k]", r"lag\(state\[t\], k\)"),
        ("x[t] = state[t-1]\ny[t] = lag(x[t], 2)", "before=0"),
        ("y[t] = lag(state[t], 2, before=0)", "category and a number"),
    ],
)
def test_a_mistake_is_named(line, words):
    with pytest.raises(pb.ModelError, match=words):
        pb.Model(MACHINE + line)
