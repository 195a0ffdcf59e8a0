"""Tokens to an expression tree, with Python's precedence. Nothing is ever evaluated."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar, cast

from ..errors import ModelError, Span
from .dates import date_from
from .hints import syntax_hint
from .nodes import (
    And,
    Chain,
    Comparison,
    EdgeValue,
    If,
    Level,
    Negative,
    Not,
    Number,
    Operator,
    Or,
    Own,
    Power,
    Relation,
    Truth,
    Unknown,
)
from .tokens import Token
from .tree import Expr
from .written import Braces, Call, Date, Dotted, Index, Items, Keyword, Move, Name, NoneWord

__all__ = ["KEYWORDS", "ExpressionParser"]

_Node = TypeVar("_Node", bound=Expr)
_LEAF = 0, 1, None

MAX_NESTING = 100
MAX_TERMS = 100_000
_CHOICE = "A choice reads `a if condition else b`. An intervention on some people ends with `where condition`."
_SPLIT = "Give a part of it a name, on a line of its own."

_TRUTHS = {"True": True, "False": False, "TRUE": True, "FALSE": False}
KEYWORDS = frozenset({"and", "or", "not", "if", "else", "in", "None", *_TRUTHS})
_IF, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 10)
_PRECEDENCE = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in", "not"], _COMPARISON),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%"], _PRODUCT),
    "**": _POWER,
}


class ExpressionParser:
    """A cursor over one statement's tokens."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = tokens, 0
        self._open = 0
        self._extents: dict[int, tuple[int, int, Expr]] = {}  # by a node's id: its depth, its size and itself

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1) if ahead else self.at]

    def take(self) -> Token:
        token = self.tokens[self.at]
        self.at += token.kind != "end"
        return token

    def accept(self, text: str) -> bool:
        found = self.tokens[self.at].text == text
        self.at += found
        return found

    def expect(self, text: str, hint: str = "") -> Token:
        if self.peek().text != text:
            raise self.unexpected(f"`{text}`", hint)
        return self.take()

    def unexpected(self, wanted: str, hint: str = "") -> ModelError:
        token = self.peek()
        found = "the line ends" if token.kind == "end" else f"found `{token.text[:60]}`"
        hint = syntax_hint([each.text for each in self.tokens], self.at) or hint
        if token.text == "=":
            hint = hint or "To compare two values, write `==`."
        elif token.kind == "end":
            hint = hint or "To continue on the next line, put the expression in `( )`."
        hint = hint or "Look for a missing or extra operator, comma or bracket just before this."
        return ModelError(f"Syntax error: expected {wanted}, but {found}.", token.span, hint=hint)

    def expression(self, weakest: int = _IF) -> Expr:
        """The longest expression whose operators bind at least as tightly as `weakest`."""
        self._open += 1
        if self._open > MAX_NESTING:
            raise _too_deep(self.peek().span)
        left = self._operand(weakest)
        while (level := _PRECEDENCE.get(self.tokens[self.at].text, 0)) >= weakest:
            left = self._infix(left, level)
        self._open -= 1
        return left

    def _limited(self, node: _Node) -> _Node:
        """The node, unless it is too deep or too large."""
        depth = size = 1
        for part in node.parts:
            part_depth, part_size, _ = self._extents.get(id(part), _LEAF)
            depth, size = max(depth, part_depth + 1), size + part_size
        if depth > MAX_NESTING:
            raise _too_deep(node.span)
        if size > MAX_TERMS:  # `in` and chained comparisons repeat an operand, so size can outgrow the text
            raise ModelError(f"This expression has more than {MAX_TERMS:,} terms.", node.span, hint=_SPLIT)
        self._extents[id(node)] = depth, size, node
        return node

    def _since(self, first: Span) -> Span:
        return first.to(self.tokens[self.at - 1].span)

    def _infix(self, left: Expr, level: int) -> Expr:
        if level == _IF:
            self.take()
            condition = self.expression(_OR)
            self.expect("else", _CHOICE)
            otherwise = self.expression()
            return self._limited(If(condition, left, otherwise, span=self._since(left.span)))
        if level == _POWER:
            self.take()
            exponent = self.expression(_SIGN)
            return self._limited(Power(left, exponent, span=self._since(left.span)))
        operands, operators = [left], []
        while _PRECEDENCE.get(self.tokens[self.at].text) == level:
            operator = self.take().text
            operators.append(f"not {self.expect('in').text}" if operator == "not" else operator)
            operands.append(self.expression(level + 1))
        span = self._since(left.span)
        if level == _COMPARISON:
            pairs = zip(operators, pairwise(operands), strict=True)
            tests = tuple(self._comparison(operator, *pair) for operator, pair in pairs)
            return tests[0] if len(tests) == 1 else self._limited(And(tests, span=span))
        if level in (_OR, _AND):
            return self._limited((Or if level == _OR else And)(tuple(operands), span=span))
        return self._limited(Chain(tuple(operands), cast(tuple[Operator, ...], tuple(operators)), span=span))

    def _comparison(self, relation: str, left: Expr, right: Expr) -> Expr:
        span = left.span.to(right.span)
        if relation not in ("in", "not in"):
            return self._limited(Comparison(left, cast(Relation, relation), right, span=span))
        options = right.items if isinstance(right, Items) else (right,)
        if not options or not isinstance(right, Items | Level | Number):
            raise ModelError("`in` needs a list of values.", right.span, hint='Write `x in ("a", "b")`.')
        test = self._limited(Or(tuple(self._limited(Comparison(left, "==", x, span=span)) for x in options), span=span))
        return test if relation == "in" else self._limited(Not(test, span=span))

    def _operand(self, weakest: int) -> Expr:
        token = self.tokens[self.at]
        if token.text in ("-", "+") or (token.text == "not" and weakest <= _NOT):
            self.take()
            operand = self.expression(_NOT if token.text == "not" else _SIGN)
            span = self._since(token.span)
            if token.text == "+":
                return operand
            if token.text == "-" and isinstance(operand, Number):
                return Number(-operand.value, span=span)
            return self._limited((Not if token.text == "not" else Negative)(operand, span=span))
        return self.atom()

    def atom(self) -> Expr:
        kind, text, span = self.tokens[self.at]
        if text in ("(", "[", "{"):
            return self._brackets()
        if kind == "name" and text not in KEYWORDS:
            return self._name()
        if text == "?" and self.peek(1).text == "[":
            self.at += 2
            return self._limited(Index("?", self._items("]", self._argument), span=self._since(span)))
        node: Expr
        if kind == "number":
            node = Number(float(text), span=span)
        elif kind == "date" and (day := date_from(text, span)):
            node = Date(day, span=span)
        elif kind == "string":
            node = Level(text[1:-1], span=span)
        elif text in _TRUTHS:
            node = Truth(_TRUTHS[text], span=span)
        elif text == "?":
            node = Unknown(span.source, span.start, span=span)
        elif text == "None":
            node = NoneWord(span=span)
        else:
            raise self.unexpected("a value")
        self.take()
        return node

    def _name(self) -> Expr:
        _, name, span = self.take()
        if name == "edge" and self.accept("."):
            if self.peek().kind != "name":
                raise self.unexpected("a column's name", "Write `edge.weight`, say.")
            return EdgeValue(self.take().text, span=self._since(span))
        if name == "self" and self.accept("."):
            if self.peek().kind != "name" or self.peek().text == "self" or self.peek(1).text == "(":
                raise self.unexpected("a variable", "Write `self.age`, or `self.state[t]`.")
            return self._limited(Own(self._name(), span=self._since(span)))
        read: Expr
        if self.accept("("):
            read = self._limited(Call(name, self._items(")", self._argument), span=self._since(span)))
        else:
            read = self._read(name, span)
        while self.peek().text == "." and self.peek(1).kind == "name" and self.peek(2).text != "(":
            self.take()
            right = self.take()
            read = self._limited(Dotted(read, self._read(right.text, right.span), span=self._since(span)))
        return read

    def _read(self, name: str, span: Span) -> Name | Index:
        if self.accept("["):
            return self._limited(Index(name, self._items("]", self.expression), span=self._since(span)))
        return Name(name, span=span)

    def _brackets(self) -> Expr:
        _, bracket, span = self.take()
        if bracket == "{":
            return self._limited(Braces(self._items("}", self._entry), span=self._since(span)))
        items = self._items(")" if bracket == "(" else "]", self.expression)
        if bracket == "(" and len(items) == 1 and self.tokens[self.at - 2].text != ",":
            inner = replace(items[0], span=self._since(span))
            return self._limited(inner) if inner.parts else inner
        return self._limited(Items(items, span=self._since(span)))

    def _items(self, closer: str, item: Callable[[], _Node]) -> tuple[_Node, ...]:
        items = []
        while not self.accept(closer):
            items.append(item())
            if not self.accept(",") and self.peek().text != closer:
                raise self.unexpected(f"`,` or `{closer}`")
        return tuple(items)

    def origins(self) -> tuple[Level, ...]:
        """The states before a transition's arrow, and the arrow."""
        origins = [self.state()]
        while self.accept(","):
            origins.append(self.state())
        self.expect("->", "A transition reads like `state: S -> I with probability 0.1`.")
        if len(set(origins)) < len(origins):
            raise ModelError(
                "A state is named twice before this arrow.", self._since(origins[0].span), hint="Keep one."
            )
        return tuple(origins)

    def state(self) -> Level:
        kind, text, span = self.peek()
        if kind not in ("name", "string"):
            raise self.unexpected("a state", 'A state is a name such as `S`, or a string such as "stage 1".')
        self.take()
        return Level(text if kind == "name" else text[1:-1], span=span)

    def _argument(self) -> Expr:
        length = 3 if self.peek(1).text == "." else 1  # of `state`, or of `mosquito.state`
        if self.peek().kind == "name" and self.peek(length).text == ":":
            first, machine = self.peek().span, "".join(self.take().text for _ in range(length))
            self.take()
            return self._limited(Move(machine, self.origins(), self.state(), span=self._since(first)))
        if self.peek().kind != "name" or self.peek(1).text != "=":
            return self.expression()
        name, _ = self.take(), self.take()
        return self._limited(Keyword(name.text, self.expression(), span=self._since(name.span)))

    def _entry(self) -> Keyword:
        key = self.expression()
        if not isinstance(key, Level | Number):
            raise ModelError("A level is a quoted string or a number.", key.span, hint='Write {"a": 0.7}.')
        self.expect(":")
        level = key.name if isinstance(key, Level) else key.value
        return self._limited(Keyword(level, self.expression(), span=self._since(key.span)))


def _too_deep(span: Span) -> ModelError:
    return ModelError(
        f"This expression is nested more than {MAX_NESTING} deep.",
        span,
        hint=_SPLIT,
    )
