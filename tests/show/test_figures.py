"""Figures and notebook display. Whether a figure says the right thing is tested with its result."""

import base64
import importlib
import inspect
import io
import pkgutil
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from PIL import Image

import paribus as pb
from paribus.discovery.comparison import Accuracy
from paribus.language.overview import main_state, outcome_choices, overview, positions, transitions
from paribus.plots.curves import histogram
from paribus.plots.display import Displayed
from paribus.plots.looks import looks
from paribus.plots.marks import band
from paribus.plots.style import off_screen, styled_axes

THIRTY = pb.Model(
    "x0 ~ Normal(0, 1)\n"
    + "\n".join(f"x{i}_a_long_name ~ Normal(x{i // 2}{'_a_long_name' * (i > 1)}, 1)" for i in range(1, 30))
)


@pytest.fixture(autouse=True)
def _no_windows():
    with off_screen():
        yield


def test_the_overview_tells_lags_and_other_people_apart():
    graph = overview(pb.example("vaccine").system)
    assert graph.lagged == graph.across == {("shedding", "force")}
    assert {cause for cause, effect in graph.edges if effect == "state"} == {"force", "vaccinated", "risk"}
    assert ("state", "admitted") in graph.edges  # through a running summary
    assert overview(pb.example("spatial").system).across == {("state", "state")}
    mine = pb.Model("a ~ Normal(0, 1)\nb = a\ncontacts g = Groups(size=2)\nc = sum(b * self.a, over=g)")
    assert overview(mine.system).across == {("b", "c")}
    static = pb.example("knockouts")
    living = pb.Model("a ~ Normal(0, 1)\nbirth 2 when a > 1\nleave when a < 0\nleave at rate exp(a)")
    assert overview(living.system)[:2] == (["a", "(births)", "(exits)"], [("a", "(births)"), ("a", "(exits)")])
    assert set(overview(static.system).edges) == set(static.dag.edges)


def test_transitions_follow_interventions():
    model = pb.example("vaccine").do(
        "state: H -> Categorical(R=0.9, D=0.1) after 3\nstate: S -> I at rate 0 where t > 5"
    )
    found = transitions(model.statements, model.system)["state"]
    assert [(each.origin, each.destinations) for each in found] == [("S", ("I",)), ("I", ("H", "R")), ("H", ("R", "D"))]
    assert found[0].words == "rate 0 where t > 5; else rate force[t] * 0.4**vaccinated"
    assert found[2].words == "after 3; to (R=0.9, D=0.1)"
    replaced = pb.example("sir").do('state[t] = "S"')
    assert not transitions(replaced.statements, replaced.system)
    with pytest.raises(pb.ModelError, match="no transitions"):
        pb.example("bmi").plot_states()


def test_what_is_shown_by_default():
    leeds, bmi = pb.example("leeds_naive").system, pb.example("bmi").system
    assert (main_state(leeds), positions(leeds), outcome_choices(leeds)[0]) == (
        "state",
        ("x", "y", False),
        'ever(state[t] == "I")',
    )
    assert (main_state(bmi), positions(bmi), outcome_choices(bmi)[0]) == ("death", None, "death")
    earth = pb.Model("given lat, lon\ncontacts near = Nearby(lat, lon, km=1)\nk = count(True, over=near)")
    assert positions(earth.system) == ("lon", "lat", True)


@pytest.mark.parametrize(
    "draw",
    [
        THIRTY.plot,
        pb.example("vaccine").plot,
        pb.example("opioid").plot_states,
        pb.example("sick_sicker").plot_states,
        lambda: pb.fit(THIRTY.dag, THIRTY.simulate(n=50, seed=1).people).plot(),
    ],
    ids=["30 variables", "overview", "19 transitions", "two-way transitions", "forest"],
)
def test_no_label_covers_another_or_leaves_the_figure(draw):
    ax = draw()
    ax.figure.draw_without_rendering()
    boxes = [each.get_window_extent() for each in ax.texts or ax.get_yticklabels()]
    assert len(boxes) > 9
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_states_differ_without_colour_and_keep_their_looks_in_curves():
    white, red, green = three = looks(["S", "I", "R"])
    assert white.fill == "#FFFFFF"
    assert [np.argmax(to_rgb(each.fill)) for each in (red, green)] == [0, 1]
    lightness = [np.dot(to_rgb(each.fill), (0.3, 0.59, 0.11)) for each in three]
    assert all(abs(a - b) > 0.25 for a, b in combinations(lightness, 2))
    many = looks(["S", "E", "I", "H", "R", "D", "V", "Q"])
    assert len({each.marker for each in many}) == len({each.fill for each in many}) == 8
    lines = pb.example("sir").simulate(n=50, steps=3, seed=1).plot().lines
    assert [to_hex(each.get_color()).upper() for each in lines] == [each.line for each in three]


@pytest.mark.parametrize("values", [np.arange(101), np.full(9, 0.1), np.full(9, 1e17), [np.nan], [-0.5, np.inf, 2]])
def test_a_histogram_holds_every_value_and_makes_no_false_peak(values):
    counts = np.histogram(finite := np.array(values)[np.isfinite(values)], histogram(values))[0]
    assert counts.sum() == len(finite)
    assert len(finite) < 100 or len(set(counts[:-1])) == 1


def test_a_long_band_is_thinned_and_keeps_its_extremes():
    t, low, high = np.arange(100_000), np.zeros(100_000), np.ones(100_000)
    low[12_345], high[99_998], high[500] = -7, 9, np.nan
    with off_screen():
        ax = styled_axes()
    band(ax, t, low, low, high)
    (outline,) = ax.collections[0].get_paths()
    assert len(outline) < 5000
    assert outline.get_extents().bounds == (0, -7, 99_999, 16)


def test_a_key_of_many_curves_leaves_room_for_them():
    run = pb.Model("param steps = 2\n" + "\n".join(f"x{i}[t] = {i} * t" for i in range(40))).simulate(n=1)
    with off_screen():
        ax = run.plot()
    ax.figure.draw_without_rendering()
    assert len(ax.lines) == 40
    assert ax.get_legend().get_texts()[-1].get_text() == "and 23 more"
    assert ax.get_position().height > 0.7


def test_a_learned_graph_shows_its_mistakes():
    ax = Accuracy((("a", "b"),), (("b", "c"),), (), (("a", "d"),), (), shd=2, variables=4).plot()
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["reversed", "missing"]
    across = {each.get_text(): each.get_position()[0] for each in ax.texts}
    assert across["c"] < across["b"]  # the arrow as it was found


def test_every_result_that_plots_is_displayed():
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.walk_packages(pb.__path__, "paribus.")
        if "__main__" not in each.name
    ]
    plotting = {
        kind
        for module in modules
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if callable(getattr(kind, "plot", None))
    }
    ours = {kind for kind in plotting if kind.__module__.startswith("paribus")}
    assert len(ours) > 20
    assert [kind for kind in ours if not issubclass(kind, Displayed | pb.Model | pd.DataFrame)] == []


def test_a_notebook_gets_the_summary_as_text_and_the_figure_once(markup):
    result = pb.effect(markup, 'state[t] == "<script>"', "risk = 0.9", replicates=2, seed=1)
    before = pyplot.get_fignums()
    for shown in (result._repr_html_(), markup.simulate(seed=1)._repr_html_(), markup._repr_markdown_()):
        assert "<script" not in shown
        (data,) = re.findall(r'<img src="data:image/png;base64,(.+?)"', shown)
        assert Image.open(io.BytesIO(base64.b64decode(data))).width > 200
    assert "&lt;script&gt;" in result._repr_html_()
    assert pyplot.get_fignums() == before
    assert "<img" not in pb.Model("x = 1").simulate(replicates=2)._repr_html_()  # which has nothing to draw
