"""Writing one H.264 file that plays however the writing ends."""

import contextlib
import io
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.errors import FernmarkError, require


class Container(NamedTuple):
    format: str
    ticks_a_second: int
    options: dict[str, str]


# Each is written in pieces of half a second that need no index at the file's end.
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof+frag_keyframe", "frag_duration": "500000"}
CONTAINERS = {
    ".mp4": Container("mp4", 90_000, _FRAGMENTS),
    ".mov": Container("mov", 90_000, _FRAGMENTS),
    ".mkv": Container("matroska", 1000, {"cluster_time_limit": "500"}),
    ".avi": Container("avi", 150, {}),  # it spends a chunk on every tick
}
_ENCODER = "libx264"
# No frame is held back in the encoder, where a kill would lose it, and the tracker keeps the other cores.
_ENCODING = {"preset": "superfast", "tune": "zerolatency", "crf": "25", "g": "120", "threads": "1"}
_LONGEST_GAP_SECONDS = 300  # AVI cannot hold much more
_MARK_BYTES = 16384  # from a file's start, within which its comment lies
# Players that ignore the tags take HD for BT.709 and anything smaller for BT.601, so each gets that matrix.
_TAGS = {"color_range": "tv", "color_primaries": "bt709", "color_trc": "bt709"}
_LARGEST_SD = 1024, 576


def has_mark(path: Path, series: Path) -> bool:
    """Whether fernmark recorded this file under this name for `--record SERIES`, and so may delete it."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return _mark(path, series).encode() in file.read(_MARK_BYTES)
    return False


def _mark(path: Path, series: Path) -> str:
    return f"fernmark recorded {path.name!a} in the series {series.name!a}"


class _File(io.FileIO):
    """Keeps a failed write for its owner: raised inside FFmpeg's callback, it would be printed, or lost."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(content)


class VideoFile:
    """Creates `path`, or raises FileExistsError. A file that got no frame is removed again."""

    def __init__(self, path: Path, series: Path | None = None) -> None:
        self._av = require("av", "video", "--record")
        if _ENCODER not in self._av.codecs_available:
            raise FernmarkError(f"--record needs the {_ENCODER} encoder, and this PyAV's FFmpeg was built without it")
        self.path, self._kind, self._series = path, CONTAINERS[path.suffix.lower()], series
        self.size = 0  # bytes, up to the end of the last whole piece
        self._file = _File(path, "x")
        self._container: Any = None
        self._stream: Any = None
        self._previous_time: float | None = None
        self._seconds, self._tick = 0.0, -1

    def write(self, picture: np.ndarray, time: float) -> None:
        """Add an (H, W, 3) BGR picture taken at `time` seconds. All have the same even sides."""
        try:
            if self._container is None:
                self._begin(picture.shape[1], picture.shape[0])
            frame = self._av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709" if self._is_hd else "ITU601")
            frame.pts, frame.time_base = self._next_tick(time), self._stream.codec_context.time_base
            self._container.mux(self._stream.encode(frame))
        except self._av.error.FFmpegError as error:
            raise FernmarkError(f"{self.path}: cannot be encoded: {error.strerror}") from error
        self._check_file()
        self.size = self._file.tell()

    def close(self) -> None:
        if self._file.closed:
            return
        try:
            if self._container is not None:
                self._finish()
        finally:
            with self._file:
                if self._file.failure:
                    self._file.truncate(self.size)  # players fail on half a piece
            if not self.size:
                self.path.unlink(missing_ok=True)

    def _begin(self, width: int, height: int) -> None:
        from fractions import Fraction  # only here, to keep the start quick

        kind, self._is_hd = self._kind, width > _LARGEST_SD[0] or height > _LARGEST_SD[1]
        self._container = self._av.open(self._file, "w", kind.format, options=kind.options | {"flush_packets": "1"})
        if self._series:
            self._container.metadata["comment"] = _mark(self.path, self._series)
        options = _ENCODING | _TAGS | {"colorspace": "bt709" if self._is_hd else "smpte170m"}
        self._stream = self._container.add_stream(_ENCODER, 30, options=options)  # the frames' own times count
        encoder = self._stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        self._stream.time_base = encoder.time_base = Fraction(1, kind.ticks_a_second)

    def _next_tick(self, time: float) -> int:
        if self._previous_time is not None:
            self._seconds += min(max(time - self._previous_time, 0), _LONGEST_GAP_SECONDS)
        self._previous_time = time
        self._tick = max(round(self._seconds * self._kind.ticks_a_second), self._tick + 1)
        return self._tick

    def _finish(self) -> None:
        try:
            with self._container:
                if self.size:
                    self._container.mux(self._stream.encode(None))
        except self._av.error.FFmpegError as error:
            raise FernmarkError(f"{self.path}: cannot be finished: {error.strerror}") from error
        self._check_file()
        try:
            os.fsync(self._file.fileno())  # a network drive may tell of a full disk only now
        except OSError as error:
            self._file.failure = error
            self._check_file()

    def _check_file(self) -> None:
        if failure := self._file.failure:
            raise FernmarkError(f"{self.path}: {failure.strerror}, so the recording ends early")
