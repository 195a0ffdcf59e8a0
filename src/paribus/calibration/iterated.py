"""Maximum likelihood by iterated filtering: IF2 (Ionides et al. 2015).

Each particle carries parameters of its own, which take a random walk that cools from one pass to the next.
"""

import math

import numpy as np

from ..language import Role
from ..language.nodes import START, Drawn, Transitions, reads
from ..language.tree import contains
from ..model import Model
from .criteria import ByLikelihood
from .likelihoods import Filtered, require_model
from .outputs import unused_prefix
from .particles import Filter, systematic
from .problem import Problem
from .results import PointFit

__all__ = ["if2"]

_FIRST_REACH, _LAST_REACH = 0.5, 0.02  # the walk's SD over one pass, in normal scores


def if2(problem: Problem, *, particles: int = 500, rounds: int = 30, chains: int = 4) -> PointFit:
    """`chains` independent swarms start from the prior, and each makes `rounds` passes through the data."""
    model, names, rng = require_model(problem.simulator, "if2"), problem.priors.names, problem.rng
    criterion = ByLikelihood(problem, Filtered(problem, particles))
    walking, walks = _with_walks(model, names)
    options = problem.model_options | {"seed": (problem.seed + 1) % 2**128}
    swarms = Filter(walking, problem.data, options, list(walks.values()))
    scores = problem.prior(chains * particles)
    # A parameter that only sets the start is judged by its value then, so it must not wander off afterwards.
    wanders = np.array([_acts_later(walking, name) for name in names]) / math.sqrt(swarms.steps + 1)
    for done, reach in enumerate(np.geomspace(_FIRST_REACH, _LAST_REACH, rounds)):

        def steer(_: int, ancestors: np.ndarray | None, reach: float = reach) -> dict[str, np.ndarray]:
            nonlocal scores
            scores = scores if ancestors is None else scores[ancestors]
            scores = scores + reach * wanders * rng.standard_normal(scores.shape)
            return {walks[name]: values for name, values in problem.values(scores).items()}

        scores = scores + reach * np.where(wanders, wanders, 1) * rng.standard_normal(scores.shape)
        first = {f"{walks[name]}_start": values for name, values in problem.values(scores).items()}
        weights = swarms.run(first, chains, particles, steer).weights
        scores = scores[(systematic(weights, rng) + np.arange(chains)[:, None] * particles).ravel()]
        problem.runs += chains * particles
        problem.report(0.7 * (done + 1) / rounds)
    ends = scores.reshape(chains, particles, -1).mean(axis=1)
    criterion(np.vstack([ends, ends.mean(axis=0)]))
    return criterion.winner()


def _with_walks(model: Model, names: list[str]) -> tuple[Model, dict[str, str]]:
    """The model in which each parameter follows a variable that the filter can set, and those variables."""
    prefix = unused_prefix(model, "walk_")
    walks = {name: f"{prefix}{number}" for number, name in enumerate(names)}
    lines = [f"param {w}_start = 0\n{w}[0] = {w}_start\n{w}[t] = {w}[t-1]" for w in walks.values()]
    return (model + "\n".join(lines)).do("\n".join(f"{name} = {w}[t]" for name, w in walks.items())), walks


def _acts_later(model: Model, name: str) -> bool:
    """Whether a parameter's value after step 0 reaches a draw or a transition."""
    variables, reached, pending = model.system.variables, {name}, [name]
    while pending:
        source = pending.pop()
        for each in variables.values():
            later = each.role == Role.VARYING and each.name not in reached
            if later and any(read.name == source and read.lag != START for read in reads(each.step)):
                if contains((Drawn, Transitions), each.step):
                    return True
                reached.add(each.name)
                pending.append(each.name)
    return False
