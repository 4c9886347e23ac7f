"""The detector: from a frame to the windows that pass it."""

import functools
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.windows import Plan
from edgeruntime.kernels.atlas import Strip
from edgeruntime.kernels.protocol import Backend
from edgeruntime.model.arrays import Detector
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import SCORE_BITS


class Finder:
    """Runs a detector with one backend. Threads may share one."""

    def __init__(self, detector: Detector, backend: Backend) -> None:
        self.detector = detector
        self._backend, self.changed_windows = backend, backend.changed_windows
        self._curve = detector.curve.astype(np.uint8)
        self._floors = detector.floors.astype(np.int32)
        self._no_score = int(self._floors[-1]) - (1 << SCORE_BITS)  # a window that only just passes scores one
        self._quick_floors = self._floors if detector.quick_floors is None else detector.quick_floors.astype(np.int32)
        self._trees = functools.lru_cache(maxsize=3)(functools.partial(backend.lay_out, detector))

    def atlas(self, gray: np.ndarray, plan: Plan, blanked: Sequence[Box] = ()) -> np.ndarray:
        """The flat uint8 pixels that the plan's origins point into.

        Windows on a face are the dearest, as they pass every tree, so known faces can be `blanked` out.
        """
        atlas = np.zeros(plan.atlas_shape, np.uint8)
        for strip in plan.strips:
            self._backend.fill_strip(gray, self._curve, strip, atlas)
            for box in blanked:
                _blank(atlas[strip.atlas_row : strip.atlas_row + strip.rows], strip, box)
        return atlas.ravel()

    def scan(self, atlas: np.ndarray, plan: Plan, quick: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the plan's windows that pass, and their Q8 scores."""
        trees, floors = self._trees(plan.atlas_shape[1]), self._quick_floors if quick else self._floors
        return self._backend.scan(atlas, plan.origins, plan.sizes, trees, floors)

    def hits(self, gray: np.ndarray, plan: Plan) -> np.ndarray:
        """(hits, 4) int64: left, top, side, and a Q8 score above zero, of each window that passes."""
        windows, scores = self.scan(self.atlas(gray, plan), plan)
        return np.column_stack([plan.squares(windows), scores - self._no_score])

    def few_hits_in(self, atlas: np.ndarray, plan: Plan, quick: bool) -> list[list[int]]:
        """The same as lists. A slice has so few that array operations would cost more."""
        windows, scores = self.scan(atlas, plan, quick)
        pairs = zip(windows.tolist(), scores.tolist(), strict=True)
        return [[*plan.square(window), score - self._no_score] for window, score in pairs]


def _blank(rows: np.ndarray, strip: Strip, box: Box) -> None:
    x0, y0, x1, y1 = [int(edge) >> strip.octave for edge in box]
    inset = (x1 - x0) // 8
    top, bottom, left, right = y0 - strip.top, y1 - inset - strip.top, x0 + inset - strip.left, x1 - inset - strip.left
    if bottom > 0 and right > 0:
        rows[max(top, 0) : bottom, max(left, 0) : right] = 128
