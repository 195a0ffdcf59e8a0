"""From a slider's move to new curves on the screen, timed inside a real browser; reports, animations and plots."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

import paribus as pb
from paribus.plots.images import image
from paribus.studies.leeds.design import DAG, MARGINALS
from tests.browsing import open_browser, until

from .harness import Row, at_two_sizes

_MOVES = 7
# From the input event until the frame after the one in which the new curves were painted.
_MOVE = """
const [name, share, done] = arguments;
const slider = document.getElementById(`slider-${name}`);
slider.value = Number(slider.min) + share * (slider.max - slider.min);
const start = performance.now();
const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
new MutationObserver((_, observer) => {
  observer.disconnect();
  painted();
}).observe(document.getElementById("curves"), { childList: true });
slider.dispatchEvent(new Event("input"));
"""


def rows():
    yield from _sliders()
    sizes = partial(at_two_sizes, against="Matplotlib", budget=1)
    yield from sizes("a report of `vaccine` with its effects, {} people", 1000, _report)
    with tempfile.TemporaryDirectory() as folder:
        yield from sizes("a GIF of {} people on a map, 21 frames", 1000, partial(_animation, Path(folder, "run.gif")))
    yield from sizes("`run.plot()` of {} replicates", 1000, _curves)
    yield from sizes("`run.plot()` of {} people, without time", 500_000, _histogram)
    yield from sizes("`model.plot()` of {} variables", 20, _picture)


def _sliders():
    leeds = {"population": pb.synthesize(pb.Dag(DAG), MARGINALS, n=1500, seed=1)}
    cases = [
        ("`leeds_naive`, 1,500 people, 1,000 steps", "recovery = 0.9", "transmission", leeds, "under 0.2 s"),
        ("`leeds_informed`, the same", "recovery_slope = 0", "recovery_intercept", leeds, "under 0.2 s"),
        ("`leeds_microsimulation`, the same", "recovery_slope = 0", "recovery_intercept", leeds, "under 0.2 s"),
        ("`sir`, 100,000 people, 100 steps", "vaccinated = id % 3 == 0", "beta", {"n": 100_000}, "under 1 s"),
        ("`vaccine`, 100,000 people, 90 steps", "vaccinated = 1", "home_rate", {"n": 100_000}, "under 1 s"),
    ]
    if browser := open_browser():
        try:
            for work, do, slider, options, target in cases:
                with pb.explore(pb.example(work.split("`")[1]), do, seed=1, browser=False, **options) as explorer:
                    browser.get(explorer.url)
                    yield Row(f"slider to curves: {work}", _median_move(browser, slider), target=target)
                    browser.get("about:blank")
        finally:
            browser.quit()


def _median_move(browser, slider):
    """Each move comes when the people have been drawn, and while the effect's replicates are still running."""
    times = []
    for move in range(_MOVES):
        until(browser, "$('drawing')?.firstChild && !document.querySelector('#people.stale, #effect.stale')")
        times.append(browser.execute_async_script(_MOVE, slider, 0.33 + 0.05 * move) / 1000)
    return statistics.median(times)


def _report(people):
    return (partial(pb.report, pb.example("vaccine"), "vaccinated = 1", n=people, seed=1),)


def _animation(path, people):
    run = pb.example("spatial").simulate(n=people, steps=20, seed=1, record=["x", "y", "state"])

    def by_hand():
        x, y = (run.panel.pivot(index="t", columns="id", values=name).to_numpy() for name in "xy")
        codes = (
            run.panel.assign(code=run.panel.state.cat.codes).pivot(index="t", columns="id", values="code").to_numpy()
        )
        ax = Figure((4.6, 5.5), dpi=100).subplots()
        dots = ax.scatter(x[0], y[0], c=codes[0], s=9, vmin=0, vmax=2)
        ax.legend(*dots.legend_elements(), loc="upper right")

        def show(step):
            dots.set(offsets=np.column_stack([x[step], y[step]]), array=codes[step])
            ax.set_title(f"Step {step}")

        FuncAnimation(ax.figure, show, len(x)).save(path, writer="pillow", fps=10)

    return partial(pb.animate, run, path), by_hand


def _curves(replicates):
    run = pb.example("sir").simulate(n=100, replicates=replicates, seed=1)
    names = ["state_S", "state_I", "state_R"]

    def by_hand():
        ax = Figure((6.4, 4), layout="constrained").subplots()
        for name in names:
            low, middle, high = np.quantile(run.series[name].to_numpy().reshape(replicates, -1), [0.05, 0.5, 0.95], 0)
            ax.plot(middle, label=name)
            ax.fill_between(range(len(middle)), low, high, alpha=0.2)
        ax.set(xlabel="Step", ylabel="People", title="Median and central 90%")
        ax.legend()
        return ax

    return partial(image, run.plot, "png"), partial(image, by_hand, "png")


def _histogram(people):
    run = pb.Model("bmi ~ LogNormal(3.2, 0.15)").simulate(n=people, seed=1)

    def by_hand():
        ax = Figure((6.4, 4), layout="constrained").subplots()
        ax.hist(run.people.bmi, 40)
        ax.set(xlabel="bmi", ylabel="People")
        return ax

    return partial(image, run.plot, "png"), partial(image, by_hand, "png")


def _picture(count):
    lines = [f"x{i} ~ Normal(x{i - 1} + x{i // 2}, 1)" for i in range(1, count)]
    model = pb.Model("\n".join(["x0 ~ Normal(0, 1)", *lines]))
    return (partial(image, model.plot),)
