"""`cost_effectiveness` on Sick-Sicker, beside its runs alone."""

from collections.abc import Iterator

import paribus as pb

from .harness import Row, command, measured

MODEL = pb.example("sick_sicker_priors")
ARMS = ["", "a = True", "b = True"]


def rows() -> Iterator[Row]:
    for draws, people in ((1000, 10_000), (10_000, 1000)):
        work = f"`cost_effectiveness`, {draws:,} draws x 3 arms x {people:,} people, with every partial EVPI"
        yield measured(work, *_jobs(draws, people), target="0.77x or more", against="those runs alone")
    arms = [word for arm in ARMS for word in ("--arm", arm)]
    line = "cost-effectiveness", "sick_sicker_priors", "cost", "qalys", *arms, "--draws", 1000, "--seed", 1
    yield command("`paribus cost-effectiveness`, 1,000 draws x 3 arms x 10,000 people", *line, rounds=1)


def _jobs(draws: int, people: int):
    def ours():
        return pb.cost_effectiveness(MODEL, "cost", "qalys", ARMS, draws=draws, n=people, seed=1).curves()

    def alone():
        return [MODEL.do(arm).simulate(params="priors", replicates=draws, n=people, seed=1).outcomes for arm in ARMS]

    return ours, alone
