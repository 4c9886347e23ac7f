"""Telling systemd that the daemon is ready, and still alive."""

import contextlib
import os
import sys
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
            import socket  # which would otherwise slow every start

            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(message.encode(), self._address)

    def alive(self) -> None:
        if self._interval and (now := time.monotonic()) >= self._due:
            self._due = now + self._interval
            self.send("WATCHDOG=1")


def stdout_is_discarded() -> bool:
    has_null = sys.platform != "win32" and os.path.exists(os.devnull)  # a bare chroot has none
    return has_null and os.path.samestat(os.fstat(1), os.stat(os.devnull))


def stdout_is_journal() -> bool:
    status = os.fstat(1)
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
