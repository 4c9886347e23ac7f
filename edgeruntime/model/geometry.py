"""Geometry that every part shares. Shapes are (2, n) int32 pixels, Q16: a row of x and a row of y."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT_BITS, round_shift

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
OUTLINE_FIFTHS = 3  # on a turned head, a box's centre lies this far from the features towards the outline's middle


class Similarity(NamedTuple):
    """From face units to pixels, all Q16: (u, v) goes to (x + cos u - sin v, y + sin u + cos v)."""

    x: int
    y: int
    cos: int  # the face's width times the cosine of its roll
    sin: int

    @property
    def size(self) -> float:
        """A face unit in pixels."""
        return math.hypot(self.cos, self.sin) / PIXEL

    def moved(self, shift: complex) -> "Similarity":
        """By Q16 pixels."""
        return Similarity(self.x + int(shift.real), self.y + int(shift.imag), self.cos, self.sin)


class Aligner:
    """The least-squares fit of the mean shape to (2n,) shapes in Q16 pixels."""

    def __init__(self, mean_shape: np.ndarray) -> None:
        self._mean, self._points = mean_shape.astype(np.int64), mean_shape.shape[1]
        centred = (self._points * self._mean - self._mean.sum(axis=1, keepdims=True)).astype(object)  # beyond 64 bits
        # (2, n) Q20: each point's weights for its x and its y in `cos`.
        self.weights = ((centred * self._points << ALIGNER_BITS + UNIT_BITS) // (centred**2).sum()).astype(np.int64)
        for row in self.weights:
            row[: -int(row.sum())] += 1  # rounding down left a deficit; at zero, the fit ignores where the face is
        x, y = self.weights
        self._to_sums = np.vstack([np.eye(2, dtype=np.int64).repeat(self._points, axis=1), [*x, *y], [*-y, *x]])

    def place(self, shape: np.ndarray) -> Similarity:
        """Where the mean shape lies closest to the shape."""
        (x, y, cos, sin), points = self._to_sums.dot(shape).tolist(), self._points
        return Similarity(x // points, y // points, round_shift(cos, ALIGNER_BITS), round_shift(sin, ALIGNER_BITS))

    def rotation(self, shape: np.ndarray) -> tuple[int, int]:
        """That place's `cos` and `sin` as a stage uses them: Q4, rounded down."""
        _, _, cos, sin = self._to_sums.dot(shape).tolist()
        return cos >> ALIGNER_BITS + UNIT_BITS, sin >> ALIGNER_BITS + UNIT_BITS

    def departures(self, shape: np.ndarray, place: Sequence[int], finer: int = 0) -> np.ndarray:
        """(2n,) int64 face units, with `finer` bits more than Q12: the shape at the mean shape's place, less that."""
        x, y, cos, sin = place
        cos, sin = cos >> UNIT_BITS - finer, sin >> UNIT_BITS - finer
        factor = 1 << 2 * finer
        back = np.array(((cos * factor, sin * factor, x), (-sin * factor, cos * factor, y)), np.int64)
        upright = back[:, :2].dot(shape.reshape(2, -1) - back[:, 2:])
        upright //= cos * cos + sin * sin + 1
        upright -= self._mean << finer if finer else self._mean
        return upright.ravel()


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = _intersection(first, second)
    return shared and shared / (_area(first) + _area(second) - shared)


def same_face(first: Box, second: Box) -> bool:
    """Whether most of the smaller box lies in the larger: two real faces cannot both be seen like that."""
    return _intersection(first, second) > 0.5 * min(_area(first), _area(second))


def _intersection(first: Box, second: Box) -> float:
    (x0, y0, x1, y1), (left, top, right, bottom) = first, second
    if x1 <= left or right <= x0 or y1 <= top or bottom <= y0:
        return 0.0
    return (min(x1, right) - max(x0, left)) * (min(y1, bottom) - max(y0, top))


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
