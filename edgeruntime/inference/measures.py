"""Head pose and the openness of eyes and mouth, from a face's points. docs/api.md gives the axes and signs."""

import math
from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import UNIT
from edgeruntime.model.scheme import Indices

POSE_FIELDS = ("yaw", "pitch", "roll", "x", "y", "z")
DEFAULT_FIELD_OF_VIEW = 62.0  # degrees across the frame's longer side, as on the Camera Module 2
EYE_SPAN_CM = 9.0  # between an average adult's outer eye corners
_EYE_SHUT, _EYE_OPEN = 0.42, 0.95  # of the mean shape's gap between the lids
_MOUTH_SHUT, _MOUTH_OPEN = 0.03, 0.6  # the gap between the lips, over the mean shape's mouth width


class View(NamedTuple):
    """What the camera sees: the frame's size in pixels, and the degrees across its longer side."""

    height: int
    width: int
    field_of_view: float = DEFAULT_FIELD_OF_VIEW


class _Opening(NamedTuple):
    weights: np.ndarray  # (n,) times the points, the vector from the upper edge to the lower
    shut: float  # face units
    wide: float


class Measures:
    """What one model's points can tell. A scheme that lacks the needed points gives None."""

    def __init__(self, model: ModelData) -> None:
        scheme = model.scheme
        mean = model.mean_points
        centred = mean - mean.mean()
        self._aligner = centred.conj() / np.vdot(centred, centred)
        self.eyes = None
        if min(len(scheme.left_eye), len(scheme.right_eye)) >= 4:
            gaps = [_gap(eye, scheme.points) for eye in (scheme.left_eye, scheme.right_eye)]
            self.eyes = [_Opening(gap, _EYE_SHUT * (gap @ mean).imag, _EYE_OPEN * (gap @ mean).imag) for gap in gaps]
        self.mouth = None
        if len(scheme.mouth) >= 4:
            width = np.ptp(mean[list(scheme.mouth)].real)
            self.mouth = _Opening(_gap(scheme.mouth, scheme.points), _MOUTH_SHUT * width, _MOUTH_OPEN * width)
        self._projector: np.ndarray | None = None
        self._unit_cm = 0.0
        if model.shape_3d is not None and scheme.left_eye and scheme.right_eye:
            self._prepare_pose(model.shape_3d / UNIT, model)

    @property
    def has_pose(self) -> bool:
        return self._projector is not None

    def size_and_roll(self, points: np.ndarray) -> complex:
        """The face's width in pixels, turned by its roll."""
        return complex(self._aligner.dot(points[:, 0] + 1j * points[:, 1]))

    def _prepare_pose(self, solid: np.ndarray, model: ModelData) -> None:
        scheme = model.scheme
        eyes = solid[:, [scheme.left_eye[0], scheme.right_eye[0]]]
        # What lies below the upper lip moves with the jaw, and would pass for a nod.
        rigid = solid[1] < (solid[1, list(scheme.mouth)].min() if scheme.mouth else math.inf)
        design = np.vstack([solid - eyes.mean(axis=1, keepdims=True), np.ones(scheme.points)]) * rigid
        span = float(np.ptp(eyes[0]))
        if span > 0 and np.linalg.matrix_rank(design, 0.02) == 4:
            self._projector, self._unit_cm = np.linalg.pinv(design), EYE_SPAN_CM / span

    def pose(self, points: np.ndarray, view: View) -> dict[str, float] | None:
        """Fits the 3D mean face under weak perspective: the angles are against the line from the camera to the face."""
        if self._projector is None:
            return None
        (*across, u), (*down, v) = points.T.dot(self._projector).tolist()
        across_size, down_size = math.hypot(*across), math.hypot(*down)
        # The nearest rotation to the two rows: the diagonals of their unit vectors are already at right angles.
        plus = _unit([a / (across_size or 1) + d / (down_size or 1) for a, d in zip(across, down, strict=True)])
        minus = _unit([a / (across_size or 1) - d / (down_size or 1) for a, d in zip(across, down, strict=True)])
        x0, x1, x2 = ((p + m) / math.sqrt(2) for p, m in zip(plus, minus, strict=True))
        y0, y1, y2 = ((p - m) / math.sqrt(2) for p, m in zip(plus, minus, strict=True))
        z0, z1, z2 = x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0
        angles = math.atan2(z0, math.hypot(z1, z2)), -math.atan2(z1, z2), math.atan2(y0, x0)

        height, width, field_of_view = view
        cm_per_pixel = self._unit_cm / max((across_size + down_size) / 2, 1e-3)
        focal = max(width, height) / 2 / math.tan(math.radians(field_of_view) / 2)
        place = (u - (width - 1) / 2) * cm_per_pixel, (v - (height - 1) / 2) * cm_per_pixel, focal * cm_per_pixel
        return dict(zip(POSE_FIELDS, (*map(math.degrees, angles), *place), strict=True))

    def eyes_open(self, points: np.ndarray) -> tuple[float, float] | None:
        if self.eyes is None:
            return None
        left, right = self._openness(points, self.eyes)
        return left, right

    def mouth_open(self, points: np.ndarray) -> float | None:
        return self.mouth and self._openness(points, [self.mouth])[0]

    def _openness(self, points: np.ndarray, openings: list[_Opening]) -> list[float]:
        shape = points[:, 0] + 1j * points[:, 1]
        turn = complex(self._aligner.dot(shape)) or 1
        gaps = [(complex(opening.weights.dot(shape)) / turn).imag for opening in openings]
        shares = [(gap - own.shut) / max(own.wide - own.shut, 1e-6) for gap, own in zip(gaps, openings, strict=True)]
        return [min(max(share, 0.0), 1.0) for share in shares]


def _gap(ring: Indices, points: int) -> np.ndarray:
    """A ring begins at a corner and reaches the other half way round."""
    half = len(ring) // 2
    weights = np.zeros(points)
    weights[list(ring[1:half])] -= 1 / (half - 1)
    weights[list(ring[half + 1 :])] += 1 / (len(ring) - half - 1)
    return weights


def _unit(vector: list[float]) -> list[float]:
    size = math.hypot(*vector) or 1
    return [value / size for value in vector]
