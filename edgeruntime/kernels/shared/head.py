"""A head's pose and gaze in arithmetic on single floats, which Python runs as it is and numba compiles.

Angles are in degrees; docs/api.md gives the axes and signs.
"""

import math

Vector = tuple[float, float, float]


def nearest_rotation(across: Vector, down: Vector) -> Vector:
    """Yaw, pitch and roll, to a projection's two rows. The diagonals of their unit vectors are at right angles."""
    (a0, a1, a2), (d0, d1, d2) = unit(across), unit(down)
    (p0, p1, p2), (m0, m1, m2) = unit((a0 + d0, a1 + d1, a2 + d2)), unit((a0 - d0, a1 - d1, a2 - d2))
    x0, x1, x2, y0, y1, y2 = p0 + m0, p1 + m1, p2 + m2, p0 - m0, p1 - m1, p2 - m2
    z0, z1, z2 = x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0
    yaw, pitch, roll = math.atan2(z0, math.hypot(z1, z2)), -math.atan2(z1, z2), math.atan2(y0, x0)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def length(vector: Vector) -> float:
    x, y, z = vector
    return math.sqrt(x * x + y * y + z * z)


def unit(vector: Vector) -> Vector:
    (x, y, z), size = vector, length(vector) or 1.0
    return x / size, y / size, z / size


def in_range(yaw: float, pitch: float, roll: float) -> Vector:
    return min(max(yaw, -90.0), 90.0), min(max(pitch, -90.0), 90.0), (roll + 180) % 360 - 180


def position(across: Vector, down: Vector, u: float, v: float, unit_cm: float, view: tuple[int, int, float]) -> Vector:
    """Centimetres from the camera to the pixel (u, v) on a face with this projection, in pixels to a face unit."""
    height, width, field_of_view = view
    cm_per_pixel = unit_cm / max((length(across) + length(down)) / 2, 1e-3)
    focal = max(width, height) / 2 / math.tan(math.radians(field_of_view) / 2)
    return (u - (width - 1) / 2) * cm_per_pixel, (v - (height - 1) / 2) * cm_per_pixel, focal * cm_per_pixel


def gaze(yaw: float, pitch: float, roll: float, look_yaw: float, look_pitch: float) -> tuple[float, float]:
    """From the eyes' angles against the head to the yaw and pitch of an unrolled head that faces where they look."""
    level, up = turned(1.0, 0.0, look_pitch)
    ahead, right = turned(level, 0.0, look_yaw)
    ahead, up = turned(ahead, up, pitch)
    ahead, right = turned(ahead, right, yaw)
    right, down = turned(right, -up, roll)
    return math.degrees(math.atan2(right, ahead)), math.degrees(math.atan2(-down, math.hypot(right, ahead)))


def turned(x: float, y: float, degrees: float) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return cos * x - sin * y, sin * x + cos * y
