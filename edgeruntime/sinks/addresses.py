"""Network addresses as users type them."""

import ipaddress
import re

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
    host = match[1] or match[2] or LOOPBACK
    if not is_possible_host(host):
        raise FernmarkError(f"{flag}: {host!r} is neither a host name nor an IP address")
    return host, port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_possible_host(host: str) -> bool:
    """False for what no amount of retrying would resolve, such as `pc..local` or `192.168.1.300`."""
    import socket  # only here, to keep the start quick

    try:
        host.encode("idna")
        if ":" in host:
            socket.inet_pton(socket.AF_INET6, host.partition("%")[0])
        elif re.fullmatch(r"[0-9.]+", host):
            socket.inet_aton(host)
    except (OSError, UnicodeError):
        return False
    return True
