"""Y4M and raw YUV420, from a pipe or a file. The Y plane is the grey picture, so numpy is all that is needed."""

import functools
import io
import os
import re
from typing import NamedTuple

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scales import MAX_SIDE
from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame, Frames
from edgeruntime.sources.chroma import to_bgr

_SIGNATURE = b"YUV4MPEG2 "
_MARKER = b"FRAME\n"
_MAX_HEADER = 4096
_BUFFER_BYTES = 64  # holds the line between frames, but cannot hide a frame from `select`
# For each sampling: how many more planes follow Y, and by what they are reduced across and down.
_PLANES = {"420": (2, 2, 2), "422": (2, 2, 1), "411": (2, 4, 1), "444": (2, 1, 1), "mono": (0, 1, 1)}
_COMPRESSED = re.compile(
    rb"\0\0\0\x01[\x27\x40\x47\x67\x09]|\xff\xd8\xff[\xdb\xe0\xe1\xfe]|\x1aE\xdf\xa3|....ftyp|\x89PNG", re.S
)


class _Layout(NamedTuple):
    width: int
    height: int
    fps: float | None  # as the stream states it
    bits: int
    chroma_shape: tuple[int, int, int]  # the planes after Y, and their height and width
    full_range: bool


class YuvReader:
    """Reads the header at once. Times come from the frame rate: the user's, else the header's, else the default."""

    def __init__(self, stream: io.BufferedIOBase, name: str, capture: Capture) -> None:
        self._stream, self._name, self._count = stream, name, 0
        self._opening = stream.read(len(_SIGNATURE))  # of raw video, these are the first pixels
        self._framed = self._opening == _SIGNATURE
        if self._framed:
            self._layout, self._opening = _parse_header(stream.readline(_MAX_HEADER), name, capture), b""
        elif not self._opening:
            raise FernmarkError(f"{name}: no data")
        elif capture.size is None or _COMPRESSED.match(self._opening):
            raise FernmarkError(f"{name}: neither Y4M (ffmpeg -f yuv4mpegpipe) nor raw YUV420 with its --size")
        else:
            self._layout = _layout(*capture.size, None, "420", 8, full_range=True)  # as rpicam-vid sends it
        self.stated_fps = self._layout.fps or capture.fps  # at which a live sender would send
        self._fps = capture.fps or self._layout.fps or DEFAULT_FPS
        layout = self._layout
        self._sample_type = np.dtype(np.uint8 if layout.bits == 8 else "<u2")
        self._chroma = np.empty(layout.chroma_shape, self._sample_type)
        self._keeps_chroma = capture.colour and self._chroma.size > 0
        self._skips_chroma = not capture.colour and self._chroma.size > 0 and stream.seekable()
        self._frame_bytes = layout.width * layout.height * self._sample_type.itemsize + self._chroma.nbytes
        bytes_left = _bytes_left(stream) + len(self._opening) if stream.seekable() else None
        self._frames = bytes_left and bytes_left / (self._frame_bytes + len(_MARKER) * self._framed)

    def read(self) -> Frame | None:
        """The next frame, or None at the end."""
        stream, layout, count = self._stream, self._layout, self._count
        marker = stream.readline(_MAX_HEADER) if self._framed else b""
        if marker != _MARKER and not b"FRAME".startswith(marker[:5]):
            raise FernmarkError(f"{self._name}: damaged Y4M: frame {count} does not begin with FRAME")
        gray = np.empty((layout.height, layout.width), self._sample_type)
        if opening := self._opening:
            space, self._opening = gray.data.cast("B"), b""
            space[: len(opening)] = opening
            filled = len(opening) + stream.readinto(space[len(opening) :])
        else:
            filled = stream.readinto(gray.data)
        if count and not marker and not filled:
            return None
        if filled + self._read_chroma() < self._frame_bytes:
            hint = "" if self._framed else f" (is it really {layout.width}x{layout.height} YUV420?)"
            raise FernmarkError(f"{self._name}: the data ends in the middle of frame {count}{hint}")
        self._count += 1
        gray, colour = self._eight_bits(gray), None
        if self._keeps_chroma:
            u, v = self._eight_bits(self._chroma)
            colour = functools.partial(to_bgr, gray, u, v, layout.full_range)
        return Frame(gray, count / self._fps, None, None, colour, self._count / self._frames if self._frames else None)

    def read_plain_frames(self) -> Frames:
        """A file's whole 8-bit Y4M frames in grey, with one system call for each. `read` goes on from any other."""
        stream, layout = self._stream, self._layout
        is_file = isinstance(stream, io.BufferedReader) and stream.seekable() and hasattr(os, "preadv")
        if not (is_file and self._frames and self._framed and layout.bits == 8 and not self._keeps_chroma):
            return
        descriptor, offset, marker = stream.fileno(), stream.tell(), bytearray(_MARKER)
        shape, step = (layout.height, layout.width), len(marker) + self._frame_bytes
        for count in range(self._count, int(self._frames)):
            gray = np.empty(shape, np.uint8)
            if os.preadv(descriptor, (marker, gray.data), offset) < len(marker) + gray.size or marker != _MARKER:
                break
            offset, self._count = offset + step, count + 1
            yield Frame(gray, count / self._fps, None, None, None, self._count / self._frames)
        stream.seek(offset)

    def _read_chroma(self) -> int:
        """Returns how many of its bytes were there."""
        if self._skips_chroma:
            self._stream.seek(self._chroma.nbytes - 1, os.SEEK_CUR)
            return self._chroma.nbytes if self._stream.read(1) else 0  # a seek would pass the end without a word
        if self._keeps_chroma:  # the last frame still has the last array
            self._chroma = np.empty_like(self._chroma)
        return self._stream.readinto(self._chroma.data) if self._chroma.size else 0

    def _eight_bits(self, samples: np.ndarray) -> np.ndarray:
        return samples if self._layout.bits == 8 else (samples >> self._layout.bits - 8).astype(np.uint8)


def _bytes_left(stream: io.BufferedIOBase) -> int:
    here = stream.tell()
    return stream.seek(0, os.SEEK_END) - stream.seek(here)


def open_yuv(file: str | int) -> io.BufferedReader:
    """`file` is a path, or 0 for standard input."""
    return io.BufferedReader(io.FileIO(file, closefd=file != 0), _BUFFER_BYTES)


def name_of(file: str | int) -> str:
    return "standard input" if file == 0 else str(file)


def yuv_frames(stream: io.BufferedIOBase, name: str, capture: Capture) -> Frames:
    reader = YuvReader(stream, name, capture)
    yield from reader.read_plain_frames()
    yield from iter(reader.read, None)


def _parse_header(line: bytes, name: str, capture: Capture) -> _Layout:
    fields = {word[:1]: word[1:] for word in line.decode("ascii", "replace").split()}
    sampling = re.fullmatch(r"(420|422|411|444|mono)(?:jpeg|mpeg2|paldv|p?(9|1[0-6]))?", fields.get("C", "420"))
    if not sampling:
        raise FernmarkError(f"{name}: Y4M colour format {fields['C']!r} is not supported: use -pix_fmt yuv420p")
    try:
        width, height = int(fields["W"]), int(fields["H"])
        frames, seconds = map(int, fields.get("F", "0:0").split(":"))
        fps = frames / seconds if frames > 0 and seconds > 0 else None
    except (KeyError, ValueError, OverflowError):
        raise FernmarkError(f"{name}: damaged Y4M header") from None
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and (fps is None or fps > 1e-6) and line.endswith(b"\n")):
        raise FernmarkError(f"{name}: the Y4M header is damaged, or asks for more than {MAX_SIDE} pixels on a side")
    if capture.size not in (None, (width, height)):
        raise FernmarkError(f"{name}: the Y4M is {width}x{height}: leave out --size, or scale it in the sender")
    return _layout(width, height, fps, sampling[1], int(sampling[2] or 8), b"XCOLORRANGE=FULL" in line)


def _layout(width: int, height: int, fps: float | None, sampling: str, bits: int, full_range: bool) -> _Layout:
    planes, across, down = _PLANES[sampling]
    return _Layout(width, height, fps, bits, (planes, -(-height // down), -(-width // across)), full_range)
