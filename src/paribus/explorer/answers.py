"""What the page is told. In every pair, the world to compare with comes first."""

import json
import math
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from .. import __version__, causal, snapshots
from ..causal.results import Scale, shown
from ..causal.worlds import OUTCOME
from ..engine.data.setting import Setting
from ..engine.planner.plan import Request
from ..engine.runtime.runner import run_worlds
from ..errors import ModelError
from ..language import Kind, Role
from ..language.overview import transitions
from ..model import Model
from ..plots.images import image
from ..plots.looks import MARKED, Look, in_reading_order, looks
from ..plots.style import PALETTE
from ..progress import Progress
from ..validation import whole_number
from .sliders import round_up, slider
from .twins import Question, Twins

__all__ = ["curves", "description", "diagrams", "effect", "frames", "person"]

_MOST_FRAMES, _MOST_POINTS, _MOST_CURVES = 1001, 2001, 24
_ROUGH_REPLICATES, _LONG_RUN = 6, 200
_NOWHERE = 65535  # the coordinate of a missing position


def description(twins: Twins, question: Question, _: Progress) -> dict[str, Any]:
    visible = twins.system.visible
    return {
        "title": twins.title,
        "version": __version__,
        "opening": asdict(twins.opening),
        "sliders": [slider(twins.system, name, value) for name, value in twins.opening.params.items()],
        "colours": [each.name for each in visible if each.type.personal and each.role != Role.OUTCOME],
        "charts": list(twins.charts),
        "outcomes": twins.outcomes,
        "equations": twins.model.equations(),
        "example": _example(twins),
        "marked": MARKED,
    }


def curves(twins: Twins, question: Question, progress: Progress) -> dict[str, Any]:
    """One chart, over everybody, in the replicate that the page plays."""
    models, setting = twins.worlds(question, chart=question.chart)
    if not question.chart:
        return {"steps": [0], "last": 0, "lines": [], "unit": ""}
    names, steps = twins.series_of(question.chart), snapshots.spaced(setting.steps + 1, _MOST_POINTS)

    def series(model: Model, setting: Setting) -> dict[str, np.ndarray]:
        world = model.world(setting, Request(series=tuple(names)))
        outputs = world.plan.series.items()
        return run_worlds([world], lambda b: {name: b[0].numbers(e).ravel()[steps] for name, e in outputs}, progress)[0]

    worlds = twins.in_each(models, setting, series)
    kinds = [model.typed(setting).variables[next(iter(names))].type for model in models]
    if levels := in_reading_order(level for kind in kinds for level in kind.levels):
        lines = [(f"{question.chart}_{each}", each, look) for each, look in zip(levels, looks(levels), strict=True)]
    else:
        colours = PALETTE[:-1] * len(names)
        lines = [(name, label, Look(c, c, "")) for (name, label), c in zip(names.items(), colours, strict=False)]
    absent, kept = np.zeros(len(steps)), slice(None)
    if question.colour in (question.chart, ""):  # or else the people might change beyond the curves' end
        kept = slice(_eventful(steps, np.array([each for world in worlds for each in world.values()])))
    return {
        "steps": steps[kept].tolist(),
        "last": setting.steps,
        "unit": "people" if levels else "",
        "lines": [
            {"name": label, **look._asdict(), "values": [_numbers(world.get(key, absent)[kept]) for world in worlds]}
            for key, label, look in lines[:_MOST_CURVES]
        ],
    }


def frames(twins: Twins, question: Question, progress: Progress) -> bytes:
    """A header's length, the header, and then arrays: places, each world's codes, and who has another fate."""
    colour = snapshots.scene(twins.system, question.colour).colour
    scene = twins.scene._replace(colour=colour)
    if not colour:
        raise ModelError("The model has no variable that each person has.")
    models, setting = twins.worlds(question, outcome=question.outcome)
    steps = snapshots.spaced(setting.steps + 1, _MOST_FRAMES)
    rows = snapshots.cast(setting.people, len(steps), bool(scene.place))
    is_own = question.outcome and all(model.typed(setting).variables[OUTCOME].type.personal for model in models)
    names, last = scene.names, [OUTCOME] if is_own else []
    worlds = twins.in_each(models, setting, lambda m, s: snapshots.take(m, s, names, rows, steps, last, progress))
    painted = snapshots.painted([world[colour] for world in worlds])
    first, second = (world[f"({OUTCOME})"] if is_own else world[colour] for world in worlds)
    ends = [codes[-1] for codes in painted.codes] if first.levels and not is_own else [first[0][-1], second[0][-1]]
    differs = (ends[0] != ends[1]) & ~(np.isnan(ends[0]) & np.isnan(ends[1]))
    places, extent = _places(scene.places(worlds))
    arrays = [*places, *painted.codes, differs.astype(np.uint8)]
    header = {
        "steps": steps.tolist(),
        "rows": rows.tolist(),
        "people": setting.people,
        "key": _key(painted),
        "fate": question.outcome if is_own else f"last {colour}" if setting.steps else colour,
        "columns": snapshots.grid_columns(len(rows)),
        "extent": extent,
        "places": len(places),
        "sizes": [each.size for each in arrays],
    }
    text = json.dumps(header).encode()
    text += b" " * (len(text) % 2)  # so that the places, of two bytes each, are aligned
    return b"".join([len(text).to_bytes(4, "little"), text, *(each.tobytes() for each in arrays)])


def person(twins: Twins, question: Question, progress: Progress) -> dict[str, Any]:
    """One person's values of every variable, at every step."""
    models, setting = twins.worlds(question)
    row = np.array([whole_number("row", question.row, 0, setting.people - 1)])
    own = [each for each in twins.system.visible if each.type.personal]
    live, last = ([each.name for each in own if (each.role == Role.OUTCOME) == final] for final in (False, True))
    steps = snapshots.spaced(setting.steps + 1, _MOST_POINTS)
    worlds = twins.in_each(models, setting, lambda m, s: snapshots.take(m, s, live, row, steps, last, progress))
    variables = []
    for each in own:
        reels = [world[f"({each.name})" if each.name in last else each.name] for world in worlds]
        frames = max(len(reel.values) for reel in reels)  # an intervention may make it vary in time
        reels = [reel._replace(values=np.broadcast_to(reel.values, (frames, 1))) for reel in reels]
        entry: dict[str, Any] = {"name": each.name}
        if frames == 1:
            entry["words"] = [_word(reel) for reel in reels]
        elif all(reel.levels for reel in reels):
            painted = snapshots.painted(reels)
            entry |= {"key": _key(painted), "values": [codes.ravel().tolist() for codes in painted.codes]}
        else:
            entry["values"] = [_numbers(reel.values.ravel()) for reel in reels]
        variables.append(entry)
    return {"id": str(setting.population.ids[int(row[0])]), "steps": steps.tolist(), "variables": variables}


def effect(twins: Twins, question: Question, progress: Progress) -> dict[str, Any]:
    options = twins.options(question)
    options["replicates"] = _ROUGH_REPLICATES if question.rough else twins.replicates
    asked = question.outcome, question.do, question.against
    result = causal.effect(twins.model, *asked, scale=cast(Scale, question.scale), progress=progress, **options)
    numbers = result.numbers()
    return {
        "numbers": dict(zip(numbers, _numbers(np.array([*numbers.values()])), strict=True)),
        "words": {name: shown(value, result.mcse) for name, value in numbers.items()},
        "null": int(result.scale == "ratio"),
        "replicates": result.replicates,
        "reliable": result.reliable,
        "interference": result.interference,
    }


def diagrams(twins: Twins, question: Question, _: Progress) -> dict[str, Any]:
    """The graph and the state diagrams of the world with the intervention."""
    model = twins.model.do(question.do)
    drawings = {"What causes what": lambda: model.plot(outcome=question.outcome)}
    for name in transitions(model.statements, model.system):
        drawings[f"Transitions of {name}"] = lambda name=name: model.plot_states(variable=name)  # type: ignore[misc]
    return {"figures": [{"title": title, **image(draw)._asdict()} for title, draw in drawings.items()]}


def _eventful(steps: np.ndarray, values: np.ndarray) -> int:
    """How many steps to show. An epidemic that is soon over would be squeezed into a corner by the flat rest."""
    changes = steps[1:][(values[:, 1:] != values[:, :-1]).any(axis=0)]
    end = round_up(1.05 * changes[-1]) if len(changes) else steps[-1]
    return int(np.searchsorted(steps, end)) + 1 if 4 * end <= steps[-1] and steps[-1] >= _LONG_RUN else len(steps)


def _example(twins: Twins) -> str:
    """An intervention that fits the model, for the empty box to suggest."""
    for each in twins.system.visible:
        if each.role == Role.BASELINE and each.type.two_valued:
            return f"{each.name} = {True if each.type.kind == Kind.TRUTH else 1}"
    found = [(name, x) for name, x in twins.opening.params.items() if name not in ("n", "steps", "dt")]
    return f"{found[0][0]} = {found[0][1] / 2:g}" if found else "name = value"


def _places(worlds: list[list[np.ndarray]]) -> tuple[list[np.ndarray], list[float]]:
    """Each axis as 16 bits, once only if people move alike in both worlds; and the width and height."""
    if all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*worlds, strict=True)):
        worlds = worlds[:1]
    ends = [snapshots.extent(axes) for axes in zip(*worlds, strict=True)]
    places = [
        np.where(np.isfinite(axis), (axis - low) * ((_NOWHERE - 1) / (high - low)), _NOWHERE).astype("<u2")
        for world in worlds
        for axis, (low, high) in zip(world, ends, strict=True)
    ]
    return places, [high - low for low, high in ends]


def _key(painted: snapshots.Painted) -> list[dict[str, str]]:
    return [{"name": level, **look._asdict()} for level, look in zip(painted.levels, painted.looks, strict=True)]


def _word(reel: snapshots.Reel) -> str:
    value = float(reel.values[-1, 0])
    return "missing" if math.isnan(value) else reel.levels[int(value)] if reel.levels else f"{value:,.6g}"


def _numbers(values: np.ndarray) -> list[float | None]:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
