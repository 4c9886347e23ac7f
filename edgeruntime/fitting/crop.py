"""The resampled crop that a model with smoothing levels reads in place of the frame."""

import math

import numpy as np

from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import CROP_FACE, CROP_SIDE, PIXEL, PIXEL_BITS, round_shift

_WEIGHT_BITS = 8
_CENTRE = (CROP_SIDE - 1) * PIXEL // 2


class Crop:
    """An upright square about a face, CROP_SIDE pixels wide, in which a face unit is CROP_FACE pixels."""

    def __init__(self, place: Similarity) -> None:
        self._step = max(PIXEL >> 8, math.isqrt(place.cos**2 + place.sin**2) // CROP_FACE)
        self._centre = np.array([[place.x], [place.y]], np.int64)

    def resample(self, gray: np.ndarray) -> np.ndarray:
        """(CROP_SIDE, CROP_SIDE) uint8, bilinear; outside the image, its edges repeat."""
        last = np.array([[gray.shape[1] - 1], [gray.shape[0] - 1]], np.int64)
        places = np.clip(self.to_image(np.arange(CROP_SIDE, dtype=np.int64) * PIXEL), 0, last * PIXEL)
        left, top = before = places >> PIXEL_BITS
        right, bottom = np.minimum(before + 1, last)
        across, down = after = ((places & PIXEL - 1) >> PIXEL_BITS - _WEIGHT_BITS).astype(np.int32)
        back, up = (1 << _WEIGHT_BITS) - after
        upper, lower = (gray[y[:, None], left] * back + gray[y[:, None], right] * across for y in (top, bottom))
        return round_shift(upper * up[:, None] + lower * down[:, None], 2 * _WEIGHT_BITS).astype(np.uint8)

    def to_image(self, shape: np.ndarray) -> np.ndarray:
        """(2, n) pixels, Q16, from the crop to the image."""
        return self._centre + round_shift((shape.astype(np.int64) - _CENTRE) * self._step, PIXEL_BITS)

    def from_image(self, shape: np.ndarray) -> np.ndarray:
        return _CENTRE + ((shape - self._centre) << PIXEL_BITS) // self._step

    def place_from_image(self, place: Similarity) -> Similarity:
        x, y = self.from_image(np.array([[place.x], [place.y]], np.int64)).ravel().tolist()
        return Similarity(x, y, (place.cos << PIXEL_BITS) // self._step, (place.sin << PIXEL_BITS) // self._step)
