"""Datagrams that never wait."""

import socket

from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Sink
from edgeruntime.sinks.lookup import Endpoint, Lookup


class UdpSink(Sink):
    def __init__(self, written: str, default_port: int) -> None:
        flag = f"--{self.name}"
        self._lookup = Lookup(*host_and_port(written, flag, default_port), flag)
        self._socket: socket.socket | None = None
        self._connected_to: Endpoint | None = None

    def transmit(self, datagram: bytes) -> None:
        endpoint = self._lookup.endpoint
        if endpoint is None:
            self.missed += 1
            return
        try:
            connection = self._connection(endpoint)
            self.missed += bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))  # the one before
            connection.send(datagram)
        except OSError:
            self.missed += 1
            self._connected_to = None  # the network may come up after us, or give us a new address

    def close(self) -> None:
        self._lookup.close()
        if self._socket:
            self._socket.close()

    def _connection(self, endpoint: Endpoint) -> socket.socket:
        """Connected, a socket hears when nobody listens."""
        if self._socket is None or endpoint != self._connected_to:
            if self._socket:
                self._socket.close()
            self._socket = socket.socket(endpoint.family, socket.SOCK_DGRAM)
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            self._socket.connect(endpoint.address)
            self._connected_to = endpoint
        return self._socket
