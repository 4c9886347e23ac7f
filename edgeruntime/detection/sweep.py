"""Looking for new faces a slice of the frame at a time, so that no frame pays for a whole search."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.changes import Changes
from edgeruntime.detection.finder import NO_HITS, Finder
from edgeruntime.detection.grouping import Candidate, group_hits
from edgeruntime.detection.windows import plan_search
from edgeruntime.model.geometry import Box, same_face

SLICES = 12
_REFRESH_SWEEPS = 6


class Sweep:
    """One stream's search. It goes round and round the frame, at the pace that the caller sets."""

    def __init__(self, height: int, width: int, min_size: float) -> None:
        self._plans = plan_search(height, width, int(min_size), SLICES)
        self._hits = [NO_HITS] * len(self._plans)  # the latest of each slice, as a face's windows lie in several
        self._changes = [Changes(plan) for plan in self._plans]
        self._scanned = 0
        self._credit = 0.5  # half a slice, so that uneven timestamps still give one a frame
        self._offered: list[tuple[int, int, Box]] = []

    def advance(self, finder: Finder, gray: np.ndarray, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """Go on by a share of a round. Returns windows worth a fit, best first. `known` faces are not looked at."""
        slices = len(self._plans)
        self._credit += rounds * slices
        due = math.floor(self._credit)
        self._credit -= due
        fresh = False
        for _ in range(min(due, slices)):
            sweep, index = divmod(self._scanned, slices)
            atlas = finder.atlas(gray, self._plans[index], known)
            # Now and then a slice is searched in full, for a face that crept in or was only just refused.
            plan = self._changes[index].narrow(atlas, (sweep + index) % _REFRESH_SWEEPS == 0 or due >= slices)
            self._hits[index] = NO_HITS if plan is None else finder.hits_in(atlas, plan)
            self._scanned += 1
            fresh = fresh or len(self._hits[index]) > 0
        if not fresh:
            return []
        self._offered = [entry for entry in self._offered if self._scanned - entry[0] < 0.9 * slices]
        earlier, windows = list(self._offered), []
        for box, score in group_hits(np.concatenate(self._hits), finder.detector.min_score):
            # The same place is offered again within a round only when much more speaks for it.
            if not any(score < 2 * before and same_face(box, other) for _, before, other in earlier):
                self._offered.append((self._scanned, score, box))
                windows.append(Candidate(box, score))
        return windows
