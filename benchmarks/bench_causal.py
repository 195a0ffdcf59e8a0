"""What the causal questions cost: beside hand-written NumPy, in runs of the model, and as commands."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import paribus as pb
from paribus.causal.estimators import METHODS

from . import causal_baselines as by_hand
from .causal_baselines import Clinic, Outbreak
from .harness import Job, Row, at_two_sizes, best_times, command
from .numpy_baselines import contact_matrix, random_edges

Case = tuple[str, int, Callable[[int], tuple[Job, ...]]]

CONFOUNDED = pb.Model(by_hand.CONFOUNDED)
COVERAGES = 0.2, 0.5, 0.8


def rows() -> Iterator[Row]:
    for work, size, jobs in cases():
        yield from at_two_sizes(work, size, jobs, budget=0.5)
    yield from _in_runs()
    yield from _commands()


def cases() -> Iterator[Case]:
    yield from _static()
    yield from _households()
    yield from _epidemic()
    yield from _counterfactuals()
    yield from _estimators()


def _static() -> Iterator[Case]:
    """The model is parsed afresh each time, here and below, so that no plan is remembered."""
    arms, bands = ("treated = 1", "treated = 0"), "(age >= 50) + (age >= 60) + (age >= 70)"
    several = ["treated = 1", "treated = age > 65", "treated = smoker"]
    questions = {
        "effect": lambda model, **run: pb.effect(model, "stroke", *arms, **run),
        "effects": lambda model, **run: pb.effects(model, "stroke", several, arms[1], by=bands, **run),
        "individuals": lambda model, **run: pb.individuals(model, "stroke", *arms, **run),
        "mediation": lambda model, **run: pb.mediation(model, "stroke", *arms, through="pressure", **run),
        "scenarios": lambda model, **run: [
            x.people for x in pb.scenarios(model, [arms[1], *several[:2]], **run).values()
        ],
    }

    def jobs(name: str, n: int) -> tuple[Job, Job]:
        return (
            lambda: questions[name](pb.Model(by_hand.CLINIC), n=n, replicates=1, seed=1),
            lambda: getattr(Clinic(n), name)(),
        )

    for name in questions:
        yield f"{name}, static, {{}} people", 100_000, partial(jobs, name)


def _households() -> Iterator[Case]:
    def jobs(curve: bool, n: int) -> tuple[Job, Job]:
        ask, policy = (pb.spillover_curve, [COVERAGES]) if curve else (pb.spillover, [None, "treated = 0"])
        return (
            lambda: ask(pb.Model(by_hand.HOUSEHOLDS), "ill", "treated", *policy, n=n, replicates=100, seed=1),
            lambda: by_hand.household_spillover(n, 100, COVERAGES if curve else (None,)),
        )

    yield "spillover, static, 100 replicates of {} people in households", 10_000, partial(jobs, False)
    yield "spillover_curve, the same at three coverages, {} people", 10_000, partial(jobs, True)


def _epidemic() -> Iterator[Case]:
    arms, outcome = ("vaccinated = 1", "vaccinated = 0"), {"outcome": "infected"}
    own = outcome | {"treatment": "vaccinated"}
    pair = outcome | {"treated": arms[0], "control": arms[1]}
    several = outcome | {"arms": [arms[0], "vaccinated = age >= 65"], "control": arms[1]}
    masks = ["", "masked[t] = True where t >= 30", "masked[t] = True where t >= 30 and age >= 65"]
    questions = {
        "effect": (partial(pb.effect, **pair), Outbreak.effect),
        "effects over time": (partial(pb.effects, **several, by="age >= 65", over_time=True), Outbreak.effects),
        "individuals": (partial(pb.individuals, **pair), Outbreak.individuals),
        "mediation": (partial(pb.mediation, **pair, through="careful"), Outbreak.mediation),
        "spillover": (partial(pb.spillover, **own, policy=None, control=arms[1]), Outbreak.spillover),
        "spillover by flips": (
            partial(pb.spillover, **own, policy="vaccinated = age >= 50", control=arms[1]),
            Outbreak.flips,
        ),
        "spillover_curve": (
            partial(pb.spillover_curve, **own, coverages=COVERAGES),
            lambda outbreak: outbreak.spillover(COVERAGES),
        ),
        "scenarios": (lambda model, **run: pb.scenarios(model, masks, **run).to_frame("series"), Outbreak.scenarios),
    }
    edges = cache(random_edges)

    def jobs(name: str, replicates: int, n: int) -> tuple[Job, Job]:
        (ours, theirs), table = questions[name], edges(n)
        return (
            lambda: ours(pb.Model(by_hand.EPIDEMIC), n=n, contacts={"friends": table}, replicates=replicates, seed=1),
            lambda: by_hand.outbreaks(contact_matrix(table, n), replicates, theirs),
        )

    for name in questions:
        replicates = 2 if "flips" in name else 6
        yield f"{name}, network epidemic, {replicates} replicates of {{}}", 10_000, partial(jobs, name, replicates)


def _counterfactuals() -> Iterator[Case]:
    def jobs(hidden: list[str], draws: int, theirs: Callable[..., object], n: int) -> tuple[Job, Job]:
        seen = pb.example("bmi").simulate(n=n, seed=1).people.drop(columns=hidden)
        return (
            lambda: pb.counterfactual(pb.example("bmi"), seen, "sex = 1", draws=draws, seed=1),
            lambda: theirs(seen, draws),
        )

    yield "counterfactual, {} people, 20 exact draws", 100_000, partial(jobs, [], 20, by_hand.counterfactual)
    work = "counterfactual, {} people with age unobserved, 100 draws"
    yield work, 2_000, partial(jobs, ["age"], 100, by_hand.weighted_counterfactual)


def _estimators() -> Iterator[Case]:
    people = cache(lambda n: CONFOUNDED.simulate(n=n, seed=1).people)

    def alone(method: str, n: int) -> tuple[Job, Job]:
        estimator = pb.Estimator(method, "treated", "ill", ["age", "region"])
        return partial(estimator, people(n)), partial(by_hand.estimate_from, people(n), method)

    def study(n: int) -> tuple[Job, Job]:
        return (
            lambda: pb.study(CONFOUNDED, exposure="treated", outcome="ill", n=n, replicates=200, seed=1),
            lambda: by_hand.study(n, 200, METHODS),
        )

    for method in METHODS[1:]:
        yield f"Estimator, {method}, {{}} rows", 100_000, partial(alone, method)
    yield "study, five estimators on 200 data sets of {}", 2_000, study


def _in_runs() -> Iterator[Row]:
    """Each question's time, over that of simulating the model as often as it has replicates."""
    model, run = pb.example("vaccine"), {"replicates": 24, "seed": 1}
    asked, random = (model, "admitted", "vaccinated"), ("vaccinated ~ Bernoulli(0.7)", "vaccinated ~ Bernoulli(0.3)")
    jobs = {
        "confounded uptake": lambda: pb.spillover(*asked, None, "vaccinated = 0", **run),
        "random uptake": lambda: pb.spillover(*asked, *random, **run),
        "uptake by age": lambda: pb.spillover(*asked, "vaccinated = age > 50", "vaccinated = 0", **run),
    }
    one, *times = best_times(lambda: model.simulate(**run).outcomes, *jobs.values(), rounds=3, budget=2)
    for work, seconds in zip(jobs, times, strict=True):
        target = "at most 3 runs" * work.endswith("uptake")
        yield Row(f"vaccine.model: spillover, {work}", seconds / one, target=target, unit="runs a replicate")


def _commands() -> Iterator[Row]:
    arms = "--do", "vaccinated = 1", "--against", "vaccinated = 0"
    verbs = {
        "effect": ("admitted", *arms),
        "effects": ("admitted", *arms, "--by", "comorbid", "--over-time"),
        "individuals": ("admitted", *arms),
        "mediation": ("admitted", *arms, "--through", "force"),
        "spillover": ("admitted", "vaccinated", *arms[2:]),
        "assess": ("vaccinated", "admitted"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for n in 20_000, 200_000:
            for verb, words in verbs.items():
                line = verb, "vaccine", *words, "--n", n, "--replicates", 6, "--seed", 1
                yield command(f"`paribus {verb}`, vaccine.model, 6 replicates of {n:,}", *line, rounds=1)
            pb.example("bmi").simulate(n=n, seed=1).people.to_csv(seen := Path(folder, "seen.csv"), index=False)
            line = "counterfactual", "bmi", seen, "--do", "sex = 1", "--draws", 20
            yield command(f"`paribus counterfactual`, 20 draws of {n:,} people", *line, rounds=1)
