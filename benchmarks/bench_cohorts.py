"""Random effects beside lme4, and visits beside msm, on those packages' own data sets and on 100 copies of each.

It needs an `Rscript` that has both, on the path or named by `PARIBUS_RSCRIPT`. Both sides start from a table in memory,
and give model-based standard errors.
"""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import paribus as pb

from .harness import Row, best_times

SUBJECTS = "given Days, Subject\ncontacts subject = Groups(by=Subject)\nlatent u\nu ~ Normal(0, ?, per=subject)\n"
HERDS = """given herd, size, period\ncontacts herds = Groups(by=herd)\nlatent u\nu ~ Normal(0, ?, per=herds)
incidence ~ Binomial(size, expit(? + ?*(period == 2) + ?*(period == 3) + ?*(period == 4) + u))"""
ROUTES = "12", "14", "21", "23", "24", "32", "34"

# The data set, the model, its options, and the peer's call. msm starts from the rates in its own manual.
FITS = {
    "a random intercept": (
        "sleepstudy",
        SUBJECTS + "Reaction ~ Normal(? + ?*Days + u, ?)",
        {},
        "vcov(lmer(Reaction ~ Days + (1 | Subject), d, REML=FALSE))",
    ),
    "a random intercept and slope": (
        "sleepstudy",
        SUBJECTS + "latent v\nv ~ Normal(0, ?, per=subject)\nReaction ~ Normal(? + ?*Days + u + v*Days, ?)",
        {},
        "vcov(lmer(Reaction ~ Days + (Days || Subject), d, REML=FALSE))",
    ),
    "a logistic random intercept": (
        "cbpp",
        HERDS,
        {},
        "vcov(glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), d, binomial, nAGQ=25))",
    ),
    "seven rates from visits": (
        "cav",
        "\n".join(['state[0] = "1"', *(f'state: "{a}" -> "{b}" at rate ?' for a, b in ROUTES)]),
        {"time": "years", "exact": "4", "id": "PTNUM"},
        """msm(state ~ years, subject=PTNUM, data=d, deathexact=4, control=list(fnscale=if (copies > 1) nrow(d) else 1),
            qmatrix=rbind(c(0, .25, 0, .25), c(.166, 0, .166, .166), c(0, .25, 0, .5), 0))""",
    ),
}

# Each copy of `cav` has its times stretched a little, since msm computes equal intervals once.
SCRIPT = """
suppressMessages({{library(lme4); library(msm)}})
copies <- {copies}
d <- do.call(rbind, lapply(seq_len(copies) - 1, function(k) {{
  d <- {data}
  for (id in intersect(c("Subject", "herd", "PTNUM"), names(d))) d[[id]] <- as.integer(d[[id]]) + 1000000L * k
  if (!is.null(d$years)) d$years <- d$years * (1 + k / 997)
  d
}}))
write.csv(d, "{file}", row.names=FALSE)
best <- Inf
for (round in 1:5) if (round == 1 || best < 2) best <- min(best, system.time({call})[["elapsed"]])
cat(best)
"""


def rows(copies=(1, 100)):
    if not (rscript := shutil.which(os.environ.get("PARIBUS_RSCRIPT", "Rscript"))):
        return
    for what, (data, text, options, call) in FITS.items():
        for each in copies:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "data.csv")
                script = SCRIPT.format(copies=each, data=data, file=file.as_posix(), call=call)
                done = subprocess.run([rscript, "-"], input=script, capture_output=True, text=True, check=True)
                table = pd.read_csv(file)
            (ours,) = best_times(partial(pb.fit, pb.Model(text), table, errors="model", **options), budget=5)
            peer = "msm" if data == "cav" else "lme4"
            yield Row(f"fit {what}, {len(table):,} rows", ours, float(done.stdout), "5x", against=peer)
