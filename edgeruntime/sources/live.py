"""Live sources: a thread reads them as fast as they come, keeps the newest frame, and reopens what is lost."""

import logging
import threading
import time
from collections.abc import Callable

from edgeruntime.secrets import scrubbed
from edgeruntime.sources.base import Frame, Frames, SourceLostError

log = logging.getLogger("fernmark")
READ_SECONDS = 0.1
RETRY_SECONDS = 1.0
STALL_SECONDS = 3.0
_WEDGED_SECONDS = 60.0


class LiveSource:
    """`open_frames` is called again after each SourceLostError. Frames without `unix_time` are a recording's."""

    def __init__(self, open_frames: Callable[[], Frames], may_wedge: bool = False) -> None:
        """`may_wedge` is for drivers, whose calls all have time limits: a long silence means that one has hung."""
        self.live, self.dropped = True, 0
        self._open_frames, self._may_wedge = open_frames, may_wedge
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._pending: Frame | None = None
        self._ending: BaseException | None = None
        self._began: float | None = None
        self._heard_at = time.monotonic()
        self.trouble = ""
        self._thread = threading.Thread(target=self._run, name="source", daemon=True)
        self._thread.start()

    @property
    def responsive(self) -> bool:
        return not self._may_wedge or time.monotonic() - self._heard_at < _WEDGED_SECONDS

    def read(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._pending or self._ending, READ_SECONDS)
            frame, self._pending = self._pending, None
            self._changed.notify_all()
            if frame is None and self._ending:
                raise self._ending
        if frame is None and not self.trouble and time.monotonic() - self._heard_at > STALL_SECONDS:
            self._complain(f"the source has sent no frame for {STALL_SECONDS:.0f} s; waiting")
        return frame

    def close(self) -> None:
        self._closing.set()
        with self._changed:
            self._changed.notify_all()
        self._thread.join(0.5 if self._may_wedge else 0.1)  # a stalled read is left behind

    def _run(self) -> None:
        ending: BaseException = StopIteration()
        try:
            while not self._closing.is_set() and not self._relay():
                self._closing.wait(RETRY_SECONDS)
        except Exception as error:
            ending = error  # raised again in the reader's thread
        with self._changed:
            self._ending = ending
            self._changed.notify_all()

    def _relay(self) -> bool:
        """Pass frames on. Returns whether the source has ended, as opposed to being lost."""
        frames = self._open_frames()
        try:
            for frame in frames:
                self._publish(frame)
                if self._closing.is_set():
                    break
        except SourceLostError as error:
            self._heard_at = time.monotonic()
            self._complain(scrubbed(f"{error}; retrying"))
            return False
        finally:
            frames.close()
        return True

    def _publish(self, frame: Frame) -> None:
        self._heard_at = time.monotonic()
        if self.trouble:
            self.trouble = ""
            log.info("frames are arriving")
        if self._began is None:
            self._began = frame.time
        with self._changed:
            self.live = frame.unix_time is not None
            while self._pending and not self.live and not self._closing.is_set():
                self._changed.wait(0.005)
                self._heard_at = time.monotonic()
            self.dropped += self._pending is not None and not self._closing.is_set()
            self._pending = frame._replace(time=frame.time - self._began)
            self._changed.notify_all()

    def _complain(self, trouble: str) -> None:
        if trouble != self.trouble:  # a camera may stay away for months
            self.trouble = trouble
            log.warning("%s", trouble)


def replayed(open_frames: Callable[[], Frames]) -> Frames:
    """A recording at its own pace and without end, as if it were a camera."""
    offset = time.monotonic()
    while True:
        last, step = 0.0, 1 / 30
        for frame in open_frames():
            offset = max(offset, time.monotonic() - frame.time - 1)  # after a pause, do not race to catch up
            time.sleep(max(offset + frame.time - time.monotonic(), 0))
            last, step = frame.time, frame.time - last or step
            yield frame._replace(time=offset + frame.time, unix_time=time.time())
        offset += last + step
