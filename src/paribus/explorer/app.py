"""The explorer's routes. Each answer is computed on a thread, and given up if the page stops waiting for it."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from ..errors import ModelError, ParibusError
from ..progress import Progress
from .answers.curves import bands, curves, curves_csv
from .answers.description import description, diagrams
from .answers.effect import effect, rough_effect
from .answers.keeping import recipes, report
from .answers.people import people
from .answers.person import person, person_csv
from .exploration import Exploration
from .mistakes import PARAMETERS, place_of
from .scenario import ParameterError, Scenario

__all__ = ["application"]

MOST_BYTES = 200_000
_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PUBLIC = "moved.js", "restarts.js", "style.css"

_QUICK = description, curves, people, person, diagrams, recipes
_SLOW = rough_effect, effect, bands, curves_csv, person_csv, report
_Answer = Callable[[Exploration, Scenario, Progress], Any]
_Endpoint = Callable[[Request], Awaitable[Response]]


class _UnwantedError(Exception):
    """Nobody is waiting for the answer any more."""


def application(exploration: Exploration, secret: str, stopping: threading.Event) -> Starlette:
    background = ThreadPoolExecutor(3, initializer=_give_way)

    def answering(answer: _Answer, pool: ThreadPoolExecutor | None) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                scenario = exploration.scenario(await _json_of(request))
                gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come

                def progress(_: float) -> None:
                    if gone.done() or stopping.is_set():
                        raise _UnwantedError

                try:
                    work = partial(_answered, answer, exploration, scenario, progress)
                    return await asyncio.get_running_loop().run_in_executor(pool, work)
                finally:
                    gone.cancel()
            except ParibusError as error:
                return _refusal(str(error), PARAMETERS if isinstance(error, ParameterError) else None)
            except MemoryError:
                return _refusal("There is not enough memory. Run fewer people or steps.", PARAMETERS)
            except (_UnwantedError, ClientDisconnect):
                return Response(status_code=204)

        return endpoint

    pools = dict.fromkeys(_QUICK) | dict.fromkeys(_SLOW, background)
    routes = [Route(f"/{each.__name__}", answering(each, pool), methods=["POST"]) for each, pool in pools.items()]
    routes += [Route(f"/{path.name}".removesuffix("index.html"), _serving(path.name)) for path in _STATIC.glob("*.*")]
    # The address of an earlier start gets a page that knows nothing of the model, and so needs no secret.
    earlier = [Route("/", _serving("moved.html", 404)), *(Route(f"/{name}", _serving(name)) for name in _PUBLIC)]
    own_name = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=[Mount(f"/{secret}", routes=routes), Mount("/{_}", routes=earlier)], middleware=[own_name])


def _answered(answer: _Answer, exploration: Exploration, scenario: Scenario, progress: Progress) -> Response:
    progress(0)
    try:
        return _response(answer(exploration, scenario, progress))
    except ParibusError as error:
        return _refusal(str(error), place_of(error, exploration, scenario, progress))


def _serving(name: str, status: int = 200) -> _Endpoint:
    async def endpoint(_: Request) -> Response:
        path = _STATIC / name
        return Response(path.read_bytes(), status, _HEADERS, _TYPES.get(path.suffix))

    return endpoint


async def _json_of(request: Request) -> object:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > MOST_BYTES:
            raise ModelError(f"The boxes hold over {MOST_BYTES:,} bytes.", hint="Put long equations in the model.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise ModelError("The request is not JSON.") from None


def _refusal(message: str, place: str | None) -> Response:
    return _response({"error": message, "place": place}, 422)


def _response(answer: object, status: int = 200) -> Response:
    if isinstance(answer, bytes):
        return Response(answer, status, _HEADERS, "application/octet-stream")
    return Response(json.dumps(answer, allow_nan=False), status, _HEADERS, "application/json")


def _give_way() -> None:
    """An effect's many replicates must not delay a slider. Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        os.nice(15)
