"""Artificial Anasazi in the made-up valley, beside the same rules in plain NumPy."""

import paribus as pb
from paribus.studies.anasazi import MODEL, Valley

from .anasazi_baseline import households
from .harness import measured


def rows():
    model, valley = pb.Model(MODEL), Valley.made_up()
    inputs = valley.inputs
    for runs, target in ((1, ""), (60, "10x")):
        yield measured(
            f"Artificial Anasazi, 551 years, {runs} run{'s' * (runs > 1)}",
            lambda runs=runs: model.simulate(inputs=inputs, replicates=runs, people=False, seed=1),
            lambda runs=runs: [households(inputs, seed) for seed in range(runs)],
            target=target,
        )
