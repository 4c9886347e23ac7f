"""The windows that the detector learns from: faces, and whatever it still mistakes for one."""

from pathlib import Path

import cv2
import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.windows import plan_search
from edgeruntime.kernels.numba_twins.backend import NumbaBackend
from edgeruntime.kernels.shared.atlas import SIDES, grid_offsets
from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import WINDOW
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.augmentation.negatives import varied_negative
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all, spans

# Logarithmic above the sensor's noise, so that a difference means the same in any light.
CURVE = np.rint(255 * np.log1p(np.arange(256) / 6) / np.log1p(255 / 6)).astype(np.uint8)
_MOST_HIDDEN = 0.7  # of a face's points; a mask hides over half


def _roll(rng: np.random.Generator) -> float:
    """Radians. Most heads are nearly upright."""
    return rng.uniform(-0.7, 0.7) if rng.random() < 0.15 else float(np.clip(rng.normal(0, 0.19), -0.55, 0.55))


def face_windows(canvases: Canvases, mean: np.ndarray, count: int, seed: list[int]) -> np.ndarray:
    """(count, WINDOW**2) uint8: faces as the nearest window of a search would see them."""
    usable = np.flatnonzero(canvases.hidden.mean(axis=1) < _MOST_HIDDEN)
    usable = usable if len(usable) else np.arange(len(canvases.hidden))
    scales, centres = shapes.box_similarity(mean, canvases.truth)
    windows = np.empty((count, WINDOW * WINDOW), np.uint8)

    def fill(span: slice) -> None:
        rng = np.random.default_rng([*seed, span.start])
        for slot in range(span.start, span.stop):
            index, size = usable[slot % len(usable)], rng.integers(len(SIDES))
            picture, side = canvases.pictures[index, : canvases.pictures.shape[2]], 2 * SIDES[size]
            step = scales[index] * np.exp(rng.uniform(-0.1, 0.1) + 1j * _roll(rng)) / side
            corner = centres[index] + step * (
                side * complex(*rng.uniform(-0.055, 0.055, 2)) - (1 + 1j) * (side - 1) / 2
            )
            to_picture = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            doubled = cv2.warpAffine(picture, to_picture, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            octave = cv2.resize(doubled, (side // 2, side // 2), interpolation=cv2.INTER_AREA)
            windows[slot] = CURVE[octave.ravel()[cells[size]]]

    cells = [grid_offsets(side)[size] for size, side in enumerate(SIDES)]
    run_all(fill, spans(count))
    return windows


class Miner:
    """Finds windows without a face that a detector accepts."""

    def __init__(self, negatives: list[Path], canvases: Canvases, mean: np.ndarray) -> None:
        self._negatives, self._canvases = negatives, canvases
        self._scales, self._centres = shapes.box_similarity(mean, canvases.truth)

    def mine(self, detector: Detector, wanted: int, searches: int, seed: list[int]) -> np.ndarray:
        """(at most `wanted`, WINDOW**2) uint8, from at most `searches` photographs and the surroundings of faces."""
        finder, found = Finder(detector, NumbaBackend()), []
        batch = min(max(searches // 12, 1), 400)
        keep = max(wanted // batch // 2, 1)
        for first in range(0, searches, batch):
            found += run_all(lambda at: self._search(finder, keep, [*seed, at]), range(first, first + batch))
            if sum(map(len, found)) >= wanted:
                break
        return np.concatenate(found)[:wanted]

    def _search(self, finder: Finder, keep: int, seed: list[int]) -> np.ndarray:
        rng = np.random.default_rng(seed)
        gray = varied_negative(self._negatives[rng.integers(len(self._negatives))], rng)
        found = [self._accepted(finder, gray, 24 if rng.random() < 0.4 else 48, keep, rng)]
        index = rng.integers(len(self._scales))
        picture = self._canvases.pictures[index, : self._canvases.pictures.shape[2]]
        face = self._centres[index], abs(self._scales[index])
        found.append(self._accepted(finder, picture, 24, keep // 3 + 1, rng, face))
        if rng.random() < 0.3:  # a face on its side or upside down, with its room
            toppled = np.ascontiguousarray(np.rot90(picture, int(rng.integers(1, 4))))
            found.append(self._accepted(finder, toppled, 48, keep // 6 + 1, rng))
        return np.concatenate(found)

    @staticmethod
    def _accepted(
        finder: Finder,
        gray: np.ndarray,
        min_size: int,
        keep: int,
        rng: np.random.Generator,
        face: tuple[complex, float] | None = None,
    ) -> np.ndarray:
        plan = plan_search(gray.shape[0], gray.shape[1], min_size, cut_faces=False)[0]
        atlas = finder.atlas(gray[..., None], plan)
        windows = rng.permutation(finder.scan(atlas, plan)[0])[: 4 * keep]
        if face is not None and len(windows):
            left, top, side = plan.squares(windows).T
            apart = (left + 1j * top + (1 + 1j) * side / 2 - face[0]) / face[1]
            is_wrong = (np.abs(apart) > 0.33) | (np.abs(np.log(side / face[1])) > 0.5)
            windows = windows[is_wrong & (np.abs(apart.real) < 0.45) & (apart.imag > -0.6)]  # neighbours have faces too
        windows = windows[:keep]
        return atlas.ravel()[plan.origins[windows, None] + grid_offsets(plan.atlas_shape[1])[plan.sizes[windows]]]
