"""`load`, which opens a model's text, or a saved fit or posterior."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import DataError, ParibusError
from ..model import Model, read_model

if TYPE_CHECKING:
    from .uncertain import Functions, Uncertain

__all__ = ["is_saved", "load", "restored"]

_KINDS = {  # only these are ever made from a file, and their modules are imported only then
    "changed": (".uncertainty.uncertain", "Changed"),
    "fit": (".fitting", "Fit"),
    "fitted text": (".uncertainty.fitted_text", "FittedText"),
    "posterior": (".calibration", "Posterior"),
}


def load(path: str | os.PathLike[str], functions: Functions | None = None) -> Model | Uncertain:
    """The model in a `.model` file, or the fit or posterior that `save` wrote."""
    if not is_saved(Path(path)):
        return read_model(path, functions)
    from .archive import DAMAGE, read_archive

    kind, state = read_archive(Path(path))
    try:
        return restored(kind, state, functions or {})
    except ParibusError:
        raise
    except DAMAGE as error:
        raise DataError(f"`{path}` is damaged: {error!r:.200}", hint="Save it again.") from None


def restored(kind: str, state: Mapping[str, Any], functions: Functions) -> Uncertain:
    if kind not in _KINDS:
        raise DataError(f"The file holds a `{kind!s:.60}`, which this Paribus does not know.", hint="Upgrade Paribus.")
    module, name = _KINDS[kind]
    return getattr(import_module(module, "paribus"), name).restored(state, functions)


def is_saved(path: Path) -> bool:
    with suppress(OSError):  # reading it as text will say what is wrong
        if path.is_file():  # and not a pipe, which can be read only once
            with path.open("rb") as file:
                return file.read(4) == b"PK\x03\x04"
    return False
