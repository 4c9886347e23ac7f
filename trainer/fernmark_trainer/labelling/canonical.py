"""The teacher's canonical face: the triangles, the mirror map, and the shape against which pose is measured.

Axes, here and in the whole package: x right, y down and z away from the camera. The face looks towards -z.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

VERTICES = 468  # of the skin; five points for each iris follow them in a mesh
IRISES = [468, 473]  # the centres, image-left first
_IRIS_MIRROR = [473, 476, 475, 474, 477, 468, 471, 470, 469, 472]


class CanonicalFace(NamedTuple):
    vertices: np.ndarray  # (468, 3) centimetres
    triangles: np.ndarray  # (898, 3)
    rigidity: np.ndarray  # (468,) weights that sum to 1, on the vertices that expressions hardly move
    mirror: np.ndarray  # (478,) each point's twin


def read_canonical_face(message: bytes) -> CanonicalFace:
    """From MediaPipe's `GeometryPipelineMetadata`, a protocol buffer."""
    fields = list(_fields(message))
    mesh = list(_fields(next(value for number, value in fields if number == 1 and isinstance(value, bytes))))
    vertices = np.reshape([value for number, value in mesh if number == 3], (VERTICES, 5))[:, :3] * [1.0, -1.0, -1.0]
    triangles = np.array([value for number, value in mesh if number == 4], int).reshape(-1, 3)
    rigidity = np.zeros(VERTICES)
    for number, value in fields:
        if number == 2 and isinstance(value, bytes):
            weighted = dict(_fields(value))
            rigidity[np.intp(weighted.get(1, 0))] = weighted[2]
    twins = np.linalg.norm(vertices[:, None] * [-1, 1, 1] - vertices, axis=2).argmin(axis=1)
    return CanonicalFace(vertices, triangles, rigidity / rigidity.sum(), np.concatenate([twins, _IRIS_MIRROR]))


def _fields(message: bytes) -> Iterator[tuple[int, float | bytes]]:
    """Each field's number and value. The file holds only whole numbers, floats and nested messages."""
    stream = iter(message)

    def varint(first: int) -> int:
        return first if first < 128 else first - 128 + (varint(next(stream)) << 7)

    for first in stream:
        number, kind = divmod(varint(first), 8)
        if kind == 5:
            yield number, struct.unpack("<f", bytes(next(stream) for _ in range(4)))[0]
        else:
            value = varint(next(stream))
            yield number, value if kind == 0 else bytes(next(stream) for _ in range(value))
