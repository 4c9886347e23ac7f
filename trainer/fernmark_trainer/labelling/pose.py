"""Rotations of the head, with the signs and order of docs/api.md: pitched, then yawed, then rolled.

Zero is the canonical face's. As in AFLW2000, the average photographed face then looks down by about 5 degrees.
"""

import math

import numpy as np

from fernmark_trainer.labelling.canonical import VERTICES, CanonicalFace

# The teacher draws a turned head less turned than it is. These are the yaws of its mesh, and the true ones, on heads
# that were turned by known angles; real profiles, which it reads as 74 degrees, agree.
_MESH_YAWS, _TRUE_YAWS = (0, 20, 33, 41, 49, 58, 72, 90), (0, 20, 35, 45, 55, 66, 84, 89.5)


def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """(3, 3), from the head's axes to the camera's. Degrees."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    pitched = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    yawed = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    rolled = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return rolled @ yawed @ pitched


def angles(turn: np.ndarray) -> tuple[float, float, float]:
    """The yaw, pitch and roll of a rotation."""
    yaw = math.atan2(turn[2, 0], math.hypot(turn[2, 1], turn[2, 2]))
    pitch, roll = -math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def fit_head(mesh: np.ndarray, canonical: CanonicalFace) -> tuple[np.ndarray, float]:
    """The rotation of the head that the teacher drew as `mesh`, and the pixels to a centimetre."""
    turn, scale = fit_rigidly(mesh, canonical)
    yaw, pitch, roll = angles(turn)
    return rotation(math.copysign(np.interp(abs(yaw), _MESH_YAWS, _TRUE_YAWS), yaw), pitch, roll), scale


def fit_rigidly(mesh: np.ndarray, canonical: CanonicalFace) -> tuple[np.ndarray, float]:
    """The rotation and the scale that best lay the canonical face on the mesh."""
    weights = canonical.rigidity
    model = canonical.vertices - weights @ canonical.vertices
    seen = mesh[:VERTICES] - weights @ mesh[:VERTICES]
    left, sizes, right = np.linalg.svd(seen.T @ (model * weights[:, None]))
    signs = [1, 1, np.linalg.det(left @ right)]
    return (left * signs) @ right, float(sizes @ signs / (weights @ (model**2).sum(axis=1)))
