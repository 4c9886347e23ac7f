"""Sources that a thread reads as fast as their frames come."""

import abc
import contextlib
import threading
import time
from collections.abc import Callable

from edgeruntime.queues import BoundedQueue
from edgeruntime.secrets import scrubbed
from edgeruntime.sources.base import DEFAULT_FPS, Frame, Frames, SourceLostError
from edgeruntime.trouble import Trouble

READ_SECONDS = 0.1
RETRY_SECONDS = 1.0
STALL_SECONDS = 3.0
_HUNG_SECONDS = 60.0


class ThreadedSource(abc.ABC):
    """Runs `_produce` in a thread. What that raises comes out of `read`, after the last frame."""

    live: bool

    def __init__(self) -> None:
        self.dropped = 0
        self._queue: BoundedQueue[Frame] = BoundedQueue(1)
        self._closing = threading.Event()
        self._ending: Exception = StopIteration()
        self._trouble, self._heard_at = Trouble(), time.monotonic()
        self._thread = threading.Thread(target=self._run, name="source", daemon=True)
        self._thread.start()

    @property
    def trouble(self) -> str:
        return self._trouble.text

    @property
    def ready(self) -> bool:
        return len(self._queue) > 0 or self._queue.is_closed

    def read(self) -> Frame | None:
        if frame := self._queue.get(READ_SECONDS):
            self._heard_at = time.monotonic()
        elif self._queue.is_closed and not self._queue:
            raise self._ending
        elif not self.trouble and time.monotonic() - self._heard_at > STALL_SECONDS:
            self._trouble.report(f"the source has sent no frame for {STALL_SECONDS:.0f} s; waiting")
        return frame

    def close(self) -> None:
        self._closing.set()
        self._queue.close()
        self._thread.join(0.5)  # a stalled read is left behind

    @abc.abstractmethod
    def _produce(self) -> None:
        """Call `_put` with each frame, until the source ends or the queue is closed."""

    def _put(self, frame: Frame) -> None:
        self._heard_at = time.monotonic()
        self._trouble.clear("frames are arriving")
        if self._queue.put(frame, lambda: self.live) and not self._queue.is_closed:
            self.dropped += 1

    def _run(self) -> None:
        try:
            self._produce()
        except Exception as error:
            self._ending = error
        self._queue.close()


class LiveSource(ThreadedSource):
    """Keeps the newest frame, and calls `open_frames` again after each SourceLostError.

    Frames without `unix_time` are a recording's, and are never dropped.
    """

    def __init__(self, open_frames: Callable[[], Frames], may_hang: bool = True) -> None:
        """`may_hang` is for drivers, whose calls all have time limits: a long silence means that one has hung."""
        self.live, self._open_frames, self._may_hang = True, open_frames, may_hang
        super().__init__()

    @property
    def responsive(self) -> bool:
        return not self._may_hang or time.monotonic() - self._heard_at < _HUNG_SECONDS

    def _produce(self) -> None:
        began = None
        while not self._queue.is_closed:
            try:
                with contextlib.closing(self._open_frames()) as frames:
                    for frame in frames:
                        began = frame.time if began is None else began
                        self.live = frame.unix_time is not None
                        self._put(frame._replace(time=frame.time - began))
                        if self._queue.is_closed:
                            break
                return
            except SourceLostError as error:
                self._heard_at = time.monotonic()
                self._trouble.report(scrubbed(f"{error}; retrying"))
            self._closing.wait(RETRY_SECONDS)


def replayed(open_frames: Callable[[], Frames]) -> Frames:
    """A recording at its own pace and without end, as if it were a camera."""
    offset = time.monotonic()
    while True:
        last, step = 0.0, 1 / DEFAULT_FPS
        for frame in open_frames():
            offset = max(offset, time.monotonic() - frame.time - 1)  # after a pause, do not race to catch up
            time.sleep(max(offset + frame.time - time.monotonic(), 0))
            last, step = frame.time, frame.time - last or step
            yield frame._replace(time=offset + frame.time, unix_time=time.time())
        offset += last + step
