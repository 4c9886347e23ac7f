"""The detector's scan, and the atlas that it reads."""

from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.numpy_twins.pixels import UNCHECKED
from edgeruntime.kernels.shared.atlas import SIDES, DetectorHeap

Array = np.ndarray
_CHUNK, _EARLY_TREES = 16384, 1  # the first tree takes windows in chunks that fit the cache; few are left after it
_BATCH = 3500  # window-tree pairs that make a round of numpy calls worth its overhead
_INDEX, _ORIGIN, _ROOT, _SCORE = range(4)


def fill_strip(
    curve: Array, image: Array, octave: int, top: int, left: int, rows: int, columns: int, atlas_row: int, atlas: Array
) -> None:
    size, height, width = 1 << octave, image.shape[0] >> octave, image.shape[1] >> octave
    first, last = max(-top, 0), min(rows, height - top)  # the strip's rows that lie in the frame
    block, near, far = image[(top + first) * size : (top + last) * size, : width * size], size // 4, 3 * size // 4
    pairs = np.add(block[near::size], block[far::size], dtype=np.uint16)
    sums = [pairs[:, near::size, channel] + pairs[:, far::size, channel] for channel in range(image.shape[2])]
    total, bits = (sums[0], 2) if len(sums) == 1 else (sums[0] + 2 * sums[1] + sums[2], 4)
    total += 1 << bits - 1
    total >>= bits

    target, margin = atlas[atlas_row : atlas_row + rows, :columns], -left
    target[first:last, margin : margin + width] = curve.take(total, *UNCHECKED)
    target[:first], target[last:] = target[first], target[last - 1]
    target[:, :margin], target[:, margin + width :] = target[:, margin, None], target[:, margin + width - 1, None]


class Trees(NamedTuple):
    """A `DetectorHeap` by columns."""

    first: Array
    second: Array
    thresholds: Array
    scores: Array


def detector_tables(heap: DetectorHeap) -> Trees:
    columns = (*heap.tests.reshape(-1, 3).T, heap.scores)
    return Trees(*map(np.ascontiguousarray, columns, (np.intp, np.intp, np.int16, np.int32)))


def scan(
    trees: Trees,
    scratch: Array,
    floors: Array,
    atlas: Array,
    origins: Array,
    sizes: Array,
    windows: Array,
    scores: Array,
) -> int:
    pixels, count, survivors = atlas.astype(np.int16), len(floors), []
    early = min(_EARLY_TREES, count) if len(origins) > _CHUNK else 0
    for first in range(0, len(origins), _CHUNK):
        own = slice(first, first + _CHUNK)
        alive = np.zeros((4, len(origins[own])), np.intp)
        alive[_INDEX], alive[_ORIGIN] = np.arange(first, first + alive.shape[1]), origins[own]
        alive[_ROOT] = (sizes[own].astype(np.intp) + len(SIDES)) * count
        survivors.append(_sift(pixels, alive, trees, floors, 0, early))
    alive = _sift(pixels, np.concatenate(survivors, axis=1), trees, floors, early, count)
    found = alive.shape[1]
    windows[:found], scores[:found] = alive[_INDEX], alive[_SCORE]
    return found


def _sift(pixels: Array, windows: Array, trees: Trees, floors: Array, tree: int, end: int) -> Array:
    """The columns of (4, W) `windows` that pass trees `tree` to `end - 1`."""
    first, second, thresholds, scores = trees
    depth = (len(scores) // len(floors) // len(SIDES)).bit_length() - 1
    while tree < end and windows.shape[1]:
        # While many windows are alive, one tree at a time rejects soonest; the last few take many trees at once.
        count = min(max(_BATCH // windows.shape[1], 1), max(8 * tree, 4), end - tree)
        nodes, corners = windows[_ROOT] + np.arange(tree, tree + count)[:, None], windows[_ORIGIN]
        for _ in range(depth):
            differences = pixels.take(first.take(nodes, *UNCHECKED) + corners, *UNCHECKED)
            differences -= pixels.take(second.take(nodes, *UNCHECKED) + corners, *UNCHECKED)
            passed = differences > thresholds.take(nodes, *UNCHECKED)
            nodes += nodes
            nodes += passed
        running = scores.take(nodes - len(scores))
        running = (running.cumsum(axis=0) if count > 1 else running) + windows[_SCORE]
        windows[_SCORE] = running[-1]
        windows = windows.compress((running >= floors[tree : tree + count, None]).all(axis=0), axis=1)
        tree += count
    return windows
