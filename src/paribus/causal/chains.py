"""A chain of infection in the control world, beside what became of each link in the treated one."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError
from ..trees import Tree

__all__ = ["chain_in_both"]

_LINKS = "kept", "replaced", "cut", "spared"


def chain_in_both(treated: Tree, control: Tree, id: Any) -> pd.DataFrame:
    """A person's k-th case in one world is compared with their k-th in the other."""
    theirs = _numbered(treated)[["id", "case", "t", "source"]].astype({"t": "Int64"})
    both = _numbered(control).merge(theirs, "left", ["id", "case"], suffixes=("", "_treated"))
    if id is None:
        if not (is_prevented := both["t_treated"].isna() & (both["case"] == 0)).any():
            hint = "Name a case with `id`. For the cases that it causes, swap the two worlds."
            raise ModelError("The intervention prevents nobody's case in the first replicate.", hint=hint)
        id = both["id"][is_prevented].iloc[-1]
    chain = control.chain(id)[["id", "t"]].merge(both, "left", ["id", "t"])
    happens = chain["t_treated"].notna().to_numpy()
    is_same = (chain["source"] == chain["source_treated"]).fillna(False) | chain[
        ["source", "source_treated"]
    ].isna().all(axis=1)
    source_is_case = np.r_[True, happens[:-1]]
    links = np.select([happens & is_same.to_numpy(bool), happens, source_is_case], [0, 1, 2], 3)
    columns = ["id", "t", "source", "layer", "t_treated", "source_treated"]
    return chain[columns].assign(link=pd.Categorical.from_codes(links, pd.Index(_LINKS)))


def _numbered(tree: Tree) -> pd.DataFrame:
    cases = tree.to_frame().sort_values("t", kind="stable")
    if pd.api.types.is_integer_dtype(cases["source"]):
        cases = cases.astype({"source": "Int64"})  # or a blank would round a newcomer's id
    return cases.assign(case=cases.groupby("id").cumcount())
