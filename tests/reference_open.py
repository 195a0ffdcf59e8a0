"""The reference interpreter, for a population that people enter and leave.

People are numbered in order of entry, and nobody takes another's place. Number 0 stands for the population itself.
"""

import math
from functools import cache

import pandas as pd
from reference import NAN, WORD, Place, Reference, lag_of, missing, philox, step_of, truth, walk

from paribus.language import nodes, parse, written
from paribus.language.turnover import ARRIVALS, BIRTHS, GONE, LEAVING, LITTER, first_line
from paribus.language.written import Call, Dotted, Index, Keyword, Name

POPULATION, BY_RATE = 0, LEAVING["rate"]
AGGREGATES = ("count", "sum", "mean", "min", "max", "any")


def new_id(origin, order):
    """From the parent's id and a positive order, or from the step and a negative one."""
    high, low = philox((origin & WORD, origin >> 32, order & WORD, order >> 32 & WORD), (0, 0))[:2]
    return 2**52 + (high << 20 | low >> 12)


class OpenReference(Reference):
    def __init__(self, text, population, *arguments, **keywords):
        self.entered, self.entrance = [0] * (1 + len(population)), [None] * (1 + len(population))
        self.parent, self.children = [NAN] * (1 + len(population)), {}
        self._present, self.is_personal = [list(range(1, 1 + len(population)))], cache(self.is_personal)
        with_population = pd.concat([population[:1].assign(id=-1), population], ignore_index=True)
        super().__init__(text, with_population, *arguments, **keywords)

    def statements(self, text):
        lines = parse(text)
        self.entries = {(x.name, x.step): x for x in lines if step_of(x) in ("birth", "arrival")}
        starts = [first_line(line) for line in lines if isinstance(line, written.TurnoverLine) and not line.round]
        return [*(line for line in lines if step_of(line) not in ("birth", "arrival")), *starts]

    def first(self, i):
        return self.entered[i]

    def holder(self, e, i):
        return i if self.reads_people(e) else POPULATION

    def covered(self, at, *parts):
        reads_start = any(isinstance(e, Index) and lag_of(e) is None for e in walk(*parts, summaries=False))
        is_lagged = reads_start or not self.starts(*parts, summaries=False)
        return self.continuing(at.t) if at.t and (is_lagged or at.on_entry) else self.present(at.t)

    def present(self, t):
        while len(self._present) <= t:
            self.admit(len(self._present))
        return self._present[t]

    def continuing(self, t):
        return [i for i in self.present(t - 1) if not self.leaves(i, t - 1)]

    def leaves(self, i, t):
        return any(self.value(name, t, i) == GONE for name in LEAVING.values() if name in self.lines)

    def last_step(self, i, until):
        return next((t for t in range(self.entered[i], until) if self.leaves(i, t)), until)

    def admit(self, t):
        there, newcomers = self.continuing(t), []
        for i in there if BIRTHS in self.lines else ():
            for _ in range(int(self.value(BIRTHS, t, i) * self.value(LITTER, t, i))):
                self.children[i] = self.children.get(i, 0) + 1
                newcomers.append((new_id(self.ids[i], self.children[i]), "birth", i))
        for order in range(int(self.value(ARRIVALS, t, POPULATION)) if ARRIVALS in self.lines else 0):
            newcomers.append((new_id(t, -1 - order), "arrival", NAN))
        for who, entrance, parent in newcomers:
            there.append(len(self.ids))
            self.ids.append(who), self.entered.append(t), self.entrance.append(entrance), self.parent.append(parent)
        self._present.append(there)

    def is_personal(self, name):
        pending, seen = [name], set()
        while pending:
            seen.add(name := pending.pop())
            lines = self.lines.get(name, ())
            if name in ("id", "parent", "self", *self.exits) or any(each == name for each, _ in self.entries):
                return True
            if any(isinstance(line, written.GivenLine) for line in lines):
                return True
            for line in lines:
                for e in own_parts(line.body, line.where):
                    if is_drawn_or_layered(e):
                        return True
                    if isinstance(e, Name | Index) and e.name not in seen:
                        pending.append(e.name)
        return False

    def reads_people(self, e):
        parts = list(own_parts(e))
        names = (x.name for x in parts if isinstance(x, Name | Index))
        return any(map(is_drawn_or_layered, parts)) or any(map(self.is_personal, names))

    def value(self, name, t, i, count=None):
        own = [line for line in self.lines[name] if line.round][:count]
        if own and own[-1].step == "0" and (name, self.entrance[i]) in self.entries:
            return self.value(name, t, i, len(own) - 1)  # a replacement of `x[0]` passes over a newcomer's own line
        if own and name in (BIRTHS, LITTER, ARRIVALS) and t == self.first(i):
            return 0.0
        return super().value(name, t, i, count)

    def original(self, name, lines, t, i):
        entry = self.entries.get((name, self.entrance[i]))
        if entry and (t == self.first(i) or not step_of(lines[0])):
            return self.evaluate(entry.body, Place(self.first(i), i, name, on_entry=True))
        return super().original(name, lines, t, i)

    def evaluate(self, e, at):
        match e:
            case Name("parent"):
                return self.parent[at.i]
            case Name("n"):
                return float(len(self.table) - 1)
            case Dotted(left, right):
                if missing(other := self.evaluate(left, at)):
                    return NAN
                if (last := self.last_step(other, at.t)) < at.t and isinstance(right, Index):
                    is_start = isinstance(right.indices[0], nodes.Number)
                    return self.value(right.name, self.first(other) if is_start else last, other)
                return self.evaluate(right, Place(last, other))
            case nodes.TimePresent():
                return (min(self.exit_time(at.t, at.i), at.t) - (at.t - 1)) * self.dt
        return super().evaluate(e, at)

    def took(self, move, at):
        if isinstance(move, Name):
            return float(truth(self.value(BIRTHS, at.t, at.i)) if move.name == "birth" else self.leaves(at.i, at.t))
        return super().took(move, at)

    def exit_time(self, t, i):
        has_left = BY_RATE in self.lines and self.value(BY_RATE, t, i) == GONE
        return self.stay(BY_RATE, t, i).entered if has_left else math.inf

    def transition(self, name, t, i):
        reached, left, time = super().transition(name, t, i)
        if name != BY_RATE and left is None and time > self.exit_time(t, i):
            return self.stay(name, t - 1, i).level, {}, t
        return reached, left, time

    def integral(self, e, discount, at):
        if BY_RATE in self.lines:
            state = Index(BY_RATE, (Name("t", span=e.span),), span=e.span)
            is_gone = nodes.Comparison(state, "==", nodes.Level(GONE, span=e.span), span=e.span)
            e = nodes.If(is_gone, nodes.Number(0.0, span=e.span), e, span=e.span)
        return super().integral(e, discount, at)


def own_parts(*exprs):
    """The nodes of expressions, but for those inside an aggregate of the population."""
    for e in filter(None, exprs):
        yield e
        if not (isinstance(e, Call) and e.name in (*AGGREGATES, "Pick", "argmin", "argmax")):
            yield from own_parts(*([e.left] if isinstance(e, Dotted) else e.parts))


def is_drawn_or_layered(e):
    if isinstance(e, written.Move) or (isinstance(e, Call) and e.name in ("rank", "took", "source")):
        return True
    if not isinstance(e, Call):
        return False
    named = {each.name: each.operand for each in e.arguments if isinstance(each, Keyword)}
    if e.name in AGGREGATES:
        return bool(named.keys() & {"over", "per", "whose"})
    return (e.name[0].isupper() or e.name in ("argmin", "argmax")) and not (
        isinstance(per := named.get("per"), Name) and per.name == "population"
    )
