"""Run one of the worked studies."""

import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Annotated, Any, get_args, get_origin

from cyclopts import App, Parameter

from ... import studies
from .. import Named, Numbers, Output, TableOptions, named, numbers, working

_STUDIES = studies.descriptions()
_NOT_OPTIONS = ("progress", "executor")

command = App(name="study", help=__doc__)
for _name, _description in _STUDIES.items():
    command.command(f"{__name__}:{_name}", name=_name.replace("_", "-"), help=_description)


def __getattr__(name: str) -> Callable[..., None]:
    """A study as a verb with the options of its `run`. Only the one that is asked for is imported."""
    if name not in _STUDIES:
        raise AttributeError(name)
    run = import_module(f"{studies.__name__}.{name}").run
    parameters = inspect.signature(run).parameters

    def verb(*, tables: TableOptions = TableOptions(), output: Output = Output(), **options: Any) -> None:
        for each in options.keys() & pairs.keys():
            given = options[each], _flag(each)
            options[each] = numbers(*given) if pairs[each] is float else named(*given, "NAME=VALUE")
        with working() as progress:
            result = run(**options, **({"progress": progress} if "progress" in parameters else {}))
        output.show(result)

    shown = {name: each for name, each in parameters.items() if name not in _NOT_OPTIONS}
    shown |= {name: inspect.signature(verb).parameters[name] for name in ("tables", "output")}
    verb.__annotations__ = {name: each.annotation for name, each in shown.items()}
    types = verb.__annotations__ = inspect.get_annotations(verb, globals=run.__globals__, eval_str=True)
    pairs = {name: get_args(kind)[1] for name in types for kind in get_args(types[name]) if get_origin(kind) is Mapping}
    types |= {name: str | None for name in types if {str, type(None)} <= {*get_args(types[name])}}  # a path, no object
    types |= {name: Numbers for name in types if types[name] == tuple[float, ...]}
    for each in pairs:
        types[each] = Annotated[Named, Parameter(name=_flag(each), metavar="NAME=VALUE")]
    signature = inspect.Signature([each.replace(annotation=types[name]) for name, each in shown.items()])
    verb.__doc__, verb.__signature__ = run.__doc__, signature  # type: ignore[attr-defined]
    return verb


def _flag(mapping: str) -> str:
    """A mapping such as `params` is given by repeating `--param NAME=VALUE`."""
    return f"--{mapping.removesuffix('s').replace('_', '-')}"
