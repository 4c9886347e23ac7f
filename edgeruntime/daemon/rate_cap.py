"""Choosing the frames to track under --max-fps."""

import math


class RateCap:
    """Goes by the frames' own times, so a recording gives the same frames however fast it is read."""

    def __init__(self, max_fps: float | None) -> None:
        self._period = 1 / max_fps if max_fps else 0.0
        self._slack = min(1e-3, self._period / 10)  # containers round times to milliseconds
        self._due = self._previous = -math.inf

    def admits(self, time: float) -> bool:
        restarted, self._previous = time < self._previous, time
        if time < self._due - self._slack and not restarted:
            return False
        # Count from when the frame was due, to reach a rate that does not divide the source's. Not after a gap.
        is_on_time = not restarted and time - self._due < self._period
        self._due = (self._due if is_on_time else time) + self._period
        return True
