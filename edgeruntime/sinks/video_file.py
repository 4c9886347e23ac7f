"""Writing one H.264 file that plays however the writing ends."""

import io
import os
from fractions import Fraction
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


def import_encoder() -> Any:
    """PyAV, once it is known to encode H.264."""
    av = require("av", "video", "--record")
    if _ENCODER not in av.codecs_available:
        raise FernmarkError(f"--record needs the {_ENCODER} encoder, and this PyAV's FFmpeg was built without it")
    return av


class _Disk(io.FileIO):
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

    def __init__(self, path: Path) -> None:
        self.path, self._av, self._kind = path, import_encoder(), CONTAINERS[path.suffix.lower()]
        self.size = 0  # bytes, up to the end of the last whole piece
        self._disk = _Disk(path, "x")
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
            frame.pts, frame.time_base = self._next_tick(time), Fraction(1, self._kind.ticks_a_second)
            self._container.mux(self._stream.encode(frame))
        except self._av.error.FFmpegError as error:
            raise FernmarkError(f"{self.path}: cannot be encoded: {error.strerror}") from error
        self._check_disk()
        self.size = self._disk.tell()

    def close(self) -> None:
        if self._disk.closed:
            return
        try:
            if self._container is not None:
                self._finish()
        finally:
            with self._disk:
                if self._disk.failure:
                    self._disk.truncate(self.size)  # players stumble over half a piece
            if not self.size:
                self.path.unlink(missing_ok=True)

    def _begin(self, width: int, height: int) -> None:
        kind = self._kind
        self._container = self._av.open(self._disk, "w", kind.format, options=kind.options | {"flush_packets": "1"})
        self._stream = self._container.add_stream(_ENCODER, 30, options=_ENCODING)  # the frames' own times count
        self._stream.width, self._stream.height, self._stream.pix_fmt = width, height, "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = Fraction(1, kind.ticks_a_second)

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
        self._check_disk()
        try:
            os.fsync(self._disk.fileno())  # a network drive may tell of a full disk only now
        except OSError as error:
            self._disk.failure = error
            self._check_disk()

    def _check_disk(self) -> None:
        if failure := self._disk.failure:
            raise FernmarkError(f"{self.path}: {failure.strerror}, so the recording ends early")
