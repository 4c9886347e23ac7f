"""Head pose from a face's points, and gaze from that. docs/api.md gives the axes and signs."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData, Network
from edgeruntime.model.scales import UNIT

POSE_FIELDS = ("yaw", "pitch", "roll", "x", "y", "z")
DEFAULT_FIELD_OF_VIEW = 62.0  # degrees across the frame's longer side, as on the Camera Module 2
EYE_SPAN_CM = 9.0  # between an average adult's outer eye corners
_RADIANS = 1j * math.pi / 180


class View(NamedTuple):
    """What the camera sees: the frame's size in pixels, and the degrees across its longer side."""

    height: int
    width: int
    field_of_view: float = DEFAULT_FIELD_OF_VIEW


class Poser:
    """Fits the 3D mean face under weak perspective. The angles are against the line from the camera to the face."""

    def __init__(self, projector: np.ndarray, unit_cm: float, network: "_Angles | None") -> None:
        self._projector, self._unit_cm, self._network = projector, unit_cm, network

    @classmethod
    def of(cls, model: ModelData) -> "Poser | None":
        scheme = model.scheme
        if model.shape_3d is None or not (scheme.left_eye and scheme.right_eye):
            return None
        solid = model.shape_3d / UNIT
        eyes = solid[:, [scheme.left_eye[0], scheme.right_eye[0]]]
        # What lies below the upper lip moves with the jaw, and would pass for a nod.
        rigid = solid[1] < (solid[1, list(scheme.mouth)].min() if scheme.mouth else math.inf)
        design = np.vstack([solid - eyes.mean(axis=1, keepdims=True), np.ones(scheme.points)]) * rigid
        span = float(np.ptp(eyes[0]))
        if not span > 0 or np.linalg.matrix_rank(design, 0.02) < 4:
            return None
        network = _Angles(model.pose, model.mean_points) if model.pose else None
        return cls(np.linalg.pinv(design), EYE_SPAN_CM / span, network)

    def rigid_angles(self, points: np.ndarray) -> tuple[float, float, float]:
        """The degrees by which the 3D mean face must be turned to lie on (n, 2) points, whatever a network says."""
        (*across, _), (*down, _) = points.T.dot(self._projector).tolist()
        return _nearest_rotation(across, down)

    def __call__(self, points: np.ndarray, view: View) -> dict[str, float]:
        axes, (height, width, field_of_view) = points.T, view
        (*across, u), (*down, v) = axes.dot(self._projector).tolist()
        yaw, pitch, roll = self._network(axes.ravel()) if self._network else _nearest_rotation(across, down)
        cm_per_pixel = self._unit_cm / max((math.hypot(*across) + math.hypot(*down)) / 2, 1e-3)
        focal = max(width, height) / 2 / math.tan(math.radians(field_of_view) / 2)
        x, y = (u - (width - 1) / 2) * cm_per_pixel, (v - (height - 1) / 2) * cm_per_pixel
        return {"yaw": yaw, "pitch": pitch, "roll": roll, "x": x, "y": y, "z": focal * cm_per_pixel}


class _Angles:
    """A model's network. Centring a shape is folded into its first layer, and turning it upright comes after that."""

    def __init__(self, network: Network, mean: np.ndarray) -> None:
        hidden, self._output, centred = network.hidden / UNIT, network.output / UNIT, mean - mean.mean()
        weights = hidden[: len(mean)] - 1j * hidden[len(mean) : -1]
        self._biases = hidden[-1] - mean.dot(weights).real
        columns = np.column_stack([weights - weights.mean(axis=0), centred.conj() / np.vdot(centred, centred)])
        self._first = np.ascontiguousarray(np.vstack([columns, 1j * columns])).view(float)
        self._last, self._offsets = self._output[:-1], self._output[-1].tolist()

    def __call__(self, shape: np.ndarray) -> tuple[float, float, float]:
        """Degrees, from (2n,) pixels."""
        sums = shape.dot(self._first).view(complex)
        turn = sums.item(-1) or 1
        units = (sums[:-1] * (1 / turn)).real + self._biases
        (yaw, pitch, roll), offsets = np.maximum(units, 0.0).dot(self._last).tolist(), self._offsets
        yaw, pitch, roll = yaw + offsets[0], pitch + offsets[1], roll + offsets[2] + math.degrees(cmath.phase(turn))
        return min(max(yaw, -90.0), 90.0), min(max(pitch, -90.0), 90.0), (roll + 180) % 360 - 180


def _nearest_rotation(across: list[float], down: list[float]) -> tuple[float, float, float]:
    """In degrees, to a projection's two rows. The diagonals of their unit vectors are already at right angles."""
    across, down = _unit(across), _unit(down)
    plus = _unit([a + d for a, d in zip(across, down, strict=True)])
    minus = _unit([a - d for a, d in zip(across, down, strict=True)])
    x0, x1, x2 = ((p + m) / math.sqrt(2) for p, m in zip(plus, minus, strict=True))
    y0, y1, y2 = ((p - m) / math.sqrt(2) for p, m in zip(plus, minus, strict=True))
    z0, z1, z2 = x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0
    yaw, pitch, roll = math.atan2(z0, math.hypot(z1, z2)), -math.atan2(z1, z2), math.atan2(y0, x0)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def _unit(vector: list[float]) -> list[float]:
    size = math.hypot(*vector) or 1
    return [value / size for value in vector]


def gaze_of(pose: dict[str, float], look_yaw: float, look_pitch: float) -> dict[str, float]:
    """From the eyes' degrees against the head to those of an unrolled head that faces where they look."""
    eye_yaw, eye_pitch = cmath.exp(_RADIANS * look_yaw), cmath.exp(_RADIANS * look_pitch)
    upright = complex(eye_yaw.real * eye_pitch.real, eye_pitch.imag) * cmath.exp(_RADIANS * pose["pitch"])  # ahead, up
    level = complex(upright.real, eye_yaw.imag * eye_pitch.real) * cmath.exp(_RADIANS * pose["yaw"])  # ahead, right
    across = complex(level.imag, -upright.imag) * cmath.exp(_RADIANS * pose["roll"])  # right, down
    return {
        "yaw": math.degrees(math.atan2(across.real, level.real)),
        "pitch": math.degrees(math.atan2(-across.imag, math.hypot(across.real, level.real))),
    }
