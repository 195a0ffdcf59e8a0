"""Causal questions, answered by comparing worlds that share their noise."""

from .breakdown import effects
from .counterfactual import counterfactual
from .effect import effect
from .estimators import Estimator
from .individuals import Individuals, individuals
from .mediation import Mediation, mediation
from .performance import Study
from .power_curves import Power
from .results import Effect, Effects
from .spillover import Spillover, spillover, spillover_curve
from .study import study

__all__ = [
    "Effect",
    "Effects",
    "Estimator",
    "Individuals",
    "Mediation",
    "Power",
    "Spillover",
    "Study",
    "counterfactual",
    "effect",
    "effects",
    "individuals",
    "mediation",
    "spillover",
    "spillover_curve",
    "study",
]
