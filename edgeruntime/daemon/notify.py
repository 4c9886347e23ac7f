"""Telling systemd that the daemon is ready, and still alive."""

import contextlib
import os
import time


class Notifier:
    """Does nothing outside a service."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        self._interval = int(microseconds) / 4e6 if microseconds.isdecimal() else None
        self._due = 0.0

    def send(self, message: str) -> None:
        if self._address:
            import socket  # only here, to keep the start quick

            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(message.encode(), self._address)

    def alive(self) -> None:
        if self._interval and (now := time.monotonic()) >= self._due:
            self._due = now + self._interval
            self.send("WATCHDOG=1")
