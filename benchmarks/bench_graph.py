"""Graph queries, beside NetworkX where it has the same query, and otherwise beside the plain NumPy way."""

import itertools
import random
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import paribus as pb

from .harness import Row, at_two_sizes, command


@cache
def random_dag(size: int, parents: int = 3) -> tuple[pb.Dag, str, str]:
    """A random DAG, with an exposure late in its order that acts on the last node."""
    rng = random.Random(size)
    edges = {(f"v{j}", f"v{i}", 0.2) for i in range(parents, size) for j in rng.sample(range(i), parents)}
    exposure, outcome = f"v{size * 9 // 10}", f"v{size - 1}"
    return pb.Dag.from_edges(sorted(edges | {(exposure, outcome, 0.2)})), exposure, outcome


def back_door(graph: nx.DiGraph, exposure: str, outcome: str) -> tuple[nx.DiGraph, set[str]]:
    """The graph without the effect, and the nodes that may be adjusted for."""
    on_the_way = nx.descendants(graph, exposure) & (nx.ancestors(graph, outcome) | {outcome})
    barred = on_the_way.union(*(nx.descendants(graph, each) for each in on_the_way))
    cut = graph.copy()
    cut.remove_edges_from([(exposure, each) for each in on_the_way])
    return cut, set(graph) - barred - {exposure}


def networkx_adjustment_set(graph, x, y):
    cut, allowed = back_door(graph, x, y)
    return nx.find_minimal_d_separator(cut, x, y, restricted=allowed)


def networkx_instruments(graph, x, y):
    cut, allowed = back_door(graph, x, y)
    found = ((z, nx.find_minimal_d_separator(cut, y, z, restricted=allowed - {z})) for z in allowed)
    return [(z, given) for z, given in found if given is not None and not nx.is_d_separator(cut, z, x, given)]


def networkx_independencies(graph, *_):
    found = (nx.find_minimal_d_separator(graph, a, b) for a, b in itertools.combinations(graph, 2))
    return list(itertools.islice((each for each in found if each is not None), 100))


def networkx_reading(text):
    """For this one layout of a file, with no check but for a cycle."""
    graph = nx.DiGraph(
        (a, b, {"beta": float(beta)}) for a, b, beta in re.findall(r"(\w+) -> (\w+) \[beta=(.*)\]", text)
    )
    return list(nx.topological_sort(graph))


def numpy_correlations(graph, *_):
    betas = nx.to_numpy_array(graph, list(nx.topological_sort(graph)), weight="beta").T
    matrix = np.eye(len(betas))
    for at, row in enumerate(betas):
        causes = np.flatnonzero(row)
        matrix[at, :at] = matrix[:at, at] = row[causes] @ matrix[causes, :at]
    return matrix


def numpy_partial_correlations(data: pd.DataFrame, claims: list) -> list[float]:
    found = []
    for x, y, given in claims:
        design, both = np.column_stack([np.ones(len(data)), data[list(given)]]), data[[x, y]].to_numpy()
        found.append(np.corrcoef((both - design @ np.linalg.lstsq(design, both)[0]).T)[0, 1])
    return found


def query(work, size, ours, theirs=None, **options) -> Iterator[Row]:
    def jobs(nodes):
        dag, x, y = random_dag(nodes)
        graph = dag.to_networkx()
        return (lambda: ours(dag, x, y), lambda: theirs(graph, x, y))[: 1 + bool(theirs)]

    return at_two_sizes(f"{work}, {{}} nodes", size, jobs, **{"against": "NetworkX", "budget": 0.3} | options)


def reading(nodes):
    text = str(random_dag(nodes)[0])
    return lambda: pb.Dag(text), lambda: networkx_reading(text)


def converting(nodes):
    dag = random_dag(nodes)[0]
    return (lambda: (pb.Dag.from_networkx(dag.to_networkx()), pb.Dag.from_edges(dag.edges)),)


def tests(method):
    def jobs(rows):
        dag = random_dag(12, parents=2)[0]
        data, claims = pb.Model.from_dag(dag).simulate(n=rows, seed=1).people, dag.implied_independencies()
        return lambda: dag.test_independencies(data, method=method), lambda: numpy_partial_correlations(data, claims)

    return jobs


def rows() -> Iterator[Row]:
    yield from at_two_sizes("Reading dagitty text, {} nodes", 1000, reading, against="a regex and NetworkX", budget=0.3)
    yield from query("Writing dagitty text and DOT", 1000, lambda dag, *_: (dag.to_dagitty(), dag.to_dot()))
    yield from at_two_sizes("To and from NetworkX, and from edges, {} nodes", 1000, converting, budget=0.3)
    yield from query("`marked`", 1000, lambda dag, x, y: dag.marked(exposure=x, outcome=y))
    yield from query(
        "Ancestors and descendants",
        1000,
        lambda dag, x, _: (dag.ancestors(x), dag.descendants("v0")),
        lambda graph, x, _: (nx.ancestors(graph, x), nx.descendants(graph, "v0")),
    )
    yield from query(
        "d-separation",
        1000,
        lambda dag, x, _: dag.d_separated(x, "v0", set(dag.parents(x)) - {"v0"}),
        lambda graph, x, _: nx.is_d_separator(graph, x, "v0", set(graph.pred[x]) - {"v0"}),
    )
    yield from query("100 open paths", 1000, pb.Dag.open_paths)
    yield from query("One adjustment set", 1000, pb.Dag.adjustment_set, networkx_adjustment_set, target="under 1 s")
    yield from query("1,000 adjustment sets", 1000, pb.Dag.adjustment_sets)
    yield from query(
        "Checking a set",
        1000,
        lambda dag, x, y: dag.check_adjustment(x, y, dag.parents(x)),
        lambda graph, x, y: nx.is_d_separator(back_door(graph, x, y)[0], x, y, set(graph.pred[x])),
    )
    yield from query("Front-door sets", 1000, pb.Dag.front_door_sets)
    yield from query("Instruments", 20, pb.Dag.instruments, networkx_instruments)
    yield from query("Instruments", 1000, pb.Dag.instruments)
    yield from query(
        "100 independencies", 100, lambda dag, *_: dag.implied_independencies(limit=100), networkx_independencies
    )
    yield from query("The equivalence class", 1000, lambda dag, *_: dag.equivalence_class())
    yield from query("Equivalent DAGs", 1000, lambda dag, *_: dag.equivalent_dags())
    yield from query(
        "Implied correlations", 300, lambda dag, *_: dag.implied_correlation(), numpy_correlations, against="NumPy"
    )
    yield from query("`report`", 1000, lambda dag, x, y: str(dag.marked(exposure=x, outcome=y).report()))
    yield from at_two_sizes("119 linear tests of independence, {} rows", 10_000, tests("linear"), budget=1)
    yield from at_two_sizes("The same, flexible, {} rows", 10_000, tests("flexible"), against="linear NumPy", budget=1)
    vaccine = pb.example("vaccine")
    yield from at_two_sizes(
        "Unrolling the vaccine model for {} steps", 9, lambda n: (lambda: vaccine.unroll(n),), budget=1
    )
    with tempfile.TemporaryDirectory() as folder:
        for nodes in 1000, 10_000:
            (dag, x, y), file = random_dag(nodes), Path(folder, "dag.txt")
            file.write_text(str(dag.marked(exposure=x, outcome=y)))
            yield command(f"`paribus dag`, {nodes:,} nodes", "dag", file)
