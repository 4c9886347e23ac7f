"""Looking for new faces a slice of the frame at a time, so that no frame pays for a whole search."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.inference.face import Box, same_face
from edgeruntime.inference.finder import NO_HITS, Candidate, group_hits
from edgeruntime.inference.model import Model
from edgeruntime.inference.windows import plan_search
from edgeruntime.tracking.changes import Changes

SLICES = 12
SWEEP_SECONDS = 0.4  # one slice a frame at 30 fps
_REFRESH_SWEEPS = 6


class Sweep:
    """Paced by timestamps: any frame rate covers the frame once in SWEEP_SECONDS."""

    def __init__(self, model: Model, height: int, width: int, min_size: float, time: float) -> None:
        self._model = model
        self._plans = plan_search(height, width, int(min_size), SLICES)
        self._hits = [NO_HITS] * len(self._plans)  # the latest of each slice, as a face's windows lie in several
        self._changes = [Changes(plan) for plan in self._plans]
        self._scanned = 0
        self._time, self._credit = time, 0.5  # half a slice, so that uneven timestamps still give one a frame
        self._offered: list[tuple[float, int, Box]] = []

    def advance(self, gray: np.ndarray, time: float, known: Sequence[Box]) -> list[Candidate]:
        """Scan the slices that are due. Returns windows worth a fit, best first. `known` faces are not looked at."""
        self._credit += (time - self._time) * len(self._plans) / SWEEP_SECONDS
        self._time = time
        due = math.floor(self._credit)
        self._credit -= due
        finder, fresh = self._model.finder, False
        for _ in range(min(due, len(self._plans))):
            sweep, index = divmod(self._scanned, len(self._plans))
            atlas = finder.atlas(gray, self._plans[index], known)
            # Now and then a slice is searched in full, for a face that crept in or was only just refused.
            plan = self._changes[index].narrow(atlas, (sweep + index) % _REFRESH_SWEEPS == 0 or due >= len(self._plans))
            self._hits[index] = NO_HITS if plan is None else finder.hits_in(atlas, plan)
            self._scanned += 1
            fresh = fresh or len(self._hits[index]) > 0
        if not fresh:
            return []
        self._offered = [entry for entry in self._offered if time - entry[0] < 0.9 * SWEEP_SECONDS]
        windows = []
        for box, score in group_hits(np.concatenate(self._hits), finder.detector.min_score):
            # The same place is offered again within a sweep only when much more speaks for it.
            if not any(score < 2 * before and same_face(box, other) for _, before, other in self._offered):
                self._offered.append((time, score, box))
                windows.append(Candidate(box, score))
        return windows
