"""A stream's timestamps: their steps, their gaps, and whether they can be seconds at all."""

import math
import time as real

from edgeruntime.tracking import policy


class Clock:
    def __init__(self, check_unit: bool) -> None:
        self.time = -math.inf
        self.step = math.inf  # seconds since the frame before
        self._check_unit = check_unit
        self._odd_steps, self._called_at = 0, 0.0

    def advance(self, time: float) -> bool:
        """Returns whether the stream broke off before this frame: time went back, or a long gap went unseen."""
        step = time - self.time
        if 0.0 <= step < policy.MEMORY_SECONDS:
            self.time, self.step, self._odd_steps = float(time), float(step), 0
            return False
        if not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, not {time}")
        if self._check_unit:
            self._check(step)
        has_broken_off = step < 0 or self.is_overdue(time)
        self.time, self.step = float(time), float(step) if step >= 0 else math.inf
        return has_broken_off

    def is_overdue(self, time: float) -> bool:
        """Whether the gap since the last frame is too long for any id to outlast it."""
        gap = time - self.time
        return gap >= policy.MEMORY_SECONDS and gap > min(policy.SLOW_FRAMES * self.step, policy.LONGEST_FRAME_SECONDS)

    def _check(self, step: float) -> None:
        before, self._called_at = self._called_at, real.monotonic()
        is_odd = max(policy.ODD_STEP_SECONDS, policy.ODD_STEP_FACTOR * (self._called_at - before)) <= step < math.inf
        self._odd_steps = self._odd_steps + 1 if is_odd else 0
        if self._odd_steps >= policy.ODD_STEPS:
            raise ValueError(
                f"time must be in seconds, but it grows by {step:g} a frame: divide milliseconds by 1000 and "
                "nanoseconds by 1e9 or, for a time-lapse, make the Tracker with check_times=False"
            )
