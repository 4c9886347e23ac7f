"""What one person's mouth does over time: yawns."""

import math

from edgeruntime.events import policy
from edgeruntime.events.event import Event, event


class MouthWatcher:
    def __init__(self, id: int) -> None:
        self._id = id
        self.due = -math.inf  # when it next needs an update: a yawn is slow, and measuring the mouth takes time
        self.interrupt()

    def interrupt(self) -> None:
        """Drop what is in progress."""
        self._open_since: float | None = None

    def update(self, time: float, mouth_open: float, events: list[Event]) -> None:
        self.due = time + policy.MOUTH_SECONDS
        if self._open_since is None:
            self._open_since = time if mouth_open > policy.YAWN_OPEN else None
        elif mouth_open < policy.YAWN_OVER:
            if time - self._open_since >= policy.YAWN_SECONDS:
                events.append(event("yawn", self._id, self._open_since, time - self._open_since))
            self._open_since = None
