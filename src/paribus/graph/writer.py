"""Writing a diagram as dagitty text or DOT. The reader takes both back."""

import re
from collections.abc import Mapping
from typing import Any

from ..errors import ModelError
from .sketch import BIDIRECTED, ROLES, Sketch, attribute

__all__ = ["dagitty_text", "dot_text", "quoted"]

_KEYWORDS = {"node", "edge", "graph", "digraph", "subgraph", "strict", "dag", "pdag", "mag", "pag"}
_ESCAPED = re.compile(r"""\\(?=["'\\\r\n]|\Z)|\"""")
_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_DOT_LOOKS = {"latent": {"style": "dashed"}, "adjusted": {"shape": "box"}, "selected": {"shape": "box"}}


def dagitty_text(sketch: Sketch) -> str:
    lines = [f"bb={_string(sketch.attributes['bb'])}"] if "bb" in sketch.attributes else []
    lines += [quoted(name) + _dagitty_attributes(given, "node") for name, given in sketch.nodes.items()]
    for (tail, arrow, head), given in sketch.edges.items():
        lines.append(f"{quoted(tail)} {arrow} {quoted(head)}{_dagitty_attributes(given, 'edge')}")
    return "\n".join(["dag {", *lines, "}"])


def dot_text(sketch: Sketch) -> str:
    """Flags and betas are attributes that Graphviz ignores, so they also set the look and the label."""
    lines = []
    for name, given in sketch.nodes.items():
        looks = {key: value for role in _DOT_LOOKS if role in given for key, value in _DOT_LOOKS[role].items()}
        place = {"pos": (given["pos"][0], 0.0 - given["pos"][1])} if "pos" in given else {}
        lines.append(_string(name) + _dot_attributes(looks | given | place))
    for (tail, arrow, head), given in sketch.edges.items():
        looks = {"label": f"{given['beta']:.3g}"} if "beta" in given else {}
        looks |= {"dir": "both", "style": "dashed"} if arrow == BIDIRECTED else {}
        kept = {key: value for key, value in given.items() if key not in ("pos", "dir") and value != "invis"}
        lines.append(f"{_string(tail)} -> {_string(head)}{_dot_attributes(looks | kept)}")
    return "\n".join(["digraph {", *(f"  {line};" for line in lines), "}"])


def quoted(name: str) -> str:
    """A name as dagitty reads it: in quotes only if it needs them."""
    return name if _BARE.fullmatch(name) and name.lower() not in _KEYWORDS else _string(name)


def _string(value: object) -> str:
    text = ",".join(map(repr, value)) if isinstance(value, tuple) else str(value)
    return '"' + _ESCAPED.sub(r"\\\g<0>", text) + '"'


def _dagitty_attributes(given: Mapping[str, Any], on: str) -> str:
    parts = [role for role in ROLES if role in given]
    for key, value in given.items():
        if key in ("beta", "pos") or (key not in ROLES and _is_writable(key, value, on)):
            bare = key == "beta" and "e" not in repr(value)  # dagitty misreads a bare 1e-05
            parts.append(quoted(key) if value is True else f"{quoted(key)}={value if bare else _string(value)}")
    return f" [{','.join(parts)}]" if parts else ""


def _is_writable(key: str, value: Any, on: str) -> bool:
    """Another format's attribute may look, in dagitty text, like a misspelt flag."""
    try:
        return key[:1].isalpha() and key in attribute(key, value, on, dagitty=True)
    except ModelError:
        return False


def _dot_attributes(given: Mapping[str, Any]) -> str:
    parts = [
        f"{_string(key) if '.' in key else quoted(key)}={'true' if value is True else _string(value)}"
        for key, value in given.items()
        if key[:1].isalpha()
    ]
    return f" [{', '.join(parts)}]" if parts else ""
