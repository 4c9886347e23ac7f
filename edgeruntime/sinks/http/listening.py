"""Starting the server as soon as its address exists, which at boot may be after the daemon has begun."""

import errno
import logging
import socket
import threading

from edgeruntime.errors import FernmarkError
from edgeruntime.sinks import lookup
from edgeruntime.sinks.http.access import is_loopback
from edgeruntime.sinks.http.server import Server, Site

log = logging.getLogger("fernmark")


class Listening:
    """A fault that shows at the start, such as a port in use, is raised. One that shows later is retried."""

    def __init__(self, host: str, port: int, site: Site) -> None:
        self._site, self._lookup = site, lookup.Lookup(host, port, "--http")
        self._server: Server | None = None
        self._closed, self._trouble = threading.Event(), ""
        self._retrying = threading.Thread(target=self._retry, name="http start", daemon=True)
        try:
            self._try_to_serve()
        except FernmarkError:
            self._lookup.close()
            raise
        self._retrying.start()

    def close(self) -> None:
        self._closed.set()
        self._lookup.close()
        self._retrying.join()
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _retry(self) -> None:
        while self._server is None and not self._closed.wait(lookup.RETRY_SECONDS):
            try:
                self._try_to_serve()
            except FernmarkError as error:
                self._complain(str(error))

    def _try_to_serve(self) -> None:
        if self._lookup.endpoint is None:
            return
        family, address = self._lookup.endpoint
        if self._site.token is None and not is_loopback(address[0]):
            raise FernmarkError(f"--http needs a token, as localhost is {address[0]} here, which is beyond loopback")
        try:
            self._server = Server(family, address, self._site)
        except OSError as error:
            trouble = f"--http cannot listen on {address[0]} port {address[1]}: {error.strerror}"
            if error.errno != errno.EADDRNOTAVAIL:  # which passes when the network comes up
                raise FernmarkError(trouble) from None
            self._complain(trouble)
            return
        self._lookup.close()
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        host = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        port = self._server.socket.getsockname()[1]
        log.info("preview at http://%s:%d/%s", host, port, "?token=..." if self._site.token else "")

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning("%s; retrying", trouble)
