"""Watch the same people in two worlds, in a web page with sliders."""

from pathlib import Path

from .. import Against, Interventions, ModelName, RunOptions, joined, load_model, working
from ..options import Colour, Position


def command(
    model: ModelName,
    /,
    *,
    do: Interventions = (),
    against: Against = (),
    outcome: str | None = None,
    colour: Colour = None,
    position: Position = None,
    port: int = 0,
    no_browser: bool = False,
    run: RunOptions = RunOptions(),
) -> None:
    """Watch the same people in two worlds, in a web page with sliders.

    The page is served to this computer only, until Ctrl-C. `--replicates` are those of the effect.

    Args:
        outcome: The variable or expression whose effect is shown at first.
        port: The port to listen on; 0 takes the model's usual one, or any that is free.
        no_browser: Only print the page's address.
    """
    loaded, options = load_model(model), run.as_written()
    from ...explorer import explore

    with working():
        explorer = explore(
            loaded,
            joined(do),
            joined(against),
            outcome=outcome,
            colour=colour,
            position=position,
            title=Path(model).stem,
            file=model,
            port=port,
            browser=not no_browser,
            **options,
        )
    print(f"{explorer}\nPress Ctrl-C to stop.", flush=True)
    explorer.wait()
