"""What one person's head is doing, as far as it bears on what their eyes seem to do."""

import math

from edgeruntime.events import policy
from edgeruntime.face.face import Face, unfiltered_smile


class Head:
    def __init__(self) -> None:
        self.shows_left = self.shows_right = True  # the eyes on those sides of the picture
        self._face: Face | None = None
        self._smile: float | None = None  # that face's, once it has been asked for
        self._pitch = self._usual_pitch = math.nan

    def look(self, face: Face, step: float, height: float, yaw: float, pitch: float) -> None:
        """`step` is the seconds since the last look."""
        change = (pitch - self._usual_pitch) * step / (step + policy.PITCH_SECONDS)
        self._face, self._smile, self._pitch = face, None, pitch
        self._usual_pitch = pitch if math.isnan(change) else self._usual_pitch + change
        self.shows_left = height >= policy.LEAST_HEIGHT and -policy.FAR_EYE_YAW < yaw < policy.NEAR_EYE_YAW
        self.shows_right = height >= policy.LEAST_HEIGHT and -policy.NEAR_EYE_YAW < yaw < policy.FAR_EYE_YAW

    def lowers_the_lids(self) -> bool:
        """Whether they look down or laugh."""
        assert self._face is not None
        if self._smile is None:
            self._smile = unfiltered_smile(self._face)
        return self._smile > policy.LAUGHING or self._pitch < self._usual_pitch - policy.BOWED
