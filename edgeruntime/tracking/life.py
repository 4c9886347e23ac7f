"""Telling a person from a picture, such as a photograph on the wall: nobody keeps perfectly still for long."""

import math

import numpy as np

from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.sweep import Sweep
from edgeruntime.fitting.engine import Engine
from edgeruntime.fitting.fit import Fit
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import PIXEL
from edgeruntime.tracking import policy
from edgeruntime.tracking.zones import hold_centre


class Life:
    """A face counts as living `until` a time, which each sign of life puts off."""

    __slots__ = ("_resting", "due", "until")

    def __init__(self, time: float, is_known_picture: bool = False) -> None:
        self.until = -math.inf if is_known_picture else time + policy.FIRST_LIFE_SECONDS
        self.due = time + policy.SETTLING_SECONDS  # when it next needs a `look`
        self._resting: Fit | None = None

    def look(self, fit: Fit, time: float, shape: slice) -> None:
        if self._resting is None:
            self._resting = fit
        elif _distance(self._resting, fit, shape) > policy.LIVING_MOVE:
            self._resting = fit
            self.note_sign(time)
        self.due = max(time + policy.LOOK_SECONDS, self.until + policy.SIGN_SECONDS - policy.MOST_LIFE_SECONDS)

    def note_sign(self, time: float) -> None:
        self.until = min(max(self.until, time) + policy.SIGN_SECONDS, time + policy.MOST_LIFE_SECONDS)


class Rivals:
    """The search for a person, while every place is taken and a picture has one.

    The faces that are there when it begins may be pictures too, so they count only once they have moved.
    """

    def __init__(self, engine: Engine, min_size: float, min_confidence: float) -> None:
        self._engine, self._limits = engine, (min_size, min_confidence)
        self.zones: tuple[Box, ...] = ()  # that are ignored, in pixels
        self._sweep: Sweep | None = None
        self._pictures: list[Fit] = []

    def stop(self) -> None:
        self._sweep = None

    def newcomer(self, image: np.ndarray, step: float, picture: Fit, shown: list[Fit]) -> Fit | None:
        """Someone to take the place of this one of the `shown` faces. `step` is the seconds since the last frame."""
        finder, known = self._engine.finder, [fit.box for fit in shown]
        if self._sweep is None:
            self._sweep = Sweep(len(image), image.shape[1], self._limits[0], self.zones)
            self._sweep.note_searched(finder, image, known)
            self._pictures = [picture, *self._faces(image, finder.search(image, self._limits[0], self.zones), known)]
            return None
        found = self._sweep.advance(finder, image, step / policy.SWEEP_SECONDS_IN_COMPANY, known)
        return next((fit for fit in self._faces(image, found, known) if not self.is_picture(fit)), None)

    def is_picture(self, fit: Fit) -> bool:
        return any(_distance(own, fit, self._engine.data.layout.shape) < policy.SAME_PICTURE for own in self._pictures)

    def _faces(self, image: np.ndarray, found: list[Candidate], known: list[Box]) -> list[Fit]:
        fits = (self._engine.verify(image, each, Boxes(known), *self._limits, policy.VIDEO_SHARE) for each in found)
        return [fit for fit in fits if fit and not hold_centre(self.zones, fit.box)]


def _distance(first: Fit, second: Fit, shape: slice) -> float:
    """Between the middles of their points, in face widths. Unlike single points, those hardly tremble."""
    across, down = (first.state[shape] - second.state[shape]).reshape(2, -1).sum(axis=1, dtype=np.int64).tolist()
    return math.hypot(across, down) / (shape.stop // 2 * first.place.size * PIXEL + 1)
