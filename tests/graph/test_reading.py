"""Dagitty text, DOT and NetworkX, in and out."""

import json
import pickle
import random

import networkx as nx
import pytest

from paribus import Dag, ModelError

CLEAN = Dag("dag { x [exposure] y [outcome] z -> x [beta=0.5] z -> y x -> y }")
BODY = "x [exposure]\ny [outcome]\nz -> x [beta=0.5]\nz -> y\nx -> y"
AWKWARD = r"""dag { bb="0,0,1,1" "a \"b\"" [exposure, pos="1,2.5", label="A\nB"] "node" [outcome] "c\\" [latent]
    "âge 1" [adjusted, exogenous] "3" [selected] "a \"b\"" -> "node" [beta=1e-05, pos="0,1"] "c\\" -> "3" "it's'''"
    "âge 1" <-> "node" [beta=-0.25] "x # y" -> "dag {" }"""

# Where we part from dagitty: we read what it cannot, and refuse what it misreads or what is no DAG.
READ_AS = {
    "dag { {a, b} -> c }": "a -> c; b -> c",
    "dag { a -> b, b -> c }": "a -> b; b -> c",
    "dag { {a b} -> c [beta=-.3] }": "a -> c [beta=-0.3]; b -> c [beta=-0.3]",
    "dag { a -> b [beta=1e-3] }": "a -> b [beta=0.001]",
    "dag { a -> b # note\n }": "a -> b",
    "dag { a -> b // note\n }": "a -> b",
    "dag { /* note */ a -> b }": "a -> b",
    "dag { 'a b' -> c }": '"a b" -> c',
    "dag { âge -> c }": '"âge" -> c',
    "dag { node -> b }": '"node" -> b',
}
REFUSED = {
    "dag { a-b -> c }": "straight quotes",
    "dag { a [expsoure] }": "Did you mean `exposure`",
    "dag { a -> b b -> a }": "a -> b -> a",
    "dag { a -> a }": "cycle",
    "dag { a -- b }": "no direction",
    "pag { a @-> b b @-@ c }": "not a DAG",
    "dag { a [latent=0] }": "takes no value",
}


def test_syntax_cases(shared):
    cases = json.loads((shared / "data/dagitty/syntax_cases.json").read_text())
    same = [case for case in cases if case["text"] not in READ_AS | REFUSED]
    assert (len(cases), len(same)) == (38, 21)
    for case in same:
        dag, theirs = Dag(case["text"]), Dag(case["ok"])
        assert (dag, dag.positions) == (theirs, theirs.positions)
        lines = [line.partition(" [")[0] for line in case["ok"].splitlines()[1:-1] if line and line[:3] != "bb="]
        assert sorted(line.partition(" [")[0] for line in str(dag).splitlines()[1:-1] if line[:3] != "bb=") == sorted(
            lines
        )


@pytest.mark.parametrize(("text", "meant"), READ_AS.items())
def test_what_dagitty_cannot_read(text, meant):
    assert Dag(text) == Dag(meant)
    assert Dag(text).edges


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        f"\ufeffdag {{\r\n{BODY.replace(chr(10), chr(13) + chr(10))}\r\n}}\r\n",
        f"Figure 2: the author's DAG (draft)\n\nDAG study {{ {BODY} }}\nSaved on 3 May, by Jo's group",
        f"# dag {{ old -> version }}\ndag {{ {BODY} }} // a -> b",
        f"library(dagitty)\ng <- dagitty('dag {{\n{BODY}\n}}')\nplot(g)",
        f'g <- dagitty::dagitty( "dag {{ {BODY} \\"x\\" }}" )',
        f'g <- dagitty("{BODY}")',
        "x [E] y [Outcome]; x ← z [BETA='+.5'], y <- {z, x}",
        "x [source] y [target] z->x[beta=5E-1]{z x}->y",
        'strict digraph "my graph" { rankdir=LR; node [shape=box]; x [exposure=true, label=<<b>X</b>>]; y [outcome=1]\n'
        "subgraph cluster_0 { label=causes; edge [beta=0.5]; x -> z:n [dir=back] } z, x -> y; y -> z [style=invis] }",
    ],
)
def test_files_as_people_save_them(text):
    assert Dag(text) == CLEAN


def test_the_old_format():
    dag = Dag(
        "blood%20pressure E @0,1\r\ny O @2,3\r\nu U @1,1\r\n\r\nblood%20pressure y @1,1\r\nu blood%20pressure y\r\n"
    )
    assert dag == Dag('"blood pressure" [e] y [o] u [u] u -> {"blood pressure" -> y}')
    assert dag.positions["y"] == (2, 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *REFUSED.items(),
        ("a [laten]", "Did you mean `latent`"),
        ("a [adj]", "Did you mean `adjusted`"),
        ("a [unmeasured]", "Did you mean `latent`"),
        ("digraph { a [outcom] }", "Did you mean `outcome`"),
        ("a -> b [bta=0.3]", "Did you mean `beta`"),
        ("a -> b [beta=0,3]", "point for decimals"),
        ('a -> b [beta="0,3"]', "must be a number"),
        ("a -> b [beta=nan]", "must be a number"),
        ("a -> b [beta]", "must be a number"),
        ("a -> b [outcome]", "does not belong"),
        ('a [pos="1"]', "two numbers"),
        ("a -> b, c", "two things"),
        ("a, b [latent]", "two things"),
        ("dag { a -> b", "never closed"),
        ("dag { a -> b /* c -> d }", "never closed"),
        ("a -> b /* c -> d", "never closed"),
        ('dag { "a -> b }', "never closed"),
        ("dag { a [latent b -> c }", "never closed"),
        ("dag { a -> }", "Expected a name"),
        ("dag { a => b }", "a -> b"),
        ("dag { a -> b } c -> d", "outside the graph"),
        ("dag { a -> b } dag { c -> d }", "outside the graph"),
        ("dagitty('a -> b')\ndagitty('c -> d')", "second graph"),
        ("digraph { a -> b -> c [dir=none] }", "no direction"),
        ("graph { a -- b }", "not a DAG"),
        ('"" -> b', "cannot name a node"),
        ("{" * 100 + "a -> b" + "}" * 100, "nested"),
        (" -> ".join("{" + " ".join(f"{side}{i}" for i in range(1001)) + "}" for side in "ab"), "500,000 edges"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_shown_where_they_are(text, words):
    with pytest.raises(ModelError, match=words) as caught:
        Dag(text)
    assert caught.value.spans
    assert caught.value.hint


@pytest.mark.parametrize("text", ["", " \n", "my_dag.txt", "# a -> b", "x,y\n1,2"])
def test_a_text_without_a_graph(text):
    with pytest.raises(ModelError, match="no graph"):
        Dag(text)


def test_a_cycle_names_its_nodes_and_lines():
    with pytest.raises(ModelError, match="`a -> b -> c -> a`") as caught:
        Dag("dag {\nw -> a\na -> b\nb -> c\nc -> z\nc -> a\n}")
    assert caught.value.lines == (3, 4, 6)
    with pytest.raises(ModelError, match="`a -> b -> a`"):
        Dag.from_edges([("a", "b"), ("b", "a")])


@pytest.mark.parametrize(
    "through",
    [
        lambda dag: Dag(str(dag)),
        lambda dag: Dag(dag.to_dot()),
        lambda dag: Dag.from_networkx(dag.to_networkx()),
        lambda dag: pickle.loads(pickle.dumps(dag)),
        lambda dag: eval(repr(dag)),
    ],
)
def test_round_trips(through):
    dag = Dag(AWKWARD)
    back = through(dag)
    assert (back, back.nodes, back.positions, hash(back)) == (dag, dag.nodes, dag.positions, hash(dag))
    assert dag.nodes[:4] == ('a "b"', "node", "c\\", "âge 1")
    assert 'label="A\\nB"' in str(back)
    assert back != dag.marked(latent=())


def test_networkx_sees_a_bidirected_edge_as_a_common_cause():
    assert not nx.is_d_separator(Dag("a <-> b").to_networkx(), "a", "b", set())
    graph = nx.DiGraph([(1, 2, {"beta": 0.5, "weight": 3, "position": 1})])
    graph.add_node(3, latent=True, exposure=False)
    assert Dag(str(Dag.from_networkx(graph))) == Dag("1 -> 2 [beta=0.5] 3 [latent]")
    for bad, words in (nx.Graph([(1, 2)]), "not a directed"), (nx.DiGraph([(1, "1")]), "both written"):
        with pytest.raises(ModelError, match=words):
            Dag.from_networkx(bad)


def test_damaged_texts_raise_only_our_errors():
    rng, read = random.Random(1), 0
    seeds = [AWKWARD, Dag(AWKWARD).to_dot(), BODY, f"dagitty('dag {{ {BODY} }}')", "a E @0,0\nb O @1,1\n\na b @1,2"]
    pieces = [
        *"{}[]\"'\\,;:=<>-@#\n\t\0 .é%",
        "->",
        "<->",
        "/*",
        "1e999",
        "subgraph",
        "node",
        "pos",
        "beta",
        "dir=both",
    ]
    for _ in range(4000):
        text = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", rng.choice(pieces)]) + text[at + rng.choice([0, 0, 1, 4, 30]) :]
        try:
            dag = Dag(text)
        except ModelError as error:
            str(error)
        else:
            read += 1
            assert Dag(str(dag)) == dag, text
    assert 400 < read < 3600


@pytest.mark.parametrize(
    "text",
    [
        "g <- 'dag {\n a -> b\n}'\n",
        'library(dagitty)\ng = "dag{a -> b}"\nplot(dagitty(g))\nsets <- adjustmentSets(dagitty(g))[[1]]',
        "g <- dagitty::dagitty('dag { a -> b }')",
        'my.dag <- "\n  dag { \\"a\\" -> b }"',
    ],
)
def test_dagitty_text_in_an_r_assignment(text):
    assert list(Dag(text).edges) == [("a", "b")]


def test_two_graphs_in_an_r_script_are_refused():
    with pytest.raises(ModelError, match="second graph"):
        Dag("g <- 'dag { a -> b }'\nh <- 'dag { b -> a }'")
