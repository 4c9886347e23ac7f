"""What every output has in common."""

import collections
import dataclasses
import functools
import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeruntime.inference.face import FIELDS, Face

KEPT_FILES = 2  # of an output with a cap on its size, besides the current one
_POLL_SECONDS, _GRACE_SECONDS = 0.02, 0.4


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
    events: Sequence[dict[str, Any]] = ()  # as `Tracker.events` has them
    colour: Callable[[], np.ndarray] | None = None  # makes `gray`'s BGR twin, on any thread

    def picture(self) -> np.ndarray:
        """For outputs that show pictures: (H, W, 3) BGR where the source has colour, and otherwise (H, W)."""
        assert self.gray is not None
        return self.colour() if self.colour else self.gray

    @functools.cached_property
    def json(self) -> bytes:
        """With every field, made once for all the outputs that send it."""
        return self.to_json(FIELDS)

    def to_json(self, fields: Sequence[str]) -> bytes:
        """One line, without its ending."""
        extras = "" if self.unix_time is None else f'"unix_time":{self.unix_time:.3f},'
        extras += "" if self.image is None else f'"image":{json.dumps(self.image)},'
        faces = ",".join([face.to_json(fields) for face in self.faces])
        size = f'"width":{self.width},"height":{self.height}'
        found = f'"faces":[{faces}]'
        if self.image is None:  # nothing happens in a photograph
            found += f',"events":{json.dumps(self.events, separators=(",", ":")) if self.events else "[]"}'
        return f'{{"frame":{self.frame},"time":{round(self.time, 6)},{extras}{size},{found}}}'.encode()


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
        """Finish, and raise any failure not yet raised. On a live source, take a fraction of a second at most."""


class Background(Sink):
    """Runs a sink in a thread of its own.

    When it falls behind while `live()`, the oldest reports are missed. Otherwise it is waited for.
    """

    def __init__(self, sink: Sink, backlog: int, live: Callable[[], bool] = lambda: True) -> None:
        self.name, self.shows_pictures, self._sink = sink.name, sink.shows_pictures, sink
        self._backlog, self._live = backlog, live
        self._queue: collections.deque[Report] = collections.deque()
        self._changed = threading.Condition()
        self._discarded = 0
        self._closing = self._interrupted = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=sink.name, daemon=True)
        self._thread.start()

    @property
    def missed(self) -> int:  # type: ignore[override]
        return self._discarded + self._sink.missed

    def send(self, report: Report) -> None:
        with self._changed:
            while len(self._queue) >= self._backlog and self._is_waited_for():
                self._changed.wait(_POLL_SECONDS)
            self.idle()
            if len(self._queue) >= self._backlog and self._live():
                self._queue.popleft()
                self._discarded += 1
            self._queue.append(report if self.shows_pictures else dataclasses.replace(report, gray=None, colour=None))
            self._changed.notify_all()

    def idle(self) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        while self._is_waited_for():
            self._thread.join(_POLL_SECONDS)
        self._thread.join(_GRACE_SECONDS)
        with self._changed:
            self._discarded += len(self._queue)
            self._queue.clear()
        self._sink.interrupt()
        self._thread.join(_GRACE_SECONDS)
        try:
            self._sink.close()
        finally:
            self._discarded += self._thread.is_alive()  # it is stuck on one more
            self.idle()

    def _is_waited_for(self) -> bool:
        return self._thread.is_alive() and not self._interrupted and not self._live()

    def _run(self) -> None:
        try:
            while report := self._next_report():
                self._sink.send(report)
        except Exception as error:
            self._failure = error  # raised again in the daemon's thread

    def _next_report(self) -> Report | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            self._changed.notify_all()
            return self._queue.popleft() if self._queue else None
