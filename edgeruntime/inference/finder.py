"""The detector: from a frame to places that are worth a landmark fit."""

import functools
from types import ModuleType
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.geometry import Frame
from edgeruntime.inference.windows import SIDES, Plan, grid_offsets
from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import PIXEL, SCORE_BITS

NO_HITS = np.zeros((0, 4), np.int64)
MAX_CANDIDATES = 1024


class Candidate(NamedTuple):
    frame: Frame
    score: int  # Q8, summed over the overlapping windows


class Finder:
    """Runs a detector with one backend's kernels (`scan_numpy` or `scan_numba`). Threads may share one."""

    def __init__(self, detector: Detector, kernels: ModuleType) -> None:
        self.detector = detector
        self._kernels = kernels
        self._curve = detector.curve.astype(np.uint8)
        self._floors = detector.floors.astype(np.int32)
        self._nodes = functools.lru_cache(maxsize=2)(self._lay_out_nodes)

    def atlas(self, gray: np.ndarray, plan: Plan) -> np.ndarray:
        """The flat uint8 pixels that the plan's origins point into."""
        atlas = np.empty(plan.atlas_shape, np.uint8)
        for strip in plan.strips:
            self._kernels.fill_strip(gray, self._curve, strip, atlas)
        return atlas.ravel()

    def scan(self, atlas: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the plan's windows that pass, and their Q8 scores."""
        return self._kernels.scan(atlas, plan.origins, plan.sizes, self._nodes(plan.atlas_shape[1]), self._floors)

    def hits(self, gray: np.ndarray, plan: Plan) -> np.ndarray:
        """(hits, 4) int64: left, top, side, and a Q8 score above zero, of each window that passes."""
        windows, scores = self.scan(self.atlas(gray, plan), plan)
        if not len(windows):
            return NO_HITS
        return np.column_stack([plan.squares(windows), scores - self._floors[-1] + (1 << SCORE_BITS)])

    def _lay_out_nodes(self, stride: int) -> np.ndarray:
        detector = self.detector
        nodes = np.zeros((len(SIDES), *detector.scores.shape, 4), np.int32)
        nodes[:, :, 1:, :2] = grid_offsets(stride).take(detector.pairs, axis=1)
        nodes[:, :, 1:, 2] = detector.thresholds
        nodes[..., 3] = detector.scores
        return nodes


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
            left, top, side = (total * PIXEL // score for total in members[:, 3].dot(members[:, :3]).tolist())
            centre = (side - PIXEL) // 2  # a window's edge lies half a pixel before the centre of its first pixel
            candidates.append(Candidate(Frame(left + centre, top + centre, side, 0), score))
    return sorted(candidates, key=lambda candidate: -candidate.score)
