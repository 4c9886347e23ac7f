"""Drawing a picture again with its head turned: the face by its mesh, and all else by rings of points around it."""

import cv2
import numpy as np

from fernmark_trainer.labelling.canonical import VERTICES

_SPOKES = 72
_FINE = 2  # pictures are drawn this many times too large and then reduced, which smooths the silhouette
_NECK = np.array([0.0, 0.0, 5.5])  # the pivot, in the head's axes, from the middle of the mesh
# Each ring's distance outside the face's outline. Lengths are in centimetres.
_RINGS = np.array([-0.8, 0, 0.5, 1.2, 2.2, 3.5, 5, 7.5, 11, 16, 60])
_EAR_DEPTH = 6.0
# For the side that turns towards the camera, the top, the far side and the chin: how far each ring lies behind the
# outline, as on an average head, and the share of the head's motion that it follows.
_BEHIND = np.array(
    [
        [0, 0, 0.9, 2.2, 4.0, 6.0, 8.0, 9.5, 10, 10, 10],
        [0, 0, 0.2, 0.5, 1.2, 2.6, 4.6, 6.5, 7, 7, 7],
        [0, 0, 0.6, 1.2, 1.6, 2.0, 2.0, 2.0, 2, 2, 2],
        [0, 0, 1.6, 3.0, 4.0, 4.6, 5.0, 5.0, 5, 5, 5],
    ]
)
_FOLLOWS = np.array(
    [
        [1, 1, 1, 1.0, 1.0, 1.0, 0.9, 0.6, 0.3, 0, 0],
        [1, 1, 1, 1.0, 1.0, 1.0, 0.9, 0.6, 0.3, 0, 0],
        [1, 1, 1, 0.9, 0.8, 0.7, 0.6, 0.4, 0.2, 0, 0],
        [1, 1, 1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0, 0, 0],
    ]
)


def turn_mesh(mesh: np.ndarray, scale: float, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Change the head's rotation, about its neck. `scale` is in pixels to a centimetre.

    Any further points may follow the mesh's own, and move with it.
    """
    pivot = mesh[:VERTICES].mean(axis=0) + before @ _NECK * scale
    return (mesh - pivot) @ before @ after.T + pivot


def draw_turned(
    picture: np.ndarray, mesh: np.ndarray, triangles: np.ndarray, scale: float, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """The picture whose mesh is that of `turn_mesh`.

    The head should turn further the way that it already faces: what then comes into view was seen, if obliquely.
    """
    rings, follows = _rings(mesh, scale, before)
    turned, turned_rings = np.split(turn_mesh(np.concatenate([mesh, rings]), scale, before, after), [len(mesh)])
    turned_rings = rings + (turned_rings - rings) * follows[:, None]

    size = (picture.shape[1] * _FINE, picture.shape[0] * _FINE)
    surroundings, _ = _draw(picture, rings, turned_rings, _ring_triangles(), size)
    face, covered = _draw(picture, mesh, turned, triangles, size)
    cover = cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 0.07 * scale * _FINE)
    # The soft edge lies inside the face, whose texture ends at its outline.
    cover = (2 * cover - 1).clip(0, 1) * covered
    drawn = cv2.blendLinear(face, surroundings, cover, 1 - cover)
    return cv2.resize(drawn, picture.shape[1::-1], interpolation=cv2.INTER_AREA)


def _rings(mesh: np.ndarray, scale: float, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rings * spokes, 3) points around the face, and the share of the head's motion that each follows."""
    hull = mesh[cv2.convexHull(mesh[:VERTICES, :2].astype(np.float32), returnPoints=False).ravel()]
    shares = np.linspace(0, 1, 8, endpoint=False)[:, None, None]
    outline = (hull * (1 - shares) + np.roll(hull, 1, axis=0) * shares).reshape(-1, 3)
    places = outline[:, 0] + 1j * outline[:, 1]
    centre = complex(*(outline.min(axis=0) + outline.max(axis=0))[:2]) / 2
    bearings = np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)
    radii, depths = (
        np.interp(bearings, np.angle(places - centre), values, period=2 * np.pi)
        for values in (abs(places - centre), outline[:, 2])
    )
    spokes = np.exp(1j * bearings)
    level = spokes / np.exp(1j * np.arctan2(-turn[0, 1], turn[1, 1]))
    ahead = level.real * np.sign(turn[2, 0])
    sides = np.stack([-ahead, -level.imag, ahead, level.imag]).clip(0) ** 2
    # The further a head is turned already, the more its ear and the side of its skull face the camera.
    steepness = np.clip(0.55 / np.tan(np.arcsin(abs(turn[2, 0])) + np.radians(17)), 0.2, 1)
    by_side = _BEHIND.copy()
    by_side[0] -= (1 - steepness) * by_side[0].clip(max=_EAR_DEPTH)
    behind = by_side.T @ sides * scale
    # Further out, the outline's bumps in depth would show as ripples.
    smooth = np.mean([np.roll(depths, step) for step in range(-5, 6)], axis=0)
    depths = depths + (smooth - depths) * (_RINGS[:, None] / 2).clip(0, 1) + behind
    places = centre + spokes * (radii + _RINGS[:, None] * scale)
    return np.stack([places.real, places.imag, depths], axis=2).reshape(-1, 3), (_FOLLOWS.T @ sides).ravel()


def _ring_triangles() -> np.ndarray:
    here = np.arange(len(_RINGS) * _SPOKES).reshape(-1, _SPOKES)
    beside = np.roll(here, 1, axis=1)
    halves = (here[:-1], beside[:-1], here[1:]), (beside[:-1], beside[1:], here[1:])
    return np.concatenate([np.stack(half, axis=2).reshape(-1, 3) for half in halves])


def _draw(
    picture: np.ndarray, source: np.ndarray, target: np.ndarray, triangles: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Carry each triangle from `source` to `target`, the furthest first. Returns the drawing and where it is drawn."""
    corners = (target[triangles, :2] + 0.5) * _FINE - 0.5
    frames = np.concatenate([corners, np.ones((len(triangles), 3, 1))], axis=2)
    solid = np.flatnonzero(abs(np.linalg.det(frames)) > 0.01)
    maps = np.zeros((len(triangles) + 1, 3, 2), np.float32)  # the last is for pixels without a triangle
    maps[solid] = np.linalg.solve(frames[solid], source[triangles[solid], :2])
    maps[-1, :2] = np.eye(2) / _FINE

    owners = np.full(size[::-1], -1, np.int32)
    sixteenths = np.rint(corners * 16).astype(np.int32)
    for index in solid[np.argsort(-target[triangles[solid], 2].mean(axis=1))].tolist():
        cv2.fillConvexPoly(owners, sixteenths[index], index, cv2.LINE_8, 4)
    y, x = (np.arange(length, dtype=np.float32) for length in owners.shape)
    places = []
    for axis in range(2):
        per_x, per_y, offset = (column.take(owners) for column in maps[:, :, axis].T)
        # A sliver's map runs wild a pixel beyond its edge, so keep within the triangle's own source.
        low, high = (
            np.append(end(source[triangles, axis], axis=1), far) for end, far in ((np.min, -1e4), (np.max, 1e4))
        )
        place = per_x * x + per_y * y[:, None] + offset
        places.append(place.clip(low.astype(np.float32).take(owners), high.astype(np.float32).take(owners)))
    return cv2.remap(picture, *places, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), owners >= 0
