"""Looking for new faces a slice of the frame at a time, so that no frame pays for a whole search.

Only where the picture has changed can a new face have appeared. While someone is tracked, a round looks at every other
window, like one colour of a chessboard, and the next round at the rest. Many windows pass on a face, so that misses
far fewer faces than higher floors that save as much.
"""

import math
from collections.abc import Sequence
from operator import add

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Candidate, group_listed_hits
from edgeruntime.detection.slices import slices_of
from edgeruntime.kernels.atlas import glance_at
from edgeruntime.model.geometry import Box, overlap

_REFRESH_SWEEPS = 7  # odd, so that the colours take turns at it
_RESTLESS_SHARE = 0.5  # of a slice's windows, changed in two rounds running: the camera moves
_SAME_PLACE = 0.6  # intersection over union. A refused eye or chin must not stand for the whole face round it.
_BELONGS = 0.3  # likewise, of a hit with the candidate that it is part of
_HALF_LOOK_MARGIN = 1.5  # times the detector's `min_score`: hits that count double reach it by chance more often


class Sweep:
    """One stream's search. It goes round and round the frame, at the pace that the caller sets."""

    def __init__(self, height: int, width: int, min_size: float) -> None:
        self._slices = slices_of(height, width, int(min_size))
        self._hits: list[list[list[int]]] = [[] for _ in self._slices]  # each slice's latest: a face lies in several
        self._glances: dict[int, np.ndarray] = {}  # at each slice, when it was last searched
        self._changed_shares = [0.0] * len(self._slices)
        self._scanned = 0
        self._credit = 0.5  # half a slice, so that uneven timestamps still give one a frame
        self._offered: list[tuple[int, int, Box]] = []

    def note_searched(self, finder: Finder, gray: np.ndarray, known: Sequence[Box]) -> None:
        """This frame has been searched in full, so the first round too need only look at what changes."""
        for index, ((plan, _), _) in enumerate(self._slices):
            self._glances[index] = glance_at(finder.atlas(gray, plan, known).reshape(plan.atlas_shape))

    def advance(self, finder: Finder, gray: np.ndarray, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """Go on by a share of a round. Returns windows worth a fit, best first. `known` faces are not looked at."""
        slices = len(self._slices)
        self._credit += rounds * slices
        if self._credit < 1:
            return []
        due = math.floor(self._credit)
        self._credit -= due
        fresh = []
        for _ in range(min(due, slices)):
            fresh += self._scan_next(finder, gray, known, in_one_go=due >= slices)
        if not fresh:
            return []
        return self._new_candidates(fresh, round(finder.detector.min_score * (_HALF_LOOK_MARGIN if known else 1)))

    def _scan_next(self, finder: Finder, gray: np.ndarray, known: Sequence[Box], in_one_go: bool) -> list[list[int]]:
        """The hits of the slice whose turn it is."""
        sweep, index = divmod(self._scanned, len(self._slices))
        self._scanned += 1
        plan, homes = self._slices[index].halves[sweep % 2] if known else self._slices[index].whole
        atlas, quick = finder.atlas(gray, plan, known), False
        # Now and then all of it is searched, for a face that crept in or was only just refused.
        if in_one_go or (sweep + index) % _REFRESH_SWEEPS == 0 or index not in self._glances:
            self._glances[index] = glance_at(atlas.reshape(plan.atlas_shape))
        else:
            changed = finder.changed_windows(atlas.reshape(plan.atlas_shape), self._glances[index], homes)
            plan, share = plan.select(changed), len(changed) / max(len(homes), 1)
            # A hard face may slip past a quick look, but where all keeps changing each round is a new chance.
            quick = bool(known) and min(share, self._changed_shares[index]) > _RESTLESS_SHARE
            self._changed_shares[index] = share
        hits = self._hits[index] = finder.few_hits_in(atlas, plan, quick) if len(plan.origins) else []
        if known:
            for hit in hits:
                hit[3] *= 2  # it stands for a window of the other colour too
        return hits

    def _new_candidates(self, fresh: list[list[int]], min_score: int) -> list[Candidate]:
        lefts, tops, sides, _ = zip(*fresh, strict=True)
        left, top, right, bottom = min(lefts), min(tops), max(map(add, lefts, sides)), max(map(add, tops, sides))
        near = [
            [x, y, side, score]
            for hits in self._hits
            for x, y, side, score in hits
            if left < x + side // 2 < right and top < y + side // 2 < bottom
        ]
        if sum([hit[3] for hit in near]) < min_score:
            return []
        self._offered = [entry for entry in self._offered if self._scanned - entry[0] < 0.9 * len(self._slices)]
        earlier, windows = list(self._offered), []
        for candidate in group_listed_hits(near, min_score):
            box, score = candidate
            # Hits from a round ago may lie beside the face by now, and once offered they would keep new ones out.
            if not any(overlap(box, (x, y, x + side, y + side)) > _BELONGS for x, y, side, _ in fresh):
                continue
            # The same place is offered again within a round only when much more speaks for it.
            if not any(score < 2 * before and overlap(box, other) > _SAME_PLACE for _, before, other in earlier):
                self._offered.append((self._scanned, score, box))
                windows.append(candidate)
        return windows
