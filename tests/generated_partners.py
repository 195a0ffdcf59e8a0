"""Random models in which partnerships form and end, and bear on the states that bear on them."""

from generated_choices import ChoosingGenerator


class PartnersGenerator(ChoosingGenerator):
    def __init__(self, *positional, **named):
        super().__init__(*positional, **named)
        past = "" if self.turnover else self.pick("[t-1]", "[t-3]")
        self.lines += [
            f"contacts couple = {self.partners()}",
            "sti[0] ~ Categorical(S=0.6, I=0.4)",
            "sti: S -> I at rate 0.6*count(sti[t-1] == 'I', over=couple)",
            "sti: I -> S at rate 0.3",
            "giver[t] = source(sti: S -> I)",
            "first_partners = count(True, over=couple)",
            f"partners_age[t] = {self.pick('sum', 'min', 'mean')}(age + t/7, over=couple{past})",
            f"together[t] = sum(edge.duration * edge.weight * (1 + self.age/50), over=couple{past})",
            f"sweetheart[t] ~ {self.pick('Pick(over=couple)', 'Pick(weight=1 + edge.duration, over=couple)')}",
            "eldest[t] = argmax(age, over=couple)",
        ]

    def partners(self):
        name = self.pick(*self.lagged)
        state = f"({name}[t] == 'A')" if name[0] == "s" else f"({name}[t] > 0.3)"
        own = state.replace("(", "(self.")
        ill = "(sti[t-1] == 'I')"
        mixture = f"Uniform(0, 3) if {state} else 1.5"
        options = [
            f"rate={self.pick('0.8', 'effect + age/60', f'1 - 0.7*{ill}', f'0.4 + {state}')}",
            f"lasts={self.pick('2', 'Exponential(0.5)', 'Gamma(2, 0.5 + age/60)', mixture)}",
            self.pick("", "accept=0.7", "accept=exp(-abs(age - self.age)/60)", f"accept=1 - 0.8*({state} != {own})"),
            self.pick("", "most=1", "most=1 + (age > 40)", f"most=2 - {ill}"),
            self.pick("", "", "among=age > 8", f"among=not ({state} and t % 4 == 2)"),
            self.pick("", "", "", "within=kind", f"within={state}", "within=missing if age < 9 else (age + t) // 60"),
        ]
        return f"Partners({', '.join(filter(None, options))})"

    def change_of_partners(self):
        where = self.pick("", " where t > 2", " where age > 40", " where sti[t-1] == 'I'")
        return f"contacts couple = {self.pick('None', self.partners, self.partners)}{where}"
