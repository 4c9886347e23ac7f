"""Photographs without faces, varied at random: there are never enough of them."""

from pathlib import Path

import cv2
import numpy as np

from edgeruntime.sources.pictures import read_picture


def varied_negative(path: Path, rng: np.random.Generator) -> np.ndarray:
    """(384, 512) or (512, 384) uint8: turned, scaled and dimmed."""
    gray = read_picture(path)
    if rng.random() < 0.4:
        gray = cv2.rotate(gray, int(rng.integers(3)))
    height, width = (max(1, round(length * rng.uniform(0.7, 1))) for length in gray.shape)
    top, left = rng.integers(gray.shape[0] - height + 1), rng.integers(gray.shape[1] - width + 1)
    # Two fixed sizes let every search share a plan.
    size = (512, 384) if width >= height else (384, 512)
    shrinks = width > 2 * size[0]
    gray = cv2.resize(
        gray[top : top + height, left : left + width],
        size,
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR,
    )
    if rng.random() < 0.5:
        gray = cv2.flip(gray, 1)
    return cv2.convertScaleAbs(gray, alpha=np.exp(rng.uniform(-1.8, 0)) if rng.random() < 0.12 else 1)
