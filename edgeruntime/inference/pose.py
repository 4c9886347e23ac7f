"""Head pose from a face's points, and gaze from that. docs/api.md gives the axes and signs."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from edgeruntime.kernels import head
from edgeruntime.model.arrays import ModelData, Network
from edgeruntime.model.scales import UNIT

POSE_FIELDS = ("yaw", "pitch", "roll", "x", "y", "z")
GAZE_FIELDS = ("yaw", "pitch")
DEFAULT_FIELD_OF_VIEW = 62.0  # degrees across the frame's longer side, as on the Camera Module 2
EYE_SPAN_CM = 9.0  # between an average adult's outer eye corners


class View(NamedTuple):
    """What the camera sees: the frame's size in pixels, and the degrees across its longer side."""

    height: int
    width: int
    field_of_view: float = DEFAULT_FIELD_OF_VIEW


class Poser:
    """Fits the 3D mean face under weak perspective. The angles are against the line from the camera to the face."""

    def __init__(self, projector: np.ndarray, unit_cm: float, network: "_Angles | None") -> None:
        self.projector = projector  # (n, 4): from an axis of the points to its row of the projection, and its offset
        self.unit_cm, self._network = unit_cm, network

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
        (a0, a1, a2, _), (d0, d1, d2, _) = points.T.dot(self.projector).tolist()
        return head.nearest_rotation((a0, a1, a2), (d0, d1, d2))

    def __call__(self, points: np.ndarray, view: View) -> dict[str, float]:
        axes = points.T
        (a0, a1, a2, u), (d0, d1, d2, v) = axes.dot(self.projector).tolist()
        across, down = (a0, a1, a2), (d0, d1, d2)
        yaw, pitch, roll = self._network(axes) if self._network else head.nearest_rotation(across, down)
        x, y, z = head.position(across, down, u, v, self.unit_cm, view)
        return {"yaw": yaw, "pitch": pitch, "roll": roll, "x": x, "y": y, "z": z}


class _Angles:
    """A model's network. Centring a shape is folded into its first layer, and turning it upright comes after that."""

    def __init__(self, network: Network, mean: np.ndarray) -> None:
        hidden, output, centred = network.hidden / UNIT, network.output / UNIT, mean - mean.mean()
        of_x, of_y = hidden[: len(mean)], hidden[len(mean) : -1]
        aligner = centred.conj() / np.vdot(centred, centred)
        self._first = np.column_stack([of_x - of_x.mean(axis=0), aligner.real, of_y - of_y.mean(axis=0), -aligner.imag])
        # Not by `dot`: a vector times a matrix of this size wakes OpenBLAS's threads, which then spin for 50 ms.
        biases = hidden[-1] - (mean.real[:, None] * of_x + mean.imag[:, None] * of_y).sum(axis=0)
        self._biases, self._offsets = np.append(biases, 0), output[-1].tolist()
        self._last = np.vstack([output[:-1], np.zeros(3)])  # the aligner rides along as a unit that has no effect

    def __call__(self, axes: np.ndarray) -> tuple[float, float, float]:
        """Degrees, from (2, n) pixels."""
        sums = axes.dot(self._first).reshape(4, -1)  # x and then y, each by the weights for x and for y
        xx, xy, yx, yy = sums[:, -1].tolist()
        turn = complex(xx + yy, yx - xy) or 1 + 0j
        back = 1 / turn
        units = np.array((back.real, back.imag, -back.imag, back.real)).dot(sums) + self._biases
        (yaw, pitch, roll), offsets = np.maximum(units, 0.0).dot(self._last).tolist(), self._offsets
        return head.in_range(yaw + offsets[0], pitch + offsets[1], roll + offsets[2] + math.degrees(cmath.phase(turn)))


def gaze_of(pose: dict[str, float], look_yaw: float, look_pitch: float) -> dict[str, float]:
    """From the eyes' degrees against the head to those of an unrolled head that faces where they look."""
    yaw, pitch = head.gaze(pose["yaw"], pose["pitch"], pose["roll"], look_yaw, look_pitch)
    return {"yaw": yaw, "pitch": pitch}
