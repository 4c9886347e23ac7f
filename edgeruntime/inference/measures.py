"""Head pose and the openness of eyes and mouth, from a face's points. docs/api.md gives the axes and signs."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL, UNIT
from edgeruntime.model.scheme import Indices

POSE_FIELDS = ("yaw", "pitch", "roll", "x", "y", "z")
DEFAULT_FIELD_OF_VIEW = 62.0  # degrees across the frame's longer side, as on the Camera Module 2
EYE_SPAN_CM = 9.0  # between an average adult's outer eye corners
# Shares of an aligned crop's side: the eyes and the mouth as ArcFace and its kin have them; or else the face's width.
_CROP_FEATURES, _CROP_FACE = (0.343 + 0.461j, 0.657 + 0.461j, 0.5 + 0.824j), 0.7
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
            width = float(np.ptp(mean[list(scheme.mouth)].real))
            self.mouth = _Opening(_gap(scheme.mouth, scheme.points), _MOUTH_SHUT * width, _MOUTH_OPEN * width)
        self._scheme, self._mean, self._layout = scheme, mean, model.layout
        rings = (scheme.left_eye, scheme.right_eye) if scheme.left_eye and scheme.right_eye else ()
        self._corners = np.array(
            [ring[at] + axis for ring in rings for at in (0, len(ring) // 2) for axis in (0, scheme.points)], np.intp
        )
        self._network = (model.pose.hidden / UNIT, model.pose.output / UNIT) if model.pose else None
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
        """Fits the 3D mean face under weak perspective. The angles are against the line from the camera to the face."""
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

        angles_in_degrees = self._learned_angles(points) if self._network else map(math.degrees, angles)
        height, width, field_of_view = view
        cm_per_pixel = self._unit_cm / max((across_size + down_size) / 2, 1e-3)
        focal = max(width, height) / 2 / math.tan(math.radians(field_of_view) / 2)
        place = (u - (width - 1) / 2) * cm_per_pixel, (v - (height - 1) / 2) * cm_per_pixel, focal * cm_per_pixel
        return dict(zip(POSE_FIELDS, (*angles_in_degrees, *place), strict=True))

    def _learned_angles(self, points: np.ndarray) -> tuple[float, float, float]:
        assert self._network is not None
        (hidden, last), shape = self._network, points[:, 0] + 1j * points[:, 1]
        turn = complex(self._aligner.dot(shape)) or 1
        upright = (shape - shape.sum() / len(shape)) / turn - self._mean
        units = np.concatenate([upright.real, upright.imag]).dot(hidden[:-1]) + hidden[-1]
        yaw, pitch, roll = (np.maximum(units, 0).dot(last[:-1]) + last[-1]).tolist()
        roll += math.degrees(math.atan2(turn.imag, turn.real))
        return min(max(yaw, -90.0), 90.0), min(max(pitch, -90.0), 90.0), (roll + 180) % 360 - 180

    @staticmethod
    def gaze(pose: dict[str, float], look_yaw: float, look_pitch: float) -> dict[str, float]:
        """From the eyes' degrees against the head to those of an unrolled head that faces where they look."""
        turns = [
            cmath.rect(1, math.radians(angle))
            for angle in (look_yaw, look_pitch, pose["yaw"], pose["pitch"], pose["roll"])
        ]
        eye_yaw, eye_pitch, yaw, pitch, roll = turns
        upright = complex(eye_yaw.real * eye_pitch.real, eye_pitch.imag) * pitch  # forwards, and up
        level = complex(upright.real, eye_yaw.imag * eye_pitch.real) * yaw  # forwards, and to the right
        across = complex(level.imag, -upright.imag) * roll  # to the right, and down
        forwards = level.real
        return {
            "yaw": math.degrees(math.atan2(across.real, forwards)),
            "pitch": math.degrees(math.atan2(-across.imag, math.hypot(across.real, forwards))),
        }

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
        if not len(self._corners):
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
        return (gap / (math.hypot(place.cos, place.sin) + 1) - self.mouth.shut) / max(
            self.mouth.wide - self.mouth.shut, 1e-6
        )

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
