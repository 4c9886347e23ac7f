"""A video with the faces drawn on it."""

import collections
import contextlib
import itertools
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeruntime.drawing import draw_faces
from edgeruntime.errors import FernmarkError
from edgeruntime.model.scheme import Scheme
from edgeruntime.sinks.base import KEPT_FILES, Report, Sink
from edgeruntime.sinks.video_file import CONTAINERS, VideoFile
from edgeruntime.sources.pictures import opencv

log = logging.getLogger("fernmark")


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in CONTAINERS:
        raise FernmarkError(f"--record must end in {', '.join(CONTAINERS)}")


class Recorder(Sink):
    """Each frame keeps its own time. No existing file is replaced: the video takes the first free name like `path`.

    At `max_bytes()` it goes on in a new file, and keeps KEPT_FILES of those that it has filled.
    """

    name, shows_pictures = "record", True

    def __init__(self, path: Path, scheme: Scheme, max_bytes: Callable[[], int | None] = lambda: None) -> None:
        check_ending(path)
        self._cv2, self._scheme, self._max_bytes = opencv("--record"), scheme, max_bytes
        self._names = (path.with_stem(f"{path.stem}-{copy}") if copy > 1 else path for copy in itertools.count(1))
        self._lock, self._closed = threading.Lock(), False
        self._size: tuple[int, int] | None = None  # the first frame's width and height, made even
        self._filled: collections.deque[tuple[Path, tuple[int, ...] | None]] = collections.deque()
        self._video = self._create()
        if self._video.path != path:
            log.warning("%s exists, so this recording is %s", path, self._video.path)

    def send(self, report: Report) -> None:
        picture = self._fitted(draw_faces(report.picture(), report.faces, self._scheme))
        with self._lock:
            if self._closed:
                return
            if (limit := self._max_bytes()) is not None and self._video.size >= limit:
                self._go_on_in_a_new_file()
            self._video.write(picture, report.time)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._video.close()

    def _create(self) -> VideoFile:
        while True:
            with contextlib.suppress(FileExistsError):
                return VideoFile(next(self._names))

    def _go_on_in_a_new_file(self) -> None:
        self._video.close()
        self._filled.append((self._video.path, _fingerprint(self._video.path)))
        if len(self._filled) > KEPT_FILES:
            oldest, as_written = self._filled.popleft()
            if _fingerprint(oldest) == as_written:  # or the user has put something else there
                oldest.unlink(missing_ok=True)
        self._video = self._create()
        log.info("the recording goes on in %s; its newest %d files are kept", self._video.path, KEPT_FILES + 1)

    def _fitted(self, picture: np.ndarray) -> np.ndarray:
        """At the video's size, with black bars if its shape is another."""
        height, width = picture.shape[:2]
        even = max(width & ~1, 2), max(height & ~1, 2)
        self._size = self._size or even
        if even == self._size and min(width, height) > 1:
            return picture[: even[1], : even[0]]
        scale = min(self._size[0] / width, self._size[1] / height)
        width, height = max(round(width * scale), 1), max(round(height * scale), 1)
        left, top = (self._size[0] - width) // 2, (self._size[1] - height) // 2
        canvas = np.zeros((self._size[1], self._size[0], 3), np.uint8)
        canvas[top : top + height, left : left + width] = self._cv2.resize(
            picture, (width, height), interpolation=self._cv2.INTER_AREA
        )
        return canvas


def _fingerprint(path: Path) -> tuple[int, ...] | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
