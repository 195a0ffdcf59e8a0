"""Kinds of row in the graph, the questions, stores, calibration and the command."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SIGMAS

import paribus as pb
from paribus.cli.app import run as run_command

TOWNS = pd.DataFrame({"id": ["Ayr", "Bath", "Cork"], "size": [5.0, 20, 10]})
TEXT = """
kind town
param n = 40
param steps = 3
param b = 0.5
town.shut ~ Bernoulli(0.5)
town.ill[t] = mean(s[t] == "I", whose=home, default=0)
town.soil[0] = "dry"
town.soil: dry -> wet at rate 0.3
home ~ Pick(of=town)
treated ~ Bernoulli(0.5)
s[0] ~ Categorical(S=0.7, I=0.3)
s: S -> I with probability b * home.ill[t-1] * (1 - 0.5*treated) * (1 - 0.5*home.shut)
outcome y = s[t] == "I"
outcome town.worst = peak(ill[t])
"""
FIXED = pb.Model(TEXT + "param town.n = 3")
GIVEN = pb.Model(TEXT.replace("of=town", "of=town, weight=size") + "given town.size")
GROWING = (
    FIXED
    + "town.birth with probability 0.5*(1 - shut)\nneighbours[t] = count(True, of=town)\ncrowd[t] = neighbours[t] + id"
)
ARMS = "town.shut = 1", "town.shut = 0"
RUN = {"replicates": 4, "seed": 1}


def test_the_graph_links_kinds_and_their_births():
    edges = set(GROWING.dag.edges)
    assert {("town.shut", "s[1]"), ("s[0]", "town.ill[0]"), ("town.shut", "neighbours[2]")} <= edges
    labels = {each.get_text() for each in GROWING.plot().texts}
    assert {"(town births)", "town.shut"} <= labels


def test_the_graph_lets_a_layer_reach_the_row_of_another_kind_that_it_shows():
    text = "kind town\ntown.x ~ Normal(0, 1)\ntown.y = 0\ntown.size ~ Poisson(9)\nx ~ Normal(0, 1)\ny = 0\n"
    model = pb.Model(text + "contacts near = Nearby(x, y, radius=1, of=town)\nreach = sum(size, over=near)")
    assert ("town.size", "reach") in model.dag.edges


def test_natural_values_come_from_a_world_with_rows_of_its_own():
    model = GROWING + "outcome seen = crowd[t]"
    natural, shut, free = (model.do(each).simulate(people=True, **RUN).people for each in ("", *ARMS))
    effect = pb.effect(model, "y", *ARMS, among="natural(seen) > 25", **RUN)
    assert effect.means == pytest.approx([each.y[natural.seen > 25].mean() for each in (shut, free)])


@pytest.mark.parametrize("model", [FIXED, GROWING])
def test_a_curve_of_a_kinds_value_is_the_mean_over_those_present(model):
    curves = [model.do(each).simulate(**RUN).rows("town", record="ill") for each in ARMS]
    shut, free = (each.groupby(["t", "replicate"]).ill.mean().groupby("t").mean() for each in curves)
    table = pb.effects(model, "town.ill", *ARMS, over_time=True, **RUN).to_frame()
    np.testing.assert_allclose(table["estimate"], shut - free, atol=1e-12)


def test_a_sweep_varies_a_kinds_size_and_keeps_its_counts():
    table = pb.sweep(FIXED, {"town.n": [2, 5]}, **RUN).to_frame()
    for size, rows in table.groupby("town.n"):
        expected = FIXED.simulate(params={"town.n": size}, replicates=rows.replicate.tolist(), seed=1).outcomes
        assert rows["town.worst"].tolist() == expected["town.worst"].tolist()
    curves = pb.sweep(FIXED, {"b": [0.5]}, series=["town.soil_wet"], **RUN).series
    assert curves["town.soil_wet"].tolist() == FIXED.simulate(**RUN).series["town.soil_wet"].tolist()


def test_a_store_knows_a_kinds_table_by_the_columns_that_are_read(tmp_path):
    def swept(towns):
        towns.to_csv(path := tmp_path / "towns.csv", index=False)
        return pb.sweep(GIVEN, {"b": [0.1]}, inputs={"town": path}, store=tmp_path / "runs.sqlite", **RUN).to_frame()

    assert swept(TOWNS).equals(swept(TOWNS.assign(remark="new")))
    with pytest.raises(pb.ParibusError, match="set of `inputs`"):
        swept(TOWNS.assign(size=1.0))


REPORTS = pb.Model("""
kind town
given town.size
param n = 1
param rate = 1 ~ Gamma(2, 1)
town.cases[t] ~ Poisson(rate * size)
outcome total = sum(total(cases[t]), of=town)
""")
CASES = pd.DataFrame({"t": [1, 1, 1, 2, 2], "town": ["Cork", "Ayr", "Bath", "Ayr", "Cork"], "cases": [12, 4, 25, 7, 9]})
SIZES = CASES.town.map(TOWNS.set_index("id")["size"])


@pytest.mark.parametrize("column", ["cases", "town.cases"])
def test_data_by_place_have_their_likelihood(column):
    found = pb.loglik(REPORTS, CASES.rename(columns={"cases": column}), inputs={"town": TOWNS}, particles=2, seed=1)
    assert found == pytest.approx(stats.poisson.logpmf(CASES.cases, SIZES).sum())


def test_a_posterior_passes_through_data_by_place_and_remembers_the_table(tmp_path):
    pb.calibrate(REPORTS, CASES, inputs={"town": TOWNS}, draws=200, seed=1).save(tmp_path / "p.posterior")
    posterior = pb.load(tmp_path / "p.posterior")
    exact = stats.gamma(2 + CASES.cases.sum(), scale=1 / (1 + SIZES.sum()))
    assert abs(posterior.draws["rate"].mean() - exact.mean()) < SIGMAS * exact.std() / posterior.ess["rate"] ** 0.5
    rows = posterior.simulate(replicates=3, seed=1).rows("town", record="cases")
    both = CASES.merge(rows, left_on=["t", "town"], right_on=["t", "id"])
    assert len(both) == 15
    assert both.cases_x.tolist() == both.cases_y.tolist()
    with pytest.raises(pb.DataError, match="`town` is not the one that was calibrated"):
        posterior.simulate(inputs={"town": TOWNS.assign(size=1.0)}, seed=1)


def test_a_distance_compares_each_place_with_its_own_data():
    model = pb.Model("kind town\ngiven town.size\nparam n = 1\nparam k = 1 ~ Uniform(0, 4)\ntown.cases[t] = k*size*t")
    data = CASES.assign(cases=2 * SIZES * CASES.t)
    found = pb.calibrate(model, data, inputs={"town": TOWNS}, method="rejection", draws=20, budget=2000, seed=1)
    assert np.abs(found.draws["k"] - 2).max() < 0.1


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.effects(FIXED, "town.worst", *ARMS, by="town.shut"), "has a value for each town"),
        (lambda: pb.effect(FIXED, "y", *ARMS, among="town.shut == 1"), "has a value for each town"),
        (lambda: pb.individuals(FIXED, "town.worst", *ARMS), "each town's, not a person's"),
        (lambda: pb.spillover(FIXED, "y", "town.shut", *ARMS), "`town.shut` is each town's"),
        (lambda: pb.mediation(GROWING, "y", *ARMS, through="s"), "rows of `town` enter or leave"),
        (lambda: pb.spillover(GROWING, "y", "treated", "treated = 1"), "rows of `town` enter or leave"),
        (lambda: pb.counterfactual(FIXED, {"treated": [1]}, "treated = 0"), "has the kind `town`"),
        (lambda: pb.fit(FIXED, {"treated": [1]}), "has the kind `town`"),
        (lambda: pb.loglik(REPORTS, {"t": [1], "cases": [3]}), "has a value for each town"),
        (lambda: pb.loglik(FIXED, {"t": [1], "town": [0], "s_I": [3]}), "it is not a town's"),
    ],
)
def test_what_cannot_make_sense_is_refused_by_name(ask, message):
    with pytest.raises(pb.ModelError, match=message):
        ask()


def test_the_command_checks_and_writes_a_kinds_table(tmp_path, monkeypatch, capsys):
    def command(line):
        return run_command(shlex.split(line)), "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.model").write_text(str(GIVEN))
    TOWNS.to_csv("towns.csv", index=False)
    assert "--inputs town=FILE" in command("check m.model")[1]
    assert "town: 3 rows" in command("check m.model --inputs town=towns.csv")[1]
    line, run = (
        "run m.model --inputs town=towns.csv --seed 1 --rows out.csv",
        GIVEN.simulate(inputs={"town": TOWNS}, seed=1),
    )
    assert command(line)[0] == 0
    assert pd.read_csv("out.csv").worst.tolist() == pytest.approx(run.rows("town").worst.tolist())
    assert command(f"{line} --kind town --record ill")[0] == 0
    assert pd.read_csv("out.csv").ill.tolist() == pytest.approx(run.rows("town", record="ill").ill.tolist())
    assert "Did you mean `town`" in command(f"{line} --kind twon")[1]


def test_a_report_draws_a_kinds_states(tmp_path):
    pb.report(GIVEN, *ARMS, outcomes="town.worst", inputs={"town": TOWNS}, **RUN).save(tmp_path / "report.html")
    assert "Rows at each level of town.soil" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("more", ["", "town.leave with probability 0.2", "leave with probability 0.2"])
def test_a_run_of_no_steps_reads_a_kind_that_comes_and_goes(more):
    run = (GROWING + f"closed = home.shut\n{more}").simulate(steps=0, seed=1)
    assert run.people.closed.tolist() == run.rows("town").set_index("id").shut[run.people.home].tolist()
