"""Datagrams that never wait."""

from typing import Any

from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Sink


class UdpSink(Sink):
    def __init__(self, written: str, default_port: int) -> None:
        from edgeruntime.sinks.lookup import Lookup  # only here, like socket, to keep the start quick

        flag = f"--{self.name}"
        self._lookup = Lookup(*host_and_port(written, flag, default_port), flag, self.trouble)
        self._socket: Any = None
        self._connected_to: object = None

    def transmit(self, datagram: bytes) -> None:
        import socket

        if (endpoint := self._lookup.endpoint) is None:
            self.missed += 1
            return
        try:
            if endpoint != self._connected_to:
                if self._socket:
                    self._socket.close()
                self._socket = socket.socket(endpoint.family, socket.SOCK_DGRAM)
                self._socket.setblocking(False)
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                self._socket.connect(endpoint.address)  # so that it gets an error when nobody listens
                self._connected_to = endpoint
            self.missed += bool(self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))  # of the last datagram
            self._socket.send(datagram)
        except OSError:
            self.missed += 1
            self._connected_to = None  # the network may come up after us, or give us a new address

    def close(self) -> None:
        self._lookup.close()
        if self._socket:
            self._socket.close()
