"""Finds the verbs, runs one, and turns whatever stops it into a message and an exit status."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError, UnusedCliTokensError

from .. import __version__
from ..errors import ParibusError, suggest
from .console import table_is_piped, tell
from .options import TableOptions, converted
from .output import check_destinations
from .process import run_process

__all__ = ["application", "main", "run", "verbs"]

_COMMANDS = Path(__file__).with_name("commands")
_FAILED, _MISUSED = 1, 2
_PIPE_CLOSED = 141  # as a shell reports SIGPIPE


def main() -> NoReturn:
    """The entry point of a process."""
    run_process(lambda: run(sys.argv[1:]))


def run(words: Sequence[str]) -> int:
    """Do what a command line asks, and give its exit status."""
    if not words or words[0] == "help":
        words = [*words[1:], "--help"]
    app = application(words[0])
    try:
        command, bound, _ = app.parse_args(list(words), print_error=False, exit_on_error=False)
        table_is_piped.set(check_destinations(bound.arguments.values()))
        tables = next((each for each in bound.arguments.values() if isinstance(each, TableOptions)), TableOptions())
        with tables.applied():
            status = command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        tell(_misuse(error, words[0]), "Error")
        return _MISUSED
    except ParibusError as error:
        tell(str(error), "Error")
    except BrokenPipeError:
        return _PIPE_CLOSED
    except OSError as error:
        action = f"use `{error.filename}`" if error.filename else "write the output"
        tell(f"Cannot {action}: {error.strerror or error}.", "Error")
    except SystemExit as error:  # outside a run, as in a distance; it must not pass for success
        if isinstance(error.__context__, BrokenPipeError):  # as Rich ends its help on a closed pipe
            return _PIPE_CLOSED
        tell(f"One of your functions called `sys.exit({error.code!r})` before the job was done.", "Error")
    except MemoryError:
        tell("There is not enough memory.\nRun fewer people or replicates, or record less.", "Error")
    else:
        return status if isinstance(status, int) else 0
    return _FAILED


def _misuse(error: CycloptsError, first: str) -> str:
    if not error.command_chain and not first.startswith("-"):
        hint = "Did you mean `run`?" if first == "simulate" else suggest(first, verbs(), "verbs")
        return f"There is no verb `{first}`.\n{hint} See `paribus --help`."
    verb = " ".join(["paribus", *(error.command_chain or ())])
    lines = [str(error)]
    parameters = inspect.signature(error.target).parameters.values() if error.target else ()
    required = [x.name.upper() for x in parameters if x.kind == x.POSITIONAL_ONLY and x.default is x.empty]
    if isinstance(error, UnknownOptionError):
        option = (error.token.keyword or error.token.value).partition("=")[0]
        if option == "--do" and first in ("compare", "best"):
            lines = ["Each intervention to compare is an `--arm`, not a `--do`."]
        elif (name := option.lstrip("-").upper()) in required:
            lines = [f"{name} goes in its place after the verb, without `{option}`."]
    if isinstance(error, UnusedCliTokensError):
        lines.append("Put quotes around a value that has spaces, and commas between the items of a list.")
    if required:
        lines.append(f"It is used as `{verb} {' '.join(required)} [OPTIONS]`.")
    return "\n".join([*lines, f"See `{verb} --help`."])


def verbs() -> dict[str, Path]:
    """Each verb's file."""
    return {path.stem.replace("_", "-"): path for path in sorted(_COMMANDS.glob("[!_]*.py"))}


def application(asked: str = "") -> App:
    """The command. Only the verb that is asked for is imported; the others' summaries are read from their files."""
    app = App(
        name="paribus",
        help="Causal inference with individual-based models. Start with `paribus examples`.",
        version=__version__,
        default_parameter=Parameter(converter=converted, negative=(), json_list=False, json_dict=False),
    )
    for verb, path in verbs().items():
        summary = None if verb == asked else path.read_text("utf-8").partition("\n")[0].strip('"')
        app.command(f"{__package__}.commands.{path.stem}:command", name=verb, help=summary)
    return app
