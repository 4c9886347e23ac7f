"""Canvases without a face, from which a fit learns to say so."""

from pathlib import Path

import cv2
import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import group_hits
from edgeruntime.detection.windows import plan_search
from edgeruntime.kernels.backend_numba import NumbaBackend
from edgeruntime.model.arrays import Detector
from fernmark_trainer.augmentation import lighting
from fernmark_trainer.augmentation.canvases import Canvases, Renderer
from fernmark_trainer.augmentation.negatives import varied_negative
from fernmark_trainer.augmentation.occluders import texture
from fernmark_trainer.parallel import run_all

_PER_PHOTOGRAPH = 4


def render_non_faces(
    renderer: Renderer, canvases: Canvases, negatives: list[Path], detector: Detector, seed: list[int]
) -> None:
    """Fill `canvases` with the detector's mistakes in the negatives, and with random squares of those or of textures.

    The labels are the mean shape in the middle, which tells a fit where to start.
    """
    side, finder = renderer.side, Finder(detector, NumbaBackend())
    canvases.truth[:], canvases.hidden[:] = (1 + 1j) * side / 2 + renderer.unit * renderer.survey.mean, False

    def render(first: int) -> None:
        rng = np.random.default_rng([*seed, first])
        if negatives and rng.random() < 0.95:
            gray = varied_negative(negatives[rng.integers(len(negatives))], rng)
            mistakes = group_hits(finder.hits(gray, plan_search(*gray.shape, 24)[0]), 0)
        else:
            gray, mistakes = texture(2 * side, renderer.materials, rng), []
        for place, slot in enumerate(range(first, min(first + _PER_PHOTOGRAPH, len(canvases.truth)))):
            size = np.exp(rng.uniform(np.log(36), np.log(240)))
            left, top = rng.random(2) * (np.array(gray.shape[::-1]) - size)
            if place < min(len(mistakes), _PER_PHOTOGRAPH - 1):
                left, top, right, _ = mistakes[place].box
                size = right - left
            step = size / renderer.unit
            margin = (size - step * side) / 2
            flags = (cv2.INTER_NEAREST if rng.random() < 0.7 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
            to_picture = np.array([[step, 0, left + margin], [0, step, top + margin]])
            canvas = cv2.warpAffine(gray, to_picture, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            # Treated like the faces, or the treatment itself would give them away.
            canvases.pictures[slot] = renderer.with_levels(
                lighting.relight(canvas, rng) if rng.random() < 0.6 else canvas
            )

    run_all(render, range(0, len(canvases.truth), _PER_PHOTOGRAPH))
