"""The console's web server. It listens on loopback, and answers only its own page."""

import mimetypes
import re
import threading
from collections.abc import Iterator
from concurrent.futures import TimeoutError as Unanswered
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec

from edge.console.sources import FinishedSurvey
from edge.console.state import ConsoleState
from edge.core.tiles import ZOOM_LEVELS, TileKey
from edge.messages.controls import MAX_REQUEST_BYTES, Control
from edge.util.errors import UserError

_PAGE = {each.name: each for each in files("edge.console").joinpath("page").iterdir()}
_TYPES = mimetypes.MimeTypes()  # Python's own table, whatever the machine's says
_PATIENCE = 8.0  # seconds, for the vehicle's answer
_NUMBER = r"(-?[0-9]{1,15})"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    run: str = ""
    control: Control | None = None
    view: Literal["preview", "raw", "heat", "none"] | None = None


@contextmanager
def serving(state: ConsoleState, port: int) -> Iterator[str]:
    """Serve the page from other threads, and yield its address."""
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), type("Handler", (_Handler,), {"state": state}))
    except OSError as error:
        raise UserError(f"cannot serve on port {port}: {error.strerror}. Give another --port") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    state: ConsoleState
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 30, True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a closed tab is no news
            super().handle()

    def log_message(self, *_: Any) -> None:
        """The page asks many times a second."""

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if not self._is_own(navigating=path == "/"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        try:
            body, name = self._resource(path.removeprefix("/") or "index.html")
        except (OSError, UserError) as error:
            return self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=str(error))
        self._reply(body, name) if body else self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_own(navigating=False) or self.headers.get_content_type() != "application/json":
            return self.send_error(HTTPStatus.FORBIDDEN)
        if not (re.fullmatch("[0-9]{1,9}", length) and int(length) <= MAX_REQUEST_BYTES):
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        state, refusal = self.state, None
        try:
            order = msgspec.json.decode(self.rfile.read(int(length)), type=_Order)
            if view := order.view:
                state.ask(lambda: state.show(view))
            if control := order.control:
                refusal = state.ask(lambda: state.send(control, order.run)).result(_PATIENCE)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            refusal = str(error)
        except Unanswered:
            refusal = "no answer from the vehicle, so it may or may not have been done"
        self._reply(msgspec.json.encode({"refusal": refusal}), "answer.json")

    def _is_own(self, navigating: bool) -> bool:
        """Another site's page can send requests here, or point its own name at this address."""
        host = self.headers.get("Host", "")
        return (
            bool(re.fullmatch(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", host))
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and (navigating or self.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none"))
        )

    def _resource(self, name: str) -> tuple[bytes | None, str]:
        """Its content, and a file name that gives its type."""
        state, source = self.state, self.state.source
        if name in _PAGE:
            return _PAGE[name].read_bytes(), name
        if since := re.fullmatch(rf"state/{_NUMBER}/(.*)", name):
            changes = state.ask(lambda: state.changes(since[2], int(since[1])))
            return msgspec.json.encode(changes), "state.json"
        if tile := re.fullmatch(rf"tile/([0-{ZOOM_LEVELS - 1}])/{_NUMBER}/{_NUMBER}/{_NUMBER}\.png", name):
            level, *key = map(int, tile.groups())
            return state.ask(lambda: state.tile(level, TileKey(*key))), name
        if chip := re.fullmatch(rf"contacts/{_NUMBER}\.png", name):
            return (contact.chip if (contact := source.map.contacts.get(int(chip[1]))) else None), name
        if name == "picture.jpg":
            return (picture.jpeg if (picture := state.picture) else None), name
        if name == "contacts.csv":
            return state.ask(state.contacts_csv), name
        if name == "report.html" and isinstance(source, FinishedSurvey):
            return state.ask(source.report), name
        return None, name

    def _reply(self, body: bytes, name: str) -> None:
        self.send_response(HTTPStatus.OK)
        content = {"Content-Type": _TYPES.guess_type(name)[0], "Content-Length": len(body)}
        for header, value in (_HEADERS | content).items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body)
