"""`?[education]` and `?*spline(age, df=4)`, written out with the levels and knots that the data give them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..errors import DataError, ModelError, Span, listing
from ..language import Expr, Kind
from ..language.constants import literal
from ..language.nodes import Chain, Function, Level, Operation, Read, Unknown
from ..language.short_terms import SPLINE
from ..language.signatures import match_arguments, split_arguments
from ..language.tree import walk
from ..language.written import Call, Definition, Dotted, Index, Name, TransitionLine
from ..model import Model
from ..plots.text import distinct_labels
from .cohort import Cohort
from .likelihood.equations import Equations, few_values, rows_explained
from .search.trouble import CollinearityError

__all__ = ["with_terms_written_out"]

_DEFAULT_FREEDOM, _KNOT_DIGITS, _MOST_LEVELS = 4, 4, 1_000

_Result = TypeVar("_Result")
_Factors = list[tuple[str, Expr]]  # each with its `*` or `/`


class _Term(NamedTuple):
    """A product, one of whose factors is `short`. `others` is the text of the rest, such as `*age`."""

    span: Span
    short: Index | Call
    others: str
    has_intercept: bool  # whether its sum already has a coefficient for `others` alone
    needs_brackets: bool


def with_terms_written_out(cohort: Cohort, fit: Callable[[Cohort], _Result]) -> _Result:
    """What `fit` gives for the model in full.

    A term leaves out its first level, or knot, where an intercept stands for that. One that is not in the same
    sum, such as a baseline hazard, shows itself by collinearity.
    """
    problem, model = cohort.problem, cohort.problem.model
    lines = [each for each in model.statements if isinstance(each, Definition)]
    trees = [*(x.body for x in lines), *(x.destination for x in lines if isinstance(x, TransitionLine))]
    found = {term.span.start: term for tree in trees for term in _terms_in(model, tree, [], False)}
    if not (terms := [found[start] for start in sorted(found)]):
        return fit(cohort)
    source, points = terms[0].span.source, _Points(cohort)
    while True:
        text, end, firsts = "", 0, []
        for term in terms:
            written = points.written_out(term)
            text += source.text[end : term.span.start]
            firsts.append(len(text) + written.index("?"))
            text, end = text + written, term.span.end
        whole = Model(text + source.text[end:], model.functions, name=source.name)
        try:
            return fit(Cohort.of(replace(problem, model=whole, data=cohort.observed.table, population=None)))
        except CollinearityError as error:
            at_fault = {span.start for span in error.spans}
            spare = [at for at, term in enumerate(terms) if not term.has_intercept and firsts[at] in at_fault]
            if not spare:
                raise
            terms[spare[-1]] = terms[spare[-1]]._replace(has_intercept=True)


def _terms_in(model: Model, expr: Expr, in_sum: Sequence[Expr], needs_brackets: bool) -> Iterator[_Term]:
    """`in_sum` are the terms of the sum that it is one of."""
    factors = _factors(expr)
    if not (shorts := [each for _, each in factors if _is_short(model, each)]):
        is_sum = isinstance(expr, Chain) and expr.operators[0] in "+-"
        signs = ("+", *expr.operators) if isinstance(expr, Chain) else [""] * len(expr.parts)
        for sign, part in zip(signs, expr.parts, strict=True):
            yield from _terms_in(model, part, expr.parts if is_sum else [], isinstance(expr, Operation) and sign != "+")
        return
    short, rest = shorts[0], _multiplied(model, factors)
    assert isinstance(short, Index | Call)
    unknowns = [each for each in walk(expr) if isinstance(each, Unknown) or _is_short(model, each)]
    if rest is None or len(unknowns) != 1 + isinstance(short, Call):
        hint = 'Write `?[sex]`, `?[sex]*age`, `?*spline(age)` or `?*(sex == "f")*spline(age)`.'
        raise ModelError("This term needs one `?`, which multiplies the rest.", expr.span, hint=hint)
    alike = [each for each in in_sum if each is not expr and _multiplied(model, _factors(each)) == rest]
    plain = [each for each in alike if not any(_is_short(model, factor) for _, factor in _factors(each))]
    has_intercept = bool(plain) or any(each.span.start < expr.span.start for each in alike)
    has_reference = isinstance(short, Index) and len(short.indices) > 1
    others = "".join(sign + each.span.text for sign, each in rest)
    yield _Term(expr.span, short, others, has_intercept or has_reference, needs_brackets)


def _factors(expr: Expr) -> _Factors:
    if isinstance(expr, Chain) and set(expr.operators) <= {"*", "/"}:
        return list(zip(("*", *expr.operators), expr.operands, strict=True))
    return [("*", expr)]


def _multiplied(model: Model, factors: _Factors) -> _Factors | None:
    """The plain factors that a product's coefficients multiply; or None if it has none, or divides by one."""
    own = [(sign, each) for sign, each in factors if isinstance(each, Unknown) or _is_short(model, each)]
    has_coefficient = any(not isinstance(each, Call) for _, each in own) and all(sign == "*" for sign, _ in own)
    return [each for each in factors if each not in own] if has_coefficient else None


def _is_short(model: Model, expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.name == "spline" and "spline" not in model.functions:
        return "values" not in split_arguments(expr.arguments)[1]
    return isinstance(expr, Index) and expr.name == "?"


class _Points:
    """The levels and knots of terms, from the rows that their equations explain."""

    def __init__(self, cohort: Cohort) -> None:
        self._observed, self._equations = cohort.observed, Equations(cohort.observed)
        self._drops_blanks = cohort.problem.missing != "model"
        self._keys: dict[int, Expr] = {}  # what each term reads, by its position
        for node in walk(*cohort.observed.system.equations):
            match node:
                case Function("spline", (key, Unknown(_, at))) | Chain(
                    (Unknown(_, at), Function("is_missing", (key,)))
                ):
                    self._keys[at] = key

    def written_out(self, term: _Term) -> str:
        if isinstance(term.short, Call):
            found = match_arguments(term.short, SPLINE)
            freedom = int(literal(found["df"]) or 0) if "df" in found else _DEFAULT_FREEDOM
            knots = (
                [x.span.text for x in found["knots"].parts] if "knots" in found else self._knots(term.short, freedom)
            )
            values = ", ".join(["0" if term.has_intercept else "?", *"?" * (len(knots) - 1)])
            parts = [f"spline({found['x'].span.text}, knots=[{', '.join(knots)}], values=[{values}])"]
        else:
            key = term.short.indices[0]
            read = key.span.text if isinstance(key, Name | Index | Call | Dotted) else f"({key.span.text})"
            parts = [f"?*({read} == {level})" for level in self._levels(term.short, term.has_intercept)]
        text = " + ".join(each + term.others for each in parts)
        return f"({text})" if term.needs_brackets else text

    def _seen(self, term: Expr) -> np.ndarray:
        observed, rows = self._observed, []
        for equation in self._equations.all:
            if term.span.start in self._equations.unknowns([equation]):
                own, name = rows_explained(observed, [equation])[0], equation.variable.name
                is_blank = self._drops_blanks and name not in observed.absent and np.isnan(observed.values(name)[own])
                rows.append(own[~np.broadcast_to(is_blank, own.shape)])
        scope = observed.scope(rows[0] if len(rows) == 1 else np.concatenate(rows) if rows else None)
        values = scope.numbers(self._keys[term.span.start])
        return values[np.isfinite(values)]

    def _knots(self, spline: Call, freedom: int) -> list[str]:
        """Its least and greatest values, and quantiles between; or if ties join some, those of its distinct values."""
        seen, shares = self._seen(spline), np.linspace(0, 1, freedom + 1)
        if len(distinct := np.unique(seen)) <= freedom:
            message = f"A spline with `df={freedom}` needs {freedom + 1} different values, and has {len(distinct)}."
            raise DataError(message, spline.span, hint="Lower `df`, or write `?[...]` for a coefficient for each.")
        knots = np.quantile(seen, shares)
        knots = knots if np.diff(knots).min() > 0 else np.quantile(distinct, shares)
        digits = _KNOT_DIGITS + max(0, int(np.log10(np.abs(knots).max() / (knots[-1] - knots[0]))))
        return distinct_labels(knots, digits)

    def _levels(self, term: Index, has_intercept: bool) -> list[str]:
        """Those that get a coefficient, as the text would have them."""
        observed, key = self._observed, self._keys[term.span.start]
        levels: Sequence[str | float] = ()
        if isinstance(key, Read) and key.name in observed.absent:
            levels = few_values(observed.variables[key.name])
        if not levels:
            levels = seen = np.unique(self._seen(term)).tolist()
            if key.type.kind == Kind.CATEGORY:
                codes = set(seen)
                levels = [each for each in key.type.levels if observed.code(each) in codes]
        if not has_intercept < len(levels) <= _MOST_LEVELS:
            message = f"This needs 2 to {_MOST_LEVELS:,} levels, and the data have {len(levels):,}."
            hint = "For a curve, write `?*spline(...)`." if len(levels) > 1 else "Remove the term."
            raise DataError(message, term.span, hint=hint)
        texts = [_as_text(each, term) for each in levels]
        reference = texts[0] if has_intercept else None
        for named in split_arguments(term.indices)[1].values():
            reference = _as_text(named.name if isinstance(named, Level) else literal(named) or 0, term)
            if reference not in texts:
                raise DataError("No row has this level.", named.span, hint=f"The levels are {listing(texts)}.")
        return [each for each in texts if each != reference]


def _as_text(level: str | float, term: Expr) -> str:
    if not isinstance(level, str):
        return repr(float(level)).removesuffix(".0")
    if "\n" in level or ('"' in level and "'" in level):
        hint = "Take the line break, or one kind of quotation mark, out of it."
        raise DataError(f"The level {level[:60]!r} cannot be written in a model.", term.span, hint=hint)
    return f"'{level}'" if '"' in level else f'"{level}"'
