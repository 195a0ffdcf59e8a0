"""Write a run as an animation, on a map or in a grid of people."""

from ...errors import ModelError
from .. import Against, Interventions, ModelName, OtherFile, RunOptions, load_model, say, working
from ..options import Colour, Position


def command(
    model: ModelName,
    /,
    *,
    out: OtherFile,
    do: Interventions = (),
    against: Against = (),
    colour: Colour = None,
    position: Position = None,
    fps: float = 10,
    run: RunOptions = RunOptions(),
) -> None:
    """Write a run as an animation, on a map or in a grid of people.

    With `--do`, two worlds play side by side, and whoever differs between them is marked.

    Args:
        out: The .gif, .webp or .png file to write.
        fps: Frames a second.
    """
    worlds, options = [load_model(model, lines) for lines in ([against, do] if do else [against])], run.keywords()
    if options.get("replicates", 1) != 1:
        raise ModelError("An animation shows one replicate.", hint="Leave `--replicates` out.")
    from ...reports import animate

    with working("Drawing") as progress:
        runs = []
        for world in worlds:
            runs.append(world.simulate(people=False, **options | {"replicates": 1}))
            options["seed"] = runs[0].seed
        animate(runs, str(out), colour=colour, position=position, fps=fps, progress=progress)
    say(f"The animation, seed {runs[0].seed}, is in {out}")
