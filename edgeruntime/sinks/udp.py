"""Datagrams that never wait."""

import socket

from edgeruntime.sinks.addresses import host_and_port, resolve
from edgeruntime.sinks.base import Sink


class UdpSink(Sink):
    def __init__(self, written: str, default_port: int) -> None:
        flag = f"--{self.name}"
        family, self._address = resolve(*host_and_port(written, flag, default_port), socket.SOCK_DGRAM, flag)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._connected = False

    def transmit(self, datagram: bytes) -> None:
        try:
            if not self._connected:  # connected, it hears when nobody listens; the network may come up after us
                self._socket.connect(self._address)
                self._connected = True
            self.missed += bool(self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))  # the one before
            self._socket.send(datagram)
        except OSError:
            self.missed += 1
            self._connected = False

    def close(self) -> None:
        self._socket.close()
