"""What can be drawn against time."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

from ..causal.worlds import unused_name
from ..language import PERSON, POPULATION, Kind, Role, System, Variable
from ..model import Model
from ..plots.looks import Look, in_key_order, looks
from ..plots.style import PALETTE
from ..reports.runs import TURNOVER_SERIES, counting_turnover

__all__ = ["Chart", "Curve", "charts_of", "first_chart"]

_EVERY_SERIES = "the population's values"


class Curve(NamedTuple):
    series: str  # its column in a run's series
    label: str
    look: Look


class Chart(NamedTuple):
    variables: tuple[str, ...]
    labels: tuple[str, ...] = ()  # none for a category, which has a curve for each level
    line: str = ""  # what the model needs added, to have the variable

    def added_to(self, world: Model) -> Model:
        return counting_turnover(world) if self.variables == TURNOVER_SERIES else world + self.line

    def curves(self, worlds: Sequence[System]) -> list[Curve]:
        if self.labels:
            named = zip(self.variables, self.labels, cycle(PALETTE[:-2]))
            return [Curve(name, label, Look(colour, colour, "")) for name, label, colour in named]
        (name,) = self.variables
        levels = in_key_order(level for world in worlds for level in world.variables[name].type.levels)
        return [Curve(f"{name}_{level}", level, look) for level, look in zip(levels, looks(levels), strict=True)]


def charts_of(model: Model, system: System) -> dict[str, Chart]:
    """By name: counts of each level, the mean of a number over its kind of row, or values of the population."""

    def of_rows(variable: Variable) -> Chart:
        if variable.type.kind == Kind.CATEGORY:
            return Chart((variable.name,))
        mean, label = (
            unused_name(model, "charted"),
            f"{'share' if variable.type.two_valued else 'mean'} {variable.name}",
        )
        covered = f", of={variable.owner.name}" * (variable.owner != PERSON)
        return Chart((mean,), (label,), f"{mean}[t] = mean({variable.owner.bare(variable.name)}[t]{covered})")

    varying = [each for each in system.visible if each.role == Role.VARYING and each.type.kind != Kind.REFERENCE]
    charts = {each.name: of_rows(each) for each in varying if each.type.domain != POPULATION}
    totals = tuple(each.name for each in varying if each.name not in charts and each.type.kind < Kind.CATEGORY)
    charts |= {name: Chart((name,), (name,)) for name in totals}
    if system.turnover:
        charts["the population's size"] = Chart(TURNOVER_SERIES, ("present", "entered so far", "left so far"))
    return charts | {_EVERY_SERIES: Chart(totals, totals)} if len(totals) > 1 else charts


def first_chart(charts: Mapping[str, Chart], colour: str | None) -> str:
    return next((name for name in (colour, _EVERY_SERIES, *charts) if name and name in charts), "")
