"""Network addresses as users type them."""

import re
import socket
from typing import Any

from edgeruntime.errors import FernmarkError

LOOPBACK = "127.0.0.1"


def host_and_port(written: str, flag: str, default_port: int | None = None) -> tuple[str, int]:
    """`HOST:PORT`, `[IPv6]:PORT`, a bare port on loopback or, given a default port, a bare host."""
    bare = re.sub(r"^(udp|osc|osc\.udp|http)://|/$", "", written.strip(), flags=re.I)
    match = re.fullmatch(
        r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|([\w.-]*))(?::([0-9]{1,5}))?", f":{bare}" if bare.isdecimal() else bare, re.A
    )
    port = match and (int(match[3]) if match[3] else default_port)
    if not match or port is None or port > 65535 or not bare or (port == 0 and default_port):
        raise FernmarkError(f"{flag} must be HOST:PORT, with a port from 1 to 65535")
    return match[1] or match[2] or LOOPBACK, port


def resolve(host: str, port: int, kind: socket.SocketKind, flag: str) -> tuple[socket.AddressFamily, Any]:
    """The family and socket address. IPv4 comes first, as most receivers listen on nothing else."""
    try:
        family, _, _, _, address = min(
            socket.getaddrinfo(host, port, type=kind), key=lambda found: found[0] != socket.AF_INET
        )
    except (OSError, UnicodeError):
        raise FernmarkError(f"{flag}: the host {host!r} is unknown") from None
    return family, address
