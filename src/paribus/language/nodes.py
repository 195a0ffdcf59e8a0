"""The nodes of a checked equation. Those for contact layers are in `structures`."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from ..distributions import DISTRIBUTIONS
from ..distributions.base import Distribution
from ..errors import Source
from .domains import PERSON, Domain
from .structures import Layer
from .tree import Expr, find
from .types import Table

START = -1  # the `lag` of `x[0]`

Operator = Literal["+", "-", "*", "/", "//", "%"]
Relation = Literal["==", "!=", "<", "<=", ">", ">="]
FunctionName = Literal[
    "exp", "log", "sqrt", "abs", "floor", "ceil", "round", "sin", "cos", "expit", "logit", "normal_cdf",
    "is_missing", "clip", "minimum", "maximum", "spline",
]  # fmt: skip


# Literals and inputs


class Number(Expr):
    value: float


class Truth(Expr):
    value: bool


class Level(Expr):
    name: str


class Missing(Expr):
    pass


class Unknown(Expr):
    """A `?`. Each is its own, so its place is a part of what it is."""

    source: Source
    position: int


class BuiltinName(StrEnum):
    T = "t"
    ID = "id"
    N = "n"
    STEPS = "steps"
    DT = "dt"
    REPLICATE = "replicate"
    # No text can name these two.
    NOISE_REPLICATE = "noise replicate"  # whose noise a run draws now; a copy of a run may take another's
    SCENARIO = "the scenario"  # see `scenarios`


class Builtin(Expr):
    name: BuiltinName
    of: Domain = PERSON  # whose `id` it is


class Param(Expr):
    """A parameter's own equation. Others `Read` it, as an intervention may replace this."""

    name: str


class Given(Expr):
    """A column of its kind's table. One that `refers` to a kind holds ids."""

    name: str
    refers: Domain | None = None


class Read(Expr):
    name: str
    lag: int = 0  # 0 for the current value, or `START`


class Lookup(Expr):
    table: Table
    keys: tuple[Expr, ...]


# What is computed within one row


class Operation(Expr):
    """Its value in a row follows from the values of its `parts` in that row."""


class Chain(Operation):
    """`a + b - c` or `a * b / c`, from left to right."""

    operands: tuple[Expr, ...]
    operators: tuple[Operator, ...]


class Negative(Operation):
    operand: Expr


class Power(Operation):
    base: Expr
    exponent: Expr


class Comparison(Operation):
    left: Expr
    relation: Relation
    right: Expr


class Not(Operation):
    operand: Expr


class And(Operation):
    operands: tuple[Expr, ...]


class Or(Operation):
    operands: tuple[Expr, ...]


class Holds(Operation):
    """A condition, which is false where it is missing."""

    operand: Expr


class Function(Operation):
    name: FunctionName
    arguments: tuple[Expr, ...]


class If(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


class Entrance(StrEnum):
    BIRTH = "birth"
    ARRIVAL = "arrival"


class Newcomer(Expr):
    """Whether a person came in this way."""

    entrance: Entrance


class TimePresent(Expr):
    """How long a person is there in this step: `dt`, unless they leave at a rate within it."""


class ByEntry(If):
    """A first value, in which `then` is a line such as `x[birth]`. That reads the step at which they enter."""


class TwoValued(Expr):
    """What an intervention gives a variable that is true or false, and so must be 0 or 1."""

    operand: Expr
    variable: str


class Formula(Expr):
    """What a method computes from `arguments`, by its own rule for the engine."""

    rule: Callable[..., Any]
    arguments: tuple[Expr, ...] = ()


# Draws


class Sample(Expr):
    """The inputs that `Empirical` draws from."""

    values: Table
    weights: Table | None = None


class Episode(Expr):
    """A person's current stay in a state. Its value is a key, which changes when a new stay begins."""

    state: Read


class Drawn(Expr):
    """What the right side of a `~` leaves to chance."""


class Draw(Drawn):
    distribution: str
    labels: tuple[Any, ...]  # a name for each of `values`; for a categorical, its levels: all strings or all floats
    values: tuple[Expr, ...]
    stream: str  # whose noise it uses
    each_step: bool
    per: Domain | Layer | Episode = PERSON  # what has a draw of its own: each row, group or stay

    @property
    def arguments(self) -> dict[Any, Expr]:
        return dict(zip(self.labels, self.values, strict=True))

    @property
    def family(self) -> Distribution | None:
        """None for a categorical."""
        return DISTRIBUTIONS.get(self.distribution)

    @property
    def is_continuous(self) -> bool:
        return self.family is not None and not self.family.has_atoms


# What reads other people


class AcrossPeople(Expr):
    """Its value for one person may depend on other people's values."""


class Reduction(StrEnum):
    COUNT = "count"
    SUM = "sum"
    ANY = "any"
    MEAN = "mean"
    MIN = "min"
    MAX = "max"


class Aggregate(AcrossPeople):
    """It covers a person's contacts (`over`), their whole group (`per`), or else the population."""

    how: Reduction
    operand: Expr
    among: Expr
    default: Expr
    over: Layer | None = None
    per: Layer | None = None
    lag: int = 0  # how many steps ago the contacts were; the layer's own reads already lag by it
    of: Domain = PERSON  # the kind that it covers

    @property
    def layer(self) -> Layer | None:
        return self.over or self.per


class Parent(Expr):
    """A reference, which is missing for those who were not born in the run."""

    of: Domain = PERSON


class Myself(Expr):
    """`self`, as a reference."""

    of: Domain = PERSON


class RowWithId(Expr):
    """`town(k)`."""

    key: Expr
    of: Domain


class Choice(AcrossPeople):
    """A reference to one of those whom an aggregate would cover. With `per`, a group or the population shares it."""

    operand: Expr
    among: Expr
    stream: str
    each_step: bool
    over: Layer | None = None
    per: Domain | Layer = PERSON
    lag: int = 0  # as an aggregate's
    capacity: Expr | None = None  # of the chosen
    order: Expr | None = None  # of the chooser
    of: Domain = PERSON


class Pick(Choice, Drawn):
    """`operand` is the weight."""


class Least(Choice):
    """`argmin`; and `argmax`, whose `operand` has the other sign."""


class Contact(Choice):
    """One of those whom an aggregate in a hazard covers. `operand` is what they add, and `per` shares no noise."""


class Shares(Expr):
    """One of `options`, drawn in proportion to the terms of a sum. `key` stands for the step in its noise."""

    terms: tuple[Expr, ...]
    options: tuple[Expr, ...]
    key: Expr
    stream: str


class Cause(Expr):
    """A transition, whose source is the one of `people` that `term` numbers. `sources` works those out."""

    state: Read
    origin: str
    destination: str
    arrow: str  # as a text names it, in every world
    took: Expr
    number: Expr  # how often a person has taken it, which keys the noise
    term: Expr | None = None
    people: tuple[Expr, ...] = ()
    layers: tuple[str, ...] = ()  # where each of them is met
    of: Domain = PERSON  # the kind of its sources
    ignores_others: bool = False  # with `of=` written, a term of another kind names nobody; without, it is an error

    @property
    def stream(self) -> str:
        return f"source of {self.arrow}"


class Tracing(AcrossPeople, Drawn):
    """Who caused a person's latest such transition. It is the step equation of a hidden variable, `name`."""

    name: str
    causes: tuple[Cause, ...]


class Through(AcrossPeople):
    """`mother.age`: the value of the person whom a reference names."""

    reference: Expr
    operand: Expr
    of: Domain = PERSON


class Own(Expr):
    """`self.x`, inside an aggregate over contacts."""

    operand: Expr


class EdgeValue(Expr):
    """`edge.x`. With a `level`, it is 1 where a column of text has that level, and else 0."""

    column: str = "weight"
    level: str | None = None


class Terms(Expr):
    """One `Partners` line. In `accept`, bare names are the target's."""

    guard: Expr
    rate: Expr
    lasts: Expr
    accept: Expr | None = None
    most: Expr | None = None
    among: Expr | None = None
    within: Expr | None = None


class Matching(AcrossPeople):
    """The whole equation of the hidden variable that forms and ends a layer's partnerships. Its value is the step.

    A person follows the first of the `lines` whose guard holds.
    """

    lines: tuple[Terms, ...]
    layer: str


class Rank(AcrossPeople):
    operand: Expr
    among: Expr
    per: Layer | None
    stream: str  # the noise that breaks ties


class GroupOf(Expr):
    layer: Layer


class External(AcrossPeople):
    """A call of the user's own Python function."""

    name: str
    arguments: tuple[Expr, ...]


class Regression(AcrossPeople):
    """`logistic_fit`."""

    response: Expr
    predictors: tuple[Expr, ...]


# What runs over time


class SummaryKind(StrEnum):
    EVER = "ever"
    TOTAL = "total"
    PEAK = "peak"
    FIRST = "first"
    INTEGRAL = "integral"
    LAST_CHANGE = "changed"  # its step, from which `duration` follows


class Summary(Expr):
    """The whole equation of a hidden variable, `name`, which accumulates it."""

    how: SummaryKind
    operand: Expr
    name: str


class Window(Summary):
    """A summary of the last `steps` steps, this one included."""

    steps: Expr


class Lag(Expr):
    """The value that a variable had some `steps` ago. It is a hidden variable's whole equation."""

    last: Read  # the variable: so many steps ago if `steps` is a number, and otherwise one
    steps: Expr
    before: Expr  # for a step before 0
    now: Read | None  # for a lag of 0; None if that would make a cycle


class Integral(Summary):
    discount: Expr


class Trigger(StrEnum):
    """In the order in which they are tried; but the last two compete by their times."""

    WHEN = "when"
    PROBABILITY = "probability"
    RATE = "rate"
    AFTER = "after"


class Route(NamedTuple):
    """What identifies a transition within its variable."""

    origin: str
    destinations: tuple[str, ...]  # sorted


class Arm(Expr):
    """One transition line. `argument` is its condition, probability, rate or dwell time."""

    trigger: Trigger
    guard: Expr
    argument: Expr
    destination: Expr


class Exit(Expr):
    """A way out of a state, by the first arm whose guard holds. An intervention adds an arm in front."""

    route: Route
    arms: tuple[Arm, ...]
    stream: str  # the noise of its thresholds, which is the same in every world
    reads_others: bool = False  # whether its hazard does in the model without interventions; set by `clock`

    @property
    def is_timed(self) -> bool:
        """Whether the time at which a stay began bears on it."""
        return any(arm.trigger in (Trigger.RATE, Trigger.AFTER) for arm in self.arms)

    @property
    def has_dwell(self) -> bool:
        """If so, its guards are judged on entering the state, as a dwell time is."""
        return any(arm.trigger == Trigger.AFTER for arm in self.arms)


class Transitions(Expr):
    """The state that follows from the last value of the variable `name`, which the model's text calls `written`."""

    name: str
    exits: tuple[Exit, ...]
    written: str


def reads(*trees: Expr | None, on_entry: bool = True) -> list[Read]:
    """The nodes that read a variable. Without `on_entry`, leave out what is read only on entering a state."""
    return find(Read, *(trees if on_entry else [part for tree in trees for part in _at_each_step(tree)]))


def branches(expr: Expr) -> Iterator[Expr]:
    """The alternatives of `a if c else b`, at any depth; or just the expression."""
    match expr:
        case TwoValued(operand):
            yield from branches(operand)
        case If(_, then, otherwise):
            yield from branches(then)
            yield from branches(otherwise)
        case _:
            yield expr


def _at_each_step(tree: Expr | None) -> Iterator[Expr | None]:
    match tree:
        case Transitions(exits=exits):
            yield from (part for each in exits for part in _at_each_step(each))
        case Exit(arms=arms) if tree.has_dwell:
            yield from (arm.argument for arm in arms if arm.trigger != Trigger.AFTER)
            yield from (arm.destination for arm in arms)
        case _:
            yield tree
