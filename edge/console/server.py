"""The console's web server. It listens on loopback, and answers only its own page."""

import mimetypes
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from edge.console.routes import Outcome, obey, resource
from edge.console.state import ConsoleState
from edge.messages.controls import MAX_REQUEST_BYTES
from edge.util.errors import UserError

_TYPES = mimetypes.MimeTypes()  # Python's own table, whatever the machine's says
_FAILURES = (OSError, UserError, sqlite3.Error, ValueError, msgspec.DecodeError)
_NO_REPORT = """<!doctype html><html lang="en"><meta charset="utf-8"><title>No report</title>
<link rel="stylesheet" href="style.css"><article><h1>The report could not be made</h1><p>{}.</p>
<p>Your review is saved in the survey. Once that is put right, reload this page.</p></article></html>"""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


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
        address = urlsplit(self.path)
        name = address.path.removeprefix("/") or "index.html"
        if not self._is_own(navigating=address.path == "/"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        try:
            body = resource(self.state, name, unquote(address.query))
        except _FAILURES as error:
            cause = _cause(error)
            page = _NO_REPORT.format(escape(cause)).encode(errors="replace")
            body = page if name == "report.html" else msgspec.json.encode(Outcome(cause))
            return self._reply(body, name if name == "report.html" else "", HTTPStatus.CONFLICT)
        self._reply(body, name) if body else self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_own(navigating=False) or self.headers.get_content_type() != "application/json":
            return self.send_error(HTTPStatus.FORBIDDEN)
        if not (re.fullmatch("[0-9]{1,9}", length) and int(length) <= MAX_REQUEST_BYTES):
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        body = self.rfile.read(int(length))
        try:
            outcome = obey(self.state, body)
        except _FAILURES as error:
            outcome = Outcome(_cause(error))
        self._reply(msgspec.json.encode(outcome), "")

    def _is_own(self, navigating: bool) -> bool:
        """Another site's page can send requests here, or point its own name at this address."""
        host = self.headers.get("Host", "")
        return (
            bool(re.fullmatch(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", host))
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and (navigating or self.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none"))
        )

    def _reply(self, body: bytes, name: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        kind = _TYPES.guess_type(name)[0] or "application/json"
        content = {"Content-Type": kind, "Content-Length": len(body)}
        for header, value in (_HEADERS | content).items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body)


def _cause(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
