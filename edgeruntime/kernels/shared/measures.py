"""From a shape's gauges to the face vector, in arithmetic on single numbers, which Python runs and numba compiles.

`sums` holds each gauge's x and y, taken about the centre of the shape's Q16 `place`.
"""

import math
from typing import Any

from edgeruntime.kernels.shared import face_vector as slots
from edgeruntime.kernels.shared import head
from edgeruntime.kernels.shared.face_tables import BETWEEN_EYES, EYE_MIDDLE, LID_GAP, LIP_GAP, PROJECTION
from edgeruntime.kernels.shared.face_vector import FACE_ONE
from edgeruntime.model.scales import GAUGE_BITS, PIXEL, POSE_FINER_BITS, UNIT

Place = tuple[int, int, int, int]
View = tuple[int, int, float]  # the frame's height and width, and the degrees across its longer side
_GAUGE_PIXEL = float(PIXEL << GAUGE_BITS)
_DEGREE = UNIT << POSE_FINER_BITS
_LARGEST = 2.0**30


def fixed(value: float) -> float:
    """As a face vector holds it."""
    return int(min(max(value, -_LARGEST), _LARGEST) * FACE_ONE) / FACE_ONE


def gauge(sums: Any, row: int) -> tuple[float, float]:
    """In pixels."""
    return sums[row][0] / _GAUGE_PIXEL, sums[row][1] / _GAUGE_PIXEL


def face_size(place: Place) -> float:
    """A face unit in pixels, and at least one."""
    return max(head.length((place[2] / PIXEL, place[3] / PIXEL, 0.0)), 1.0)


def openness(sums: Any, row: int, place: Place, openings: Any) -> float:
    """From 0 to 1, by a gap's height on the upright face."""
    (x, y), size, cos, sin = gauge(sums, row), face_size(place), place[2] / PIXEL, place[3] / PIXEL
    shut, wide = openings[row - LIP_GAP][0], openings[row - LIP_GAP][1]
    share = ((cos * y - sin * x) / (size * size) - shut) / max(wide - shut, 1e-6)
    return fixed(min(max(share, 0.0), 1.0))


def measure_eyes(sums: Any, place: Place, openings: Any, face: Any) -> None:
    for eye in range(2):
        x, y = gauge(sums, EYE_MIDDLE + eye)
        face[slots.LID_GAPS + eye] = openness(sums, LID_GAP + eye, place, openings)
        face[slots.EYE_MIDDLES + 2 * eye] = fixed(place[0] / PIXEL + x)
        face[slots.EYE_MIDDLES + 2 * eye + 1] = fixed(place[1] / PIXEL + y)


def projection(sums: Any) -> tuple[head.Vector, head.Vector]:
    """Pixels across and down, for a face unit along each axis of the 3D mean face."""
    (a0, d0), (a1, d1), (a2, d2) = gauge(sums, PROJECTION), gauge(sums, PROJECTION + 1), gauge(sums, PROJECTION + 2)
    return (a0, a1, a2), (d0, d1, d2)


def learned_angles(yaw: int, pitch: int, roll: int, place: Place) -> head.Vector:
    """From a pose network's values, whose roll is that beyond the shape's own."""
    own_roll = math.degrees(math.atan2(float(place[3]), float(place[2])))
    return head.in_range(yaw / _DEGREE, pitch / _DEGREE, roll / _DEGREE + own_roll)


def measure_pose(sums: Any, place: Place, angles: head.Vector, plan: Any, view: View, face: Any) -> None:
    (across, down), (u, v) = projection(sums), gauge(sums, BETWEEN_EYES)
    pixels_per_cm = max((head.length(across) + head.length(down)) / 2, 1e-3) / plan.unit_cm
    position = head.position(pixels_per_cm, place[0] / PIXEL + u, place[1] / PIXEL + v, *view)
    for axis in range(3):
        face[slots.POSE + axis], face[slots.POSE + 3 + axis] = fixed(angles[axis]), fixed(position[axis])


def place_irises(place: Place, plan: Any, face: Any) -> None:
    """Their outputs are face units from the eyes' middles."""
    cos, sin = place[2] / PIXEL, place[3] / PIXEL
    for at, across, down in ((0, plan.iris_x_left, plan.iris_y_left), (2, plan.iris_x_right, plan.iris_y_right)):
        u, v = face[across], face[down]
        face[slots.IRISES + at] = face[slots.EYE_MIDDLES + at] + fixed(cos * u - sin * v)
        face[slots.IRISES + at + 1] = face[slots.EYE_MIDDLES + at + 1] + fixed(sin * u + cos * v)


def measure_gaze(plan: Any, face: Any) -> None:
    yaw, pitch, roll = face[slots.POSE], face[slots.POSE + 1], face[slots.POSE + 2]
    yaw, pitch = head.gaze(yaw, pitch, roll, face[plan.look_yaw], face[plan.look_pitch])
    face[slots.GAZE], face[slots.GAZE + 1] = fixed(yaw), fixed(pitch)
