"""The detector's scan, and the atlas that it reads."""

import numpy as np
from numba import int32, int64, uint8, uint32, uintp, void

from edgeruntime.kernels.numba_twins.intrinsics import BUNDLE, byte_at, opener
from edgeruntime.kernels.numba_twins.jit import IMAGE, inner, insist, is_image, kernel
from edgeruntime.kernels.numba_twins.pixels import weighted_channels
from edgeruntime.kernels.shared.atlas import SCAN_CHUNK, SCAN_SCRATCH, SIDES, DetectorHeap

Array = np.ndarray
_EARLY_TREES = 4  # these reject so many that a window takes them one at a time
_SIZES = len(SIDES)
Four = tuple[int, int, int, int]
_open_heap, _HEAP_ARRAYS = opener(DetectorHeap), len(DetectorHeap._fields)


@inner
def _average_grey(upper: Array, lower: Array, size: int, stride: int, means: Array) -> None:
    for column in range(len(means)):
        a, b = (column * size + size // 4) * stride, (column * size + 3 * size // 4) * stride
        means[column] = (int64(byte_at(upper, a)) + byte_at(upper, b) + byte_at(lower, a) + byte_at(lower, b) + 2) >> 2


@inner
def _average_colour(upper: Array, lower: Array, size: int, stride: int, between: int, means: Array) -> None:
    for column in range(len(means)):
        a, b = (column * size + size // 4) * stride, (column * size + 3 * size // 4) * stride
        total = weighted_channels(upper, a, between) + weighted_channels(upper, b, between)
        means[column] = total + weighted_channels(lower, a, between) + weighted_channels(lower, b, between) + 8 >> 4


@kernel(void(uint8[::1], IMAGE, *[int64] * 6, uint8[:, ::1]))
def fill_strip(
    curve: Array, image: Array, octave: int, top: int, left: int, rows: int, columns: int, atlas_row: int, atlas: Array
) -> None:
    size, height, width = 1 << octave, image.shape[0] >> octave, image.shape[1] >> octave
    insist(is_image(image) and len(curve) == 256 and atlas_row + rows <= len(atlas) and columns <= atlas.shape[1])
    for row in range(rows):
        y = min(max(top + row, 0), height - 1) * size
        upper, lower, target = image[y + size // 4], image[y + 3 * size // 4], atlas[atlas_row + row]
        inside = target[-left : width - left]
        stride, between = image.strides[1], image.strides[2]
        # In the usual cases, constants let the compiler vectorise.
        if image.shape[2] == 1 and (size, stride) == (1, 1):
            _average_grey(upper, upper, 1, 1, inside)
        elif image.shape[2] == 1 and (size, stride) == (2, 1):
            _average_grey(upper, lower, 2, 1, inside)
        elif image.shape[2] == 1 and (size, stride) == (4, 1):
            _average_grey(upper, lower, 4, 1, inside)
        elif image.shape[2] == 1:
            _average_grey(upper, lower, size, stride, inside)
        elif (size, stride, between) == (2, 3, 1):
            _average_colour(upper, lower, 2, 3, 1, inside)
        else:
            _average_colour(upper, lower, size, stride, between, inside)
        for column in range(width):
            inside[column] = curve[inside[column]]
        for column in range(-left):
            target[column] = target[-left]
        for column in range(width - left, columns):
            target[column] = target[width - left - 1]


@inner
def _child(atlas: Array, tests: Array, corner: int, node: int) -> int:
    # Offsets are never negative, and a load without the sign is quicker.
    first = atlas[uintp(corner + uint32(tests[uintp(3 * node)]))]
    second = atlas[uintp(corner + uint32(tests[uintp(3 * node + 1)]))]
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


@kernel(int64(BUNDLE, int32[:, ::1], int32[::1], uint8[::1], int32[::1], uint8[::1], int32[::1], int32[::1]))
def scan(
    tables: Array, scratch: Array, floors: Array, atlas: Array, origins: Array, sizes: Array, windows: Array, out: Array
) -> int:
    """The first trees take four windows at a time. After them, each window takes four trees at a time."""
    insist(len(tables) == _HEAP_ARRAYS and scratch.shape == SCAN_SCRATCH)
    insist(len(floors) > 0 and len(origins) == len(sizes) == len(windows) == len(out))
    tests, leaves = _open_heap(tables)
    trees, found, depth = len(floors), 0, 0
    while trees * _SIZES << depth < len(leaves):
        depth += 1
    early = min(_EARLY_TREES + (trees - _EARLY_TREES) % 4, trees)
    alive, corners, roots, scores, reached = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for first in range(0, len(origins), SCAN_CHUNK):
        count, tree = min(SCAN_CHUNK, len(origins) - first), 0
        for window in range(count):
            alive[window], corners[window], scores[window] = first + window, origins[uintp(first + window)], 0
            roots[window] = trees * (_SIZES + sizes[uintp(first + window)])
        corners[count : count + 3], roots[count : count + 3] = 0, 0  # safe to descend from, to make up four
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
