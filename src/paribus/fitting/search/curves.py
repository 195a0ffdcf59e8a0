"""Starts for a curve that is not linear in its coefficients, such as `? + ?*dose/(? + dose)`.

Its likelihood may have several maxima. But with the *inner* predictors fixed (here `? + dose`), the curve is linear
in the *outer* ones, and Newton's method finds them at once. So many values are drawn for the inner predictors, from
the scales of the data, and each is judged with its outer ones fitted (after Golub and Pereyra 1973).
"""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from ...engine.ir.memory import Column
from ...engine.ir.nodes import Node, in_postorder
from ...language import POPULATION
from ...numerics.newton import Climb, Ending, Space, climb
from ..likelihood.objective import Objective
from ..likelihood.predictors import Predictor, RowFunction
from .region import Region

__all__ = ["curve_starts", "inner_predictors", "logs_suit", "with_outer_fitted", "with_sizes_in_logs"]

_LINKS = frozenset({"exp", "expm1", "expit", "ndtr", "log", "log1p", "sqrt"})
_ARITHMETIC = frozenset({"add", "subtract", "multiply"})
_CANDIDATES, _AT_ONCE = 256, 128  # in a generation
_PARENTS = 16
_MOST_GENERATIONS = 6
_STEPS = 4
_STARTS = 8
_ROWS_TO_SEARCH, _ROWS_TO_CONFIRM = 128, 4000
_WIDEST_SCALE, _HALVINGS = 64.0, 7  # in logs, either way


def inner_predictors(function: RowFunction) -> set[Column]:
    """Those in which some argument of a draw is not linear, even on the scale of a link."""
    return set().union(*(_inner(_without_link(each)) for each in function.arguments.values()))


def curve_starts(whole: Objective, region: Region, start: np.ndarray, everywhere: bool = False) -> list[np.ndarray]:
    """The best few that it finds, with the best first. With `everywhere`, every predictor is drawn."""
    rng, few, outer = np.random.default_rng(0), whole.sample(_ROWS_TO_SEARCH), _outer_places(whole, region)
    inner = {
        tuple(predictor.places): predictor
        for part in few.row_parts
        for column, predictor in part.predictors.items()
        if everywhere or column in inner_predictors(part.term.function)
    }
    columns, flat = _varying_columns(few), start.copy()
    flat[outer] = 0
    must_be_positive = len(outer) and few.at(flat).value == -np.inf  # as a mean count or a probability must
    kept, values = start[None], np.array([-np.inf])
    for generation in range(1 + min(2 * len(inner), _MOST_GENERATIONS)):
        if generation == 1 and not everywhere:  # only with a fair spread, say, can the likelihood rank the curves
            kept, values = _with_rest_fitted(few, region, kept[0], inner.values())[None], np.array([-np.inf])
        is_fresh = generation < len(inner) / 2 + 2
        candidates = kept[rng.integers(min(len(kept), _PARENTS), size=_CANDIDATES)]
        candidates[:: 1 if is_fresh else 2, outer] = 1 if must_be_positive else 0
        for predictor in inner.values():
            redrawn = np.flatnonzero(is_fresh | (rng.random(_CANDIDATES) < 1 / len(inner)))
            candidates[redrawn[:, None], predictor.places] = _drawn(rng, predictor, columns, len(redrawn))
        candidates = region.nearest(np.where(region.space.bounded, np.abs(candidates), candidates))
        for some in np.split(candidates, _CANDIDATES // _AT_ONCE):
            fitted, reached = _outer_fitted(few, outer, _rescaled(few, outer, some) if must_be_positive else some)
            kept, values = np.vstack([kept, fitted]), np.r_[values, reached]
        order = _best_unlike(values)
        kept, values = kept[order], values[order]
    more = whole.sample(_ROWS_TO_CONFIRM)
    return list(islice((each for each in kept if more.at(each).value > -np.inf), _STARTS)) or [start]


def with_outer_fitted(objective: Objective, region: Region, start: np.ndarray) -> np.ndarray:
    return _outer_fitted(objective, _outer_places(objective, region), start[None])[0][0]


def with_sizes_in_logs(objective: Objective, region: Region) -> Space:
    """The space in which each lone outer coefficient keeps its sign."""
    is_size = np.zeros(objective.width, bool)
    is_size[np.intersect1d(_outer_places(objective, region), _lone_places(objective))] = True
    return region.space._replace(keep_sign=region.space.keep_sign | (is_size & ~np.asarray(region.space.shares)))


def logs_suit(objective: Objective, result: Climb, root: np.ndarray, space: Space) -> Space:
    """The space in which a lone coefficient moves by its log if the likelihood is then nearer to a parabola.

    So it is for a half-maximal dose, and for the `?` that multiplies `exp(?*year)`, which a normal draw would ruin.
    """
    covariance, keep_sign = root @ root.T, np.array(space.keep_sign)

    def miss(trial: Space, place: int) -> float:
        """Two standard errors away, a parabola has lost 2."""
        step = 2 * covariance[place] / np.sqrt(covariance[place, place]) / trial.slopes(result.at)
        values = [objective.at(trial.moved(result.at, side * step)).value for side in (-1, 1)]
        return float(np.abs(result.point.value - 2 - np.array(values)).sum())

    for place in np.setdiff1d(_lone_places(objective), np.flatnonzero(space.bounded)):
        if result.at[place] and covariance[place, place] > (0.01 * result.at[place]) ** 2:
            trial = space._replace(keep_sign=keep_sign | (np.arange(objective.width) == place))
            keep_sign[place] = miss(trial, place) < miss(space._replace(keep_sign=keep_sign), place) / 2 - 0.05
    return space._replace(keep_sign=keep_sign)


def _lone_places(objective: Objective) -> np.ndarray:
    return np.array([each.places[0] for each in objective.predictors if len(each.places) == 1], np.int64)


def _without_link(node: Node) -> Node:
    """What is left inside functions that only ever rise or fall with it."""
    while len(varying := list(dict.fromkeys(each for each in node.args if each.varying))) == 1:
        is_quotient = node.op == "divide" and (node.args[0].varying or varying[0].domain == POPULATION)
        if node.op not in _LINKS | _ARITHMETIC and not is_quotient:
            break
        node = varying[0]
    return node


def _inner(root: Node) -> set[Column]:
    found: dict[Node, tuple[set[Column], set[Column]]] = {}  # all the predictors that a node reads, and the inner ones
    for node in in_postorder(root, found):
        every = set[Column]().union(*(found[each][0] for each in node.args))
        if node.op == "load" and node.varying:
            found[node] = {node.extra}, set()
        elif node.op in ("add", "subtract") or (node.op == "select" and not node.args[0].varying):
            found[node] = every, set().union(*(found[each][1] for each in node.args))
        elif node.op in ("multiply", "divide"):
            a, b = (found[each] for each in node.args)
            found[node] = every, min([a[1] | b[0], b[1] | a[0]][: 1 + (node.op == "multiply")], key=len)
        else:
            found[node] = every, every
    return found[root][1]


def _outer_places(objective: Objective, region: Region) -> np.ndarray:
    """The coefficients in which the curves are linear."""
    is_outer, is_inner = np.zeros(objective.width, bool), np.zeros(objective.width, bool)
    for part in objective.row_parts:
        function, inner = part.term.function, inner_predictors(part.term.function)
        for columns in function.predictors_by_argument:
            for column in columns if columns & inner else ():
                (is_inner if column in inner else is_outer)[part.predictors[column].places] = True
    return np.flatnonzero(is_outer & ~is_inner & (not region.is_constrained))


def _with_rest_fitted(
    objective: Objective, region: Region, start: np.ndarray, inner: Iterable[Predictor]
) -> np.ndarray:
    """With all but the inner coefficients at their best."""
    rest = np.setdiff1d(np.arange(objective.width), np.concatenate([each.places for each in inner]))
    if region.is_constrained or not len(rest):
        return start
    space = region.space._replace(free=np.eye(objective.width)[:, rest])
    with np.errstate(all="ignore"):
        found = climb(objective.at, start, space, tolerance=0.1, most_steps=30, blocks=objective.same_argument)
    return found.at if found.ending == Ending.MAXIMUM else start


def _outer_fitted(objective: Objective, outer: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate after a few of Newton's steps in the outer coefficients, and its log likelihood."""
    best, values = candidates.copy(), np.full(len(candidates), -np.inf)
    trial, steps = candidates, np.zeros((len(candidates), len(outer)))
    for _ in range(_STEPS if len(outer) else 1):
        value, gradient, information = _points(objective, trial)
        with np.errstate(all="ignore"):
            gained = (value > values) & (value < np.inf)
            best[gained], values[gained] = trial[gained], value[gained]
            if len(outer):
                steps /= 3
                steps[gained] = _newton_steps(gradient[gained][:, outer], information[gained][:, outer[:, None], outer])
            trial = best.copy()
            trial[:, outer] += steps
    return best, values


def _rescaled(objective: Objective, outer: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """With the outer coefficients brought near their best common multiple, by bisection on the likelihood's slope."""
    low, high = np.full(len(candidates), -_WIDEST_SCALE), np.full(len(candidates), _WIDEST_SCALE)
    scaled = candidates.copy()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        scaled[:, outer] = candidates[:, outer] * np.exp(middle)[:, None]
        value, gradient, _ = _points(objective, scaled)
        with np.errstate(all="ignore"):
            is_low = np.isfinite(value) & ((gradient * scaled)[:, outer].sum(axis=1) > 0)
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    scaled[:, outer] = candidates[:, outer] * np.exp(low)[:, None]
    return scaled


def _points(objective: Objective, candidates: np.ndarray) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        points = zip(*(part.points(candidates) for part in objective.row_parts), strict=True)
        return [np.sum(each, axis=0) for each in points]


def _newton_steps(gradients: np.ndarray, informations: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.abs(np.diagonal(informations, axis1=1, axis2=2))) + 1e-300
    scaled = np.nan_to_num(informations / scales[:, :, None] / scales[:, None, :], posinf=0, neginf=0)
    ridged = scaled + 1e-10 * np.eye(scales.shape[1])
    return np.linalg.solve(ridged, (gradients / scales)[:, :, None])[:, :, 0] / scales


def _best_unlike(values: np.ndarray) -> np.ndarray:
    """The positions of the greatest values, leaving out those so near a greater one that they are likely its twins."""
    order = np.argsort(-values, kind="stable")
    return order[np.sort(np.unique(np.round(values[order]), return_index=True)[1])]


def _varying_columns(objective: Objective) -> list[np.ndarray]:
    """All the data that the equations read."""
    columns = [each for part in objective.row_parts for each in (part.outcome, *part.data.values())]
    columns += [each for predictor in objective.predictors for each in (*predictor.design, predictor.offset)]
    distinct = (np.unique(np.asarray(each)[np.isfinite(each)]) for each in columns)
    return list({each.tobytes(): each for each in distinct if len(each) > 2}.values())


def _drawn(rng: np.random.Generator, predictor: Predictor, columns: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Coefficients that put a predictor on the scale of the data, whatever their units and centring."""
    design, offset = predictor.design, predictor.offset
    factors = rng.choice([-1, 1], count) * np.exp(rng.normal(0, 1.2, count))
    is_level = np.ptp(design, axis=1) == 0
    coefficients, centres = np.zeros((count, len(design))), np.zeros(count)
    for at in np.flatnonzero(~is_level):  # it changes between two rows by about 1, or as the column does
        values, has_units = np.unique(design[at]), rng.random(count) < 0.75
        coefficients[:, at] = factors * rng.choice([-1, 1], count) / np.where(has_units, _gaps(rng, values, count), 1)
        centres -= coefficients[:, at] * rng.choice(values, count)  # and is 0 in some row
    if np.size(offset) > 1 and len(values := np.unique(offset)) > 1:  # it is 0 in or near some row, or far from all
        beside = rng.choice([0, 1], count) * factors * _gaps(rng, values, count)
        centres += beside - rng.choice([0, 1], count, p=[0.3, 0.7]) * rng.choice(values, count)
    elif is_level.all():  # it is a pure number, or has the units of some column or of its inverse
        choices = [factors] * max(len(columns), 1)
        for values in columns:
            gaps = _gaps(rng, values, count)
            choices += [rng.choice(values, count), factors * gaps, factors / gaps]
        centres = np.array(choices)[rng.integers(len(choices), size=count), np.arange(count)]
    for at in np.flatnonzero(is_level & (design[:, 0] != 0))[:1]:
        coefficients[:, at] = centres / design[at, 0]
    return coefficients


def _gaps(rng: np.random.Generator, values: np.ndarray, count: int) -> np.ndarray:
    """Between pairs of distinct values."""
    first = rng.integers(len(values), size=count)
    return np.abs(values[first] - values[(first + rng.integers(1, len(values), size=count)) % len(values)])
