"""From a system and a request to a `Plan`, which holds no data."""

from ...language import System
from ..data.setting import Basis
from .open_planner import OpenPlanner
from .plan import Plan, Request
from .planner import Planner

__all__ = ["make_plan"]


def make_plan(system: System, request: Request, basis: Basis) -> Plan:
    system = basis.past.conditioned(system) if basis.past else system
    return (OpenPlanner if system.turnover else Planner)(system, request, basis).plan()
