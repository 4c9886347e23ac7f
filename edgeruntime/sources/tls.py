"""Checking the certificates of https, rtsps and rtmps servers."""

import base64
import contextlib
import http.client
import io
import select
import socket
import ssl
import threading
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from edgeruntime.errors import FernmarkError
from edgeruntime.sources.base import Capture
from edgeruntime.sources.packets import pyav

PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
FAILURES = (OSError, ValueError, http.client.HTTPException)
_MAX_SEGMENT_BYTES = 1 << 28


def ffmpeg_options(capture: Capture) -> dict[str, str]:
    """PyAV's wheels look for the system's authorities where only Red Hat keeps them, so the file is always named."""
    if capture.ca_file:
        client_context(capture.ca_file)  # to refuse a bad file at once
    ca_file = capture.ca_file or ssl.get_default_verify_paths().cafile
    return {"tls_verify": str(int(capture.verify))} | ({"ca_file": str(ca_file)} if ca_file else {})


def client_context(ca_file: Path | None, verify: bool = True) -> ssl.SSLContext:
    """Trusts the certificates in `ca_file`, or else the system's."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "not a PEM file of certificates" if isinstance(error, ssl.SSLError) else error.strerror
        raise FernmarkError(f"{ca_file}: {cause}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse most home-made authorities
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def connect(url: str, capture: Capture, timeout: float) -> ssl.SSLSocket:
    """A connection to a server whose certificate is good. Raises one of FAILURES."""
    parts = urllib.parse.urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port or PORTS[parts.scheme]), timeout) as plain:
        return client_context(capture.ca_file, capture.verify).wrap_socket(plain, server_hostname=parts.hostname)


@contextlib.contextmanager
def tunnel(server: ssl.SSLSocket) -> Iterator[int]:
    """A local port that leads one client to `server`. Before version 8, FFmpeg cannot check an rtsps server itself."""
    with server, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(server.gettimeout())
        threading.Thread(target=_relay, args=(listener, server), name="tunnel", daemon=True).start()
        yield listener.getsockname()[1]


def _relay(listener: socket.socket, server: ssl.SSLSocket) -> None:
    with contextlib.suppress(OSError, ValueError), listener.accept()[0] as client:  # until either end is closed
        server.setblocking(False)  # what wakes `select` may be TLS's own traffic
        while True:
            for sender in select.select([client, server], [], [])[0]:
                with contextlib.suppress(ssl.SSLWantReadError):
                    if not (data := sender.recv(1 << 16)):
                        return
                    (client if sender is server else server).sendall(data)


class PlaylistFetcher:
    """Fetches an HLS playlist and its segments for FFmpeg, which passes no certificate options on to segments."""

    def __init__(self, origin: str, login: str, capture: Capture, timeout: float) -> None:
        self.failure: Exception | None = None  # raised within FFmpeg, it would be printed or lost
        self._timeout, passwords = timeout, urllib.request.HTTPPasswordMgrWithDefaultRealm()
        user, _, password = map(urllib.parse.unquote, login.removesuffix("@").partition(":"))
        if user:
            passwords.add_password(None, origin, user, password)
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=client_context(capture.ca_file, capture.verify)),
            urllib.request.HTTPBasicAuthHandler(passwords),
            urllib.request.HTTPDigestAuthHandler(passwords),
            urllib.request.HTTPCookieProcessor(),
        )

    def locate(self, url: str) -> str:
        """Where redirects lead, as a playlist's segments are named from there."""
        with self._opener.open(url, timeout=self._timeout) as response:
            return response.url

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        """As PyAV's `io_open`."""
        part = {"Range": f"bytes={options['offset']}-{int(options['end_offset']) - 1}"} if "offset" in options else {}
        is_encrypted, url = url.startswith("crypto+"), url.removeprefix("crypto+")
        try:
            if not url.startswith(("http://", "https://")):
                raise OSError("its segments are not on a web server")
            with self._opener.open(urllib.request.Request(url, headers=part), timeout=self._timeout) as response:
                content = response.read(_MAX_SEGMENT_BYTES)
                if response.length:  # what is still owed
                    raise OSError("a segment is cut short")
            return io.BytesIO(_decrypted(content, options["key"], options["iv"]) if is_encrypted else content)
        except (*FAILURES, pyav().FFmpegError) as error:
            self.failure = self.failure or error
            return io.BytesIO()


def _decrypted(content: bytes, key: str, iv: str) -> bytes:
    """AES-128, with `key` and `iv` in hexadecimal. Python has no cipher, so FFmpeg's own reads the bytes back."""
    url = f"crypto:data:video/mp2t;base64,{base64.b64encode(content).decode()}"
    with pyav().open(url, format="data", container_options={"key": key, "iv": iv}) as plain:
        return b"".join(bytes(packet) for packet in plain.demux() if packet.size)
