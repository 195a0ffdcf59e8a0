"""A column of targets, which names in each row the variables that an intervention set."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, suggest
from .columns import name_key, row_name

__all__ = ["Spellings", "distinct_labels", "label_of", "read_targets"]

_SEPARATORS = re.compile(r"[,;+|/&]")
_WRAPPING = "[](){}'\" "  # of a list that was saved as text
_SOFT = "~"


class Spellings:
    """Names as a user might spell them: in any letter case, and with spaces for underscores."""

    def __init__(self, known: Iterable[str], what: str = "variable") -> None:
        self.known, self._what = list(known), what
        keys = [name_key(name) for name in self.known]
        counts = Counter(keys)
        self._names = {key: name for key, name in zip(keys, self.known, strict=True) if counts[key] == 1}
        self._names |= {name: name for name in self.known}

    def get(self, name: object) -> str | None:
        text = str(name).strip()
        return self._names.get(text) or self._names.get(name_key(text))

    def require(self, name: object, where: str) -> str:
        if (found := self.get(name)) is None:
            hint = suggest(str(name), self.known, f"{self._what}s")
            raise DataError(f"{where} names `{name}`, which is not a {self._what}.", hint=hint)
        return found

    def require_all(self, names: str | Iterable[object], where: str) -> list[str]:
        return [self.require(name, where) for name in ([names] if isinstance(names, str) else names)]


def read_targets(
    column: "pd.Series[Any]", variables: Spellings, others: Iterable[object] = (), advice: str = ""
) -> tuple[np.ndarray, list[dict[str, bool]]]:
    """Each row's code, and each code's variables, with whether they are marked soft. `others` are passed over.

    >>> read_targets(pd.Series(["none", "Dose, ~pain", None]), Spellings(["dose", "pain"]))
    (array([1, 2, 0]), [{}, {}, {'dose': False, 'pain': True}])
    """
    codes, cells = distinct_labels(column)
    passed, found = {"none", *map(name_key, others)} - set(map(name_key, variables.known)), []

    def is_known(word: str) -> bool:
        return bool(variables.get(word.lstrip(_SOFT))) or name_key(word.lstrip(_SOFT)) in passed

    for code, cell in enumerate(cells):
        words = [cell]  # a name may itself hold a space or a separator, so the longest reading is tried first
        for split in _SEPARATORS.split, lambda word: [word.strip(_WRAPPING)], str.split:
            words = [part.strip() for word in words for part in ([word] if is_known(word) else split(word))]
        for word in (word for word in words if not is_known(word)):
            name, row = word.lstrip(_SOFT), row_name(column, int(np.argmax(codes == code)))
            raise DataError(
                f"{row} of `{column.name}` has the target `{name[:60]}`, which is not a variable.",
                hint=f"{suggest(name, variables.known, 'variables')} Write `none` where there is no target.{advice}",
            )
        found.append({each: word[0] == _SOFT for word in words if (each := variables.get(word.lstrip(_SOFT)))})
    return codes, found


def distinct_labels(column: "pd.Series[Any]") -> tuple[np.ndarray, list[str]]:
    """Each row's code, and each code's text. Code 0 is an empty cell."""
    if column.dtype == object:
        column = column.map(lambda x: ",".join(map(str, x)) if isinstance(x, list | tuple | set | np.ndarray) else x)
    codes, values = pd.factorize(column)
    return codes + 1, ["", *map(label_of, values.tolist())]


def label_of(value: object) -> str:
    """A cell as text, in which `none` reads as empty."""
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    return "" if text.casefold() == "none" else text
