"""The detector's kernels in numba, equal to `scan_numpy` to the bit."""

import numpy as np
from numba import int32, int64, uint8, uintp, void

from edgeruntime.kernels.atlas import SIDES, Strip, grid_offsets
from edgeruntime.kernels.jit import ANY_IMAGE, byte_at, inner, kernel
from edgeruntime.model.arrays import Detector

Array = np.ndarray
_CHUNK = 1024  # windows that advance together; their pixels stay in the first-level cache


def fill_strip(gray: Array, curve: Array, strip: Strip, atlas: Array) -> None:
    _fill_strip(gray, curve, *strip, atlas)


@inner
def _average(upper: Array, lower: Array, size: int, near: int, far: int, stride: int, means: Array) -> None:
    for column in range(len(means)):
        a, b = (column * size + near) * stride, (column * size + far) * stride
        means[column] = (int64(byte_at(upper, a)) + byte_at(upper, b) + byte_at(lower, a) + byte_at(lower, b) + 2) >> 2


@kernel(void(ANY_IMAGE, uint8[::1], *[int64] * 6, uint8[:, ::1]))
def _fill_strip(
    gray: Array, curve: Array, octave: int, top: int, left: int, rows: int, columns: int, atlas_row: int, atlas: Array
) -> None:
    size = 1 << octave
    height, width = gray.shape[0] >> octave, gray.shape[1] >> octave
    near, far = size // 4, 3 * size // 4
    for row in range(rows):
        y = min(max(top + row, 0), height - 1) * size
        upper, lower, target = gray[y + near], gray[y + far], atlas[atlas_row + row]
        inside = target[-left:]
        if size == 2 and gray.strides[1] == 1:  # the usual case, and with these constants it is vectorised
            _average(upper, lower, 2, 0, 1, 1, inside[:width])
        else:
            _average(upper, lower, size, near, far, gray.strides[1], inside[:width])
        for column in range(width):
            inside[column] = curve[inside[column]]
        for column in range(-left):
            target[column] = target[-left]
        for column in range(width - left, columns):
            target[column] = target[width - left - 1]


def lay_out(detector: Detector, stride: int) -> Array:
    """(sizes, T, 2**d, 4) nodes.

    Entry j >= 1 of a tree holds the two pixel offsets and the threshold of the test whose children are 2j and 2j + 1.
    The last column holds the leaves' scores.
    """
    nodes = np.zeros((len(SIDES), *detector.scores.shape, 4), np.int32)
    nodes[:, :, 1:, :2] = grid_offsets(stride).take(detector.pairs, axis=1)
    nodes[:, :, 1:, 2] = detector.thresholds
    nodes[..., 3] = detector.scores
    return nodes


def scan(atlas: Array, origins: Array, sizes: Array, trees: Array, floors: Array) -> tuple[Array, Array]:
    windows, scores = np.empty(len(origins), np.int32), np.empty(len(origins), np.int32)
    count = _scan(atlas, origins, sizes, trees, floors, windows, scores)
    return windows[:count], scores[:count]


@inner
def _descend(atlas: Array, tree: Array, corners: Array, node: Array) -> None:
    """Take every window one level down. No branch depends on a pixel, so the windows' loads overlap."""
    for index in range(len(node)):
        at, corner = 4 * node[index], corners[index]
        first, second = atlas[uintp(corner + tree[uintp(at)])], atlas[uintp(corner + tree[uintp(at + 1)])]
        node[index] = 2 * node[index] + (int64(first) - int64(second) > tree[uintp(at + 2)])


@kernel(int64(uint8[::1], int32[::1], uint8[::1], int32[:, :, :, ::1], int32[::1], int32[::1], int32[::1]))
def _scan(atlas: Array, origins: Array, sizes: Array, nodes: Array, floors: Array, windows: Array, out: Array) -> int:
    _, trees, leaves, _ = nodes.shape
    table = nodes.reshape(-1)
    scratch = np.empty((4, _CHUNK), np.int32)
    alive, corners, scores, node = scratch[0], scratch[1], scratch[2], scratch[3]
    found = at = 0
    while at < len(origins):
        size, count = sizes[at], 0
        while at < len(origins) and count < _CHUNK and sizes[uintp(at)] == size:
            alive[uintp(count)], corners[uintp(count)], scores[uintp(count)] = at, origins[uintp(at)], 0
            at, count = at + 1, count + 1
        for index in range(trees):
            tree, floor = table[(size * trees + index) * leaves * 4 :], floors[index]
            node[:count] = 1
            while node[0] < leaves:
                _descend(atlas, tree, corners, node[:count])
            kept = 0
            for window in range(count):
                score, slot = scores[window] + tree[uintp(4 * (node[window] - leaves) + 3)], uintp(kept)
                alive[slot], corners[slot], scores[slot] = alive[window], corners[window], score
                kept += score >= floor
            count = kept
            if count == 0:
                break
        for window in range(count):
            windows[found], out[found] = alive[window], scores[window]
            found += 1
    return found
