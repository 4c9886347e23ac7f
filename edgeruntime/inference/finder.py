"""The detector: from a frame to places that are worth a landmark fit."""

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.face import Box
from edgeruntime.inference.windows import Plan, Strip
from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import SCORE_BITS

NO_HITS = np.zeros((0, 4), np.int64)
MAX_CANDIDATES = 1024


class Candidate(NamedTuple):
    box: Box  # a square
    score: int  # Q8, summed over the overlapping windows


class Finder:
    """Runs a detector with one backend's kernels (`scan_numpy` or `scan_numba`). Threads may share one."""

    def __init__(self, detector: Detector, kernels: ModuleType) -> None:
        self.detector = detector
        self._kernels = kernels
        self._curve = detector.curve.astype(np.uint8)
        self._floors = detector.floors.astype(np.int32)
        self._tables = functools.lru_cache(maxsize=3)(functools.partial(kernels.lay_out, detector))

    def atlas(self, gray: np.ndarray, plan: Plan, blanked: Sequence[Box] = ()) -> np.ndarray:
        """The flat uint8 pixels that the plan's origins point into.

        Windows on a face are the dearest, as they pass every tree, so known faces can be `blanked` out.
        """
        atlas = np.zeros(plan.atlas_shape, np.uint8)
        for strip in plan.strips:
            self._kernels.fill_strip(gray, self._curve, strip, atlas)
            for box in blanked:
                _blank(atlas[strip.atlas_row : strip.atlas_row + strip.rows], strip, box)
        return atlas.ravel()

    def scan(self, atlas: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the plan's windows that pass, and their Q8 scores."""
        return self._kernels.scan(atlas, plan.origins, plan.sizes, self._tables(plan.atlas_shape[1]))

    def hits(self, gray: np.ndarray, plan: Plan) -> np.ndarray:
        """(hits, 4) int64: left, top, side, and a Q8 score above zero, of each window that passes."""
        return self.hits_in(self.atlas(gray, plan), plan)

    def hits_in(self, atlas: np.ndarray, plan: Plan) -> np.ndarray:
        windows, scores = self.scan(atlas, plan)
        if not len(windows):
            return NO_HITS
        return np.column_stack([plan.squares(windows), scores - self._floors[-1] + (1 << SCORE_BITS)])


def _blank(rows: np.ndarray, strip: Strip, box: Box) -> None:
    x0, y0, x1, y1 = (int(edge) >> strip.octave for edge in box)
    inset = (x1 - x0) // 8
    top, bottom, left, right = y0 - strip.top, y1 - inset - strip.top, x0 + inset - strip.left, x1 - inset - strip.left
    if bottom > 0 and right > 0:
        rows[max(top, 0) : bottom, max(left, 0) : right] = 128


def group_hits(hits: np.ndarray, min_score: int) -> list[Candidate]:
    """Merge each strongest hit with those that overlap it by 40%, weighting by score. Best first."""
    hits = hits[np.argsort(-hits[:, 3], kind="stable")]
    candidates = []
    for _ in range(MAX_CANDIDATES):
        if not len(hits):
            break
        corners, sides = hits[:, :2], hits[:, 2:3]
        extent = np.minimum(corners + sides, corners[0] + sides[0]) - np.maximum(corners, corners[0])
        shared = np.maximum(extent, 0).prod(axis=1)
        same = 5 * shared >= 2 * (sides[:, 0] ** 2 + sides[0] ** 2 - shared)
        members, hits = hits[same], hits[~same]
        score = int(members[:, 3].sum())
        if score >= min_score:
            left, top, side = (total / score for total in members[:, 3].dot(members[:, :3]).tolist())
            left, top = left - 0.5, top - 0.5  # a window's edge lies half a pixel before the centre of its first pixel
            candidates.append(Candidate((left, top, left + side, top + side), score))
    return sorted(candidates, key=lambda candidate: -candidate.score)
