"""Random models with a second kind of row. Whatever people can do, a town can: its lines are a model of people."""

import re

from generated import Generator, networks, population
from generated_choices import ChoosingGenerator


def for_towns(text):
    """Lines that were written for people, as each town's."""

    def line(old):
        if old.startswith("given"):
            return "given " + re.sub(r"(^|, )", r"\1town.", old.removeprefix("given ")).replace("-> person", "-> town")
        return old if old.startswith("param") else re.sub(r"^(contacts |outcome |)", r"\1town.", old)

    return "\n".join(map(line, text.splitlines()))


def town_tables(towns):
    return {"town": towns}, {f"town.{name}": edges for name, edges in networks(towns).items()}


def of_rows(intervention):
    """One that is not of a parameter, which both kinds share."""
    return next(line for line in iter(intervention, None) if not line.startswith(("effect", "delay")))


class KindsGenerator:
    """People and towns each have a model, with the same names; and more lines by which each reads the other."""

    TOWNS = population(12, seed=1)

    def __init__(self, seed):
        self.people = Generator(seed, turnover=seed % 4 == 1)
        self.towns = (ChoosingGenerator if seed % 5 == 1 else Generator)(seed + 1, turnover=seed % 2 == 1)
        person, town, pick = self.people.condition(0), self.towns.condition(0), self.people.pick
        self.lines = [
            "kind town",
            *self.people.lines,
            *(for_towns(line) for line in self.towns.lines if not line.startswith("param")),
            f"town.open[t] = {town}",
            "place[0] ~ Pick(of=town, weight=1 + age)",
            f"place[t] ~ Pick(of=town{pick('', ', capacity=3')}) if t % 3 == id % 3 else place[t-1]",
            "town.load[0] = 0",
            f"town.load[t] = count({person}, whose=place[t]) + mean(pox[t] == 'I', of=person, default=0)",
            "pox[0] ~ Categorical(S=0.7, I=0.3)",
            "pox: S -> I at rate 0.05*(1 if is_missing(place[t-1].load[t-1]) else place[t-1].load[t-1])",
            "pox: I -> S after Gamma(2, 1)",
            "outcome opened = count(open[t], of=town)",
        ]

    @property
    def text(self):
        return "\n".join(self.lines)

    def intervention(self):
        return self.people.pick(of_rows(self.people.intervention), for_towns(of_rows(self.towns.intervention)))
