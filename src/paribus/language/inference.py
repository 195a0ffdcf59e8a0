"""The type of every expression and variable, and the errors that types reveal."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from heapq import heappop, heappush
from itertools import chain

from ..distributions import DISTRIBUTIONS
from ..errors import ModelError, Span, suggest
from .syntax import Expr
from .system import Kind, Type, Variable

__all__ = ["infer_types"]

MAX_LEVELS_JOINED = 10_000_000

_BUILTINS = dict.fromkeys(["dt", "noise", "scenario"], Type(Kind.REAL)) | dict.fromkeys(
    ["t", "n", "steps", "replicate"], Type(Kind.INTEGER)
)
_UNSEEN_COLUMN = Type(Kind.UNKNOWN, personal=True, missing=True)
_NOTHING = Type(Kind.UNKNOWN)


def infer_types(
    variables: Mapping[str, Variable],
    order: Iterable[str],
    inputs: Mapping[str, Type],
    natural: Mapping[str, Variable],
) -> dict[str, Variable]:
    """The variables with their types, and a type on each node of their equations.

    `inputs` holds the types of parameters and, once seen, of given columns. An intervention can widen
    the type that a variable has in `natural`, but not change it.
    """
    inference = _Inference(inputs)
    types = inference.types
    for name, variable in variables.items():
        original = natural.get(variable.stands_for or name)
        types[name] = original.type._replace(missing=False) if original else _NOTHING
    typed = dict(variables)
    complaints: dict[str, Callable[[], ModelError] | None] = {}
    readers: dict[str, dict[str, None]] = {name: {} for name in variables}

    def settle(name: str) -> Iterable[str]:
        """Type a variable. If that changes it, those that have read it must be typed again."""
        before, inference.complaint, inference.read = types[name], None, {}
        typed[name] = inference.variable(variables[name], natural.get(name))
        complaints[name] = inference.complaint
        for parent in inference.read:
            readers[parent][name] = None
        return readers[name] if types[name] != before else ()

    stale = {reader for name in dict.fromkeys(order) for reader in settle(name)}  # a lag is read before it is typed
    place = _causes_first(readers) if stale else {}
    queue = sorted((0, place[name], name) for name in stale)
    while queue:
        sweep, at, name = heappop(queue)
        stale.remove(name)
        for reader in settle(name):
            if reader not in stale:
                stale.add(reader)
                heappush(queue, (sweep + (place[reader] <= at), place[reader], reader))
    for complaint in filter(None, complaints.values()):
        raise complaint()
    return typed


def _causes_first(readers: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """A place for each name, before its readers except in a loop, so that a chain of lags settles in one sweep."""
    place: dict[str, int] = {}
    seen: set[str] = set()
    stack = [("", iter(readers))]
    while stack:
        name, rest = stack[-1]
        if reader := next((each for each in rest if each not in seen), None):
            seen.add(reader)
            stack.append((reader, iter(readers[reader])))
        else:
            place[name] = -len(place)
            stack.pop()
    return place


class _Inference:
    def __init__(self, inputs: Mapping[str, Type]) -> None:
        self.inputs = inputs
        self.types: dict[str, Type] = {}
        self.complaint: Callable[[], ModelError] | None = None  # the first, which may yet lapse as types settle
        self.read: dict[str, None] = {}
        self._level_sets: dict[int, tuple[tuple[str, ...], frozenset[str]]] = {}  # by the tuple's id
        self._levels_joined = 0

    def variable(self, variable: Variable, original: Variable | None) -> Variable:
        start = self.annotate(variable.start) if variable.start else None
        same = variable.step is variable.start
        step = start if same else self.annotate(variable.step) if variable.step else None
        equations = [each for each in (start, step) if each]
        what = f"`{variable.stands_for or variable.name}`"
        result = self._choice(equations, what)
        if original and original.type.kind == Kind.CATEGORY:
            for equation in equations:
                self._require_levels(equation, original.type, what)
        floor = Expr("read", variable.span, type=self.types[variable.name])
        result = self._join([floor, replace(equations[-1], type=result)], what)
        if step and step.op == "transitions":
            result = result._replace(missing=False)  # the engine refuses a missing start
        self.types[variable.name] = result
        return replace(variable, start=start, step=step, type=result)

    def annotate(self, expr: Expr) -> Expr:
        node = Expr(expr.op, expr.span, tuple([self.annotate(arg) for arg in expr.args]), expr.value)
        node.type = self._type(node)
        return node

    def _type(self, node: Expr) -> Type:
        args, value = node.args, node.value
        match node.op:
            case "number":
                return Type(Kind.INTEGER if value.is_integer() and abs(value) < 2**53 else Kind.REAL)
            case "read":
                return self._read(value.name)
            case "unknown" | "sample":
                return Type(Kind.REAL)
            case "self":
                return args[0].type
            case "edge":
                return Type(Kind.REAL, personal=True)
            case "rank":
                return Type(Kind.REAL, True, self._numbers(args[:1])[0].type.missing)
            case "group":
                return Type(Kind.REAL, personal=True, missing=True)
            case "table":
                return _NOTHING
            case "lookup":
                return _derived(Kind.REAL, args, missing=True)
            case "truth":
                return Type(Kind.TRUTH)
            case "level":
                return Type(Kind.CATEGORY, levels=(value,))
            case "missing":
                return Type(Kind.UNKNOWN, missing=True)
            case "builtin" if value != "id":
                return _BUILTINS[value]
            case "builtin" | "param" | "given":
                return self.inputs.get(value, _UNSEEN_COLUMN)
            case "==" | "!=":
                self._comparable(*args)
                return _derived(Kind.TRUTH, args)
            case "<" | "<=" | ">" | ">=" | "and" | "or" | "not":
                return _derived(Kind.TRUTH, self._numbers(args))
            case "holds":
                return _derived(Kind.TRUTH, self._numbers(args), missing=False)
            case "binary":
                return self._binary(node)
            case "function" if value == "is_missing":
                return _derived(Kind.TRUTH, args, missing=False)
            case "chain" | "neg" | "**" | "function":
                return _derived(Kind.REAL, self._numbers(args), missing=True)
            case "regression":
                return _derived(Kind.REAL, self._numbers(args), missing=True)._replace(personal=True)
            case "external":
                return _derived(Kind.REAL, args, missing=True)
            case "if":
                choice = self._choice(list(args[1:]), "this choice")
                return _derived(choice.kind, [*self._numbers(args[:1]), *args[1:]])._replace(levels=choice.levels)
            case "draw":
                return self._draw(node)
            case "aggregate":
                return self._aggregate(node)
            case "summary":
                return self._summary(node)
            case "transitions":
                named = (level for each in args for level in (each.value.origin, *each.value.destinations))
                levels = dict.fromkeys([*named, *self._read(value).levels])
                return Type(Kind.CATEGORY, personal=True, levels=tuple(levels))
            case "when" | "probability" | "rate" | "after":
                self._numbers(args[1:2])
            case "structure":
                self._structure(node)
        return Type(Kind.UNKNOWN, personal=True)

    def _read(self, name: str) -> Type:
        self.read[name] = None
        return self.types[name]

    def _complain(self, message: str, *spans: Span, hint: str | Callable[[], str]) -> None:
        self.complaint = self.complaint or (
            lambda: ModelError(message, *spans, hint=hint() if callable(hint) else hint)
        )

    def _numbers(self, args: Iterable[Expr]) -> list[Expr]:
        checked = list(args)
        for arg in checked:
            if arg.type.kind == Kind.CATEGORY:
                text, levels = arg.span.text[:60], arg.type.levels
                tests = [f'{text} == "{level}"' for level in levels[:2] or ("a",)]
                hint = f"Compare it with a level, as in `{'` or `'.join(tests)}`."
                if arg.op == "level":
                    hint = 'Write a number here. To test a category for several levels, write `x in ("a", "b")`.'
                self._complain(
                    f"`{text}` is a category, but a number or a condition belongs here.", arg.span, hint=hint
                )
        return checked

    def _comparable(self, left: Expr, right: Expr) -> None:
        self._categories([left, right], "this comparison")
        for side, other in ((left, right), (right, left)):
            if side.op == "missing":
                hint = f"Write `is_missing({other.span.text[:60]})`."
                self._complain("A comparison with `missing` is always missing.", side.span, hint=hint)
            if side.op == "level" and other.op != "level" and other.type.kind == Kind.CATEGORY:
                self._require_levels(side, other.type, f"`{other.span.text[:60]}`")

    def _require_levels(self, expr: Expr, wanted: Type, what: str) -> None:
        if expr.op == "if":
            for branch in expr.args[1:]:
                self._require_levels(branch, wanted, what)
        elif expr.type.levels is not wanted.levels:
            if id(wanted.levels) not in self._level_sets:
                self._level_sets[id(wanted.levels)] = wanted.levels, frozenset(wanted.levels)
            known = self._level_sets[id(wanted.levels)][1]
            level = next((each for each in expr.type.levels if each not in known and each != _UNSEEN_LEVELS), None)
            if level is not None and _UNSEEN_LEVELS not in known:
                message = f'{what} has no level "{level[:60]}".'
                self._complain(message, expr.span, hint=lambda: suggest(level, wanted.levels, "levels"))

    def _choice(self, options: list[Expr], what: str) -> Type:
        """The type of a value that may be any of `options`. Beside a draw of 0 or 1, so are 0 and 1."""
        result = self._join(options, what)
        rest = [each for each in options if each.op != "number" or each.value not in (0, 1)]
        if 0 < len(rest) < len(options) and all(each.type.two_valued for each in rest):
            return result._replace(kind=Kind.BINARY)
        unseen = any(each.type == _UNSEEN_COLUMN for each in options) and "id" not in self.inputs
        if unseen and result.kind == Kind.CATEGORY:
            return result._replace(levels=tuple(dict.fromkeys([*result.levels, _UNSEEN_LEVELS])))
        return result._replace(kind=Kind.UNKNOWN) if unseen else result

    def _categories(self, options: list[Expr], what: str) -> list[Expr]:
        """The options that are categories, which must be all or none of those whose type is known."""
        categories = [each for each in options if each.type.kind == Kind.CATEGORY]
        if categories and (number := next((e for e in options if Kind.UNKNOWN < e.type.kind < Kind.CATEGORY), None)):
            hint = 'A category takes levels in quotes, such as "a"; a number or a condition takes none.'
            self._complain(f"A category and a number are mixed in {what}.", categories[0].span, number.span, hint=hint)
        return categories

    def _join(self, options: list[Expr], what: str) -> Type:
        joined = _derived(max(each.type.kind for each in options), options)
        lists = list({id(each.type.levels): each.type.levels for each in self._categories(options, what)}.values())
        if len(lists) < 2:
            return joined._replace(levels=lists[0]) if lists else joined
        self._levels_joined += sum(map(len, lists))
        if self._levels_joined > MAX_LEVELS_JOINED and "id" not in self.inputs:  # a table's levels have no limit
            message = f"The model's categories take more than {MAX_LEVELS_JOINED:,} levels from each other."
            raise ModelError(message, options[-1].span, hint="Use numbers in place of so many levels.")
        return joined._replace(levels=tuple(dict.fromkeys(chain.from_iterable(lists))))

    def _binary(self, node: Expr) -> Type:
        (value,) = self._numbers(node.args)
        if value.op == "number" and value.value not in (0, 1):
            share = value.span.text if 0 < value.value < 1 else "0.5"
            hint = f"Set it to 0 or 1. For a share of people, write `{node.value} ~ Bernoulli({share})`."
            self._complain(
                f"`{node.value}` is true or false, so it cannot be {value.span.text}.", value.span, hint=hint
            )
        return value.type._replace(kind=Kind.TRUTH, levels=())

    def _draw(self, node: Expr) -> Type:
        draw = node.value
        arguments = self._numbers(node.args[: len(draw.arguments)])
        personal = draw.per != "population" or any(each.type.personal for each in arguments)
        if distribution := DISTRIBUTIONS.get(draw.distribution):
            return Type(Kind[distribution.values.upper()], personal)
        if isinstance(draw.arguments[0], str):
            return Type(Kind.CATEGORY, personal, levels=draw.arguments)
        whole = all(level.is_integer() and abs(level) < 2**53 for level in draw.arguments)
        return Type(Kind.INTEGER if whole else Kind.REAL, personal)

    def _aggregate(self, node: Expr) -> Type:
        value, _, default = self._numbers(node.args[:3])
        kind, scope, _ = node.value
        personal = scope != "population" or default.type.personal
        if kind in ("count", "any") or (kind == "sum" and value.type.two_valued):
            return Type(Kind.TRUTH if kind == "any" else Kind.INTEGER, personal, value.type.missing)
        return Type(Kind.REAL, personal, missing=True)

    def _summary(self, node: Expr) -> Type:
        (argument,), kind = node.args, node.value.kind
        if kind == "changed":
            return _derived(Kind.INTEGER, [argument], missing=False)
        self._numbers([argument])
        if kind == "ever" or (kind == "total" and argument.type.two_valued):
            return _derived(Kind.TRUTH if kind == "ever" else Kind.INTEGER, [argument])
        return _derived(Kind.REAL, [argument], missing=True)

    def _structure(self, node: Expr) -> None:
        for name, argument in zip(node.value.arguments, node.args, strict=True):
            if name != "by" and not name.endswith("within"):
                self._numbers([argument])
            shared = name in ("size", "degree", "radius", "wrap", "km", "rewire", "contacts") or name.startswith(
                "sizes"
            )
            if shared and argument.type.personal:
                hint = "Use a number or a parameter."
                self._complain(f"`{name}` is one number for the whole layer.", argument.span, hint=hint)


_UNSEEN_LEVELS = "..."  # stands for the levels of a column whose table has not been seen


def _derived(kind: Kind, args: Iterable[Expr], missing: bool | None = None) -> Type:
    personal = may_miss = False
    for arg in args:
        personal |= arg.type.personal
        may_miss |= arg.type.missing
    return Type(kind, personal, may_miss if missing is None else missing)
