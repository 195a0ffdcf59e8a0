"""The columns that a run fills in for the engine's own use, beside the model's parameters and `given` columns."""

from enum import Enum

__all__ = ["Supplied"]


class Supplied(Enum):
    PERSON_KEY = "each person's part of a noise key"
    NOISE_REPLICATE = "the replicate whose noise is drawn from now on, which a copy may change"
    FUTURE_REPLICATE = "the replicate whose noise is drawn for whatever a past leaves open"
    IS_RENEWED = "whether a replicate has just taken another's noise"
    SCENARIO = "which of a joint plan's scenarios is being run"
