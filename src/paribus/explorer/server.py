"""`explore`, and the server that it starts on this computer."""

import html
import secrets
import socket
import threading
import webbrowser
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Self, Unpack

from ..causal.worlds import measuring
from ..engine.data.setting import Options
from ..errors import ModelError, ParibusError
from ..examples import example_names, example_text
from ..model import Model
from ..uncertainty.ensemble import Source
from ..validation import whole_number
from .exploration import Exploration
from .scenario import Scenario

__all__ = ["Explorer", "explore"]

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(20_000, 30_000)  # below those that systems hand out, and above those that browsers refuse


def explore(
    model: Source,
    treated: str = "",
    control: str | None = None,
    *,
    outcome: str | None = None,
    colour: str | None = None,
    position: Sequence[str] | None = None,
    title: str = "",
    file: str = "",
    port: int = 0,
    browser: bool = True,
    **options: Unpack[Options],
) -> "Explorer":
    """Serve the explorer until it is stopped. It takes `Model.simulate`'s keywords. A script ends with `.wait()`.

    Args:
        treated, control: The interventions that the two boxes hold at first.
        outcome: The variable or expression whose effect is shown at first.
        colour: The variable that colours people at first.
        position: The two variables that place people on a map, if not those of a `Nearby` layer.
        file: The model's file, for the command and the Python that the page writes.
        port: By default, the same for this title each time, if it is free.
        browser: Whether to open the page.
    """
    port, file = whole_number("port", port, 0, 65535), file or _example_name(model)
    opening = Scenario(treated, control or "", outcome=outcome or "", colour=colour or "")
    exploration = Exploration(model, opening, position, title, file, options)
    if outcome:
        measuring(exploration.model, [""], outcome, None, exploration.played)
    explorer = Explorer(exploration, port)
    if browser:
        webbrowser.open(explorer.url)
    return explorer


class Explorer:
    """A running explorer. Its `url` holds a secret, so that other users and sites cannot read the page."""

    def __init__(self, exploration: Exploration, port: int) -> None:
        try:
            import uvicorn

            from .app import application
        except ModuleNotFoundError as error:
            if error.name not in ("uvicorn", "starlette"):
                raise
            hint = 'Install Paribus with its extra `explore`: `pip install ".[explore]"` in its folder.'
            raise ParibusError(f"The explorer needs `{error.name}`.", hint=hint) from None
        listener = _listener(port, exploration.title)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
        secret = secrets.token_urlsafe(16)
        self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{secret}/"
        self.seed = exploration.setting.seed
        self._stopping = threading.Event()
        app = application(exploration, secret, self._stopping)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        try:
            while not self._stopping.wait(0.5):  # on Windows, an endless wait would not hear Ctrl-C
                pass
        finally:
            self.stop()

    def stop(self) -> None:
        self._stopping.set()
        self._server.should_exit = True
        self._thread.join(timeout=2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return "The explorer has stopped." if self._stopping.is_set() else f"Exploring at {self.url} (seed {self.seed})"

    def _repr_html_(self) -> str:
        return (
            f'<iframe src="{html.escape(self.url)}" title="Explorer" style="width:100%;height:900px;border:0"></iframe>'
        )


def _example_name(model: Source) -> str:
    return next((name for name in example_names() if isinstance(model, Model) and example_text(name) == str(model)), "")


def _listener(port: int, title: str) -> socket.socket:
    """Without a port, the title's usual one if it is free, so that a saved address finds the explorer again."""
    if not port:
        with suppress(OSError):
            return socket.create_server(
                (_LOOPBACK, _USUAL_PORTS[zlib.crc32(ascii(title).encode()) % len(_USUAL_PORTS)])
            )
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = error.strerror.partition(" (")[0] if error.strerror else error
        hint = "Choose another port, or leave it out to take a free one."
        raise ModelError(f"Cannot listen on port {port}: {cause}.", hint=hint) from None
