"""FaceOSC's scale and gestures: sizes on the head itself, whichever way it is turned."""

import math
from typing import NamedTuple

import numpy as np

from edgeruntime.api.model import Model, data_of
from edgeruntime.face.face import Face, all_points
from edgeruntime.kernels.shared.face_tables import pose_projector
from edgeruntime.kernels.shared.head import nearest_rotation
from edgeruntime.model.scales import PIXEL, UNIT

UNITS_TO_A_FACE = 40  # about the width of FaceOSC's mean face
_STEEPEST_DEGREES = 70  # towards a profile, undoing the foreshortening would divide by zero


class _Gesture(NamedTuple):
    start: int  # in iBUG's numbers
    end: int
    at_rest: float  # on FaceOSC's mean face


_GESTURES = {
    "mouth/width": _Gesture(48, 54, 14.5),
    "mouth/height": _Gesture(62, 66, 2.1),
    "eyebrow/left": _Gesture(38, 20, 6.75),
    "eyebrow/right": _Gesture(43, 23, 6.75),
    "eye/left": _Gesture(38, 41, 2.9),
    "eye/right": _Gesture(43, 46, 2.9),
    "jaw": _Gesture(33, 8, 21.9),
    "nostrils": _Gesture(31, 35, 6.9),
}


class Gestures:
    """Only the 68-point scheme has gestures. A model without pose is taken as flat, so only its roll is undone."""

    def __init__(self, model: Model) -> None:
        data = data_of(model)
        self._aligner, (self._projector, self._unit_cm) = data.aligner, pose_projector(data)
        if data.shape_3d is not None and self._unit_cm:
            mean = data.shape_3d / UNIT
        else:
            mean = np.stack([data.mean_points.real, data.mean_points.imag, np.zeros(data.scheme.points)])
        mean = mean * UNITS_TO_A_FACE  # (3, n)
        # What lies below the upper lip moves with the jaw, and would pass for a change of scale.
        self._rigid = mean[1] < mean[1, list(data.scheme.mouth)].min(initial=math.inf)
        self._skull = mean[:, self._rigid] - mean[:, self._rigid].mean(axis=1, keepdims=True)

        self._gestures = _GESTURES if is_ibug(model) else {}
        self._starts = [gesture.start for gesture in self._gestures.values()]
        self._ends = [gesture.end for gesture in self._gestures.values()]
        reported = mean if data.reported is None else mean[:, data.reported]
        spans = reported[:, self._ends] - reported[:, self._starts]
        self._depths = spans[2]
        # FaceOSC puts its points in slightly other places, so our mean face is made to read as its own does.
        self._offsets = [gesture.at_rest for gesture in self._gestures.values()] - np.linalg.norm(spans, axis=0)

    def measure(self, face: Face) -> tuple[float, dict[str, float]]:
        """Pixels to a gesture unit, and each gesture in those units."""
        points = all_points(face)
        if self._unit_cm:  # a pose network's angles would not lay the 3D mean face on the points
            view = _view(*nearest_rotation(*(self._projector[:3] @ points).T.tolist()))
            turned = view @ self._skull
            scale = float(np.vdot(turned, points[self._rigid].T) / np.vdot(turned, turned))
        else:
            place = self._aligner.place((points.T.ravel() * PIXEL).astype(np.int64))
            view, scale = _view(0, 0, math.degrees(math.atan2(place.sin, place.cos))), place.size / UNITS_TO_A_FACE
        # A picture gives two of a span's three coordinates; the depth is the mean face's.
        seen = (face.points[self._ends] - face.points[self._starts]).T / max(scale, 1e-6)
        across, down = np.linalg.solve(view[:, :2], seen - view[:, 2:] * self._depths)
        lengths = np.maximum(np.linalg.norm([across, down, self._depths], axis=0) + self._offsets, 0)
        return scale, dict(zip(self._gestures, lengths.tolist(), strict=True))


def is_ibug(model: Model) -> bool:
    return model.scheme.name == "ibug-68" and model.scheme.points == 68


def _view(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """(2, 3) from the head's axes to the picture's, for a pose in degrees: pitched, then yawed, then rolled."""
    angles = np.radians([*np.clip([yaw, pitch], -_STEEPEST_DEGREES, _STEEPEST_DEGREES), roll])
    (cos_yaw, cos_pitch, cos_roll), (sin_yaw, sin_pitch, sin_roll) = np.cos(angles), np.sin(angles)
    pitched = np.array([[1, 0, 0], [0, cos_pitch, sin_pitch], [0, -sin_pitch, cos_pitch]])
    yawed = np.array([[cos_yaw, 0, -sin_yaw], [0, 1, 0]])
    rolled = np.array([[cos_roll, -sin_roll], [sin_roll, cos_roll]])
    return rolled @ yawed @ pitched
