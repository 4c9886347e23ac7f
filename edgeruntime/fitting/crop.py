"""The resampled crop that a model with levels of blur reads in place of the frame."""

import math

import numpy as np

from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.shared.images import grey_levels
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import CROP_FACE, CROP_SIDE, PIXEL, PIXEL_BITS, round_shift

_WEIGHT_BITS = 8
_CENTRE = (CROP_SIDE - 1) * PIXEL // 2


class Crop:
    """An upright square about a face, CROP_SIDE pixels wide, in which a face unit is CROP_FACE pixels."""

    def __init__(self, place: Similarity) -> None:
        self._step = max(PIXEL >> 8, math.isqrt(place.cos**2 + place.sin**2) // CROP_FACE)
        self._centre = np.array([[place.x], [place.y]], np.int64)

    def resample(self, image: np.ndarray) -> np.ndarray:
        """(CROP_SIDE, CROP_SIDE) uint8, bilinear; outside the image, its edges repeat."""
        last = np.array([[image.shape[1] - 1], [image.shape[0] - 1]], np.int64)
        places = np.clip(self.to_image(np.arange(CROP_SIDE, dtype=np.int64) * PIXEL), 0, last * PIXEL)
        left, top = before = places >> PIXEL_BITS
        right, bottom = np.minimum(before + 1, last)
        across, down = after = ((places & PIXEL - 1) >> PIXEL_BITS - _WEIGHT_BITS).astype(np.int32)
        back, up = (1 << _WEIGHT_BITS) - after
        upper, lower = (
            grey_levels(image[y[:, None], left]) * back + grey_levels(image[y[:, None], right]) * across
            for y in (top, bottom)
        )
        return round_shift(upper * up[:, None] + lower * down[:, None], 2 * _WEIGHT_BITS).astype(np.uint8)

    def to_image(self, shape: np.ndarray) -> np.ndarray:
        """(2, n) pixels, Q16, from the crop to the image."""
        return self._centre + round_shift((shape.astype(np.int64) - _CENTRE) * self._step, PIXEL_BITS)

    def from_image(self, shape: np.ndarray) -> np.ndarray:
        return _CENTRE + ((shape - self._centre) << PIXEL_BITS) // self._step

    def place_from_image(self, place: Similarity) -> Similarity:
        x, y = self.from_image(np.array([[place.x], [place.y]], np.int64)).ravel().tolist()
        return Similarity(x, y, (place.cos << PIXEL_BITS) // self._step, (place.sin << PIXEL_BITS) // self._step)


def blurred(backend: Backend, square: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """(levels * S, S) uint8: an (S, S) picture under each separable Q8 row of `taps`. Its edges repeat."""
    padded = np.pad(np.ascontiguousarray(square), taps.shape[1] // 2, "edge")
    levels = np.empty((len(taps) * len(square), len(square)), np.uint8)
    backend.blur(np.empty((2, len(padded)), np.int32), padded, taps.astype(np.int32, "C"), levels)
    return levels
