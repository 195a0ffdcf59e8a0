"""From a system and a request to a `Plan`, which holds no data."""

from .steps import make_plan

__all__ = ["make_plan"]
