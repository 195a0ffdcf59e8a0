"""The explorer's routes. Each answer is computed on a thread, and given up if the page stops waiting for it."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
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
from . import answers
from .twins import Question, Twins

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
_Endpoint = Callable[[Request], Awaitable[Response]]


class _UnwantedError(Exception):
    """Nobody is waiting for the answer any more."""


def application(twins: Twins, secret: str, stopping: threading.Event) -> Starlette:
    background = ThreadPoolExecutor(2, initializer=_give_way)

    def answering(answer: Callable[[Twins, Question, Progress], Any], pool: ThreadPoolExecutor | None) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            question = twins.opening
            try:
                question = twins.question(await _json_of(request))
                gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come

                def progress(_: float) -> None:
                    if gone.done() or stopping.is_set():
                        raise _UnwantedError

                def work() -> Response:
                    progress(0)
                    return _response(answer(twins, question, progress))

                try:
                    return await asyncio.get_running_loop().run_in_executor(pool, work)
                finally:
                    gone.cancel()
            except ParibusError as error:
                return _response({"error": str(error), "box": question.box_of(error)}, 422)
            except MemoryError:
                return _response({"error": "There is not enough memory. Run fewer people or steps."}, 422)
            except (_UnwantedError, ClientDisconnect):
                return Response(status_code=204)

        return endpoint

    quick = answers.description, answers.curves, answers.frames, answers.person, answers.diagrams
    routes = [Route(f"/{each.__name__}", answering(each, None), methods=["POST"]) for each in quick]
    routes += [Route("/effect", answering(answers.effect, background), methods=["POST"])]
    routes += [Route(f"/{path.name}".removesuffix("index.html"), _serving(path)) for path in _STATIC.glob("*.*")]
    own_name = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=[Mount(f"/{secret}", routes=routes)], middleware=[own_name])


def _serving(path: Path) -> _Endpoint:
    async def endpoint(_: Request) -> Response:
        return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES.get(path.suffix))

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


def _response(answer: object, status: int = 200) -> Response:
    if isinstance(answer, bytes):
        return Response(answer, status, _HEADERS, "application/octet-stream")
    return Response(json.dumps(answer, allow_nan=False), status, _HEADERS, "application/json")


def _give_way() -> None:
    """An effect's many replicates must not delay a slider. Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        os.nice(15)
