"""List the example models, or print one."""

from .. import say
from ..output import say_json


def command(name: str | None = None, /, *, json: bool = False) -> None:
    """List the example models, or print one.

    Every command takes an example's name in place of a model file. To change one, save it first:
    `paribus examples sir > mine.model`.

    Args:
        name: The example to print.
        json: Print JSON.
    """
    from ...examples import example_names, example_text

    if name is not None:
        text = example_text(name)
        say_json({"name": name, "text": text}) if json else say(text.rstrip("\n"))
        return
    summaries = {each: _summary(example_text(each)) for each in example_names()}
    if json:
        say_json([{"name": each, "summary": summary} for each, summary in summaries.items()])
    else:
        width = max(map(len, summaries))
        say("\n".join(f"{each:<{width}}  {summary}" for each, summary in summaries.items()))


def _summary(text: str) -> str:
    first = text.partition("\n")[0]
    return (first.lstrip("# ") if first.startswith("#") else "") + " Needs your tables." * ("\ngiven " in text)
