"""The detector's kernels in numba, equal to `scan_numpy` to the bit."""

import numpy as np
from numba import int16, int32, int64, uint8, uintp, void

from edgeruntime.kernels import scan_numpy
from edgeruntime.kernels.atlas import SIDES, Strip
from edgeruntime.kernels.jit import ANY_IMAGE, byte_at, inner, kernel
from edgeruntime.model.arrays import Detector

Array = np.ndarray
_CHUNK = 1024  # windows that advance together; their pixels stay in the first-level cache
_EARLY_TREES = 4  # these reject so many that a window takes them one at a time
_SIZES = len(SIDES)
Four = tuple[int, int, int, int]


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


def lay_out(detector: Detector, stride: int) -> tuple[Array, Array, int]:
    """The `scan_numpy.Heaps`, with each node's two offsets and threshold side by side."""
    first, second, thresholds, scores, depth = scan_numpy.lay_out(detector, stride)
    return np.column_stack([first, second, thresholds]).astype(np.int32).ravel(), scores.astype(np.int16), depth


def scan(
    atlas: Array, origins: Array, sizes: Array, trees: tuple[Array, Array, int], floors: Array
) -> tuple[Array, Array]:
    windows, scores = np.empty(len(origins), np.int32), np.empty(len(origins), np.int32)
    count = _scan(atlas, origins, sizes, *trees, floors, windows, scores)
    return windows[:count], scores[:count]


@inner
def _child(atlas: Array, tests: Array, corner: int, node: int) -> int:
    first, second = atlas[uintp(corner + tests[uintp(3 * node)])], atlas[uintp(corner + tests[uintp(3 * node + 1)])]
    return 2 * node + (int64(first) - int64(second) > tests[uintp(3 * node + 2)])


@inner
def _descend(atlas: Array, tests: Array, depth: int, corners: Four, nodes: Four) -> Four:
    """From four roots to their leaves. No branch depends on a pixel, so their loads overlap."""
    for _ in range(depth):
        nodes = (
            _child(atlas, tests, corners[0], nodes[0]),
            _child(atlas, tests, corners[1], nodes[1]),
            _child(atlas, tests, corners[2], nodes[2]),
            _child(atlas, tests, corners[3], nodes[3]),
        )
    return nodes


@inner
def _four(values: Array, at: int, more: int) -> Four:
    return (
        values[uintp(at)] + more,
        values[uintp(at + 1)] + more,
        values[uintp(at + 2)] + more,
        values[uintp(at + 3)] + more,
    )


@kernel(int64(uint8[::1], int32[::1], uint8[::1], int32[::1], int16[::1], int64, *[int32[::1]] * 3))
def _scan(
    atlas: Array,
    origins: Array,
    sizes: Array,
    tests: Array,
    leaves: Array,
    depth: int,
    floors: Array,
    windows: Array,
    out: Array,
) -> int:
    """The first trees take four windows at a time. After them, each window takes four trees at a time."""
    trees, found = len(floors), 0
    early = min(_EARLY_TREES + (trees - _EARLY_TREES) % 4, trees)
    scratch = np.zeros((5, _CHUNK + 3), np.int32)  # what lies beyond the last window is safe to descend from
    alive, corners, roots, scores, reached = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for first in range(0, len(origins), _CHUNK):
        count, tree = min(_CHUNK, len(origins) - first), 0
        for window in range(count):
            alive[window], corners[window], scores[window] = first + window, origins[uintp(first + window)], 0
            roots[window] = trees * (_SIZES + sizes[uintp(first + window)])
        while count and tree < trees:
            kept = 0
            if tree < early:
                for window in range(0, count, 4):
                    nodes = _descend(atlas, tests, depth, _four(corners, window, 0), _four(roots, window, tree))
                    for step in range(4):
                        reached[uintp(window + step)] = nodes[step]
                for window in range(count):
                    score, slot = scores[window] + leaves[uintp(reached[window] - len(leaves))], uintp(kept)
                    alive[slot], corners[slot], roots[slot] = alive[window], corners[window], roots[window]
                    scores[slot] = score
                    kept += score >= floors[uintp(tree)]
            else:
                for window in range(count):
                    corner, root, score = int64(corners[window]), roots[window] + tree, int64(scores[window])
                    nodes = _descend(
                        atlas, tests, depth, (corner, corner, corner, corner), (root, root + 1, root + 2, root + 3)
                    )
                    passes, slot = True, uintp(kept)
                    for step in range(4):
                        score += leaves[uintp(nodes[step] - len(leaves))]
                        passes &= score >= floors[uintp(tree + step)]
                    alive[slot], corners[slot], roots[slot], scores[slot] = alive[window], corner, roots[window], score
                    kept += passes
            count, tree = kept, tree + (1 if tree < early else 4)
        for window in range(count):
            windows[found], out[found] = alive[window], scores[window]
            found += 1
    return found
