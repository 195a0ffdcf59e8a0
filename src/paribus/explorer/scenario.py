"""What the page's boxes hold, which is all that it can ask about."""

from dataclasses import dataclass, field, fields, replace

from ..errors import ModelError

__all__ = ["BOXES", "ParameterError", "Scenario"]

BOXES = "do", "against"  # the two worlds, in the order of every pair


class ParameterError(ModelError):
    """A value in a parameter's box, or the seed's, that cannot be used."""


@dataclass(frozen=True)
class Scenario:
    """None of it is ever a path."""

    do: str = ""
    against: str = ""
    params: dict[str, float] = field(default_factory=dict)  # only those that were set, with any `n` and `steps`
    seed: str = ""  # as text, since a page's numbers end at 2**53
    outcome: str = ""
    scale: str = "difference"
    colour: str = ""
    chart: str = ""
    person: str = ""  # an id

    @property
    def interventions(self) -> tuple[str, str]:
        return self.do, self.against

    def updated(self, sent: object) -> "Scenario":
        """With what a page sent in place of its own values."""
        kinds = {each.name: type(getattr(self, each.name)) for each in fields(self)}
        if not isinstance(sent, dict) or any(type(value) is not kinds.get(name) for name, value in sent.items()):
            raise ModelError("The request is not one that the explorer's page makes.", hint="Reload the page.")
        scenario = replace(self, **sent)
        for name, value in scenario.params.items():
            if type(value) not in (int, float):
                raise ParameterError(f"`{name}` must be a number.")
        if not (scenario.seed.isascii() and scenario.seed.isdigit() and len(scenario.seed) < 40):
            raise ParameterError("The seed must be a whole number, such as 1.")
        return replace(scenario, params=self.params | scenario.params)
