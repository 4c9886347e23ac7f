"""For consumers that know only one face."""

import math

from edgeruntime.face.face import Face
from edgeruntime.sinks.base import Report

HOLD_SECONDS = 1.0


class OneFace:
    """Stays with one person. Only when they have been gone for HOLD_SECONDS does the largest face take over."""

    def __init__(self) -> None:
        self._id: int | None = None
        self._seen_at = -math.inf

    def choose(self, report: Report) -> Face | None:
        chosen = next((face for face in report.faces if face.id == self._id), None)
        if chosen is None and report.time - self._seen_at > HOLD_SECONDS:
            chosen = max(report.faces, key=lambda face: face.box[2] - face.box[0], default=None)
        if chosen is not None:
            self._id, self._seen_at = chosen.id, report.time
        return chosen
