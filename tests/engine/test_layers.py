"""Each layer's degrees against theory, and its aggregates against brute force on the contacts that it shows."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb
from paribus.engine.data.sorting import stable_order
from paribus.model import prepare

LAYERS = [
    "Groups(by=(id + t) % 5 if id else missing)",
    "Groups(size=4, among=id > 2)",
    "Groups(sizes=[0.2, 0.3, 0.5])",
    "Groups(size=3, within=id % 2)",
    "RandomGraph(degree=4)",
    "SmallWorld(degree=4, rewire=0.3)",
    "ScaleFree(degree=4)",
    "RandomMixing(contacts=3)",
    "RandomMixing(contacts=2.5, among=(id + t) % 4 > 0)",
    "RandomMixing(by=id % 2, mixing=matrix)",
    "Nearby(id % 6, (id*t) % 5, radius=1.5)",
]
MATRIX = {"matrix": [[1, 2], [2, 0.5]]}


def model_of(layer, lines):
    return pb.Model(f"given matrix[a, b]\ncontacts met = {layer}\n{lines}")


def meetings(layer, n, steps=0, replicates=1):
    """How often each pair meets, as `[replicate, step, person, contact]`."""
    lines = "\n".join(f"with{j}[t] = count(id == {j}, over=met)" for j in range(n))
    names = [f"with{j}" for j in range(n)]
    run = model_of(layer, lines).simulate(n=n, steps=steps, seed=1, replicates=replicates, record=names, inputs=MATRIX)
    return run.panel[names].to_numpy().reshape(replicates, n, steps + 1, n).swapaxes(1, 2)


def degrees(layer, n, **options):
    model = model_of(layer, "degree = count(True, over=met)")
    return model.simulate(n=n, seed=1, people=True, inputs=MATRIX, **options).people.degree


def fits(observed, pmf):
    """A chi-squared test against a law on 0, 1, ..., with its rare values pooled."""
    expected = len(observed) * pmf
    common = expected > 10
    counts = np.bincount(observed, minlength=len(pmf))[: len(pmf)][common]
    if (rest := len(observed) - expected[common].sum()) > 1:
        return stats.chisquare([*counts, len(observed) - counts.sum()], [*expected[common], rest]).pvalue > FALSE_ALARM
    return stats.chisquare(counts, expected[common] * counts.sum() / expected[common].sum()).pvalue > FALSE_ALARM


@pytest.mark.parametrize("layer", LAYERS)
def test_aggregates_equal_brute_force(layer):
    n, steps = 24, 3
    met = meetings(layer, n, steps, replicates=2)
    assert (met == met.swapaxes(2, 3)).all()
    assert not met.diagonal(axis1=2, axis2=3).any()
    lines = {
        "counted": "count(x[t] > 0, over=met)",
        "summed": "sum(x[t], over=met, among=id % 3)",
        "most": "max(x[t], over=met, default=-9)",
        "gaps": "sum(abs(x[t] - self.x[t]) * edge.weight, over=met)",
        "alike": "count(id % 2 == self.id % 2, over=met)",
        "past": "sum(x[t], over=met[t-2])",
    }
    text = "x[t] ~ Normal(0, 1)\n" + "\n".join(f"{name}[t] = {line}" for name, line in lines.items())
    run = model_of(layer, text).simulate(n=n, steps=steps, seed=1, replicates=2, record=["x", *lines], inputs=MATRIX)
    found = {name: run.panel[name].to_numpy(float).reshape(2, n, steps + 1).swapaxes(1, 2) for name in ["x", *lines]}
    theirs, own, ids = found["x"][:, :, None, :], found["x"][..., None], np.arange(n)
    expected = {
        "counted": (met * (theirs > 0)).sum(-1),
        "summed": (met * theirs * (ids % 3 > 0)).sum(-1),
        "most": np.where(met, theirs, -9).max(-1),
        "gaps": (met * abs(theirs - own)).sum(-1),
        "alike": (met * (ids % 2 == ids[:, None] % 2)).sum(-1),
        "past": (met[:, [0, 0, 0, 1]] * theirs).sum(-1) * np.array([np.nan, 1, 1, 1])[:, None],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-12, err_msg=name)


def test_a_random_graphs_degrees_are_binomial():
    one_each = degrees("RandomGraph(degree=6)", 40, replicates=4000).to_numpy().reshape(4000, 40)
    assert fits(one_each[np.arange(4000), np.arange(4000) % 40], stats.binom.pmf(range(40), 39, 6 / 39))
    assert (degrees("RandomGraph(degree=50)", 9) == 8).all()
    assert not degrees("RandomGraph(degree=0)", 9).any()


def test_a_small_world_is_a_ring_with_some_edges_moved():
    ring = meetings("SmallWorld(degree=4, rewire=0)", 12)[0, 0]
    assert (ring == nx.to_numpy_array(nx.watts_strogatz_graph(12, 4, 0))).all()
    found = degrees("SmallWorld(degree=6, rewire=0.4)", 60_000)
    assert found.mean() == 6
    kept, gained = stats.binom.pmf(range(4), 3, 0.6), stats.poisson.pmf(range(30), 1.2)  # Barrat and Weigt (2000)
    assert fits(found[::10] - 3, np.convolve(kept, gained))


def test_a_scale_free_network_has_the_degrees_of_preferential_attachment():
    found, k = degrees("ScaleFree(degree=6)", 100_000), np.arange(1, 300)
    assert found.sum() == 6 * 100_000 - 12
    assert fits(found[::20] - 1, np.where(k >= 3, 2 * 3 * 4 / (k * (k + 1) * (k + 2)), 0))
    assert stats.spearmanr(found[::20], found.index[::20]).pvalue > FALSE_ALARM


def test_random_groups_have_the_stated_sizes():
    assert degrees("Groups(size=10)", 1003).value_counts().to_dict() == {9: 1000, 2: 3}
    members = degrees("Groups(sizes=[0.2, 0, 0.5, 0.3])", 30_000) + 1
    groups = members.value_counts() // members.value_counts().index
    assert groups.get(2, 0) <= 1  # the last is cut short
    assert fits(np.repeat([0, 1, 2], groups[[1, 3, 4]]), np.array([0.2, 0.5, 0.3]))


@pytest.mark.parametrize(("n", "contacts"), [(2, 1), (5, 2), (7, 0.3), (30, 5)])
def test_every_pair_is_as_likely_to_mix(n, contacts):
    met = meetings(f"RandomMixing(contacts={contacts})", n, steps=19, replicates=100).reshape(-1, n, n)
    pairs = met[:, *np.triu_indices(n, 1)]
    limit = stats.norm.isf(FALSE_ALARM / 2 / pairs.shape[1]) * pairs.std() / np.sqrt(len(pairs))
    assert np.abs(pairs.mean(axis=0) - contacts / (n - 1)).max() <= limit


def test_partners_are_fresh_and_unrelated_to_ids():
    model = pb.Model("contacts met = RandomMixing(contacts=1)\npartner[t] = max(id, over=met)")
    panel = model.simulate(n=20_000, steps=1, seed=1, record="partner").panel
    first, second = (panel.partner[panel.t == t].to_numpy() for t in (0, 1))
    for a, b in [(first, second), (first, np.arange(20_000)), (first[1:], first[:-1])]:
        both = ~np.isnan(a + b)
        table = pd.crosstab(a[both][::3] // 2500, b[both][::3] // 2500)
        assert stats.chi2_contingency(table).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    "matrix",
    [
        pd.DataFrame([[6, 3], [1, 2]], index=["child", "adult"], columns=["child", "adult"]),
        pd.DataFrame({"group": ["adult", "child"], "child": [1, 6], "adult": [2, 3]}),
        pd.DataFrame({"a": ["child"] * 2 + ["adult"] * 2, "b": ["child", "adult"] * 2, "matrix": [6, 3, 1, 2]}),
    ],
)
def test_a_mixing_matrix_gives_each_groups_contacts_with_each(matrix):
    lines = (
        'band = "child" if id < 1000 else "adult"\nyoung = count(band == "child", over=met)\nall = count(1, over=met)'
    )
    people = (
        model_of("RandomMixing(by=band, mixing=matrix)", lines)
        .simulate(n=4000, seed=1, inputs={"matrix": matrix})
        .people
    )
    means = people.groupby("band", observed=True)[["young", "all"]].mean()
    np.testing.assert_allclose(means.loc[["child", "adult"]], [[6, 9], [1, 3]], atol=0.04)  # but for meeting oneself


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [3]], "Row 2 of the input `matrix` has 1 values"),
        ([[1, 2, 3], [4, 5, 6]], "Row `2` of the input `matrix` has no entry for `0`"),
        ([[1, -2], [3, 4]], "Row `0` of the input `matrix` has -2 for `1`"),
        ([[1]], r"no row for 1 \(for the person with id 1\)"),
    ],
)
def test_a_bad_mixing_matrix_names_the_row(matrix, message):
    with pytest.raises(pb.ParibusError, match=message):
        model_of(LAYERS[-2], "x = count(1, over=met)").simulate(inputs={"matrix": matrix})


def test_nested_groups_give_a_multilevel_model():
    people = (
        pb.Model("""
        contacts room = Groups(size=10, within=school)
        contacts school = Groups(size=45)
        in_school = group(school)
        in_room = group(room)
        u ~ Normal(0, 1, per=school)
        v ~ Normal(0, 1, per=room)
    """)
        .simulate(n=9000, seed=1)
        .people
    )
    rooms = people.groupby("in_room")
    assert (rooms[["in_school", "u", "v"]].nunique() == 1).all(axis=None)
    assert rooms.size().value_counts().to_dict() == {10: 800, 5: 200}
    assert (people.u.nunique(), people.v.nunique()) == (200, 1000)
    assert abs(rooms.v.first().mean()) < SIGMAS / np.sqrt(1000)


def test_labels_that_repeat_are_told_apart_by_what_they_lie_within():
    people = pd.DataFrame({"school": list("aabbb"), "room": [1, 1, 1, 1, 2]})
    model = pb.Model("given school, room\ncontacts c = Groups(by=room, within=school)\nsize = count(1, per=c)")
    assert list(model.simulate(population=people).people["size"]) == [2, 2, 2, 2, 1]


EDGES = pd.DataFrame({"source": [0, 2, 1, 3, 1], "target": [1, 1, 3, 3, 0], "weight": [0.5, 2, 4, 9, 0.5]})
WEIGHED = "contacts net = Given({})\nx = sum(edge.weight * 10**id, over=net)\nk = count(1, over=net)"


@pytest.mark.parametrize("form", ["table", "matrix", "graph"])
@pytest.mark.parametrize(
    ("directed", "sums", "counts"),
    [("", [5, 4200.5, 20, 40], [1, 3, 1, 1]), ("directed=True", [5, 200.5, 0, 40], [1, 2, 0, 1])],
)
def test_weights_count_only_where_they_are_written(form, directed, sums, counts):
    edges = {
        "table": EDGES,
        "matrix": sparse.csr_array((EDGES.weight, (EDGES.source, EDGES.target)), shape=(4, 4)),
        "graph": nx.from_pandas_edgelist(EDGES, edge_attr="weight", create_using=nx.DiGraph),
    }[form]
    people = pb.Model(WEIGHED.format(directed)).simulate(n=4, contacts={"net": edges}).people
    assert (list(people.x), list(people.k)) == (sums, counts)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (EDGES.assign(weight=[1, 1, -1, 1, 1]), "Row 3 .* negative weight"),
        (EDGES.assign(weight=[1, None, 1, 1, 1]), "Row 2 .* no finite weight"),
        (EDGES.assign(weight=[1, 1, 1, 1, 3]), "Row 5 .* came before with the weight 1"),
        (EDGES.drop(columns="weight"), "has no weights"),
    ],
)
def test_bad_weights_name_the_row(edges, message):
    with pytest.raises(pb.DataError, match=message):
        pb.Model(WEIGHED.format("")).simulate(n=4, contacts={"net": edges})


def test_a_group_larger_than_a_tile_is_compared_pair_by_pair():
    model = pb.Model(
        "contacts all = Groups(by=0*id)\nx ~ Normal(0, 1)\nbelow = count(x < self.x, over=all)\nr = rank(x)"
    )
    people = model.simulate(n=1300, seed=1).people
    assert list(people.below + 1) == list(people.r) == list(stats.rankdata(people.x))


def test_a_look_up_by_pair_that_fails_names_the_person():
    model = model_of("Groups(by=id // 2)", "x = sum(matrix[self.id, id], over=met)")
    assert list(model.simulate(n=2, inputs=MATRIX).people.x) == [2, 2]
    with pytest.raises(pb.ModelError, match=r"a = 2, b = 3 \(for the person with id 2\)"):
        model.simulate(n=4, inputs=MATRIX)


def test_ties_in_a_rank_are_fair():
    winners = (
        pb.Model("outcome winner = sum(id * (rank(0*id) == 1))").simulate(n=5, replicates=5000, seed=1).outcomes.winner
    )
    assert fits(winners.astype(int), np.full(5, 0.2))


def test_long_numeric_ids_survive_unchanged():
    ids = np.array([2**62 + 1, 2**62 + 2, 2**62 + 3])
    people = pd.DataFrame({"id": ids, "home": ids[[0, 0, 1]]})
    text = "given home\ncontacts h = Groups(by=home)\ncontacts f = Given()\na = count(1, over=h)\nb = count(1, over=f)"
    run = pb.Model(text).simulate(
        population=people, contacts={"f": pd.DataFrame({"source": ids[1:2], "target": ids[2:]})}
    )
    assert run.people[["id", "a", "b"]].to_numpy().T.tolist() == [list(ids), [1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize("hub", [100, 300])  # a byte holds the changes of one step for the first, and not the second
def test_counts_are_right_when_threads_share_a_network(hub):
    n = 40_000
    edges = pd.DataFrame({"source": np.r_[np.zeros(hub, int), 1 : n - 1], "target": np.r_[2 : hub + 2, 2:n]})
    model = pb.Model("contacts net = Given()\nk[t] = count(t % 2 == 0 and id > 0, over=net)")
    panel = model.simulate(n=n, steps=2, threads=2, contacts={"net": edges}, record="k").panel
    expected = np.bincount(np.r_[edges.source, edges.target[edges.source > 0]])
    assert (panel.k.to_numpy().reshape(n, 3) == np.outer(expected, [1, 0, 1])).all()


def test_a_sum_has_the_same_bits_whether_its_group_is_one_of_few_or_of_many():
    text = "contacts g = Groups(by=id % 3 if id < 40000 else id)\nx ~ Normal(0, 1)\ns = sum(x, over=g)"
    few, many = (pb.Model(text).simulate(n=n, seed=1, threads=2).people for n in (40_000, 100_000))
    assert few.s.equals(many.s[:40_000])
    np.testing.assert_allclose(few.s, few.groupby(few.id % 3).x.transform("sum") - few.x, atol=1e-9)


@pytest.mark.parametrize("value", ["x[t]", "floor(2 * x[t])", "floor(2 * x[0])", "(x[t] if id % 5 else missing)"])
@pytest.mark.parametrize("test", ["{} <= cap", "{} < cap", "cap >= {}", "cap * (t - 1) < {}", "{} >= cap + id"])
def test_a_rank_that_is_only_compared_with_a_limit_agrees_with_the_whole_rank(value, test):
    rank = f"rank({value}, among=x[t] > -1)"
    model = pb.Model(f"param cap = 1\nx[t] ~ Normal(0, 1)\nserved[t] = {test.format(rank)}")
    whole = model.do(f"served[t] = {test.format(f'(0 + {rank})')}")
    for caps in ([0, 1, 7.5, 30], [-2, 99, 100, 1e300]):
        options = {"n": 100, "steps": 3, "seed": 1, "params": {"cap": caps}, "record": "served"}
        pd.testing.assert_frame_equal(model.simulate(**options).panel, whole.simulate(**options).panel)


@pytest.mark.parametrize("label", ["id // 3", "id // 3 - 5", "id // 3 * 1000", "id // 3 / 2", "2**31 - 9 + id // 3"])
@pytest.mark.parametrize("when", ["", " + 0*t"])
def test_groups_are_the_same_whatever_their_labels(label, when):
    text = f"""
        contacts home = Groups(by=({label}{when}) if id % 7 else missing)
        others[t] = count(id % 2, over=home)
        most[t] = max(id, per=home, default=-1)
    """
    people = pb.Model(text).simulate(n=50, steps=1, replicates=2, people=True, seed=1).people
    homes = [[each for each in range(50) if each // 3 == own // 3 and each % 7 and own % 7] for own in people["id"]]
    assert list(people.others) == [
        sum(e % 2 for e in home if e != own) for own, home in zip(people["id"], homes, strict=True)
    ]
    assert list(people.most) == [max(home, default=-1) for home in homes]


def test_the_order_of_floats_is_that_of_a_stable_sort():
    rng = np.random.default_rng(1)
    close = 1 + rng.integers(0, 3000, 5000) * 2.0**-52  # they differ only in the bits that give way to places
    for values in (close, -close, rng.choice([-np.inf, -1e-310, -0.0, 0.0, 3, np.inf], 99), np.empty(0)):
        np.testing.assert_array_equal(stable_order(values), np.argsort(values, kind="stable"))


def test_tables_that_were_read_serve_again():
    model = pb.Model("given age\ngiven risk[age]\ncontacts met = Given()\ny = sum(risk[age] * edge.weight, over=met)")
    edges = {"source": ["a"], "target": ["b"], "weight": [2]}
    options = {"population": {"id": ["a", "b"], "age": [1, 0]}, "inputs": {"risk": [3, 5]}, "contacts": {"met": edges}}
    _, setting = prepare([model], options)
    setting.network("met", directed=False)
    assert list(model.simulate(**setting.tables()).people.y) == [6, 10]
    assert list(model.do("contacts met = Given(directed=True)").simulate(**setting.tables()).people.y) == [0, 10]


@pytest.mark.parametrize("label", ["id % 5", "id % 3 if id % 4 else id // 8"])
@pytest.mark.parametrize("scope", ["over", "per"])
def test_threads_share_large_groups_beside_small_ones(label, scope):
    text = f"""
        g = ({label}) if id % 11 else missing
        contacts town = Groups(by=g)
        ill[t] ~ Bernoulli(0.3)
        k[t] = count(ill[t], {scope}=town)
        s[t] = sum(ill[t] / 2, {scope}=town)
    """
    people = pb.Model(text).simulate(n=50_001, steps=3, seed=1, threads=3).people
    expected = (people.groupby("g").ill.transform("sum") - people.ill * (scope == "over")).fillna(0)
    np.testing.assert_array_equal(people.k, expected)
    np.testing.assert_array_equal(people.s, expected / 2)


def test_threads_count_the_partners_that_are_listed():
    text = "contacts met = RandomMixing(contacts=3)\nill[t] ~ Bernoulli(0.3)\n"
    text += "k[t] = count(ill[t], over=met)\ns[t] = sum(ill[t] / 2, over=met)"
    people = pb.Model(text).simulate(n=150_001, steps=2, seed=1, threads=9).people
    assert people.k.any()
    np.testing.assert_array_equal(people.k, 2 * people.s)


def test_contacts_that_were_read_one_way_are_read_afresh_for_the_other():
    model = pb.Model("contacts met = Given()\nk = count(True, over=met)")
    directed = model.do("contacts met = Given(directed=True)")

    def read(contacts):
        _, setting = prepare([model], {"n": 2, "contacts": {"met": contacts}})
        setting.network("met", directed=False)
        return setting.tables()

    assert list(directed.simulate(n=2, **read(nx.Graph([(0, 1)]))).people.k) == [1, 1]
    with pytest.raises(pb.DataError, match="needs the columns `source` and `target`"):
        directed.simulate(n=2, **read({"ego": [0], "alter": [1]}))


@pytest.mark.parametrize("times", [["start", "end"], ["start time", "Stop_Time"]])
def test_edges_that_come_and_go_are_not_read_as_static(times):
    edges = pd.DataFrame({"source": 0, "target": [1, 2], **{name: [0, 10] for name in times}})
    model = pb.Model("contacts partners = Given()\nmet = count(True, over=partners)")
    with pytest.raises(pb.DataError, match=f"`{times[0]}`.* may say when each edge holds"):
        model.simulate(n=3, contacts={"partners": edges})
