"""Looking for new faces a slice of the frame at a time, so that no frame pays for a whole search.

Only where the picture has changed can a new face have appeared. A round looks at every other window, like one colour
of a chessboard, and the next round at the rest. Many windows pass on a face, so that misses far fewer faces than
higher floors that save as much.
"""

import math
from collections.abc import Sequence
from operator import add

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Candidate, group_hits
from edgeruntime.detection.slices import Slice, slices_of
from edgeruntime.kernels.shared.atlas import thumbnail_of
from edgeruntime.model.geometry import Box, overlap
from edgeruntime.model.scales import MAX_SIDE

_SMALL, _SMALL_PACE = 48, 0.1  # pixels; and rounds for faces below that, to one for the others
_SLICES, _SMALL_SLICES = 12, 60  # of about equal work
_REFRESH_SWEEPS = 7  # odd, so that the colours take turns at it
_SAME_PLACE = 0.6  # intersection over union. A refused eye or chin must not block the face round it.


class Sweep:
    """One stream's search. It goes round and round the frame, at the pace that the caller sets.

    Small faces have three quarters of the windows, and are far from the camera, so their round is a slower one.
    """

    def __init__(self, height: int, width: int, min_size: float, zones: tuple[Box, ...] = ()) -> None:
        large = slices_of(height, width, max(int(min_size), _SMALL), 2 * MAX_SIDE, _SLICES, zones)
        small = slices_of(height, width, int(min_size), _SMALL, _SMALL_SLICES, zones)
        self._rounds = [(_Round(slices), pace) for slices, pace in ((large, 1.0), (small, _SMALL_PACE)) if slices]

    def note_searched(self, finder: Finder, image: np.ndarray, known: Sequence[Box]) -> None:
        """This frame has been searched in full, so the first round too need only look at what changes."""
        for own, _ in self._rounds:
            own.note_searched(finder, image, known)

    def advance(self, finder: Finder, image: np.ndarray, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """Go on by a share of a round. Returns windows worth a look. `known` faces are not looked at."""
        found = []
        for own, pace in self._rounds:
            found += own.advance(finder, image, rounds * pace, known)
        return found


class _Round:
    """The search for one range of sizes."""

    def __init__(self, slices: tuple[Slice, ...]) -> None:
        self._slices = slices
        self._hits: list[list[list[int]]] = [[] for _ in self._slices]  # each slice's latest: a face lies in several
        self._thumbnails: dict[int, np.ndarray] = {}  # of each slice, when it was last searched
        self._scanned = 0
        self._credit = 0.5  # half a slice, so that uneven timestamps still give one a frame
        self._offered: list[tuple[int, int, Box]] = []

    def note_searched(self, finder: Finder, image: np.ndarray, known: Sequence[Box]) -> None:
        for index, (plan, _) in enumerate(self._slices):
            self._thumbnails[index] = thumbnail_of(finder.atlas(image, plan, known))

    def advance(self, finder: Finder, image: np.ndarray, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        slices = len(self._slices)
        self._credit += rounds * slices
        if self._credit < 1:
            return []
        due = math.floor(self._credit)
        self._credit -= due
        fresh = []
        for _ in range(min(due, slices)):
            fresh += self._scan_next(finder, image, known, in_one_go=due >= slices)
        return self._new_candidates(fresh, finder.detector.min_score) if fresh else []

    def _scan_next(self, finder: Finder, image: np.ndarray, known: Sequence[Box], in_one_go: bool) -> list[list[int]]:
        """The hits of the slice whose turn it is. A round made `in_one_go`, on a slow stream, takes both colours."""
        sweep, index = divmod(self._scanned, len(self._slices))
        self._scanned += 1
        plan, homes = self._slices[index].halves[sweep % 2]
        plan = self._slices[index].whole if in_one_go else plan
        if not len(plan.origins):  # all of it is ignored
            return []
        atlas, quick = finder.atlas(image, plan, known), False
        # Now and then all of it is searched, for a face that crept in or was only just refused.
        if in_one_go or (sweep + index) % _REFRESH_SWEEPS == 0 or index not in self._thumbnails:
            self._thumbnails[index] = thumbnail_of(atlas)
        else:
            # A quick scan may miss a hard face, but where the picture changes, each round is a new chance.
            plan, quick = plan.select(finder.changed_windows(atlas, homes, self._thumbnails[index])), True
        hits = self._hits[index] = finder.few_hits_in(atlas, plan, quick) if len(plan.origins) else []
        if not in_one_go:
            for hit in hits:
                hit[3] *= 2  # half the windows were scanned, so double the score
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
        for candidate in group_hits(near, min_score):
            box, score, _ = candidate
            # The same place is offered again within a round only when much more speaks for it.
            if not any(score < 2 * before and overlap(box, other) > _SAME_PLACE for _, before, other in earlier):
                self._offered.append((self._scanned, score, box))
                windows.append(candidate)
        return windows
