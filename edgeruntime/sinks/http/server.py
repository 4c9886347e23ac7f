"""The HTTP server: a thread for each of a limited number of connections."""

import contextlib
import html
import json
import socket
import socketserver
import string
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple

from edgeruntime.model.scheme import Scheme
from edgeruntime.sinks.http.access import Refusal, refusal
from edgeruntime.sinks.http.connections import MAX_REQUESTS, MAX_STREAMS, Connections
from edgeruntime.sinks.http.pictures import Preview
from edgeruntime.sinks.http.view import RecentEvents, view_json
from edgeruntime.sinks.status import Status

_PAGE = Path(__file__).with_name("page.html")
_REFUSED_PAGE = Path(__file__).with_name("refused.html")
_TEXT, _HTML, _JSON = "text/plain; charset=utf-8", "text/html; charset=utf-8", "application/json"
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'",
}


class Site(NamedTuple):
    token: str | None
    scheme: Scheme
    status: Status
    preview: Preview
    events: RecentEvents
    listen: Callable[[], Iterator[bytes | None]]


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    block_on_close = False
    request_queue_size = MAX_REQUESTS + MAX_STREAMS

    def __init__(self, family: socket.AddressFamily, address: tuple, site: Site) -> None:
        self.address_family, self.site = family, site
        self.connections = Connections()
        super().__init__(address, _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.admit(request)
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError):  # the client went away, stopped reading, or was cut off
            super().finish_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.connections.forget(request)
        super().shutdown_request(request)

    def service_actions(self) -> None:
        self.connections.cut_off_overdue()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    server_version, sys_version = "fernmark", ""
    timeout = 10
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: their addresses hold the token."""

    def do_GET(self) -> None:
        site, (path, _, query) = self.server.site, self.path.partition("?")
        if refused := refusal(self.headers, path, query, site.token):
            self._refuse(refused)
        elif path == "/":
            self._reply(HTTPStatus.OK, _HTML, _PAGE.read_bytes())
        elif path == "/healthz":
            healthy = site.status.healthy
            self._reply(
                HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE,
                _TEXT,
                b"ok\n" if healthy else b"no frames\n",
            )
        elif path == "/metrics":
            self._reply(HTTPStatus.OK, "text/plain; version=0.0.4", site.status.metrics(site.preview.encoded).encode())
        elif path == "/picture":
            self._show_picture(site)
        elif path == "/view":
            self._show_view(site)
        elif path == "/events":
            self._stream(site)
        else:
            self._reply(HTTPStatus.NOT_FOUND, _TEXT, b"there are /, /events, /picture, /healthz and /metrics\n")

    do_HEAD = do_GET

    def _refuse(self, refused: Refusal) -> None:
        """A page for a browser, and a line for any other program."""
        wants_token = refused.status == HTTPStatus.UNAUTHORIZED
        if "text/html" in self.headers.get("Accept", ""):
            page = string.Template(_REFUSED_PAGE.read_text("utf-8")).substitute(
                heading=html.escape(refused.heading),
                explanation=html.escape(refused.explanation),
                hidden="" if wants_token else "hidden",
            )
            self._reply(refused.status, _HTML, page.encode())
        else:
            advice = "Add ?token=... to the address, or send Authorization: Bearer ..."
            line = f"{refused.heading}. {advice if wants_token else refused.explanation}\n"
            self._reply(refused.status, _TEXT, line.encode())

    def _show_picture(self, site: Site) -> None:
        if site.status.healthy and (shown := site.preview.picture()):
            self._reply(HTTPStatus.OK, site.preview.kind, shown[1])
        else:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"no frames\n")

    def _show_view(self, site: Site) -> None:
        if site.status.healthy and (shown := site.preview.picture()):
            about = {"outlines": site.scheme.outlines, "events": site.events.newest_first()} | site.status.summary()
            self._reply(HTTPStatus.OK, _JSON, view_json(*shown, site.preview.kind, about))
        else:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, _JSON, json.dumps({"reason": site.status.trouble}).encode())

    def _stream(self, site: Site) -> None:
        if not self.server.connections.keep_as_stream(self.connection):
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"there are already {MAX_STREAMS} listeners\n".encode())
            return
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)  # or a slow reader gets old news
        self._reply(HTTPStatus.OK, "text/event-stream", None)
        for line in site.listen() if self.command == "GET" else ():
            self.wfile.write(b":\n\n" if line is None else b"data: " + line + b"\n\n")

    def _reply(self, status: HTTPStatus, kind: str, body: bytes | None) -> None:
        self.send_response(status)
        length = {} if body is None else {"Content-Length": str(len(body))}
        challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
        for name, value in ({"Content-Type": kind} | _HEADERS | length | challenge).items():
            self.send_header(name, value)
        self.end_headers()
        if body and self.command == "GET":
            self.wfile.write(body)
