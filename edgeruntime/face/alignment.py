"""What can be measured on a face's points: the openness of eyes and mouth, the pose, and an aligned crop."""

import math
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.pose import Poser, View
from edgeruntime.kernels import fields
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL
from edgeruntime.model.scheme import Indices

# Shares of an aligned crop's side: the eyes and the mouth as ArcFace and its kin have them; or else the face's width.
_CROP_FEATURES, _CROP_FACE = (0.343 + 0.461j, 0.657 + 0.461j, 0.5 + 0.824j), 0.7
_EYE_SHUT, _EYE_OPEN = 0.42, 0.95  # of the mean shape's gap between the lids
_MOUTH_SHUT, _MOUTH_OPEN = 0.03, 0.6  # the gap between the lips, over the mean shape's mouth width


class _Opening(NamedTuple):
    weights: np.ndarray  # (n,) times the points, the vector from the upper edge to the lower
    shut: float  # face units
    wide: float

    @property
    def range(self) -> float:
        return max(self.wide - self.shut, 1e-6)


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
            width = float(np.ptp(mean[list(scheme.mouth)].real))
            self.mouth = _Opening(_gap(scheme.mouth, scheme.points), _MOUTH_SHUT * width, _MOUTH_OPEN * width)
        self._scheme, self._mean, self._layout = scheme, mean, model.layout
        rings = (scheme.left_eye, scheme.right_eye) if scheme.left_eye and scheme.right_eye else ()
        self._corners = np.array(
            [ring[at] + axis for ring in rings for at in (0, len(ring) // 2) for axis in (0, scheme.points)], np.intp
        )
        self.has_eye_corners = bool(rings)
        self.poser = Poser.of(model)
        self.has_pose = self.poser is not None
        if self.mouth:  # the gap and the turn in one product with (2n,) pixels, each as two floats
            columns = np.column_stack([self.mouth.weights, self._aligner])
            self._mouth_and_turn = np.ascontiguousarray(np.vstack([columns, 1j * columns])).view(float)

    def gauges(self) -> fields.Gauges:
        """The same measures as plain numbers, for a compiled kernel."""
        weights = np.zeros((fields.WEIGHT_ROWS, self._scheme.points))
        weights[fields.ALIGN_REAL], weights[fields.ALIGN_IMAGINARY] = self._aligner.real, self._aligner.imag
        weights[fields.CENTRE] = 1 / self._scheme.points
        if self.mouth:
            weights[fields.LIP_GAP] = self.mouth.weights
        if self.poser:
            weights[fields.PROJECTION : fields.PROJECTION + 4] = self.poser.projector.T
        mouth = (self.mouth.shut, self.mouth.range) if self.mouth else (0.0, 0.0)
        return fields.Gauges(weights, self._corners, *mouth, self.poser.unit_cm if self.poser else 0.0)

    def size_and_roll(self, points: np.ndarray) -> complex:
        """The face's width in pixels, turned by its roll."""
        return complex(self._aligner.dot(points[:, 0] + 1j * points[:, 1]))

    def pose(self, points: np.ndarray, view: View) -> dict[str, float] | None:
        return self.poser(points, view) if self.poser else None

    def crop_transform(self, points: np.ndarray, size: int) -> np.ndarray:
        """(2, 3). The eyes and the mouth go where recognisers expect them; without those, the mean shape is centred."""
        if not size >= 1:
            raise ValueError(f"size must be at least 1 pixel, not {size}")
        shape, scheme = points[:, 0] + 1j * points[:, 1], self._scheme
        if scheme.left_eye and scheme.right_eye and scheme.mouth:
            source = np.array([shape[list(part)].mean() for part in (scheme.left_eye, scheme.right_eye, scheme.mouth)])
            target = np.array(_CROP_FEATURES)
        else:
            source, target = shape, 0.5 + 0.55j + _CROP_FACE * self._mean
        target, centred = target * size - (0.5 + 0.5j), source - source.mean()
        turn = np.vdot(centred, target) / (np.vdot(centred, centred).real or 1)
        shift = target.mean() - turn * source.mean()
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def eye_middles(self, state: np.ndarray) -> tuple[complex, complex] | None:
        """Pixels: half way between each eye's corners."""
        if not self.has_eye_corners:
            return None
        x0, y0, x1, y1, x2, y2, x3, y3 = state.take(self._corners).tolist()
        return complex(x0 + x1, y0 + y1) / (2 * PIXEL), complex(x2 + x3, y2 + y3) / (2 * PIXEL)

    def eyes_open(self, points: np.ndarray, occlusion: np.ndarray | None = None) -> tuple[float, float] | None:
        """From the gap between the lids, for a model that does not read the eyes' pixels. NaN if covered."""
        if self.eyes is None:
            return None
        left, right = (
            math.nan if occlusion is not None and 2 * sum(occlusion.take(ring).tolist()) > len(ring) else share
            for share, ring in zip(
                self._openness(points, self.eyes), (self._scheme.left_eye, self._scheme.right_eye), strict=True
            )
        )
        return left, right

    def rough_mouth_open(self, state: np.ndarray, place: Similarity) -> float:
        """Like `mouth_open`, from the middle of the lips alone, which is quick enough for every frame."""
        if self.mouth is None:
            return 0.0
        ring, down = self._scheme.mouth, self._layout.y.start
        upper, lower = ring[len(ring) // 4], ring[3 * len(ring) // 4]
        gap = math.hypot(state.item(upper) - state.item(lower), state.item(down + upper) - state.item(down + lower))
        return (gap / (math.hypot(place.cos, place.sin) + 1) - self.mouth.shut) / self.mouth.range

    def mouth_open(self, points: np.ndarray) -> float | None:
        if self.mouth is None:
            return None
        gap, turn = points.T.ravel().dot(self._mouth_and_turn).view(complex).tolist()
        share = ((gap / (turn or 1)).imag - self.mouth.shut) / self.mouth.range
        return min(max(share, 0.0), 1.0)

    def _openness(self, points: np.ndarray, openings: list[_Opening]) -> list[float]:
        shape = points[:, 0] + 1j * points[:, 1]
        turn = complex(self._aligner.dot(shape)) or 1
        gaps = [(complex(opening.weights.dot(shape)) / turn).imag for opening in openings]
        shares = [(gap - own.shut) / own.range for gap, own in zip(gaps, openings, strict=True)]
        return [min(max(share, 0.0), 1.0) for share in shares]


def _gap(ring: Indices, points: int) -> np.ndarray:
    """A ring begins at a corner and reaches the other half way round."""
    half = len(ring) // 2
    weights = np.zeros(points)
    weights[list(ring[1:half])] -= 1 / (half - 1)
    weights[list(ring[half + 1 :])] += 1 / (len(ring) - half - 1)
    return weights
