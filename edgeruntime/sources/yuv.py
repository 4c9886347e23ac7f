"""Y4M and raw YUV420, from a pipe or a file. The Y plane is the grey picture, so numpy is all that is needed."""

import io
import re
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scales import MAX_SIDE
from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame, Frames
from edgeruntime.sources.live import LiveSource

_SIGNATURE = b"YUV4MPEG2 "
_MAX_HEADER = 4096
# For each sampling: how many more planes follow Y, and by what they are reduced across and down.
_PLANES = {"420": (2, 2, 2), "422": (2, 2, 1), "411": (2, 4, 1), "444": (2, 1, 1), "mono": (0, 1, 1)}
_COMPRESSED = re.compile(
    rb"\0\0\0\x01[\x27\x40\x47\x67\x09]|\xff\xd8\xff[\xdb\xe0\xe1\xfe]|\x1aE\xdf\xa3|....ftyp|\x89PNG", re.S
)


class _Layout(NamedTuple):
    width: int
    height: int
    fps: float
    bits: int
    other_bytes: int  # of the planes after Y


def yuv_frames(stream: io.BufferedIOBase, name: str, capture: Capture, live: bool = False) -> Frames:
    """Times come from the frame rate. A live stream may be cut off in mid-frame; a file that is, is damaged."""
    opening = stream.read(len(_SIGNATURE))
    framed = opening == _SIGNATURE
    if framed:
        layout, opening = _parse_header(stream.readline(_MAX_HEADER), name, capture), b""
    elif not opening:
        raise FernmarkError(f"{name}: no data")
    elif capture.size is None or _COMPRESSED.match(opening):
        raise FernmarkError(f"{name}: neither Y4M (ffmpeg -f yuv4mpegpipe) nor raw YUV420 with its --size")
    else:
        layout = _layout(*capture.size, capture.fps or DEFAULT_FPS, "420", 8)

    others, count = bytearray(layout.other_bytes), 0
    while True:
        marker = stream.readline(_MAX_HEADER) if framed else b""
        if marker and not b"FRAME".startswith(marker[:5]):
            raise FernmarkError(f"{name}: damaged Y4M: frame {count} does not begin with FRAME")
        plane = np.empty((layout.height, layout.width), np.uint8 if layout.bits == 8 else "<u2")
        space = plane.data.cast("B")
        space[: len(opening)] = opening
        filled, opening = len(opening) + stream.readinto(space[len(opening) :]), b""
        if count and not marker and not filled:
            return
        if filled + stream.readinto(others) < plane.nbytes + len(others):
            hint = "" if framed else f" (is it really {layout.width}x{layout.height} YUV420?)"
            raise FernmarkError(f"{name}: the data ends in the middle of frame {count}{hint}")
        gray = plane if layout.bits == 8 else (plane >> layout.bits - 8).astype(np.uint8)
        yield Frame(gray, count / layout.fps, time.time() if live else None)
        count += 1


def _parse_header(line: bytes, name: str, capture: Capture) -> _Layout:
    fields = {word[:1]: word[1:] for word in line.decode("ascii", "replace").split()}
    sampling = re.fullmatch(r"(420|422|411|444|mono)(?:jpeg|mpeg2|paldv|p?(9|1[0-6]))?", fields.get("C", "420"))
    if not sampling:
        raise FernmarkError(f"{name}: Y4M colour format {fields['C']!r} is not supported: use -pix_fmt yuv420p")
    try:
        width, height = int(fields["W"]), int(fields["H"])
        frames, seconds = map(int, fields.get("F", "0:0").split(":"))
        fps = capture.fps or (frames / seconds if frames > 0 and seconds > 0 else DEFAULT_FPS)
    except (KeyError, ValueError, OverflowError):
        raise FernmarkError(f"{name}: damaged Y4M header") from None
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and fps > 1e-6 and line.endswith(b"\n")):
        raise FernmarkError(f"{name}: the Y4M header is damaged, or asks for more than {MAX_SIDE} pixels on a side")
    if capture.size not in (None, (width, height)):
        raise FernmarkError(f"{name}: the Y4M is {width}x{height}: leave out --size, or scale it in the sender")
    return _layout(width, height, fps, sampling[1], int(sampling[2] or 8))


def _layout(width: int, height: int, fps: float, sampling: str, bits: int) -> _Layout:
    planes, across, down = _PLANES[sampling]
    return _Layout(width, height, fps, bits, planes * -(-width // across) * -(-height // down) * (1 + (bits > 8)))


class PipeSource(LiveSource):
    """A pipe may carry a camera, or a file as fast as it is read. Frames are dropped only when behind the clock."""

    def __init__(self, open_frames: Callable[[], Frames]) -> None:
        self._clock_zero: float | None = None
        self._previous = (0.0, 0.0)  # the last frame's own time, and when the reader asked for another
        super().__init__(open_frames)

    def _publish(self, frame: Frame) -> None:
        now, (previous_time, asked_at) = time.monotonic(), self._previous
        if self._clock_zero is None:
            self._clock_zero = now + 0.5  # the first frame takes longer than the others
        elif now - asked_at > 0.7 * (frame.time - previous_time):
            self._clock_zero = now - frame.time  # it had to be waited for, so it is fresh
        super()._publish(frame)
        self._previous = frame.time, time.monotonic()

    def _may_replace(self, frame: Frame) -> bool:
        return time.monotonic() >= (self._clock_zero or 0) + frame.time
