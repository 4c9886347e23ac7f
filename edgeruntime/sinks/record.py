"""A video with the faces drawn on it."""

import logging
import threading
from pathlib import Path
from typing import Any

from edgeruntime.drawing import draw_faces
from edgeruntime.errors import FernmarkError
from edgeruntime.model.scheme import Scheme
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sources.base import DEFAULT_FPS
from edgeruntime.sources.pictures import ffmpeg_name, opencv

log = logging.getLogger("fernmark")
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}


def check_ending(path: Path) -> None:
    ffmpeg_name(path)
    if path.suffix.lower() not in CODECS:
        raise FernmarkError(f"--record must end in {', '.join(CODECS)}")


class Recorder(Sink):
    """The video has one rate. Frames are repeated over gaps, so that it plays at the speed at which things happened."""

    name, shows_pictures = "record", True

    def __init__(self, path: Path, scheme: Scheme, fps: float | None) -> None:
        """Without `fps`, the first two frames give it."""
        check_ending(path)
        self._cv2, self._scheme, self._fps = opencv("--record"), scheme, fps
        self._path = _claim(path)
        self._lock, self._closed = threading.Lock(), False
        self._writer: Any = None
        self._first: Report | None = None
        self._due = 0.0  # the time of the video's next frame

    def send(self, report: Report) -> None:
        with self._lock:
            if self._first is None:
                self._first = report
            elif not self._closed:
                if self._writer is None:
                    self._begin(self._first, 1 / max(report.time - self._first.time, 1 / 240))
                self._write(report)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._first and self._writer is None:
                self._begin(self._first, DEFAULT_FPS)
            if self._writer is None:
                self._path.unlink(missing_ok=True)
            else:
                self._writer.release()

    def _begin(self, first: Report, measured_fps: float) -> None:
        cv2, fps = self._cv2, round(self._fps or max(measured_fps, 1), 2)
        self._step, self._size, self._due = 1 / fps, (max(first.width & ~1, 2), max(first.height & ~1, 2)), first.time
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        self._writer = cv2.VideoWriter(ffmpeg_name(self._path), cv2.CAP_FFMPEG, codec, fps, self._size)
        if not self._writer.isOpened():
            raise FernmarkError(f"{self._path}: OpenCV cannot write this kind of video")
        self._write(first)

    def _write(self, report: Report) -> None:
        assert report.gray is not None
        self._due = max(self._due, report.time - 1)  # a long outage is cut short
        picture = draw_faces(report.gray, report.faces, self._scheme)[
            : report.height & ~1 or 1, : report.width & ~1 or 1
        ]
        if picture.shape[1::-1] != self._size:
            picture = self._cv2.resize(picture, self._size)
        while self._due <= report.time + self._step / 2:
            self._writer.write(picture)
            self._due += self._step


def _claim(path: Path) -> Path:
    """Create `path` or, as no recording is ever replaced, the first free name like it."""
    target, copy = path, 1
    while True:
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            copy += 1
            target = path.with_stem(f"{path.stem}-{copy}")
        else:
            if copy > 1:
                log.warning("%s exists, so this recording is %s", path, target)
            return target
