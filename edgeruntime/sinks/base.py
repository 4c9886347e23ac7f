"""What every output has in common."""

import collections
import dataclasses
import functools
import json
import threading
from dataclasses import dataclass

import numpy as np

from edgeruntime.inference.face import Face


@dataclass(eq=False)
class Report:
    """One frame's result."""

    frame: int
    time: float
    width: int
    height: int
    faces: list[Face]
    unix_time: float | None = None
    image: str | None = None  # the photograph's path, for `detect`
    gray: np.ndarray | None = None

    @functools.cached_property
    def json(self) -> bytes:
        """One line, without its ending."""
        extras = "" if self.unix_time is None else f'"unix_time":{self.unix_time:.3f},'
        extras += "" if self.image is None else f'"image":{json.dumps(self.image)},'
        faces = ",".join([face.to_json() for face in self.faces])
        size = f'"width":{self.width},"height":{self.height}'
        return f'{{"frame":{self.frame},"time":{round(self.time, 6)},{extras}{size},"faces":[{faces}]}}'.encode()


class Sink:
    """An output. On a live source `send` must not wait: wrap one that might in `Background`."""

    name = ""
    shows_pictures = False
    missed = 0  # reports that the consumer did not get

    def send(self, report: Report) -> None:
        raise NotImplementedError

    def idle(self) -> None:
        """Called now and then while the source sends nothing."""

    def interrupt(self) -> None:
        """Stop waiting for the consumer. May be called from any thread, or from a signal handler."""

    def close(self) -> None:
        """Finish, within a fraction of a second."""


class Background(Sink):
    """Runs a sink in a thread of its own. When it falls behind, the oldest reports are missed."""

    def __init__(self, sink: Sink, backlog: int) -> None:
        self.name, self.shows_pictures, self._sink = sink.name, sink.shows_pictures, sink
        self._queue: collections.deque[Report] = collections.deque(maxlen=backlog)
        self._wake = threading.Event()
        self._overflow, self._closing = 0, False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=sink.name, daemon=True)
        self._thread.start()

    @property
    def missed(self) -> int:  # type: ignore[override]
        return self._overflow + self._sink.missed

    def send(self, report: Report) -> None:
        self.idle()
        self._overflow += len(self._queue) == self._queue.maxlen
        self._queue.append(report if self.shows_pictures else dataclasses.replace(report, gray=None))
        self._wake.set()

    def idle(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(0.4)
        self._queue.clear()
        self._sink.interrupt()
        self._thread.join(0.4)
        self._sink.close()

    def _run(self) -> None:
        try:
            while not self._closing or self._queue:
                self._wake.wait()
                if not self._closing:
                    self._wake.clear()
                while self._queue:
                    self._sink.send(self._queue.popleft())
        except Exception as error:
            self._failure = error  # raised again in the daemon's thread
