"""TEMPORARY: the `op`, `args` and `value` view of the typed tree, for code that does not yet use `match`.

Write nothing new against it. It goes, with the stubs marked TEMPORARY, when its last reader is converted.
"""

from collections import namedtuple
from typing import Any

from . import nodes as n
from . import structures as s
from . import written as w
from .nodes import START, branches, reads
from .tree import Expr, rewrite, walk
from .types import Table

__all__ = ["ACROSS_PEOPLE", "START", "branches", "reads", "rewrite", "walk"]

ACROSS_PEOPLE = frozenset({"aggregate", "external", "rank", "regression"})

_Read = namedtuple("_Read", "name lag")
_Draw = namedtuple("_Draw", "distribution arguments stream each_step per")
_Aggregate = namedtuple("_Aggregate", "kind scope lag")
_Summary = namedtuple("_Summary", "kind name")
_Structure = namedtuple("_Structure", "kind arguments layer")
_BUILTINS = {n.BuiltinName.NOISE_REPLICATE: "noise", n.BuiltinName.SCENARIO: "scenario"}


class _Matrix(Expr):
    table: Table


def _arguments(node: s.Structure) -> dict[str, Expr]:
    found = {name.replace("_", " "): each for name, each in node.arguments.items()}
    if isinstance(node, s.RandomMixing) and node.mixing:
        found["mixing"] = _Matrix(node.mixing, span=node.span)
    if isinstance(node, s.GivenNetwork) and node.directed:
        found["directed"] = n.Truth(True, span=node.span)
    return found


def _per(draw: n.Draw) -> str:
    return "group" if isinstance(draw.per, s.Layer) else "episode" if isinstance(draw.per, n.Episode) else draw.per.name


def _name(node: Any) -> Any:
    return node.name


_VIEWS: dict[Any, tuple[Any, Any]] = {
    n.Number: ("number", ...),
    n.Truth: ("truth", ...),
    n.Level: ("level", _name),
    n.Missing: ("missing", None),
    n.Unknown: ("unknown", None),
    n.Builtin: ("builtin", lambda x: _BUILTINS.get(x.name, str(x.name))),
    n.Param: ("param", _name),
    n.Given: ("given", _name),
    n.Read: ("read", lambda x: _Read(x.name, x.lag)),
    n.Lookup: ("lookup", lambda x: x.table),
    n.Chain: ("chain", lambda x: x.operators),
    n.Negative: ("neg", None),
    n.Power: ("**", None),
    n.Comparison: (property(lambda x: x.relation), None),
    n.Not: ("not", None),
    n.And: ("and", None),
    n.Or: ("or", None),
    n.Holds: ("holds", None),
    n.Function: ("function", _name),
    n.If: ("if", None),
    n.TwoValued: ("binary", lambda x: x.variable),
    n.Formula: ("formula", lambda x: x.rule),
    n.Sample: ("sample", lambda x: tuple(filter(None, (x.values, x.weights)))),
    n.Episode: ("episode", None),
    n.Draw: ("draw", lambda x: _Draw(x.distribution, x.labels, x.stream, x.each_step, _per(x))),
    n.Aggregate: (
        "aggregate",
        lambda x: _Aggregate(str(x.how), "over" if x.over else "per" if x.per else "population", x.lag),
    ),
    n.Own: ("self", None),
    n.EdgeWeight: ("edge", None),
    n.Rank: ("rank", lambda x: x.stream),
    n.GroupOf: ("group", None),
    n.External: ("external", _name),
    n.Regression: ("regression", lambda x: "logistic_fit"),
    n.Summary: ("summary", lambda x: _Summary(str(x.how), x.name)),
    n.Arm: (property(lambda x: str(x.trigger)), None),
    n.Exit: ("exit", lambda x: x.route),
    n.Transitions: ("transitions", _name),
    s.Layer: ("layer", _name),
    s.Membership: ("membership", None),
    s.Structure: (
        "structure",
        lambda x: _Structure(None if isinstance(x, s.Closed) else x.word, tuple(_arguments(x)), x.layer),
    ),
    _Matrix: ("table", lambda x: x.table),
    w.Name: ("name", _name),
    w.Index: ("index", _name),
    w.Call: ("call", _name),
    w.Keyword: ("keyword", _name),
    w.Items: ("tuple", None),
    w.Braces: ("dict", None),
    w.NoneWord: ("None", None),
}
_KINDS: dict[Any, str] = {
    w.GivenLine: "given",
    w.LatentLine: "latent",
    w.SelectedLine: "selected",
    w.EquationLine: "equation",
    w.OutcomeLine: "outcome",
    w.ParamLine: "param",
    w.TransitionLine: "transition",
    w.ContactsLine: "contacts",
}
_ABSENT = dict.fromkeys(["body", "step", "prior", "origin", "destination", "where"])


def _install() -> None:
    for node, (op, value) in _VIEWS.items():
        node.op = op
        if value is not ...:
            node.value = value and property(value)
    arguments: dict[Any, Any] = {
        Expr: lambda x: x.parts,
        s.Layer: lambda x: tuple(part for arm in x.arms for part in arm.parts),
        s.Structure: lambda x: tuple(_arguments(x).values()),
    }
    for node, args in arguments.items():
        node.args = property(args)
    for line, kind in _KINDS.items():
        line.kind = kind
    for name, absent in (_ABSENT | {"random": False, "keys": (), "trigger": ""}).items():
        setattr(w.Statement, name, absent)


_install()
