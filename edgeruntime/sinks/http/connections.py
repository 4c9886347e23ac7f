"""Limits on connections, so that neither slow clients nor listeners can lock others out."""

import contextlib
import socket
import threading
import time

MAX_REQUESTS = 64
MAX_STREAMS = 64
REQUEST_SECONDS = 10.0  # for a whole request and its reply; a socket's own timeout starts again with every byte


class Connections:
    """A connection begins as a request, which is brief. Event streams last, so they have room of their own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[socket.socket, float] = {}  # of the requests, oldest first
        self._streams: set[socket.socket] = set()

    def admit(self, connection: socket.socket) -> None:
        """If there is no room, the oldest request is cut off: a healthy one would have finished by now."""
        with self._lock:
            if len(self._deadlines) >= MAX_REQUESTS:
                self._cut_off(next(iter(self._deadlines)))
            self._deadlines[connection] = time.monotonic() + REQUEST_SECONDS

    def keep_as_stream(self, connection: socket.socket) -> bool:
        """False if there is no room."""
        with self._lock:
            if len(self._streams) >= MAX_STREAMS:
                return False
            self._deadlines.pop(connection, None)
            self._streams.add(connection)
            return True

    def cut_off_overdue(self) -> None:
        with self._lock:
            now = time.monotonic()
            for connection in [connection for connection, deadline in self._deadlines.items() if deadline < now]:
                self._cut_off(connection)

    def forget(self, connection: socket.socket) -> None:
        """Call before closing it."""
        with self._lock:
            self._deadlines.pop(connection, None)
            self._streams.discard(connection)

    def _cut_off(self, connection: socket.socket) -> None:
        """Wakes the connection's thread, which then closes it."""
        del self._deadlines[connection]
        with contextlib.suppress(OSError):  # the client has already gone
            connection.shutdown(socket.SHUT_RDWR)
