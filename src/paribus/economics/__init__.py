"""Weighing costs against benefits: which arm to choose, how sure that is, and what it is worth to know more."""

from .evaluation import cost_effectiveness
from .result import CostEffectiveness

__all__ = ["CostEffectiveness", "cost_effectiveness"]
