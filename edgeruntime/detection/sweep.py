"""Looking for new faces a slice of the frame at a time, so that no frame pays for a whole search."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.changes import Changes
from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Candidate, group_hits
from edgeruntime.detection.windows import plan_search
from edgeruntime.model.geometry import Box, same_face

SLICES = 12
_REFRESH_SWEEPS = 6


class Sweep:
    """One stream's search. It goes round and round the frame, at the pace that the caller sets."""

    def __init__(self, height: int, width: int, min_size: float) -> None:
        self._plans = plan_search(height, width, int(min_size), SLICES)
        self._hits: list[list[list[int]]] = [[] for _ in self._plans]  # each slice's latest: a face lies in several
        self._changes = [Changes(plan) for plan in self._plans]
        self._scanned = 0
        self._credit = 0.5  # half a slice, so that uneven timestamps still give one a frame
        self._offered: list[tuple[int, int, Box]] = []

    def advance(self, finder: Finder, gray: np.ndarray, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """Go on by a share of a round. Returns windows worth a fit, best first. `known` faces are not looked at."""
        slices = len(self._plans)
        self._credit += rounds * slices
        if self._credit < 1:
            return []
        due = math.floor(self._credit)
        self._credit -= due
        fresh = []
        for _ in range(min(due, slices)):
            sweep, index = divmod(self._scanned, slices)
            atlas = finder.atlas(gray, self._plans[index], known)
            # Now and then a slice is searched in full, for a face that crept in or was only just refused.
            in_full = (sweep + index) % _REFRESH_SWEEPS == 0 or due >= slices
            plan = self._changes[index].narrow(atlas, in_full)
            # While someone is tracked, the look is a quick one, which a hard face may slip past for a few rounds.
            quick = bool(known) and (sweep + index) % (2 * _REFRESH_SWEEPS) != 0
            self._hits[index] = [] if plan is None else finder.hits_in(atlas, plan, quick).tolist()
            self._scanned += 1
            fresh += self._hits[index]
        return self._new_candidates(fresh, finder.detector.min_score) if fresh else []

    def _new_candidates(self, fresh: list[list[int]], min_score: int) -> list[Candidate]:
        left, top = min(hit[0] for hit in fresh), min(hit[1] for hit in fresh)
        right, bottom = max(hit[0] + hit[2] for hit in fresh), max(hit[1] + hit[2] for hit in fresh)
        near = [
            hit
            for hits in self._hits
            for hit in hits
            if left < hit[0] + hit[2] // 2 < right and top < hit[1] + hit[2] // 2 < bottom
        ]
        if sum(hit[3] for hit in near) < min_score:
            return []
        self._offered = [entry for entry in self._offered if self._scanned - entry[0] < 0.9 * len(self._plans)]
        earlier, windows = list(self._offered), []
        for box, score in group_hits(np.array(near), min_score):
            # The same place is offered again within a round only when much more speaks for it.
            if not any(score < 2 * before and same_face(box, other) for _, before, other in earlier):
                self._offered.append((self._scanned, score, box))
                windows.append(Candidate(box, score))
        return windows
