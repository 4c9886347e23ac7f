"""What is remembered of one face between frames."""

import math
from dataclasses import dataclass

import numpy as np

from edgeruntime.inference.fit import Fit
from edgeruntime.model.geometry import Similarity
from edgeruntime.tracking import policy
from edgeruntime.tracking.events import Doings
from edgeruntime.tracking.looks import look_at, unlikeness


@dataclass(eq=False, slots=True)
class Track:
    id: int
    fit: Fit  # the last one that was believed
    seen_at: float
    arrived_at: float
    doings: Doings | None = None  # once it has an id
    centre: complex = 0j  # Q16 pixels: of its place
    momentum: complex = 0j  # Q16 pixels a second: what carries over from its last step
    course: complex = 0j  # likewise: its steady motion
    misses: int = 0  # frames since it was seen
    hidden_at: float = -math.inf  # when another face last stood before it
    look: np.ndarray | None = None  # from when it last had company, but nobody close
    looked_at: float = -math.inf
    unconfirmed: int = 0  # frames since the detector last saw it, for a model without a confidence

    def shift(self, time: float) -> complex:
        """Q16 pixels: how far it is expected to have moved."""
        return self.momentum * min(time - self.seen_at, policy.LONGEST_GUESS_SECONDS)

    def on_course(self, time: float) -> Similarity:
        """Where it would be had it moved on steadily."""
        return self.fit.place.moved(self.course * min(time - self.seen_at, policy.MEMORY_SECONDS))

    def move_to(self, fit: Fit, centre: complex, size: float, time: float) -> None:
        """`centre` and `size` are those of the fit's place, Q16."""
        gap, self.momentum = time - self.seen_at, 0j
        if gap > 0.0 and not self.misses:
            step = centre - self.centre
            self.course += (step - self.course * gap) / (gap + policy.COURSE_SECONDS)
            if abs(step) > policy.SMALL_STEP * size:
                self.momentum = policy.MOMENTUM * step / gap
        self.fit, self.centre, self.seen_at = fit, centre, time
        self.misses = 0

    def surprise(self, gray: np.ndarray, fit: Fit, time: float) -> float:
        """How poor a claim it has to a fit, in face widths."""
        unsure = 0 if fit.confidence is None else 1 - fit.confidence
        unlike = 0 if self.look is None else unlikeness(self.look, look_at(gray, fit.place))
        apart = distance(self.on_course(time), fit.place)
        return apart + policy.CONFIDENCE_WEIGHT * unsure + policy.LOOK_WEIGHT * unlike

    def distance_to(self, place: Similarity, time: float) -> float:
        """From a lost face, which may have stopped or gone on."""
        return min(distance(self.fit.place, place), distance(self.on_course(time), place))

    def is_remembered(self, time: float) -> bool:
        return time - max(self.seen_at, self.hidden_at) < policy.MEMORY_SECONDS


def distance(first: Similarity, second: Similarity) -> float:
    """In face widths, a change of size included."""
    sizes = math.hypot(first.cos, first.sin) + 1, math.hypot(second.cos, second.sin) + 1
    return math.hypot(first.x - second.x, first.y - second.y) / max(sizes) + 2 * abs(math.log(sizes[0] / sizes[1]))
