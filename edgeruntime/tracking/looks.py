"""A face's rough look: enough to tell which of two neighbours is in front, and far too little to recognise anyone."""

import numpy as np

from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL_BITS

_STEPS = np.arange(-5, 6, dtype=np.int64)  # twelfths of a face unit
_ACROSS, _DOWN = np.tile(_STEPS, len(_STEPS)), _STEPS.repeat(len(_STEPS))


def look_at(gray: np.ndarray, place: Similarity) -> np.ndarray:
    """A grid of the pixels on a face, less their mean; integers, so that every processor decides alike."""
    columns = place.x + (place.cos * _ACROSS - place.sin * _DOWN) // 12 >> PIXEL_BITS
    rows = place.y + (place.sin * _ACROSS + place.cos * _DOWN) // 12 >> PIXEL_BITS
    pixels = gray[rows.clip(0, len(gray) - 1), columns.clip(0, gray.shape[1] - 1)].astype(np.int64)
    return pixels - pixels.sum() // len(pixels)


def unlikeness(first: np.ndarray, second: np.ndarray) -> float:
    """From 0 to 2: one less the correlation."""
    return 1 - int(first.dot(second)) / (int(first.dot(first)) * int(second.dot(second)) + 1) ** 0.5
