"""The causal questions as a practised NumPy user writes them, for one model at a time."""

import numpy as np
import pandas as pd

from .numpy_baselines import expit

CLINIC = """
age ~ Normal(60, 10)
smoker ~ Bernoulli(0.25)
treated ~ Bernoulli(expit(-3 + 0.05*age))
pressure ~ Normal(105 + 0.5*age + 5*smoker - 8*treated, 10)
stroke ~ Bernoulli(expit(-8 + 0.03*age + 0.03*pressure + 0.5*smoker - 0.2*treated))
"""
HOUSEHOLDS = """
contacts home = Groups(by=id // 4)
age ~ Normal(0, 1)
treated ~ Bernoulli(expit(0.5*age))
ill ~ Bernoulli(expit(0.3*age - treated - 0.4*sum(treated, over=home)))
"""
EPIDEMIC = """
param steps = 100
contacts friends = Given()
age ~ Uniform(0, 90)
vaccinated ~ Bernoulli(0.2 + age/200)
careful ~ Bernoulli(0.5 - 0.3*vaccinated)
masked[t] = False
sick_friends[t] = count(state[t-1] == "I", over=friends)
risk[t] = 0.04 * 0.4**vaccinated * 0.7**careful * 0.5**masked[t]
state[0] ~ Categorical(S=0.99, I=0.01)
state: S -> I with probability 1 - (1 - risk[t])**sick_friends[t]
state: I -> R with probability 0.1
outcome infected = ever(state[t] == "I")
"""


def summary(gaps):
    return gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / np.sqrt(len(gaps))


class Clinic:
    """The noise is drawn once, and what no world changes is computed once."""

    def __init__(self, n):
        rng = np.random.default_rng(1)
        self.age, self.smoker = rng.normal(60, 10, n), rng.random(n) < 0.25
        self.untreated = rng.normal(105 + 0.5 * self.age + 5 * self.smoker, 10)
        self.eta, self.noise = -8 + 0.03 * self.age + 0.5 * self.smoker, rng.random(n)

    def stroke(self, treated, as_if=None):
        pressure = self.untreated - 8 * (treated if as_if is None else as_if)
        return (self.noise < expit(self.eta + 0.03 * pressure - 0.2 * treated)).view(np.int8)

    def effect(self):
        return summary(self.stroke(1) - self.stroke(0))

    def effects(self):
        control, bands = self.stroke(0), np.digitize(self.age, [50, 60, 70])
        sizes, results = np.bincount(bands), []
        for arm in 1, self.age > 65, self.smoker:
            gaps = self.stroke(arm) - control
            mean, squares = (np.bincount(bands, each) / sizes for each in (gaps, gaps * gaps))
            results.append((mean, np.sqrt((squares - mean**2) / sizes)))
        return results

    def individuals(self):
        first, second = self.stroke(1), self.stroke(0)
        fates = 2 * first + second
        columns = {"id": np.arange(len(first)), "age": self.age, "smoker": self.smoker}
        columns |= {"treated_treated": 1, "treated_control": 0}
        columns |= {"pressure_treated": self.untreated - 8, "pressure_control": self.untreated}
        columns |= {"stroke_treated": first, "stroke_control": second, "effect": first - second}
        columns["fate"] = pd.Categorical.from_codes(fates, ["never", "saved", "harmed", "always"])
        return pd.DataFrame(columns, copy=False), np.bincount(fates), summary(columns["effect"])

    def mediation(self):
        y = {(a, b): self.stroke(a, b) for a in (0, 1) for b in (0, 1)}
        pairs = ((1, 1), (0, 0)), ((1, 0), (0, 0)), ((1, 1), (1, 0)), ((1, 1), (0, 1)), ((0, 1), (0, 0))
        return [summary(y[first] - y[second]) for first, second in pairs]

    def scenarios(self):
        tables = []
        for arm in 0, 1, self.age > 65:
            columns = {"id": np.arange(len(self.age)), "age": self.age, "smoker": self.smoker, "treated": arm}
            tables.append(
                pd.DataFrame(columns | {"pressure": self.untreated - 8 * arm, "stroke": self.stroke(arm)}, copy=False)
            )
        return tables


def weighted_spillover(outcomes, treated, chance, control):
    """One replicate's direct, indirect, total and overall effects, against nobody treated."""
    one, zero = np.mean(outcomes * treated / chance), np.mean(outcomes * ~treated / (1 - chance))
    return one - zero, zero - control, one - control, outcomes.mean() - control


def household_spillover(n, replicates, coverages=(None,)):
    rng, rows = np.random.default_rng(1), []
    for _ in range(replicates):
        age, uptake, noise = rng.standard_normal((n // 4, 4)), *rng.random((2, n // 4, 4))
        control, row = np.mean(noise < expit(0.3 * age)), []
        for coverage in coverages:
            chance = coverage or expit(0.5 * age)
            treated = uptake < chance
            others = treated.sum(axis=1, keepdims=True) - treated
            row += weighted_spillover(noise < expit(0.3 * age - treated - 0.4 * others), treated, chance, control)
        rows.append(row)
    return summary(np.array(rows))


class Outbreak:
    """One replicate. Its worlds share their people and seed, but not each person's noise, which would cost more."""

    def __init__(self, matrix, seed):
        rng, n = np.random.default_rng([seed, 0]), matrix.shape[0]
        self.matrix, self.seed = matrix, seed
        self.age, self.uptake, self.care = rng.uniform(0, 90, n), rng.random(n), rng.random(n)
        self.seeded = (rng.random(n) < 0.01).view(np.int8)

    def run(self, vaccinated, as_if=None, masked=False, state=None, steps=range(1, 101), each_step=None):
        """Each person's last state."""
        rng, state = np.random.default_rng([self.seed, steps[0]]), (self.seeded if state is None else state).copy()
        careful = self.care < 0.5 - 0.3 * (vaccinated if as_if is None else as_if)
        risk = 0.04 * 0.5**masked * np.where(vaccinated, 0.4, 1) * np.where(careful, 0.7, 1)
        for _ in steps:
            if len(ill := np.flatnonzero(state == 1)):
                exposed = self.matrix[ill].indices
                exposed = exposed[state[exposed] == 0]
                state[exposed[rng.random(len(exposed)) < risk[exposed]]] = 1
                state[ill[rng.random(len(ill)) < 0.1]] = 2
            if each_step:
                each_step(state)
        return state

    def share(self, *arguments):
        return np.count_nonzero(self.run(*arguments)) / len(self.age)

    def effect(self):
        return self.share(1) - self.share(0)

    def effects(self):
        old, curves = self.age >= 65, []
        for arm in 0, 1, old:
            self.run(arm, each_step=lambda x: curves.append((np.count_nonzero(x), np.count_nonzero(x * old))))
        control, *arms = np.reshape(curves, (3, -1)) / len(old)
        return np.concatenate([each - control for each in arms])

    def individuals(self):
        return np.bincount(2 * (self.run(1) > 0) + (self.run(0) > 0), minlength=4) / len(self.age)

    def mediation(self):
        both, direct, indirect, neither = (self.share(a, b) for a in (1, 0) for b in (1, 0))
        return both - neither, direct - neither, both - direct, both - indirect, indirect - neither

    def spillover(self, coverages=(None,)):
        control, row = self.share(0), []
        for coverage in coverages:
            chance = coverage or 0.2 + self.age / 200
            treated = self.uptake < chance
            row += weighted_spillover(self.run(treated) > 0, treated, chance, control)
        return row

    def flips(self):
        """With uptake by age: nested sets of people flipped together, and then each of the last set alone."""
        treated, people = self.age >= 50, np.random.default_rng(self.seed).choice(len(self.age), 512, replace=False)
        natural, change = self.run(treated) > 0, np.zeros(512)
        sets = [(slice(512), 1), (slice(64), 8), (slice(8), 64), *((slice(i, i + 1), 64) for i in range(8))]
        before = natural[people].astype(float)
        for chosen, weight in sets:
            flipped = treated.copy()
            flipped[people[chosen]] ^= True
            after = self.run(flipped)[people[chosen]] > 0
            change[chosen] += weight * (after - before[chosen])
            before[chosen] = after
        one, zero = (natural.mean() + np.mean(change * (treated[people] != level)) for level in (1, 0))
        control = self.share(0)
        return one - zero, zero - control, one - control, natural.mean() - control

    def scenarios(self):
        vaccinated, counts = self.uptake < 0.2 + self.age / 200, []

        def count(state):
            counts.append([np.count_nonzero(state == k) for k in range(3)])

        state = self.run(vaccinated, steps=range(1, 30), each_step=count)
        later = {"steps": range(30, 101), "each_step": count, "state": state}
        return [np.mean(self.run(vaccinated, masked=masked, **later) > 0) for masked in (False, True, self.age >= 65)]


def outbreaks(matrix, replicates, question, *arguments):
    return summary(np.array([question(Outbreak(matrix, seed), *arguments) for seed in range(replicates)]))


def counterfactual(seen, draws):
    """`bmi.model` had everyone's `sex` been 1."""
    age, sex, bmi, death = (np.repeat(seen[name].to_numpy(), draws) for name in ("age", "sex", "bmi", "death"))
    moved = bmi + 1.1 * (1 - sex)
    before, after = (1 / (1 + np.exp(15 - 0.1 * age - 0.3 * each)) for each in (bmi, moved))
    place = np.random.default_rng(1).random(len(age))
    noise = np.where(death, place * before, before + place * (1 - before))
    return pd.DataFrame({"age": age, "sex": 1, "bmi": moved, "death": (noise < after).astype(int)})


def weighted_counterfactual(seen, draws):
    """The same with `age` unobserved, by weighting samples of it until they are worth four times `draws`."""
    rng, ages = np.random.default_rng(1), np.empty((len(seen), draws))
    columns = {name: seen[name].to_numpy() for name in ("sex", "bmi", "death")}
    for first in range(0, len(seen), 500):
        rows = np.arange(first, min(first + 500, len(seen)))
        age = weights = np.zeros((len(rows), 0))
        for samples in (5, 5, 10, 20, 40):
            sex, bmi, death = (each[rows, None] for each in columns.values())
            new = rng.normal(50, 4, (len(rows), samples * draws))
            risk = expit(-15 + 0.1 * new + 0.3 * bmi)
            likelihood = np.exp(-(((bmi - 12 - 1.1 * sex - 0.4 * new) / 2) ** 2) / 2) * np.where(death, risk, 1 - risk)
            age, weights = np.hstack([age, new]), np.hstack([weights, likelihood])
            done = (weights.sum(axis=1) ** 2 >= 4 * draws * (weights**2).sum(axis=1)) | (samples == 40)
            line, own = np.cumsum(weights[done], axis=1), np.arange(done.sum())[:, None]
            chosen = np.searchsorted((line / line[:, -1:] + own).ravel(), rng.random((len(own), draws)) + own)
            ages[rows[done]] = age[done].ravel()[chosen]
            rows, age, weights = rows[~done], age[~done], weights[~done]
    repeated = {name: np.repeat(each, draws) for name, each in columns.items()}
    return counterfactual(pd.DataFrame(repeated | {"age": ages.ravel()}, copy=False), 1)


def logistic(x, y):
    beta = np.zeros(x.shape[1])
    for _ in range(25):
        p = expit(x @ beta)
        step = np.linalg.solve((x.T * (p * (1 - p))) @ x, x.T @ (y - p))
        beta += step
        if np.abs(step).max() < 1e-8:
            break
    return beta


def influence(x, residuals, curvature, slopes):
    """Each row's influence, through a logistic fit, on a mean whose terms have these slopes against its predictor."""
    return residuals * (x @ np.linalg.solve((x.T * curvature) @ x, slopes @ x))


def estimates(a, y, x, methods):
    """Each estimate and its sandwich error."""
    results = []
    if {"weighting", "doubly_robust"} & set(methods):
        p = expit(x @ logistic(x, a))
        first, second = a / p, (1 - a) / (1 - p)
    if {"standardisation", "doubly_robust"} & set(methods):
        one, zero = (expit(x @ logistic(x[a == arm], y[a == arm])) for arm in (1, 0))
    for method in methods:
        if method in ("crude", "regression"):
            terms = np.column_stack([x if method == "regression" else x[:, 0], a])
            bread = np.linalg.inv(terms.T @ terms)
            beta = bread @ (terms.T @ y)
            results.append((beta[-1], np.linalg.norm(terms @ bread[-1] * (y - terms @ beta))))
            continue
        if method == "weighting":
            means = [weights @ y / weights.sum() for weights in (first, second)]
            weighted = first * (y - means[0]) / first.mean() - second * (y - means[1]) / second.mean()
            values = means[0] - means[1] + weighted
        else:
            is_robust, values = method == "doubly_robust", one - zero
            for sign, arm, fitted in (1, a, one), (-1, 1 - a, zero):
                slopes = fitted * (1 - fitted)
                pull = slopes * (1 - (first if sign > 0 else second)) if is_robust else slopes
                values += sign * influence(x, arm * (y - fitted), arm * slopes, pull)
            if is_robust:
                values += (weighted := first * (y - one) - second * (y - zero))
        if method != "standardisation":
            values -= influence(x, a - p, p * (1 - p), weighted * (a - p))
        results.append(summary(values))
    return results


CONFOUNDED = """
age ~ Normal(0, 1)
region ~ Categorical(north=0.5, east=0.3, south=0.2)
treated ~ Bernoulli(expit(age + (region == "east")))
ill ~ Bernoulli(expit(treated + age - (region == "south")))
"""


def estimate_from(table, method):
    table = table.dropna()
    x = np.column_stack([np.ones(len(table)), table["age"], pd.get_dummies(table["region"], drop_first=True)])
    return estimates(table["treated"].to_numpy(float), table["ill"].to_numpy(float), x, [method])


def study(n, replicates, methods):
    rng, rows = np.random.default_rng(1), []

    def people(n):
        age, place = rng.standard_normal(n), rng.random(n)
        return age, (place >= 0.5) & (place < 0.8), place >= 0.8

    age, _, south = people(1_000_000)
    truth = np.mean(expit(1 + age - south) - expit(age - south))
    for _ in range(replicates):
        age, east, south = people(n)
        a = (rng.random(n) < expit(age + east)).astype(float)
        y = (rng.random(n) < expit(a + age - south)).astype(float)
        rows.append(estimates(a, y, np.column_stack([np.ones(n), age, east, south]), methods))
    errors, ses = np.array(rows).T - [[[truth]], [[0]]]
    return summary(errors.T), np.mean(np.abs(errors) < 1.96 * ses, axis=1)
