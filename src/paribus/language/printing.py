"""A model as text that parses back to it, and as structural equations in text or LaTeX."""

import re
from collections.abc import Iterable, Sequence

from .nodes import And, Chain, Comparison, If, Level, Negative, Not, Number, Or, Power
from .system import System
from .tree import Expr
from .written import (
    Assignment,
    Braces,
    Call,
    Definition,
    Dotted,
    EquationLine,
    GivenStartLine,
    Index,
    Items,
    Keyword,
    Move,
    Name,
    OutcomeLine,
    ParamLine,
    Statement,
    Step,
    TransitionLine,
    TurnoverLine,
)

__all__ = ["extended_text", "structural_latex", "structural_text"]

_SYMBOLS = {"*": r"\cdot", "/": "/", "//": r"\,\mathrm{div}\,", "%": r"\bmod", "+": "+", "-": "-", "==": "="}
_SYMBOLS |= {"!=": r"\neq", "<": r"\lt", "<=": r"\leq", ">": r"\gt", ">=": r"\geq", "and": r"\land", "or": r"\lor"}
_ESCAPES = {each: f"\\{each}" for each in "_%#&${} "}
_ESCAPES |= {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "<": r"\lt ", ">": r"\gt ", "-": r"\text{-}"}
_TRIGGERS = {"when": "when", "probability": "with probability", "rate": "at rate", "after": "after"}
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(1, 10)
_BINDING = {Or: _OR, And: _AND, Not: _NOT, Comparison: _COMPARISON, Negative: _SIGN, Power: _POWER}


def extended_text(text: str, lines: Iterable[Statement]) -> str:
    """A model's text with more lines. Its first intervention is marked `do`, its second `do[2]`, and so on."""
    added = dict.fromkeys((line.span, _mark(line)) for line in lines)
    return "\n".join([text.rstrip(), *(mark + span.text for span, mark in added)])


def structural_text(statements: Sequence[Statement], system: System) -> str:
    """The lines without comments, causes before effects, and lined up at `~`, `=` or `:`. It too parses back."""
    rows = []
    for line in _in_causal_order(statements, system):
        text = re.sub(r"""("[^"\n]*"|'[^'\n]*')|(?:\s|#[^\n]*)+""", lambda found: found[1] or " ", line.span.text)
        parts = [text] if isinstance(line, TurnoverLine) else re.split(r" ?([~=:]) ?", text, maxsplit=1)
        rows.append((_mark(line), *parts))
    width = max((len(row[0] + row[1]) for row in rows if len(row) > 2), default=0)
    return "\n".join(f"{mark + left:>{width}} {' '.join(rest)}" if rest else mark + left for mark, left, *rest in rows)


def structural_latex(statements: Sequence[Statement], system: System) -> str:
    rows = r" \\ ".join(_row(line) for line in _in_causal_order(statements, system))
    return rf"$$\begin{{aligned}} {rows} \end{{aligned}}$$"


def _mark(line: Statement) -> str:
    return {0: "", 1: "do "}.get(line.round, f"do[{line.round}] ")


def _in_causal_order(statements: Sequence[Statement], system: System) -> list[Statement]:
    """Declarations, the start, the steps, the outcomes, and then interventions."""
    start, step = ({name: at for at, name in enumerate(each)} for each in (system.start_order, system.step_order))
    end = {name: at for at, name in enumerate(system.outcome_order)}

    def place(line: Statement) -> tuple[int, int, int]:
        match line:
            case OutcomeLine():
                return line.round, 3, end.get(line.name, 0)
            case TransitionLine() | EquationLine(step=Step.EACH):
                return line.round, 2, step.get(line.name, 0)
            case EquationLine():
                return line.round, 1, start.get(line.name, 0)
        return line.round, 0, 0

    return sorted(
        {line.span: line for line in reversed(statements)}.values(), key=lambda line: (place(line), line.span.start)
    )


def _row(line: Statement) -> str:
    if isinstance(line, TurnoverLine):
        return f"& {_words(_mark(line) + line.span.text)}"
    is_declaration = isinstance(line, GivenStartLine) or (isinstance(line, ParamLine) and line.together)
    if not isinstance(line, Definition) or is_declaration:
        return f"& {_words(line.span.text)}"
    name, body = _name(line.name), _latex(line.body)
    match line:
        case TransitionLine(origins=origins, destination=destination, trigger=trigger):
            right = rf": {_listed(origins)} \to {_latex(destination)} \quad {_words(_TRIGGERS[trigger])}\; {body}"
        case ParamLine(prior=prior):
            right = f"= {body}" + (rf" \quad {_words('with prior')}\; {_latex(prior)}" if prior else "")
        case Assignment(random=random, step=step):
            name += f"_{{{step}}}" if step else ""
            right = (r"\sim " if random else ":= ") + body
        case _:
            right = f":= {body}"
    if line.where:
        right += rf" \quad {_words('where')}\; {_latex(line.where)}"
    return rf"{_words('do ') if line.round else ''}{name} &{right}"


def _words(text: str) -> str:
    return rf"\mathrm{{{''.join(_ESCAPES.get(each, each) for each in ' '.join(text.splitlines()))}}}"


def _name(name: str) -> str:
    return name if len(name) == 1 and name.isalpha() else _words(name)


def _binding(expr: Expr) -> int:
    match expr:
        case Chain(_, operators):
            return _SUM if operators[0] in "+-" else _PRODUCT
        case Number(value) if value < 0:
            return _SIGN
    return _BINDING.get(type(expr), _ATOM)


def _latex(expr: Expr, least: int = 0) -> str:
    """In brackets, unless it binds at least as tightly as `least`."""
    if _binding(expr) < least:
        return rf"\left({_latex(expr)}\right)"
    match expr:
        case Chain(_, operators):
            return _joined(expr, operators)
        case Comparison(_, relation):
            return _joined(expr, [relation])
        case And(operands) | Or(operands):
            return _joined(expr, ["and" if isinstance(expr, And) else "or"] * (len(operands) - 1))
        case Power(base, exponent):
            return f"{{{_latex(base, _ATOM)}}}^{{{_latex(exponent)}}}"
        case If():
            return _cases(expr)
        case Negative(operand):
            return "-" + _latex(operand, _SIGN)
        case Not(operand):
            return r"\lnot " + _latex(operand, _NOT)
        case Number(value):
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{value:.12g}")
        case Name(name):
            return _name(name)
        case Level(name):
            return _words(name).replace("mathrm", "mathsf", 1)
        case Index(name, indices):
            return f"{_name(name)}_{{{_listed(indices)}}}"
        case Dotted(left, right):
            return f"{_latex(left)}.{_latex(right)}"
        case Call(name, arguments):
            return rf"{_words(name)}\left({_listed(arguments)}\right)"
        case Keyword(label, operand):
            return f"{_words(label if isinstance(label, str) else f'{label:g}')} = {_latex(operand)}"
        case Move(name, origins, destination):
            return rf"{_name(name)}: {_listed(origins)} \to {_latex(destination)}"
        case Items(items):
            return rf"\left[{_listed(items)}\right]"
        case Braces(entries):
            return _listed(entries)
    return _words(expr.span.text)


def _joined(expr: Expr, signs: Sequence[str]) -> str:
    binding, (first, *rest) = _binding(expr), expr.parts
    terms = [f"{_SYMBOLS[sign]} {_latex(each, binding + 1)}" for sign, each in zip(signs, rest, strict=True)]
    return " ".join([_latex(first, binding), *terms])


def _listed(items: Iterable[Expr]) -> str:
    return ", ".join(map(_latex, items))


def _cases(expr: Expr) -> str:
    cases = []
    while isinstance(expr, If):
        cases.append(rf"{_latex(expr.then)} & {_words('if')}\; {_latex(expr.condition)}")
        expr = expr.otherwise
    return r"\begin{cases} " + r" \\ ".join([*cases, f"{_latex(expr)} & {_words('otherwise')}"]) + r" \end{cases}"
