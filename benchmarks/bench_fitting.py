"""Fitting beside statsmodels' fastest classes on arrays, with standard errors, and beside SciPy and scikit-learn."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special
from sklearn.mixture import GaussianMixture

import paribus as pb

from .harness import Row, at_two_sizes, best_times, command, measured, peak_megabytes

BMI = pb.Model("""
age ~ Normal(?, ?)
sex ~ Bernoulli(?)
bmi ~ Normal(? + ?*sex + ?*age, ?)
death ~ Bernoulli(expit(? + ?*age + ?*bmi))
""")


def design(data, *names):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def bmi(rows):
    data = pb.example("bmi").simulate(n=rows, seed=1).people
    return lambda: pb.fit(BMI, data), lambda: (
        (data.age.mean(), data.age.std(), data.sex.mean()),
        sm.OLS(data.bmi.to_numpy(), design(data, "sex", "age")).fit().bse,
        sm.Logit(data.death.to_numpy(), design(data, "age", "bmi")).fit(disp=0).bse,
    )


def regression(truth, form, peer):
    def jobs(rows):
        data = pb.Model(f"x ~ Normal(0, 1)\ny ~ {truth}").simulate(n=rows, seed=1).people
        model, y = pb.Model(f"given x\ny ~ {form}"), (data.y.cat.codes if data.y.dtype == "category" else data.y)
        return lambda: pb.fit(model, data), lambda: peer(y.to_numpy(), design(data, "x")).fit(disp=0).bse

    return jobs


def survival(rows):
    text = "x ~ Normal(0, 1)\nfull ~ Weibull(1.5, exp(1 + 0.4*x))\ntime = minimum(full, 4)\ndied = full < 4"
    data = pb.Model(text).simulate(n=rows, seed=1).people
    model = pb.Model("given x\ntime ~ Weibull(?, exp(? + ?*x))")

    def by_hand():
        columns, logs, died = design(data, "x"), np.log(data.time.to_numpy()), data.died.to_numpy(float)

        def loss(theta):
            shape = np.exp(theta[0])
            z = shape * (logs - columns @ theta[1:])
            residuals = (hazards := np.exp(z)) - died
            slopes = np.r_[residuals @ z - died.sum(), -shape * (residuals @ columns)]
            return (hazards.sum() - died @ (theta[0] + z)) / rows, slopes / rows

        return optimize.minimize(loss, np.zeros(3), jac=True).hess_inv

    return lambda: pb.fit(model, data, censored={"time": "not died"}), by_hand


def panel(people):
    text = 'x ~ Normal(0, 1)\ns[0] = "A"\ns: A -> B with probability expit({} + {}*x)\ns: B -> A with probability {}'
    run = pb.Model(text.format(-2, 0.5, 0.3)).simulate(n=people, steps=20, seed=1, record=["s"])
    model, data = pb.Model(text.format(*"???")), run.panel.merge(run.people[["id", "x"]])

    def by_hand():
        before = data.groupby("id").s.shift()
        at_risk = data[before == "A"]
        leaving = sm.Logit((at_risk.s == "B").to_numpy(), design(at_risk, "x")).fit(disp=0).bse
        return leaving, (data.s[before == "B"] == "A").mean()

    return lambda: pb.fit(model, data), by_hand


def mixture(rows):
    text = "latent high\nhigh ~ Bernoulli({})\ny ~ Normal({}, {}) if high else Normal({}, {})"
    data = pb.Model(text.format(0.3, 3, 1, 0, 1.5)).simulate(n=rows, seed=1).people
    model, peer = pb.Model(text.format(*"?????")), GaussianMixture(2, covariance_type="diag", tol=1e-7, max_iter=9999)
    return lambda: pb.fit(model, data), lambda: peer.set_params(random_state=0).fit(data[["y"]].to_numpy())


def emax(rows):
    data = pb.Model("x ~ Uniform(0, 100)\ny ~ Normal(2 + 10*x/(20 + x), 1)").simulate(n=rows, seed=1).people
    model = pb.Model("given x\ny ~ Normal(? + ?*x/(? + x), ?)")
    return lambda: pb.fit(model, data), lambda: optimize.curve_fit(
        lambda x, a, b, c: a + b * x / (c + x), data.x.to_numpy(), data.y.to_numpy(), [2, 10, 20]
    )


def clustered(rows):
    data = (
        pb.example("bmi").simulate(n=rows, seed=1).people.assign(site=np.arange(rows) % 40, w=1 + np.arange(rows) % 3)
    )
    model = pb.Model("given age, bmi\ndeath ~ Bernoulli(expit(? + ?*age + ?*bmi))")

    def peer():
        family, sites = sm.families.Binomial(), {"groups": data.site.to_numpy()}
        glm = sm.GLM(data.death.to_numpy(), design(data, "age", "bmi"), family)
        return glm.fit(cov_type="cluster", cov_kwds=sites).bse

    return lambda: pb.fit(model, data, weights="w", cluster="site"), peer


def resampled(rows):
    data = pb.example("bmi").simulate(n=rows, seed=1).people
    return (lambda: pb.fit(BMI, data, bootstrap=200, seed=1),)


def blanks(rows):
    data = pb.example("bmi").simulate(n=rows, seed=1).people
    data = data.assign(bmi=data.bmi.where(data.id % 5 > 0), sex=data.sex.where(data.id % 7 > 0))
    return (lambda: pb.fit(BMI, data, missing="model"),)


def chain(nodes):
    lines = (f"x{i} ~ Normal(0.5*x{i - 1} - 0.3*x{i // 2 - 1}, 1)" for i in range(2, nodes))
    model = pb.Model("\n".join(["x0 ~ Normal(0, 1)\nx1 ~ Normal(0, 1)", *lines]))
    return model.dag, model.simulate(n=2_000, seed=1).people


def bare_dag(nodes):
    dag, data = chain(nodes)

    def by_hand():
        for node in dag.nodes:
            plain = design(data, *dag.parents(node))
            products = [a * b for a, b in itertools.combinations_with_replacement(plain.T, 2)]
            fits = (sm.OLS(data[node].to_numpy(), each).fit() for each in (plain, np.column_stack(products)))
            yield min(fits, key=lambda each: each.bic).bse

    return lambda: pb.fit(dag, data), lambda: list(by_hand())


def draws(count):
    fitted = bmi(2_000)[0]()
    centre, covariance = fitted.coefficients.estimate.to_numpy(), fitted.covariance.to_numpy()
    return lambda: fitted.draws(count, seed=1), lambda: np.random.default_rng(1).multivariate_normal(
        centre, covariance, count
    )


def results(nodes):
    fitted = pb.fit(*chain(nodes))
    return (lambda: (type(fitted).model.func(fitted), fitted.covariance, repr(fitted)),)


def intercept(people):
    model = pb.Model("age ~ Normal(50, 10)\nsex ~ Bernoulli(0.5)\nill ~ Bernoulli(expit(? + 0.04*age + 0.5*sex))")

    def by_hand():
        rng = np.random.default_rng(1)
        odds = 0.04 * rng.normal(50, 10, people) + 0.5 * (rng.random(people) < 0.5)
        return optimize.brentq(lambda value: special.expit(value + odds).mean() - 0.1, -20, 20, xtol=1e-4)

    return lambda: pb.solve_intercept(model, "ill", 0.1, n=people // 100, replicates=100, seed=1), by_hand


def rows():
    peer = {"against": "statsmodels", "budget": 1}
    yield from at_two_sizes("fit bmi.model, {} rows", 2_000, bmi, **peer)
    yield measured("fit bmi.model, 1,000,000 rows", *bmi(1_000_000), target="2x", **peer)
    for what, *parts in (
        ("a Poisson regression", "Poisson(exp(1 + 0.3*x))", "Poisson(exp(? + ?*x))", sm.Poisson),
        (
            "a negative binomial",
            "NegativeBinomial(exp(1 + 0.3*x), 2)",
            "NegativeBinomial(exp(? + ?*x), ?)",
            sm.NegativeBinomial,
        ),
        ("a multinomial", "Softmax(a=0, b=1 + x, c=-x)", "Softmax(a=0, b=? + ?*x, c=? + ?*x)", sm.MNLogit),
    ):
        yield from at_two_sizes(f"fit {what}, {{}} rows", 20_000, regression(*parts), **peer)
    yield from at_two_sizes("fit censored Weibull times, {} rows", 20_000, survival, against="SciPy", budget=1)
    yield from at_two_sizes("fit transitions, {} people for 20 steps", 5_000, panel, **peer)
    yield from at_two_sizes("fit a normal mixture, {} rows", 5_000, mixture, against="scikit-learn", budget=1)
    yield from at_two_sizes("fit an Emax curve, {} rows", 20_000, emax, against="SciPy, from the truth", budget=1)
    yield from at_two_sizes(
        "fit with weights and 40 clusters, {} rows", 20_000, clustered, against="statsmodels, unweighted", budget=1
    )
    yield from at_two_sizes("fit bmi.model with 200 resamples, {} rows", 2_000, resampled, budget=5)
    yield from at_two_sizes("fit bmi.model with blanks in a third of {} rows", 5_000, blanks, budget=5)
    yield from at_two_sizes("choose and fit a DAG of {} nodes, 2,000 rows", 50, bare_dag, **peer)
    yield from at_two_sizes("its `model`, `covariance` and summary, {} nodes", 50, results, budget=0.5)
    yield from at_two_sizes("`draws`, {} of 10 coefficients", 10_000, draws, budget=0.5)
    yield from at_two_sizes("`solve_intercept`, {} people", 1_000_000, intercept, budget=1)
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "bmi.model"), Path(folder, "data.csv")
        model.write_text(str(BMI))
        for size in 20_000, 200_000:
            pb.example("bmi").simulate(n=size, seed=1).people.to_csv(data, index=False)
            yield command(f"`paribus fit`, {size:,} rows", "fit", model, data)

    run = pb.example("adverse_events").simulate(seed=1)
    yield Row("spells of adverse_events.model", *best_times(lambda: run.spells("ill"), rounds=3))
    code = "import paribus as pb; pb.example('adverse_events').simulate(seed=1, steps=3650).spells('ill')"
    yield Row("the same over 3,650 steps, peak memory", peak_megabytes(code), unit="MB")
