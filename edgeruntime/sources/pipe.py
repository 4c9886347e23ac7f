"""A pipe, which may carry a camera or a recording: only the camera's frames are ever dropped."""

import collections
import contextlib
import io
import logging
import os
import select
import sys
import threading
import time
from typing import NamedTuple

from edgeruntime.sources.base import Capture, Frame
from edgeruntime.sources.live import READ_SECONDS, STALL_SECONDS
from edgeruntime.sources.pace import Pace
from edgeruntime.sources.sender import Sender
from edgeruntime.sources.yuv import YuvReader

log = logging.getLogger("fernmark")
# A live sender that began before us looks like a recording until its backlog has been read.
_MEMORY = 1 << 30 if sys.platform == "win32" else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
READ_AHEAD_BYTES = min(_MEMORY // 16, 256 << 20)
_READ_AHEAD_FRAMES = 10_000  # tiny frames cost more than their pixels
_PATIENCE_SECONDS = 0.1  # live frames often come in twos and threes, and the tracker may well catch up
_PIPE_BYTES = 1 << 20
_BUFFER_BYTES = 64  # too small to hide a frame from `select`
_LOOK_SECONDS = 0.002  # between looks at a sender that is at work
_SHORTEST_STEP_SECONDS = 1e-4


class _Queued(NamedTuple):
    frame: Frame
    arrived_at: float


class PipeSource:
    """Reads Y4M or raw YUV420 in a thread. `live` follows the sender's pace; with `every_frame` it stays False."""

    responsive = True

    def __init__(self, file: str | int, name: str, capture: Capture, every_frame: bool = False) -> None:
        self.dropped, self.trouble = 0, ""
        self._every_frame, self._heard_at = every_frame, time.monotonic()
        self._pace = Pace(self._heard_at)
        self._changed = threading.Condition()
        self._queue: collections.deque[_Queued] = collections.deque()
        self._ending: BaseException | None = None
        self._closing = self._states_rate = False
        self._previous: _Queued | None = None  # the last frame read, as it came
        self._time = 0.0  # and the time that it was given
        self._thread = threading.Thread(target=self._run, args=(file, name, capture), name="source", daemon=True)
        self._thread.start()

    @property
    def live(self) -> bool:
        return self._pace.live and not self._every_frame

    def read(self) -> Frame | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._ending or self._has_a_frame(), READ_SECONDS) and self._queue:
                return None
            self._drop_stale_frames()
            queued = self._queue.popleft() if self._queue else None
            self._changed.notify_all()
            if queued is None and self._ending:
                raise self._ending
        if queued and self.trouble:
            self.trouble = ""
            log.info("frames are arriving")
        elif not queued and not self.trouble and time.monotonic() - self._heard_at > STALL_SECONDS:
            self.trouble = f"the source has sent no frame for {STALL_SECONDS:.0f} s; waiting"
            log.warning("%s", self.trouble)
        return self._timed(queued) if queued else None

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(0.1)  # a stalled read is left behind

    def _has_a_frame(self) -> bool:
        """Frames from before we started wait for the verdict: if they are a camera's, they are stale and can go."""
        is_doubtful = self._previous is None and not self._every_frame and self._pace.verdict_is_near(time.monotonic())
        return bool(self._queue) and not is_doubtful

    def _timed(self, queued: _Queued) -> Frame:
        """A live sender that states no rate is timed by its frames' arrival."""
        previous, self._previous = self._previous, queued
        self._heard_at = time.monotonic()
        if self._states_rate or previous is None:
            self._time = queued.frame.time
        elif self.live:
            self._time += max(queued.arrived_at - previous.arrived_at, _SHORTEST_STEP_SECONDS)
        else:
            self._time += queued.frame.time - previous.frame.time
        return queued.frame._replace(time=self._time)

    def _drop_stale_frames(self) -> None:
        if self.live and self._queue and time.monotonic() - self._queue[0].arrived_at > _PATIENCE_SECONDS:
            while len(self._queue) > 1:
                self._queue.popleft()
                self.dropped += 1

    def _run(self, file: str | int, name: str, capture: Capture) -> None:
        ending: BaseException = StopIteration()
        try:
            stream: io.BufferedReader = io.BufferedReader(io.FileIO(file, closefd=file != 0), _BUFFER_BYTES)
            with stream:
                _widen(stream)
                self._relay(stream, YuvReader(stream, name, capture))
        except Exception as error:
            ending = error  # raised again in the reader's thread
        with self._changed:
            self._ending = ending
            self._changed.notify_all()

    def _relay(self, stream: io.BufferedReader, reader: YuvReader) -> None:
        self._states_rate = reader.stated_fps is not None
        sender = Sender(stream.fileno())
        while not self._closing:
            watched = None if self._every_frame or self._pace.settled else sender
            rested, began_at = _wait_for_data(stream, watched), time.monotonic()
            if (frame := reader.read()) is None:
                return
            self._pace.note(began_at, rested, reader.stated_fps)
            with self._changed:
                self._queue.append(
                    _Queued(frame if self._every_frame else frame._replace(unix_time=time.time()), began_at)
                )
                self._drop_stale_frames()
                self._changed.notify_all()
                while len(self._queue) >= self._room(frame) and not self._closing:
                    self._changed.wait(READ_SECONDS)
                    self._drop_stale_frames()

    def _room(self, frame: Frame) -> int:
        """How many frames like this one may wait."""
        if self._every_frame or self._pace.runs_ahead:
            return 2
        size = frame.gray.nbytes * (3 if frame.colour else 1)  # at most
        return min(max(READ_AHEAD_BYTES // size, 2), _READ_AHEAD_FRAMES)


def _wait_for_data(stream: io.BufferedReader, sender: Sender | None) -> float:
    """The seconds for which the pipe was empty while `sender` rested. Without one, the whole wait counts."""
    while sender and not _is_ready(stream, 0) and sender.is_working():
        _is_ready(stream, _LOOK_SECONDS)
    if _is_ready(stream, 0):
        return 0.0  # exactly: a busy machine's delays are ours, not the sender's
    began = time.monotonic()
    stream.peek(1)
    return time.monotonic() - began


def _is_ready(stream: io.BufferedReader, seconds: float) -> bool:
    return sys.platform != "win32" and bool(select.select([stream], [], [], seconds)[0])


def _widen(stream: io.BufferedReader) -> None:
    """With room for whole frames, a recording's sender stays ahead of us on a busy machine too."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # a socket, or the user's allowance is used up
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
