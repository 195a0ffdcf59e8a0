"""The nodes for contact layers: who meets whom."""

from dataclasses import field
from typing import ClassVar

from .domains import Domain
from .tree import Expr
from .types import Table

__all__ = [
    "Closed",
    "Everyone",
    "GivenNetwork",
    "Grouping",
    "Groups",
    "Layer",
    "Membership",
    "Naming",
    "Nearby",
    "Partners",
    "RandomGraph",
    "RandomGroups",
    "RandomMixing",
    "ScaleFree",
    "SmallWorld",
    "Structure",
]


class Structure(Expr):
    """The right side of a `contacts` line."""

    layer: str = field(kw_only=True)
    among: Expr | None = field(default=None, kw_only=True)

    word: ClassVar[str]  # what a model calls it
    is_drawn: ClassVar[bool] = False  # whether chance has a part in who meets whom
    settings: ClassVar[tuple[str, ...]] = ()  # the fields that are one number for the whole layer
    labels: ClassVar[tuple[str, ...]] = ()  # the fields that may be categories

    @property
    def arguments(self) -> dict[str, Expr]:
        """Its parts, by the names that messages give them: `size`, or `sizes[2]`."""
        found = {}
        for name in self.part_fields:
            if isinstance(held := getattr(self, name), Expr):
                found[name] = held
            elif held:
                found |= {f"{name}[{position}]": each for position, each in enumerate(held, 1)}
        return found


class Closed(Structure):
    word = "None"


class Grouping(Structure):
    """Each person is in one group at most, and meets the rest of it."""

    word = "Groups"
    labels = "by", "within", "founders_within"


class Groups(Grouping):
    by: Expr
    within: Expr | None = None


class RandomGroups(Grouping):
    """The `founders` fields are `among` and `within` at the start of the model without interventions."""

    size: Expr | None = None
    sizes: tuple[Expr, ...] = ()
    within: Expr | None = None
    founders: Expr | None = field(default=None, kw_only=True)
    founders_within: Expr | None = field(default=None, kw_only=True)

    is_drawn = True
    settings = "size", "sizes"


class RandomGraph(Structure):
    degree: Expr

    word = "RandomGraph"
    is_drawn = True
    settings = ("degree",)


class SmallWorld(Structure):
    degree: Expr
    rewire: Expr | None = None

    word = "SmallWorld"
    is_drawn = True
    settings = "degree", "rewire"


class ScaleFree(Structure):
    degree: Expr

    word = "ScaleFree"
    is_drawn = True
    settings = ("degree",)


class RandomMixing(Structure):
    """Meetings are drawn afresh for each `step` and `noise` replicate, which a past layer reads with a lag."""

    contacts: Expr | None = None
    by: Expr | None = None
    mixing: Table | None = None
    step: Expr = field(kw_only=True)
    noise: Expr = field(kw_only=True)

    word = "RandomMixing"
    is_drawn = True
    settings = ("contacts",)
    labels = ("by",)


class Nearby(Structure):
    x: Expr
    y: Expr
    radius: Expr | None = None
    wrap: Expr | None = None
    km: Expr | None = None
    of: Domain | None = None  # another kind that it reaches, whose coordinates are `theirs`
    theirs: tuple[Expr, ...] = ()

    word = "Nearby"
    settings = "radius", "wrap", "km"


class Partners(Structure):
    """The partnerships that hold at `step`, which reads the hidden variable that forms them."""

    step: Expr

    word = "Partners"
    is_drawn = True


class GivenNetwork(Structure):
    """If its table has times, the edges are those that hold at `step`."""

    directed: bool = False
    step: Expr | None = field(default=None, kw_only=True)

    word = "Given"


class Naming(Structure):
    """`whose=mother`: a person's contacts are those whose `reference` names them, who may include themselves."""

    reference: Expr  # in the rows of the covered kind

    word = "whose"
    labels = ("reference",)


class Everyone(Structure):
    """`of=town` beside `self`: each row meets every row of that kind."""

    word = "of"


class Membership(Expr):
    guard: Expr
    structure: Structure


class Layer(Expr):
    """A person is in the structure of the first arm whose guard holds. An intervention adds an arm in front."""

    name: str
    arms: tuple[Membership, ...]

    @property
    def structures(self) -> list[Structure]:
        return [arm.structure for arm in self.arms]
