"""A frame's result, and the interface of whatever takes it."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeruntime.face.face import FIELDS, Face
from edgeruntime.sources.base import contiguous
from edgeruntime.trouble import Trouble

GRACE_SECONDS = 0.5  # that a consumer gets to take the last reports when the daemon stops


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
    run: str | None = None  # differs between any two starts of the daemon
    has_frame: bool = True  # False if it only carries events that came without a frame
    source: str | None = None  # the video's path, when several are tracked

    def picture(self) -> np.ndarray:
        """For outputs that show pictures: (H, W, 3) BGR where the source has colour, and otherwise (H, W)."""
        assert self.gray is not None
        return contiguous(self.colour() if self.colour else self.gray)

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
        if self.run:
            found += f',"run":"{self.run}"' if self.has_frame else f',"run":"{self.run}","no_frame":true'
        if self.source:
            found += f',"source":{json.dumps(self.source)}'
        return f'{{"frame":{self.frame},"time":{round(self.time, 6)},{extras}{size},{found}}}'.encode()


class Sink:
    """An open output. If `send` can block, give the sink a `backlog`, so that it cannot hold up a live source."""

    name = ""
    backlog = 0  # above 0, it gets a thread of its own, for which this many reports can wait
    missed = 0  # reports that the consumer did not get

    @functools.cached_property
    def trouble(self) -> Trouble:
        """A sink reports a lasting fault here. It is logged once, and shows in /metrics."""
        return Trouble()

    def send(self, report: Report) -> None:
        raise NotImplementedError

    def idle(self) -> None:
        """Called now and then while there is no report to send."""

    def interrupt(self) -> None:
        """Wait at most GRACE_SECONDS more for the consumer. May be called from a signal handler."""

    def close(self) -> None:
        """Finish, and raise any failure not yet raised. On a live source, take GRACE_SECONDS at most."""
