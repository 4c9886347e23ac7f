"""A pipe, which may carry a camera or a recording: only the camera's frames are ever dropped."""

import contextlib
import io
import os
import sys
import time

from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame
from edgeruntime.sources.live import ThreadedSource
from edgeruntime.sources.liveness import Liveness, Sender
from edgeruntime.sources.yuv import YuvReader, name_of, open_yuv

# A live sender that began before us looks like a recording until its backlog has been read.
_MEMORY = 1 << 30 if sys.platform == "win32" else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
_READ_AHEAD_BYTES = min(_MEMORY // 16, 256 << 20)
_READ_AHEAD_FRAMES = 10_000  # tiny frames cost more than their pixels
_STALE_SECONDS = 0.1  # live frames often come in twos and threes, and the tracker may well catch up
_PIPE_BYTES = 1 << 20
_SHORTEST_STEP_SECONDS = 1e-4


class PipeSource(ThreadedSource):
    """Y4M or raw YUV420. `live` follows the sender's behaviour; with `every_frame` it stays False."""

    live, responsive = False, True

    def __init__(self, file: str | int, capture: Capture, every_frame: bool = False) -> None:
        self._file, self._capture, self._every_frame = file, capture, every_frame
        self._liveness = Liveness(time.monotonic())
        self._has_begun = False  # whether a frame has been read
        super().__init__()

    def read(self) -> Frame | None:
        # Frames from before we started wait for the verdict: if they are a camera's, they are stale and can go.
        if not self._has_begun and not self._every_frame and self._liveness.verdict_is_near(time.monotonic()):
            time.sleep(0.01)
            return None
        frame = super().read()
        if frame and frame.unix_time and self.live and time.time() - frame.unix_time > _STALE_SECONDS:
            while newer := self._queue.get(0):
                frame = newer
                self.dropped += 1
        self._has_begun |= frame is not None
        return frame

    def _produce(self) -> None:
        with open_yuv(self._file) as pipe:
            _widen(pipe)
            reader, sender = YuvReader(pipe, name_of(self._file), self._capture), Sender(pipe)
            seconds, previous_at = 0.0, None
            while not self._queue.is_closed:
                rested = sender.wait_for_data(watch=not (self._every_frame or self._liveness.settled))
                arrived_at = time.monotonic()
                if (frame := reader.read()) is None:
                    return
                self._liveness.note(arrived_at, rested, reader.stated_fps)
                self.live = self._liveness.live and not self._every_frame
                if reader.stated_fps or previous_at is None:
                    seconds = frame.time
                else:  # a live sender that states no rate is timed by its frames' arrival
                    seconds += max(arrived_at - previous_at, _SHORTEST_STEP_SECONDS) if self.live else 1 / DEFAULT_FPS
                previous_at, self._queue.size = arrived_at, self._room(frame)
                self._put(frame._replace(time=seconds, unix_time=None if self._every_frame else time.time()))

    def _room(self, frame: Frame) -> int:
        """How many frames like this one may wait."""
        if self._every_frame or self._liveness.runs_ahead:
            return 2
        size = frame.gray.nbytes * (3 if frame.colour else 1)  # at most
        return min(max(_READ_AHEAD_BYTES // size, 2), _READ_AHEAD_FRAMES)


def _widen(pipe: io.BufferedReader) -> None:
    """With room for whole frames, a recording's sender stays ahead of us on a busy machine too."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # a socket, or the user's allowance is used up
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
