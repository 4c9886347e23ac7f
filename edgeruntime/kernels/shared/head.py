"""A head's pose and gaze in arithmetic on single floats, which Python runs as it is and numba compiles.

Angles are in degrees; docs/api.md gives the axes and signs.
"""

import math

Vector = tuple[float, float, float]
WIDEST_ORDINARY_LENS = 130.0  # degrees; a wider one is a fisheye
_FARTHEST_OFF_AXIS = 2.0  # radians; the corners of a wider frame lie outside any lens's circle


def nearest_rotation(across: Vector, down: Vector) -> Vector:
    """Yaw, pitch and roll, to a projection's two rows. The diagonals of their unit vectors are at right angles."""
    (a0, a1, a2), (d0, d1, d2) = unit(across), unit(down)
    (p0, p1, p2), (m0, m1, m2) = unit((a0 + d0, a1 + d1, a2 + d2)), unit((a0 - d0, a1 - d1, a2 - d2))
    x0, x1, x2, y0, y1, y2 = p0 + m0, p1 + m1, p2 + m2, p0 - m0, p1 - m1, p2 - m2
    z0, z1, z2 = x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0
    yaw, pitch, roll = math.atan2(z0, length((0.0, z1, z2))), -math.atan2(z1, z2), math.atan2(y0, x0)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def length(vector: Vector) -> float:
    """Not `math.hypot`, whose last bit differs between Python and numba."""
    x, y, z = vector
    return math.sqrt(x * x + y * y + z * z)


def unit(vector: Vector) -> Vector:
    (x, y, z), size = vector, length(vector) or 1.0
    return x / size, y / size, z / size


def in_range(yaw: float, pitch: float, roll: float) -> Vector:
    return min(max(yaw, -90.0), 90.0), min(max(pitch, -90.0), 90.0), (roll + 180) % 360 - 180


def position(pixels_per_cm: float, u: float, v: float, height: int, width: int, field_of_view: float) -> Vector:
    """Centimetres from the camera to something at the pixel (u, v), from how large it looks."""
    right, down, half_side = u - (width - 1) / 2, v - (height - 1) / 2, max(width, height) / 2
    if field_of_view <= WIDEST_ORDINARY_LENS:
        focal = half_side / math.tan(math.radians(field_of_view) / 2)
        return right / pixels_per_cm, down / pixels_per_cm, focal / pixels_per_cm
    # In an equidistant fisheye, the distance from the picture's centre is the angle off the axis times `focal`.
    focal = half_side / (math.radians(field_of_view) / 2)
    angle = min(max(length((right, down, 0.0)) / focal, 1e-9), _FARTHEST_OFF_AXIS)
    stretch = angle / math.sin(angle)  # across the radius; along it there is none
    distance = focal * (1 + stretch) / 2 / pixels_per_cm
    return distance * right / focal / stretch, distance * down / focal / stretch, distance * math.cos(angle)


def gaze(yaw: float, pitch: float, roll: float, look_yaw: float, look_pitch: float) -> tuple[float, float]:
    """From the eyes' angles against the head to the yaw and pitch of an unrolled head that faces where they look."""
    level, up = turned(1.0, 0.0, look_pitch)
    ahead, right = turned(level, 0.0, look_yaw)
    ahead, up = turned(ahead, up, pitch)
    ahead, right = turned(ahead, right, yaw)
    right, down = turned(right, -up, roll)
    return math.degrees(math.atan2(right, ahead)), math.degrees(math.atan2(-down, length((right, ahead, 0.0))))


def turned(x: float, y: float, degrees: float) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return cos * x - sin * y, sin * x + cos * y
