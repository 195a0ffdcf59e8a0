"""Text to tokens, a statement at a time."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..errors import ModelError, Source, Span
from .hints import character_hint

__all__ = ["Token", "statements"]

MAX_CHARACTERS = 2_000_000

_TOKEN = re.compile(
    r"""[^\S\n]*(?:\#[^\n]*)?(?:
        (?P<name>[^\W\d]\w*)
      | (?P<date>(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|(?:19|20)[0-9]{2}-[0-9]{1,2}-[0-9]{1,2})(?![0-9.]))
      | (?P<mistake>&&|\|\||<->?|(?<=[0-9],)0[0-9]+)
      | (?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<string>"[^"\n]*"|'[^'\n]*')
      | (?P<symbol>\*\*|//|->|[<>=!]=|[-+*/%<>=~:,.?()\[\]{}])
      | (?P<newline>\n|\Z)
      | (?P<other>.))""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str  # name, number, date, string, symbol or end
    text: str
    span: Span


_token, _span = partial(tuple.__new__, Token), partial(tuple.__new__, Span)  # half the cost of their constructors


def statements(source: Source) -> Iterator[list[Token]]:
    """The tokens of each statement, closed by an `end` token. Lines continue inside brackets."""
    if len(source.text) > MAX_CHARACTERS:
        raise ModelError(
            f"The text has {len(source.text):,} characters; the limit is {MAX_CHARACTERS:,}.",
            hint="Keep data in tables, and only equations in the model.",
        )
    tokens: list[Token] = []
    open_brackets: list[Token] = []
    for match in _TOKEN.finditer(source.text):
        kind = match.lastgroup or ""
        start, end = match.span(kind)
        token = _token((kind, match[kind], _span((source, start, end))))
        if kind == "newline":
            if tokens and not open_brackets:
                end = tokens[-1].span.end
                yield [*tokens, Token("end", "", Span(source, end, end + 1))]
                tokens = []
            continue
        if kind == "symbol":
            _balance(token, open_brackets)
        elif kind in ("other", "mistake"):
            problem = "could be read in two ways" if kind == "mistake" and token.text not in ("&&", "||", "<->") else ""
            message = f"Syntax error: {token.text[:40]!r} {problem or 'has no meaning here'}."
            raise ModelError(message, token.span, hint=character_hint(token.text))
        elif token.text[0] == "_":
            raise ModelError(
                "Syntax error: a name cannot start with an underscore.",
                token.span,
                hint="A model holds equations, not Python code. Start the name with a letter.",
            )
        tokens.append(token)
    if open_brackets:
        opener = open_brackets[-1]
        raise ModelError(
            f"Syntax error: this `{opener.text}` is never closed.",
            opener.span,
            hint=f"Add the `{_CLOSERS[opener.text]}`.",
        )


def _balance(token: Token, open_brackets: list[Token]) -> None:
    if token.text in _CLOSERS:
        open_brackets.append(token)
    elif token.text in (")", "]", "}") and (not open_brackets or _CLOSERS[open_brackets.pop().text] != token.text):
        raise ModelError(f"Syntax error: this `{token.text}` closes nothing.", token.span, hint="Check the brackets.")
