"""The HTTP output's side in the daemon: the latest report, and a short queue for each listener."""

import collections
import threading
from collections.abc import Iterator

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scheme import Scheme
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.http.access import is_loopback
from edgeruntime.sinks.http.listening import Listening
from edgeruntime.sinks.http.pictures import Preview
from edgeruntime.sinks.http.server import Site
from edgeruntime.sinks.http.view import RecentEvents
from edgeruntime.sinks.status import Status

MIN_TOKEN_LENGTH = 8
_BACKLOG = 8


def checked_address(written: str, token: str | None) -> tuple[str, int]:
    """The host and the port. Nothing is looked up, so a name other than localhost counts as beyond loopback."""
    host, port = host_and_port(written, "--http")
    if token is None and not is_loopback(host):
        raise FernmarkError(
            "--http shows the camera, so beyond loopback it needs a token: --http-token-file or FERNMARK_HTTP_TOKEN"
        )
    if token is not None and (len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable())):
        raise FernmarkError(f"the HTTP token must be at least {MIN_TOKEN_LENGTH} printable ASCII characters")
    return host, port


class Http(Sink):
    name, shows_pictures = "http", True

    def __init__(self, written: str, token: str | None, scheme: Scheme, status: Status) -> None:
        host, port = checked_address(written, token)
        self._latest: Report | None = None
        self._listeners: dict[int, collections.deque[bytes]] = {}
        self._changed, self._closed = threading.Condition(), False
        self._events = RecentEvents()
        site = Site(token, scheme, status, Preview(lambda: self._latest), self._events, self.listen)
        self._listening = Listening(host, port, site)

    def send(self, report: Report) -> None:
        if report.events:
            self._events.add(report.events)
        self._latest = report
        if self._listeners:
            with self._changed:
                for queue in self._listeners.values():
                    self.missed += len(queue) == _BACKLOG
                    queue.append(report.json)
                self._changed.notify_all()

    def listen(self) -> Iterator[bytes | None]:
        """Each report's JSON from now on, or None after a quiet second."""
        queue: collections.deque[bytes] = collections.deque(maxlen=_BACKLOG)
        with self._changed:
            self._listeners[id(queue)] = queue
        try:
            while not self._closed:
                with self._changed:
                    line = queue.popleft() if self._changed.wait_for(lambda: queue, 1) else None
                yield line
        finally:
            with self._changed:
                del self._listeners[id(queue)]

    def close(self) -> None:
        self._closed = True
        self._listening.close()
