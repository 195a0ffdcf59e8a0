"""Reading dagitty text and Graphviz's DOT, from which it descends: one grammar serves both."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..errors import ModelError, Source, Span
from .sketch import BIDIRECTED, DIRECTED, MOST_EDGES, Sketch, attribute

__all__ = ["read"]

MOST_NESTING, MOST_ITEMS = 50, 5_000_000

_COMMENT = r"\#[^\n]*|//[^\n]*|/\*.*?(?:\*/|\Z)"
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(
    rf"""(?P<skip>[\s\ufeff\u200b]+|{_COMMENT})
    |(?P<arrow><->|<-(?!@)|->|[<@]?-[-@]+>?|@->?|[→←↔])
    |(?P<name>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?![\w.])|[\w.\u0300-\u036f]+)
    |(?P<quoted>{_QUOTED})
    |(?P<html><(?:[^<>]|<[^<>]*+>)*+>)
    |(?P<mark>.)""",
    re.VERBOSE | re.DOTALL,
)
_KINDS = "dag|pdag|mag|pag|digraph|graph"
_HEADER = re.compile(
    rf"""{_COMMENT}|(?P<content>->|[\[{{])
    |(?P<call>(?:dagitty\s*+\(\s*+(?:x\s*=\s*)?(?={_QUOTED}|'))|(?:<-|=)\s*+(?=["']\s*+(?:{_KINDS})\b[\s\w.]*+\{{))
    |(?<![\w.])(?:strict\s++)?(?P<kind>{_KINDS})\b\s*+(?:[\w.]++|{_QUOTED})?\s*+\{{""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_R_STRING = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*+)\1""", re.DOTALL)
_ANOTHER_IN_R = re.compile(rf"""dagitty\s*\(\s*(?:x\s*=\s*)?["']|["']\s*(?:{_KINDS})\b[\s\w.]*+\{{""")
_STRAY = re.compile(rf"{_COMMENT}|(?P<content>->|<-|[\[{{}}])", re.DOTALL)
_OLD_NODE = re.compile(r"(\S+) +([1EOUAS]+)(?: +@(\S+))?")
_OLD_FLAGS = {"E": "exposure", "O": "outcome", "U": "latent", "A": "adjusted", "S": "selected"}
_ARROWS = {"->": "->", "→": "->", "<-": "<-", "←": "<-", "<->": "<->", "↔": "<->"}
_DIRECTIONS = {"forward": "->", "back": "<-", "both": "<->"}


def read(text: str, name: str = "") -> Sketch:
    """The diagram in a text. `name` is what errors call the text."""
    source = Source(text, name)
    if _OLD_NODE.fullmatch(text.strip().partition("\n")[0].strip()) and not re.search(r"->|<-|[\[{]", text):
        return _read_old_format(source)
    return _read_between(source, 0, len(text))


def _read_between(source: Source, start: int, end: int) -> Sketch:
    """Find the graph, which may stand under a title or in R's `dagitty('...')` or `g <- '...'`, and read it."""
    text = source.text
    header = next((found for found in _HEADER.finditer(text, start, end) if found.lastgroup), None)
    if header and header["call"] and not start and (string := _R_STRING.match(text, header.end())):
        if again := _ANOTHER_IN_R.search(text, string.end()):
            raise ModelError("The text has a second graph.", Span(source, *again.span()), hint="Keep one in a file.")
        if "\\" in string[2]:
            source = Source(re.sub(r"""\\(["'\\])""", r"\1", text[: string.end() - 1]), source.name)
            return _read_between(source, string.start(2), len(source.text))
        return _read_between(source, *string.span(2))
    if not header or not header["kind"]:
        if not header and not re.search("<-|--|[→←↔]", re.sub(_COMMENT, "", text[start:end], flags=re.DOTALL)):
            hint = "Write dagitty text, such as `dag { smoking -> cancer }`. For a file, use `Dag.load`."
            raise ModelError("The text has no graph in it.", hint=hint)
        return _Reader(source, start, end, dot=False).graph(braced=False)
    kind = header["kind"].lower()
    if kind in ("mag", "pag", "graph"):
        hint = "Give each edge its direction, and start with `dag {`."
        raise ModelError(f"A `{kind}` is not a DAG.", Span(source, *header.span("kind")), hint=hint)
    reader = _Reader(source, header.end() - 1, end, dot=kind == "digraph")
    sketch = reader.graph(braced=True)
    for outside in (start, header.start()), (reader.last.end, end):
        if stray := next((found for found in _STRAY.finditer(text, *outside) if found["content"]), None):
            hint = "Move it inside the braces, and keep one graph in a file."
            raise ModelError("This is outside the graph.", Span(source, *stray.span()), hint=hint)
    return sketch


def _significant(source: Source, start: int, end: int) -> Iterator[re.Match[str]]:
    for found in _TOKEN.finditer(source.text, start, end):
        if found.lastgroup != "skip":
            yield found
        elif found[0].startswith("/*") and not found[0].endswith("*/"):
            raise ModelError("This comment is never closed.", Span(source, *found.span()), hint="Add its `*/`.")


class _Token(NamedTuple):
    kind: str  # name, quoted, html, arrow or end; or else the character itself
    text: str
    start: int
    end: int


class _Reader:
    def __init__(self, source: Source, start: int, end: int, dot: bool) -> None:
        self.source, self.dot, self.sketch = source, dot, Sketch()
        self.matches, self.stop = _significant(source, start, end), end
        self.last = self.next = _Token("", "", start, start)
        self.items = 0
        self.take()

    def graph(self, braced: bool) -> Sketch:
        if braced:
            self.group({}, 0)
        else:
            self.statements("end", {}, 0)
        return self.sketch

    def group(self, defaults: dict[str, dict[str, Any]], depth: int) -> list[str]:
        opening = self.take()
        if depth > MOST_NESTING:
            raise self.error(f"Braces are nested over {MOST_NESTING} deep.", opening, "Remove some of them.")
        names = self.statements("}", dict(defaults), depth)
        if self.take().kind != "}":
            raise self.error("This `{` is never closed.", opening, "Add its `}`. The file may have been cut short.")
        return names

    def statements(self, closing: str, defaults: dict[str, dict[str, Any]], depth: int) -> list[str]:
        names: list[str] = []
        shape, comma = "", None
        while self.next.kind not in (closing, "end"):
            if self.next.kind in ";,":
                comma = self.take() if self.next.kind == "," else self.take() and None
                continue
            before, shape = shape, self.statement(names, defaults, depth)
            if comma and shape != before:
                hint = "To give several nodes one edge, write `{a b} -> c`. To end a statement, write `;`."
                raise self.error("This comma could mean two things.", comma, hint)
            comma = None
        return list(dict.fromkeys(names))

    def statement(self, names: list[str], defaults: dict[str, dict[str, Any]], depth: int) -> str:
        """Read a statement, and add its nodes to `names`. Returns which shape it had."""
        first = self.next
        if first.kind in ("name", "quoted"):
            self.take()
            word = first.text.lower() if first.kind == "name" else ""
            if self.next.kind == "=":
                self.take()
                value = self.value()
                self.sketch.attributes |= {} if depth else {first.text: value}
                return "setting"
            if self.next.kind == "[" and (word == "graph" or (self.dot and word in ("node", "edge"))):
                settings = self.attributes(word)
                defaults[word] = defaults.get(word, {}) | settings
                self.count(1, defaults[word])
                self.sketch.attributes |= settings if word == "graph" and not depth else {}
                return "setting"
            ends = [self.named(first, defaults, depth)]
        else:
            ends = [self.end(defaults, depth)]
        arrows = []
        while self.next.kind == "arrow":
            arrows.append(self.take())
            ends.append(self.end(defaults, depth))
        names += [name for end in ends for name in end]
        given = self.attributes("edge" if arrows else "node")
        if not arrows:
            self.count(len(ends[0]), given)
            for name in ends[0]:
                self.sketch.nodes[name] |= given
            return "flags" if given else "names"
        for left, arrow, right in zip(ends, arrows, ends[1:], strict=False):
            self.count(len(left) * len(right), given, defaults.get("edge", {}))
            self.join(left, arrow, right, defaults.get("edge", {}) | given)
        return "edges"

    def end(self, defaults: dict[str, dict[str, Any]], depth: int) -> list[str]:
        """The nodes at one end of an edge."""
        return self.group(defaults, depth + 1) if self.next.kind == "{" else self.named(self.name(), defaults, depth)

    def named(self, token: _Token, defaults: dict[str, dict[str, Any]], depth: int) -> list[str]:
        if self.dot and token.kind == "name" and token.text.lower() == "subgraph":
            if self.next.kind != "{":
                self.name()
            if self.next.kind != "{":
                raise self.unexpected("`{`")
            return self.group(defaults, depth + 1)
        names = []
        while True:
            if self.next.start == token.end and self.next.text[:1] in ("-", "+") and self.next.kind != "arrow":
                raise self.error("This is neither an arrow nor part of a name.", self.next, _QUOTE_OR_ARROW)
            if token.text not in self.sketch.nodes:
                self.count(1, defaults.get("node", {}))
                self.sketch.node(token.text, self.span(token)).update(defaults.get("node", {}))
            names.append(token.text)
            while self.dot and self.next.kind == ":":  # a port, which only says where an arrow is drawn
                self.take(), self.name()
            if not (self.dot and self.next.kind == ","):
                return names
            self.take()
            token = self.name()

    def join(self, left: list[str], token: _Token, right: list[str], given: dict[str, Any]) -> None:
        arrow = _ARROWS.get(token.text)
        if self.dot and given.get("style") == "invis":  # there only to steer Graphviz's layout
            return
        if self.dot and arrow and "dir" in given:
            arrow = _DIRECTIONS.get(given.pop("dir"))
        if not arrow:
            hint = "Write `->` or `<-` for a cause, or `<->` for a hidden common cause."
            raise self.error("This edge has no direction, so the graph is not a DAG.", token, hint)
        if len(left) * len(right) > MOST_EDGES:
            raise self.error(f"The graph has over {MOST_EDGES:,} edges.", token, "Split it.")
        tails, heads = (right, left) if arrow == "<-" else (left, right)
        span = self.span(token)
        for tail in tails:
            for head in heads:
                self.sketch.edge(tail, BIDIRECTED if arrow == "<->" else DIRECTED, head, span).update(given)

    def count(self, things: int, *attributes: dict[str, Any]) -> None:
        """Groups and defaults multiply, so a short text could otherwise ask for any amount of memory."""
        self.items += max(things, 1) * (1 + sum(map(len, attributes)))
        if self.items > MOST_ITEMS:
            raise self.error(f"The text makes over {MOST_ITEMS:,} nodes, edges and attributes.", self.last, "Split it.")

    def attributes(self, on: str) -> dict[str, Any]:
        given: dict[str, Any] = {}
        while self.next.kind == "[":
            opening = self.take()
            while self.next.kind != "]":
                if self.next.kind in ("end", "}", "[", "arrow"):
                    raise self.error("This `[` is never closed.", opening, "Add its `]`.")
                if self.next.kind in ";,":
                    self.take()
                else:
                    given |= self.attribute(on)
            self.take()
        return given

    def attribute(self, on: str) -> dict[str, Any]:
        key = self.name()
        value = self.take() and self.value() if self.next.kind == "=" else True
        span = self.span(key)._replace(end=self.last.end)
        if not key.text[:1].isalpha() and key.text[:1] != "_":
            hint = 'Write attributes as in `[beta=0.3, pos="1,2"]`, with a point for decimals.'
            raise ModelError(f"`{key.text}` is not the name of an attribute.", span, hint=hint)
        if on == "graph":
            return {key.text: value}
        if self.dot and key.text == "pos":  # on an edge, a whole spline; and DOT's y axis points up
            x, y = attribute("pos", str(value).rstrip("!"), on, span)["pos"] if on == "node" else (0, 0)
            return {"pos": (x, 0.0 - y)} if on == "node" else {}
        return dict(attribute(key.text, value, on, span, dagitty=not self.dot))

    def value(self) -> str:
        if self.next.kind not in ("name", "quoted", "html"):
            raise self.unexpected("a value")
        return self.take().text

    def name(self) -> _Token:
        if self.next.kind not in ("name", "quoted"):
            raise self.unexpected("a name")
        return self.take()

    def take(self) -> _Token:
        self.last, found = self.next, next(self.matches, None)
        if not found:
            self.next = _Token("end", "", self.last.start, self.last.end)
        elif found.lastgroup == "quoted":
            self.next = _Token("quoted", re.sub(r"""\\(["'\\])|\\\r?\n""", r"\1", found[0][1:-1]), *found.span())
        else:
            self.next = _Token(found[0] if found.lastgroup == "mark" else str(found.lastgroup), found[0], *found.span())
        return self.last

    def span(self, token: _Token) -> Span:
        return Span(self.source, token.start, token.end)

    def error(self, message: str, token: _Token, hint: str) -> ModelError:
        return ModelError(message, self.span(token), hint=hint)

    def unexpected(self, wanted: str) -> ModelError:
        token = self.next
        if token.kind in "\"'":
            return self.error("This quote is never closed.", token, f"Add the second {token.text}.")
        found = "the end of the text" if token.kind == "end" else f"`{token.text[:40]}`"
        return self.error(f"Expected {wanted}, but found {found}.", token, _QUOTE_OR_ARROW)


_QUOTE_OR_ARROW = 'An edge is written `a -> b`. A name with spaces or signs goes in straight quotes: "IL-6 level".'


def _read_old_format(source: Source) -> Sketch:
    """dagitty 1 and 2's format: a line for each node, a blank line, then each node followed by its children."""
    sketch, listing_nodes = Sketch(), True
    for line in re.finditer(r"^.*$", source.text, re.MULTILINE):
        span, words = Span(source, *line.span()), line[0].split()
        if not words:
            listing_nodes = not sketch.nodes
        elif listing_nodes:
            if not (node := _OLD_NODE.fullmatch(line[0].strip())):
                hint = "In dagitty's old format a node is `name E @x,y`, and a blank line comes before the edges."
                raise ModelError("This line does not describe a node.", span, hint=hint)
            given = sketch.node(unquote(node[1]), span)
            given |= {_OLD_FLAGS[flag]: True for flag in node[2] if flag in _OLD_FLAGS}
            given |= attribute("pos", node[3], "node", span) if node[3] else {}
        else:
            given = {}
            for word in words[1:]:
                if word.startswith("@"):
                    given |= attribute("pos", word[1:], "edge", span)
                else:
                    given = sketch.edge(unquote(words[0]), DIRECTED, unquote(word), span)
    return sketch
