"""The HTTP server: a thread for each of a limited number of connections."""

import base64
import contextlib
import json
import socket
import socketserver
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from edgeruntime.model.scheme import Scheme
from edgeruntime.sinks.http.access import refusal
from edgeruntime.sinks.http.connections import MAX_REQUESTS, MAX_STREAMS, Connections
from edgeruntime.sinks.http.pictures import Preview
from edgeruntime.sinks.status import Status

_PAGE = Path(__file__).with_name("page.html")
_TEXT = "text/plain; charset=utf-8"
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
        offered = parse_qs(query.replace("+", "%2B")).get("token", [""])[0]  # base64 tokens get pasted as they are
        if refused := refusal(self.headers, path, offered, site.token):
            self._reply(refused[0], _TEXT, f"{refused[1]}\n".encode())
        elif path == "/":
            self._reply(HTTPStatus.OK, "text/html; charset=utf-8", _PAGE.read_bytes())
        elif path == "/healthz":
            healthy = site.status.healthy
            self._reply(
                HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE,
                _TEXT,
                b"ok\n" if healthy else b"no frames\n",
            )
        elif path == "/metrics":
            self._reply(HTTPStatus.OK, "text/plain; version=0.0.4", site.status.metrics(site.preview.encoded).encode())
        elif path in ("/picture", "/view"):
            self._show(site, path == "/view")
        elif path == "/events":
            self._stream(site)
        else:
            self._reply(HTTPStatus.NOT_FOUND, _TEXT, b"there are /, /events, /picture, /healthz and /metrics\n")

    do_HEAD = do_GET

    def _show(self, site: Site, with_result: bool) -> None:
        """The page takes a picture and its result in one piece, so that the points never slip against the face."""
        shown = site.preview.picture() if site.status.healthy else None
        if shown is None:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"no frames\n")
        elif with_result:
            picture = f"data:{site.preview.kind};base64,{base64.b64encode(shown[1]).decode()}"
            about = json.dumps({"picture": picture, "outlines": site.scheme.outlines} | site.status.summary())
            self._reply(HTTPStatus.OK, "application/json", about[:-1].encode() + b',"result":' + shown[0].json + b"}")
        else:
            self._reply(HTTPStatus.OK, site.preview.kind, shown[1])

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
