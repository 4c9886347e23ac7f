"""What is remembered of one face between frames."""

import math
from dataclasses import dataclass

from edgeruntime.inference.face import Box
from edgeruntime.inference.geometry import Frame
from edgeruntime.tracking.smoothing import Smoother

_SMALL_STEP = 0.04  # of the face's size; the cascade copes with less, and guessing it would feed its noise back
_MOMENTUM, _LONGEST_GUESS_SECONDS = 0.6, 0.1


@dataclass(eq=False, slots=True)
class Track:
    id: int
    frame: Frame  # where the face lay when it was last believed
    seen_at: float
    smoother: Smoother
    box: Box = (0, 0, 0, 0)
    velocity: tuple[float, float] = (0.0, 0.0)  # Q16 pixels a second
    misses: int = 0  # frames since then
    unconfirmed: int = 0  # frames since the detector last saw it, for a model without a confidence

    def expected(self, time: float) -> Frame:
        (x, y, cos, sin), ahead = self.frame, min(time - self.seen_at, _LONGEST_GUESS_SECONDS)
        return Frame(x + int(self.velocity[0] * ahead), y + int(self.velocity[1] * ahead), cos, sin)

    def move_to(self, frame: Frame, box: Box, time: float) -> None:
        gap, across, down = time - self.seen_at, frame.x - self.frame.x, frame.y - self.frame.y
        self.velocity = (0.0, 0.0)
        if self.misses or gap <= 0:
            self.smoother.reset()
        elif math.hypot(across, down) > _SMALL_STEP * math.hypot(frame.cos, frame.sin):
            self.velocity = (_MOMENTUM * across / gap, _MOMENTUM * down / gap)
        self.frame, self.box, self.seen_at, self.misses = frame, box, time, 0

    def distance_to(self, frame: Frame) -> float:
        """In face widths, a change of size included."""
        sizes = math.hypot(frame.cos, frame.sin) + 1, math.hypot(self.frame.cos, self.frame.sin) + 1
        apart = math.hypot(frame.x - self.frame.x, frame.y - self.frame.y)
        return apart / max(sizes) + 2 * abs(math.log(sizes[0] / sizes[1]))
