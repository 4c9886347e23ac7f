"""Looking up a host name without holding up the daemon, which often starts before the network and the receiver."""

import socket
import threading
from typing import Any, NamedTuple

from edgeruntime.trouble import Trouble

RETRY_SECONDS = 2.0
REFRESH_SECONDS = 60.0  # a receiver can get a new address from its router
_FIRST_WAIT_SECONDS = 0.5  # or a short clip would be over before a healthy name server has answered


class Endpoint(NamedTuple):
    family: socket.AddressFamily
    address: Any


class Lookup:
    """Keeps `endpoint` current, from a thread of its own. It is None until the host first resolves."""

    def __init__(self, host: str, port: int, flag: str, trouble: Trouble) -> None:
        self.endpoint: Endpoint | None = None
        self._host, self._port, self._flag, self._trouble = host, port, flag, trouble
        self._tried, self._closed = threading.Event(), threading.Event()
        try:
            self.endpoint = self._resolve(socket.AI_NUMERICHOST)
        except OSError:  # a name
            threading.Thread(target=self._run, name=f"{flag} lookup", daemon=True).start()
            self._tried.wait(_FIRST_WAIT_SECONDS)

    def close(self) -> None:
        self._closed.set()

    def _resolve(self, flags: int = 0) -> Endpoint:
        """IPv4 comes first, as most receivers listen on nothing else. Of several addresses, the one in use stays."""
        found = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM, flags=flags)
        endpoints = [Endpoint(family, address) for family, _, _, _, address in found]
        return min(endpoints, key=lambda endpoint: (endpoint.family != socket.AF_INET, endpoint != self.endpoint))

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self.endpoint = self._resolve()
                self._trouble.clear(f"{self._flag}: found {self._host!r} at {self.endpoint.address[0]}")
            except OSError as error:
                if self.endpoint is None:  # otherwise the last address stays in use
                    cause = f"cannot find the host {self._host!r} ({error.strerror})"
                    self._trouble.report(f"{self._flag}: {cause}; retrying")
            self._tried.set()
            self._closed.wait(REFRESH_SECONDS if self.endpoint else RETRY_SECONDS)
