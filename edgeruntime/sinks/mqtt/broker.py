"""Where an MQTT broker is, and what this device is called there."""

import contextlib
import errno
import hashlib
import itertools
import logging
import re
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from edgeruntime.errors import FernmarkError
from edgeruntime.sinks.addresses import is_possible_host

log = logging.getLogger("fernmark")
_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}
_IDENTITY_FILES = ("/proc/device-tree/serial-number", "/etc/machine-id")  # cloned SD cards share the second


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool
    prefix: str
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"MQTT broker {self.host}:{self.port}"


def parse_broker(url: str, password: str | None = None) -> Broker:
    """`mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`. A message never repeats any of it: it may hold a password."""
    scheme, _, rest = url.strip().partition("://") if "://" in url else ("mqtt", "", url.strip())
    login, _, place = rest.rpartition("@")  # people do not escape their passwords
    user, has_password, own_password = login.partition(":")
    if scheme.lower() not in _PORTS:
        raise FernmarkError("--mqtt must begin with mqtt://, or mqtts:// for TLS")
    try:
        parts = urlsplit(f"//{place}")
        port = _PORTS[scheme.lower()] if parts.port is None else parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        port, host = 0, ""
    if not port or not re.fullmatch(r"[\w.:%-]+", host) or not is_possible_host(host) or "?" in place:
        raise FernmarkError("--mqtt must look like mqtt://[USER@]HOST[:PORT][/PREFIX], with a port from 1 to 65535")
    password = unquote(own_password) if has_password else password
    if password and not user:
        raise FernmarkError("an MQTT password needs a user: mqtt://USER@HOST")
    prefix = checked_topic(unquote(parts.path + "#" * ("#" in place)) or "/", "--mqtt's prefix") or "fernmark"
    return Broker(host, port, _PORTS[scheme.lower()] == _PORTS["mqtts"], prefix, unquote(user) or None, password)


def checked_topic(topic: str, label: str) -> str:
    if re.search(r"[+#]|^/*\$", topic) or not topic.isprintable() or len(topic) > 200:
        raise FernmarkError(f"{label} cannot hold +, # or control characters, begin with $, or exceed 200 characters")
    return topic.strip("/")


@contextlib.contextmanager
def default_device_name(broker: Broker) -> Iterator[str]:
    """The host name and a mark of the board, since a fleet's Pis are often all called raspberrypi.

    Further daemons on this board with the same broker add -2, -3 and so on. Each holds its name inside `with`.
    """
    identity = next((path.read_bytes() for path in map(Path, _IDENTITY_FILES) if path.exists()), b"")
    name = f"{socket.gethostname().partition('.')[0]}-{_mark(b'fernmark' + identity)}"
    if sys.platform != "linux":
        yield name
        return
    # An abstract socket is a lock that all users and services share, and that ends with its process.
    with socket.socket(socket.AF_UNIX) as lock:
        for number in itertools.count(1):
            try:
                lock.bind(f"\0fernmark-mqtt-{_mark(f'{broker}/{broker.prefix}'.encode())}-{number}")
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        if number > 1:
            advice = "give each its own --mqtt-device, or the order in which they start decides"
            log.warning("another daemon here has the MQTT name %s, so this one adds -%d: %s", name, number, advice)
        yield f"{name}-{number}" if number > 1 else name


def device_id(name: str) -> str:
    """A name as one level of a topic, in the characters that Home Assistant allows. Different names stay different."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')[:48]}-{_mark(name.encode(errors='surrogateescape'))}"


def _mark(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:6]
