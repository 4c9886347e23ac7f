"""The preview's pictures, encoded only when someone asks."""

import struct
import threading
import time
import zlib

import numpy as np

from edgeruntime.api.drawing import encode
from edgeruntime.errors import MissingExtraError
from edgeruntime.sinks.base import Report

_WIDEST = 960
_SHORTEST_INTERVAL = 1 / 20
_TIME_SHARE = 0.2  # of one core, however many people watch


class Preview:
    def __init__(self) -> None:
        self.latest: Report | None = None
        self.encoded = 0
        self.kind = "image/jpeg"  # until the first picture finds no encoder for it
        self._lock, self._due = threading.Lock(), 0.0
        self._shown: tuple[Report, bytes] | None = None

    def picture(self) -> tuple[Report, bytes] | None:
        """A recent frame, and the report that belongs to it."""
        with self._lock:
            report = self.latest
            if report and (self._shown is None or (report is not self._shown[0] and time.monotonic() >= self._due)):
                began, picture = time.thread_time(), report.picture()
                step = -(-max(picture.shape) // _WIDEST)
                self._shown = report, self._encode(picture[::step, ::step])
                cost = time.thread_time() - began if self.encoded else 0  # the first also pays for an import
                self._due = time.monotonic() + max(_SHORTEST_INTERVAL, cost / _TIME_SHARE)
                self.encoded += 1
            return self._shown

    def _encode(self, picture: np.ndarray) -> bytes:
        """Trying is the only safe test for OpenCV: a look at the module fails while another thread imports it."""
        if self.kind == "image/jpeg":
            try:
                return encode(picture, ".jpg")
            except MissingExtraError:
                self.kind = "image/png"
        return plain_png(picture)


def plain_png(picture: np.ndarray) -> bytes:
    """Of a grey or BGR picture, for a device with numpy alone."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width = picture.shape[:2]
    colour_type, samples = (0, picture) if picture.ndim == 2 else (2, picture[..., ::-1].reshape(height, -1))
    header = struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0)
    rows = np.pad(samples, ((0, 0), (1, 0)))  # each begins with filter type 0
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + header)
        + chunk(b"IDAT" + zlib.compress(rows.tobytes(), 1))
        + chunk(b"IEND")
    )
