"""Learning graphs, beside hill climbing written by hand in NumPy, and beside pyAgrum if that is installed.

The targets in seconds are bnlearn 5.1's times on 2 cores, divided by the speed-up aimed at.
"""

import itertools
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import gammaln

import paribus as pb
from paribus.studies.knockouts import experiments

from .harness import Row, at_two_sizes, best_times, command, measured

SACHS = Path(__file__).parents[2] / "shared" / "data" / "sachs"
BY_HAND = "NumPy hill climbing"


def random_data(discrete, edges, rows, seed):
    """A table from a fresh random DAG, standardised and shuffled so that nothing gives away the order."""
    rng, size = np.random.default_rng(seed), len(discrete)
    pairs = rng.permutation(list(itertools.combinations(range(size), 2)))[:edges]
    names, values = [f"v{each:04d}" for each in rng.permutation(size)], np.zeros((size, rows))
    for node in range(size):
        parents = values[pairs[pairs[:, 1] == node, 0]]
        drive = rng.uniform(0.3, 1, len(parents)) * rng.choice([-1, 1], len(parents)) @ parents
        if all(discrete):
            tables = rng.dirichlet(np.full(rng.integers(2, 5), 0.5), 4 ** len(parents)).cumsum(1)
            values[node] = (rng.random((rows, 1)) > tables[(4 ** np.arange(len(parents)) @ parents).astype(int)]).sum(1)
        else:
            values[node] = np.sign(drive + rng.logistic(size=rows)) if discrete[node] else drive + rng.normal(size=rows)
    table = pd.DataFrame(values.T, columns=names)[sorted(names)]
    table = table.astype(int) if all(discrete) else (table - table.mean()) / table.std()
    return table, [(names[a], names[b]) for a, b in pairs]


def climb(score, size, start=None):
    """Add, remove or reverse the best edge until none helps, rescoring only the families that changed."""
    graph, gains = np.zeros((size, size), bool) if start is None else start, np.zeros((size, size))
    changed = range(size)
    while True:
        for node in changed:
            parents = frozenset(np.flatnonzero(graph[:, node]).tolist())
            toggled = [score(node, parents ^ {other}) if other != node else -np.inf for other in range(size)]
            gains[:, node] = np.array(toggled) - score(node, parents)
        paths = graph.astype(np.float32)
        for _ in range(size.bit_length()):
            paths = np.minimum(paths + paths @ paths, 1)
        toggles = np.where(paths.T > 0, -np.inf, gains)
        turns = np.where(graph & (graph @ paths == 0), gains + gains.T, -np.inf)
        moves = np.stack([toggles, turns])
        turn, a, b = np.unravel_index(moves.argmax(), moves.shape)
        if moves[turn, a, b] < 1e-6:
            return graph
        graph[a, b], graph[b, a], changed = not graph[a, b], turn, (a, b)[1 - turn :]


def tabulate(table):
    """The distinct rows as codes, each one's target as a column's number, and their counts."""
    names = [name for name in table if name != "target"]
    codes = pd.DataFrame({name: pd.factorize(table[name])[0] for name in names})
    counts = codes.assign(
        target=pd.Index(names).get_indexer(table["target"]) if "target" in table else -1
    ).value_counts()
    *columns, targets = counts.index.to_frame().to_numpy().T.copy()
    return columns, targets, counts.to_numpy()


def bde(columns, targets, counts, iss=1):
    levels, weights = [each.max() + 1 for each in columns], [counts * (targets != at) for at in range(len(columns))]

    @cache
    def score(node, parents):
        keys, cells = columns[node], levels[node]
        for parent in parents:
            keys, cells = keys + cells * columns[parent], cells * levels[parent]
        table, prior = np.bincount(keys, weights[node], cells).reshape(-1, levels[node]), iss / cells
        totals, found = table.sum(1), table[table > 0]
        margins = gammaln(prior * levels[node]) - gammaln(prior * levels[node] + totals[totals > 0])
        return margins.sum() + (gammaln(prior + found) - gammaln(prior)).sum()

    return score


def gaussian_bic(table):
    covariance, rows = np.cov(table.to_numpy().T), len(table)

    @cache
    def score(node, parents):
        members = [*parents, node]
        sd = np.linalg.cholesky(covariance[members][:, members])[-1, -1]
        return -rows * np.log(sd) - len(parents) * np.log(rows) / 2

    return score


def pyagrum(table):
    import pyagrum

    pyagrum.setNumberOfThreads(1)  # with its default, it is slower on few cores
    learner = pyagrum.BNLearner(table)
    learner.setNumberOfThreads(1)
    learner.useScoreBDeu()
    learner.useNoPrior()
    learner.useLocalSearchWithTabuList(10, 10)
    return [(learner.nameFromId(a), learner.nameFromId(b)) for a, b in learner.learnDAG().arcs()]


def bootstrap_by_hand(table):
    (columns, targets, counts), rng = tabulate(table), np.random.default_rng(1)
    draws = rng.multinomial(len(table), counts / len(table), 100)
    return sum(climb(bde(columns, targets, each), len(columns)) for each in draws)


def starts_by_hand(table):
    score, rng, size = bde(*tabulate(table), iss=10), np.random.default_rng(1), table.shape[1] - 1
    orders = (rng.permutation(size) for _ in range(100))
    return sum(climb(score, size, (each[:, None] < each) & (rng.random((size, size)) < 0.35)) for each in orders)


def distance_rows(work, problems, target=""):
    found = [[pb.learn(table, method=how).against(truth).shd for table, truth in problems] for how in ("auto", "tabu")]
    yield Row(f"{work}: mean distance from the truth", *np.mean(found, axis=1), target, "edges", "tabu search")


def gaussian(size, rows):
    table = random_data([False] * size, size * 3 // 2, rows, 1)[0]
    return partial(pb.learn, table), lambda: climb(gaussian_bic(table), size)


def log_normal(rows):
    table = np.exp(random_data([False] * 12, 18, rows, 2)[0])
    return partial(pb.learn, table), lambda: climb(gaussian_bic(np.log(table)), 12)


def shifted(rows):
    table = np.exp(random_data([False] * 12, 18, rows, 2)[0]) - 3
    return (partial(pb.learn, table),)


def curved(rows):
    table = random_data([False] * 12, 18, rows, 2)[0]
    effects = table.iloc[:, :4] ** 2 + np.random.default_rng(1).normal(size=(rows, 4))
    return (partial(pb.learn, (100 / (1 + np.exp(-2 * table))).join(effects.add_prefix("u"))),)


def discrete(rows):
    table = random_data([True] * 12, 15, rows, 7)[0]
    return partial(pb.learn, table), lambda: climb(bde(*tabulate(table)), 12)


def mixed(rows):
    return (partial(pb.learn, random_data([True, False, False] * 5, 22, rows, 1)[0]),)


def scoring(size):
    table, truth = random_data([False] * size, size, 2000, 1)

    def by_hand():
        score, place = gaussian_bic(table), {name: at for at, name in enumerate(table)}
        return [score(at, frozenset(place[a] for a, b in truth if b == name)) for name, at in place.items()]

    return partial(pb.discovery.node_scores, table, truth), by_hand


@cache
def learned(size):
    table, truth = random_data([False] * size, size, 2000, 1)
    return pb.learn(table, method="hill", bootstrap=20, seed=1), truth


USES = {
    "to_dag": lambda graph, _: graph.to_dag(arbitrary=True),
    "against": lambda graph, truth: graph.against(truth),
    "spread": lambda graph, truth: graph.spread(truth),
    "advice": lambda graph, _: graph.advice(),
}


def rows():
    problems = [random_data([True] * 37, 46, 20_000, seed) for seed in range(5)]
    table = "s" + problems[0][0].astype(str)
    work, ours = "L1 37 discrete variables, 20,000 rows", partial(pb.learn, table)
    yield Row(work, *best_times(ours, lambda: climb(bde(*tabulate(table)), 37)), against=BY_HAND)
    if find_spec("pyagrum"):
        yield Row(work, *best_times(ours, lambda: pyagrum(table)), "2x", against="pyAgrum")
        scores = -ours(score="bde").score, -pb.discovery.node_scores(table, pyagrum(table), score="bde").sum()
        yield Row("L1: minus the score", *scores, "no worse", "", "pyAgrum")
    yield from distance_rows("L1", problems)

    arms = experiments(5000, 1).drop(columns="id")
    cut = arms.assign(**{name: pd.qcut(arms[name], 3, ["low", "middle", "high"]) for name in "ABCDEFG"})
    ours = partial(pb.learn, cut, "target", bootstrap=100, seed=1)
    times = best_times(ours, partial(ours, method="hill"), lambda: bootstrap_by_hand(cut), rounds=3)
    yield Row("L2 knockouts, 100 bootstraps, exact search", times[0], times[2], "under 0.78 s", against=BY_HAND)
    yield Row("L2 by hill climbing", *times[1:], against=BY_HAND)

    problems = [random_data([False] * 100, 200, 5000, seed) for seed in range(5)]
    table = problems[0][0]
    times = best_times(lambda: pb.learn(table), lambda: climb(gaussian_bic(table), 100), rounds=3)
    yield Row("L3 100 Gaussian variables, 5,000 rows", *times, "under 2.2 s", against=BY_HAND)
    yield from distance_rows("L3", problems, "30 or less")

    if SACHS.is_dir():
        sachs = pd.read_csv(SACHS / "sachs_discrete.csv").drop(columns="block")
        ours = partial(pb.learn, sachs, "target", iss=10)
        times = best_times(partial(ours, starts=100, seed=1), lambda: starts_by_hand(sachs), rounds=3)
        yield Row("L4 Sachs, 100 starts", *times, "under 1.1 s", against=BY_HAND)
        yield Row("Sachs, exact search", *best_times(ours))

    by_hand = {"against": BY_HAND, "budget": 1}
    yield from at_two_sizes("20 Gaussian variables, {} rows", 100_000, lambda n: gaussian(20, n), **by_hand)
    yield from at_two_sizes("{} Gaussian variables, 2,000 rows", 12, lambda n: gaussian(n, 2000), **by_hand)
    yield measured("1,000 Gaussian variables, 2,000 rows", gaussian(1000, 2000)[0], budget=0)
    yield from at_two_sizes("12 log-normal variables, {} rows", 5000, log_normal, **by_hand)
    yield from at_two_sizes("12 shifted log-normal variables, {} rows", 5000, shifted, budget=0.5)
    yield from at_two_sizes("12 percentages and 4 U-shaped effects, {} rows", 5000, curved, budget=0.5)
    yield from at_two_sizes("12 discrete variables, {} rows", 5000, discrete, **by_hand)
    yield from at_two_sizes("15 mixed variables, {} rows", 2000, mixed, budget=1)
    yield from at_two_sizes("`node_scores`, {} variables", 30, scoring, budget=0.5)
    for name, use in USES.items():
        yield from at_two_sizes(
            f"`{name}`, {{}} variables", 30, lambda n, use=use: (partial(use, *learned(n)),), budget=0.3
        )
    with tempfile.TemporaryDirectory() as folder:
        for size in 5000, 50_000:
            random_data([False] * 20, 30, size, 1)[0].to_csv(file := Path(folder, "data.csv"), index=False)
            yield command(f"`paribus learn`, 20 variables, {size:,} rows", "learn", file)
