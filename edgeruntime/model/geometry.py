"""Geometry that every part shares. Shapes are (2, n) int32 pixels, Q16: a row of x and a row of y."""

import math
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


def aligner(mean_shape: np.ndarray) -> np.ndarray:
    """(2, 2n) Q20. Times a flattened shape, it gives `cos` and `sin` of the least-squares fit of the mean shape."""
    count = mean_shape.shape[1]
    centred = count * mean_shape.astype(np.int64) - mean_shape.sum(axis=1, keepdims=True, dtype=np.int64)
    norm = sum(int(value) ** 2 for value in centred.flat)
    x, y = np.array([[(int(v) * count << ALIGNER_BITS + UNIT_BITS) // norm for v in row] for row in centred], np.int64)
    for row in (x, y):
        row[: -int(row.sum())] += 1  # rounding down left a deficit; at zero, the fit ignores where the face is
    return np.array([np.concatenate([x, y]), np.concatenate([-y, x])])


class Aligner:
    """Between (2n,) shapes in pixels and their departures from the mean shape, which are (2n,) Q12 face units."""

    def __init__(self, mean_shape: np.ndarray) -> None:
        self._mean, self._points = mean_shape.astype(np.int64), mean_shape.shape[1]
        self.to_place = np.vstack([aligner(mean_shape), np.eye(2, dtype=np.int64).repeat(self._points, axis=1)])

    def place(self, shape: np.ndarray) -> Similarity:
        """Where the mean shape lies closest to the shape."""
        (cos, sin, x, y), points = self.to_place.dot(shape).tolist(), self._points
        return Similarity(x // points, y // points, round_shift(cos, ALIGNER_BITS), round_shift(sin, ALIGNER_BITS))

    def departures(self, shape: np.ndarray, place: Similarity) -> np.ndarray:
        cos, sin = place.cos >> UNIT_BITS, place.sin >> UNIT_BITS
        line = np.array(((cos, sin, place.x), (-sin, cos, place.y)), np.int64)
        upright = line[:, :2].dot(shape.reshape(2, -1) - line[:, 2:]) // (cos * cos + sin * sin + 1)
        return (upright - self._mean).ravel()


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = _intersection(first, second)
    return shared and shared / (_area(first) + _area(second) - shared)


def same_face(first: Box, second: Box) -> bool:
    """Whether most of the smaller box lies in the larger: two real faces cannot both be seen like that."""
    return _intersection(first, second) > 0.5 * min(_area(first), _area(second))


def _intersection(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
