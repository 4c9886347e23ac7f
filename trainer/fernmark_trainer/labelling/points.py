"""From a mesh to the 68 iBUG points, and which of them the head itself hides."""

from pathlib import Path

import numpy as np

from edgeruntime.files import read_text
from fernmark_trainer.labelling.canonical import CanonicalFace
from fernmark_trainer.labelling.pose import angles

BLENDS_FILE = Path(__file__).with_name("blends.txt")
SLIDES_FILE, ERRORS_FILE = BLENDS_FILE.with_name("slides.txt"), BLENDS_FILE.with_name("point_errors.txt")
_FULL_YAW, _FULL_PITCH, _USUAL_PITCH = 40, 25, -5  # degrees; the faces that the slides were fitted on reach no further
_LEFT_JAW = [127, 93, 132, 58, 172, 136, 149, 148]  # vertices on the mesh's rim, level with points 0 to 7
_JAW = [*range(8), *range(16, 8, -1)]
_PATH_STEPS = 24
# All in centimetres.
_BESIDE_THE_NOSE = 2.6  # from the face's middle: where a jaw point's path ends
_SOFTNESS = 0.04  # of the choice of a path's outermost step, so that points move smoothly as the head turns
_DEEP = 0.6  # a point is hidden when it lies this far behind the skin,
_INSIDE = 0.05  # and this far within the outline of what covers it


def read_blends() -> np.ndarray:
    """(68, 478): each row sums to 1."""
    point, vertex, weight = np.loadtxt(read_text(BLENDS_FILE, 1 << 20).splitlines(), unpack=True)
    blends = np.zeros((68, 478))
    blends[point.astype(int), vertex.astype(int)] = weight
    return blends / blends.sum(axis=1, keepdims=True)


def read_slides() -> np.ndarray:
    """(68, 4) complex centimetres, on a face that is not rolled: each point's slide at the full of each `leanings`."""
    return np.loadtxt(read_text(SLIDES_FILE, 1 << 20).splitlines()).view(complex)


def leanings(turn: np.ndarray) -> tuple[np.ndarray, complex]:
    """(4,) from -1 to 1: one, a head's yaw, the size of that, and its pitch; and its roll as a unit complex number."""
    yaw, pitch, roll = angles(turn)
    sideways, upwards = np.clip([yaw / _FULL_YAW, (pitch - _USUAL_PITCH) / _FULL_PITCH], -1, 1)
    return np.array([1, sideways, abs(sideways), upwards]), complex(np.exp(1j * np.radians(roll)))


def slid(points: np.ndarray, slides: np.ndarray, turn: np.ndarray, scale: float) -> np.ndarray:
    """(68, 2) pixels. People space points along what they see, so as a head turns the points slide over its skin."""
    amounts, roll = leanings(turn)
    return points[:, :2] + (slides @ amounts * roll * scale)[:, None].view(float)


class Jaw:
    """People who label a turned face put its far jaw on the cheek's outline, not on the bone that lies behind it.

    So each jaw point has a level path over the skin, from the rim towards the nose, and takes the outermost step.
    """

    def __init__(self, canonical: CanonicalFace) -> None:
        edges = np.unique(np.sort(canonical.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
        left = np.array([_path(canonical.vertices, edges, start) for start in _LEFT_JAW])
        self._paths = np.concatenate([left, left[..., canonical.mirror]])  # (16, steps, 478)

    def shifts(self, mesh: np.ndarray, turn: np.ndarray, scale: float) -> np.ndarray:
        """(68, 3) pixels to add to the blends. `turn` is the head's rotation and `scale` its pixels to a centimetre."""
        paths = self._paths @ mesh
        paths -= paths[:, :1]
        # Level in the picture, which keeps its meaning in profile, where the head's own x points at the camera.
        across = np.array([turn[1, 1], -turn[0, 1], 0])
        outwards = paths @ across * np.repeat([-1, 1], 8)[:, None] / scale
        weights = np.exp((outwards - outwards.max(axis=1, keepdims=True)) / _SOFTNESS)
        shifts = np.zeros((68, 3))
        shifts[_JAW] = np.einsum("js,jsd->jd", weights / weights.sum(axis=1, keepdims=True), paths)
        return shifts


def _path(vertices: np.ndarray, edges: np.ndarray, start: int) -> np.ndarray:
    """(steps, 478) blends, evenly spaced along a level cut through the left of the face."""
    heights = vertices[edges, 1] - (vertices[start, 1] - 1e-3)
    cut = heights[:, 0] * heights[:, 1] < 0
    blends = np.zeros((cut.sum(), 478))
    shares = abs(heights[cut, ::-1]) / np.ptp(heights[cut], axis=1, keepdims=True)
    np.put_along_axis(blends, edges[cut], shares, axis=1)
    places = blends[:, : len(vertices)] @ vertices
    order = np.argsort(np.arctan2(places[:, 0], vertices[:, 2].max() + 1 - places[:, 2]))
    order = order[places[order, 0] <= 1e-6]
    blends, places = blends[order], places[order]
    lengths = np.concatenate([[0], np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum()])
    end = np.interp(-min(_BESIDE_THE_NOSE, -vertices[start, 0] / 2), np.maximum.accumulate(places[:, 0]), lengths)
    return np.stack([np.interp(np.linspace(0, end, _PATH_STEPS), lengths, column) for column in blends.T], axis=1)


def hidden_by_head(points: np.ndarray, mesh: np.ndarray, triangles: np.ndarray, scale: float) -> np.ndarray:
    """(n,) bool, for (n, 3) points on the mesh. `scale` is in pixels to a centimetre."""
    corners = mesh[triangles]
    low, high = corners.min(axis=1), corners.max(axis=1)
    hidden = np.ones(len(points), bool)
    for dx, dy in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
        which = np.flatnonzero(hidden)
        x, y, z = (points[which] + np.array([dx * _INSIDE, dy * _INSIDE, -_DEEP]) * scale).T[..., None]
        near = (low[:, 0] <= x) & (x <= high[:, 0]) & (low[:, 1] <= y) & (y <= high[:, 1]) & (low[:, 2] < z)
        probe, triangle = np.nonzero(near)
        rays = corners[triangle, :, 0] - x[probe] + 1j * (corners[triangle, :, 1] - y[probe])
        areas = (rays[:, [1, 2, 0]].conj() * rays[:, [2, 0, 1]]).imag
        shares = areas / (areas.sum(axis=1, keepdims=True) + 1e-12)
        covers = (shares >= 0).all(axis=1) & ((shares * corners[triangle, :, 2]).sum(axis=1) < z[probe, 0])
        hidden[which] = np.isin(np.arange(len(which)), probe[covers])
    return hidden
