"""Statements and expression trees.

One tree type serves from the parser to the planner, so that a traversal is written once. Its `op`
says what `args` and `value` hold:

| op                         | args                          | value                             |
|----------------------------|-------------------------------|-----------------------------------|
| number, truth, level       |                               | the float, bool or string         |
| missing                    |                               |                                   |
| chain                      | operands, left to right       | the operators between them        |
| neg, `**`, not, and, or    | operands                      |                                   |
| `==` `!=` `<` `<=` `>` `>=`| left, right                   |                                   |
| if                         | condition, then, otherwise    |                                   |

The parser also makes `name`, `index`, `call`, `keyword`, `tuple`, `dict` and `?`, which `resolve`
replaces with:

| read                       |                               | `Read`                            |
| builtin, param, given      |                               | the name                          |
| function, external         | arguments                     | its name: ours, or the caller's   |
| regression                 | response, then predictors     | its name                          |
| unknown                    |                               | where its `?` stands              |
| lookup                     | the keys                      | `Table`                           |
| formula                    | what it reads                 | a method's own `engine` rule      |
| self                       | what it reads of oneself      |                                   |
| edge                       |                               |                                   |
| rank                       | value, among[, layer]         | the noise stream of its ties      |
| group                      | a layer of groups             |                                   |
| table                      |                               | `Table`: a mixing matrix          |
| sample                     |                               | `Table`s: values[, weights]       |
| holds                      | a condition (missing: false)  |                                   |
| draw                       | arguments, then any `per`     | `Draw`                            |
| aggregate                  | value, among, default[, layer]| `Aggregate`                       |
| summary                    | the argument                  | `Summary`                         |
| layer                      | guard, structure, guard, ...  | its name; the first guard to hold |
| structure                  | arguments                     | `Structure`                       |
| episode                    | a read of the machine         |                                   |
| transitions                | exits                         | the machine's name                |
| exit                       | arms; the first guard to hold | `Exit`                            |
| when, probability, rate, after | guard, argument, destination |                                |
| binary                     | a number that must be 0 or 1  | the variable's name               |
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import Span

if TYPE_CHECKING:
    from .system import Type

__all__ = [
    "ACROSS_PEOPLE",
    "START",
    "Aggregate",
    "Draw",
    "Exit",
    "Expr",
    "Read",
    "Statement",
    "Structure",
    "Summary",
    "Table",
    "branches",
    "reads",
    "rewrite",
    "walk",
]

ACROSS_PEOPLE = frozenset({"aggregate", "external", "rank", "regression"})  # ops that may read other people's values
START = -1  # the `lag` of `x[0]`


@dataclass(slots=True, unsafe_hash=True)
class Expr:
    """A node of an expression. Equal when written alike, wherever that was. Never changed."""

    op: str
    span: Span = field(compare=False, repr=False)
    args: tuple["Expr", ...] = ()
    value: Any = None
    type: "Type" = field(default=None, compare=False, repr=False)  # type: ignore[assignment]


@dataclass(frozen=True)
class Statement:
    """One line. `round` is 0 for the model's own lines, and k for those of its k-th intervention."""

    kind: str  # param, given, equation, outcome, transition, contacts, latent or selected
    name: str
    span: Span
    name_span: Span
    body: Expr | None = None
    random: bool = False  # written with `~`
    step: str | None = None  # "0" or "t"
    keys: tuple[str, ...] = ()  # of a given look-up table
    prior: Expr | None = None
    origin: Expr | None = None
    destination: Expr | None = None
    trigger: str = ""  # when, probability, rate or after
    where: Expr | None = None
    round: int = 0
    scenario: int = 0  # tells apart the lines of one round when several scenarios are joined in one model


class Read(NamedTuple):
    name: str
    lag: int = 0  # 0 for the current value, or `START`


class Draw(NamedTuple):
    distribution: str
    arguments: tuple[Any, ...]  # a name for each of `args`; for a categorical, its levels
    stream: str  # whose noise it uses
    each_step: bool
    per: str = "person"  # or population; or group or episode, with one more of `args`


class Aggregate(NamedTuple):
    kind: str
    scope: str  # population, over or per
    lag: int = 0  # how many steps ago the contacts were; the layer's own reads already lag by it


class Summary(NamedTuple):
    kind: str  # ever, total, peak, first, or changed: the step of the last change
    name: str  # the hidden variable that accumulates it


class Structure(NamedTuple):
    kind: str | None  # a key of `signatures.LAYERS`; None for no contacts
    arguments: tuple[str, ...]
    layer: str


class Table(NamedTuple):
    name: str
    keys: tuple[str, ...]


class Exit(NamedTuple):
    origin: str
    destinations: tuple[str, ...]  # sorted


def walk(expr: Expr, on_entry: bool = True) -> Iterator[Expr]:
    """Every node of a tree. Without `on_entry`, leave out what is read on entering a state."""
    stack = [expr]
    while stack:
        node = stack.pop()
        yield node
        if node.op == "exit" and not on_entry and any(arm.op == "after" for arm in node.args):
            for arm in node.args:
                stack.extend(arm.args[2 if arm.op == "after" else 1 :])
        else:
            stack.extend(reversed(node.args))


def reads(expr: Expr | None, on_entry: bool = True) -> list[Expr]:
    """The nodes of a tree that read a variable."""
    return [node for node in walk(expr, on_entry) if node.op == "read"] if expr else []


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """A copy of the tree with `change` applied to each node, leaves first."""
    args = tuple([rewrite(arg, change) for arg in expr.args])
    return change(Expr(expr.op, expr.span, args, expr.value, expr.type))


def branches(expr: Expr) -> Iterator[Expr]:
    """The alternatives of `a if c else b`, at any depth; or just the expression."""
    if expr.op == "binary":
        yield from branches(expr.args[0])
    elif expr.op == "if":
        yield from branches(expr.args[1])
        yield from branches(expr.args[2])
    else:
        yield expr
