"""A video with the faces drawn on it."""

import contextlib
import itertools
import logging
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.api.drawing import draw
from edgeruntime.errors import FernmarkError, require
from edgeruntime.setting import flag, path, setting
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.output import Output
from edgeruntime.sinks.retention import MEGABYTES, Retention
from edgeruntime.sinks.run import Run
from edgeruntime.sinks.video_file import CONTAINERS, VideoFile, has_mark
from edgeruntime.sources.base import fitted

log = logging.getLogger("fernmark")


class RecordOutput(Output):
    shows_pictures = True
    record: Path = setting(None, path, "FILE", f"save a video with the faces drawn ({', '.join(CONTAINERS)})")
    record_max_mb: float | None = setting(None, MEGABYTES, "MB", "go on in a new video at this size, and keep three")

    def check(self) -> None:
        if self.record.suffix.lower() not in CONTAINERS:
            raise FernmarkError(f"--record must end in {', '.join(CONTAINERS)}")

    def files(self) -> dict[str, Path | int]:
        return {flag("record"): self.record}

    def open(self, run: Run) -> Iterator[Sink]:
        yield Recorder(self.record, run, self.record_max_mb)


class Recorder(Sink):
    """Each frame keeps its own time. No existing file is replaced: each video takes the next free name like `path`."""

    name, backlog = "record", 8

    def __init__(self, path: Path, run: Run, max_mb: float | None = None) -> None:
        self._cv2 = require("cv2", "video", "--record")
        self._path, self._run, self._retention = path, run, Retention(path, max_mb, run, self._oldest_video)
        self._names = (path.with_stem(f"{path.stem}-{copy}") if copy > 1 else path for copy in itertools.count(1))
        self._lock, self._closed = threading.Lock(), False
        self._size: tuple[int, int] | None = None  # the first frame's width and height, made even
        self._filled: list[Path] = []  # in this run, newest first
        self._video = self._create()
        if self._video.path != path:
            log.warning("%s exists, so this recording is %s", path, self._video.path)

    def send(self, report: Report) -> None:
        if not report.has_frame:
            return
        try:
            self._retention.make_room()
        except OSError as error:
            self.missed += 1
            self.trouble.report(f"{self._path}: {error.strerror}; frames are lost until that is mended")
            return
        self.trouble.clear(f"{self._path}: recording again")
        picture = self._fitted(draw(report.picture(), report.faces))
        with self._lock:
            if self._closed:
                return
            if (limit := self._retention.max_bytes()) and self._video.size >= limit:
                self._go_on_in_a_new_file()
            self._video.write(picture, report.time)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._video.close()

    def _create(self) -> VideoFile:
        while True:
            with contextlib.suppress(FileExistsError):
                return VideoFile(next(self._names), self._path if self._retention.may_rotate else None)

    def _go_on_in_a_new_file(self) -> None:
        self._video.close()
        with Retention.lock:
            older = [file for file in self._filled if has_mark(file, self._path)]
            self._filled = [self._video.path, *self._retention.kept(older)]
            self._video = self._create()
        log.info("the recording goes on in %s", self._video.path)

    def _oldest_video(self) -> Path | None:
        """Earlier runs' videos count too, or a service would fill the disk with them as it restarts."""
        pattern = re.compile(rf"{re.escape(self._path.stem)}(-[0-9]+)?{re.escape(self._path.suffix)}")
        videos = [file for file in self._path.parent.iterdir() if pattern.fullmatch(file.name)]
        videos = sorted(set(videos) - {self._video.path}, key=lambda file: file.lstat().st_mtime_ns)
        return next((file for file in videos if has_mark(file, self._path)), None)

    def _fitted(self, picture: np.ndarray) -> np.ndarray:
        """At the video's size, with black bars if its shape is another."""
        height, width = picture.shape[:2]
        even = max(width & ~1, 2), max(height & ~1, 2)
        self._size = self._size or even
        if even == self._size and min(width, height) > 1:
            return picture[: even[1], : even[0]]
        width, height = fitted(width, height, self._size)
        left, top = (self._size[0] - width) // 2, (self._size[1] - height) // 2
        canvas = np.zeros((self._size[1], self._size[0], 3), np.uint8)
        canvas[top : top + height, left : left + width] = self._cv2.resize(
            picture, (width, height), interpolation=self._cv2.INTER_AREA
        )
        return canvas
