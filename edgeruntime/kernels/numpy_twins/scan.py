"""The detector's kernels in numpy: the reference for their numba twins."""

from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.atlas import SIDES, Strip, grid_offsets
from edgeruntime.model.arrays import Detector

_CHUNK, _EARLY_TREES = 16384, 1  # the first tree takes windows in chunks that fit the cache; few are left after it
_BATCH = 3500  # window-tree pairs that make a round of numpy calls worth its overhead
_INDEX, _ORIGIN, _ROOT, _SCORE = range(4)


def fill_strip(gray: np.ndarray, curve: np.ndarray, strip: Strip, atlas: np.ndarray) -> None:
    size = 1 << strip.octave
    height, width = gray.shape[0] >> strip.octave, gray.shape[1] >> strip.octave
    top, bottom = max(strip.top, 0), min(strip.top + strip.rows, height)
    block = gray[top * size : bottom * size, : width * size]
    near, far = size // 4, 3 * size // 4
    pairs = np.add(block[near::size], block[far::size], dtype=np.uint16)
    total = pairs[:, near::size] + pairs[:, far::size]
    total += 2
    total >>= 2

    target = atlas[strip.atlas_row : strip.atlas_row + strip.rows, : strip.columns]
    first, last, left = top - strip.top, bottom - strip.top, -strip.left
    target[first:last, left : left + width] = curve.take(total)
    target[:first], target[last:] = target[first], target[last - 1]
    target[:, :left], target[:, left + width :] = target[:, left, None], target[:, left + width - 1, None]


class Heaps(NamedTuple):
    """The trees of every window size in one heap: R roots are nodes R to 2R - 1, and node i leads to 2i or 2i + 1."""

    first: np.ndarray  # (R * 2**d,) by node: a pixel's offset from the window's origin
    second: np.ndarray
    thresholds: np.ndarray
    scores: np.ndarray  # (R * 2**d,) by a leaf's node, less their number
    depth: int


def lay_out(detector: Detector, stride: int) -> Heaps:
    offsets, depth = grid_offsets(stride).take(detector.pairs, axis=1), detector.scores.shape[1].bit_length() - 1

    def heap(tests: np.ndarray, kind: type) -> np.ndarray:
        tests = np.broadcast_to(tests, offsets.shape[:3])
        levels = [tests[..., (1 << level) - 1 : (2 << level) - 1].ravel() for level in range(depth)]
        return np.concatenate([0 * levels[0], *levels]).astype(kind)

    return Heaps(
        heap(offsets[..., 0], np.intp),
        heap(offsets[..., 1], np.intp),
        heap(detector.thresholds, np.int16),
        np.tile(detector.scores.ravel().astype(np.int32), len(SIDES)),
        depth,
    )


def scan(
    atlas: np.ndarray, origins: np.ndarray, sizes: np.ndarray, trees: Heaps, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pixels, count, survivors = atlas.astype(np.int16), len(floors), []
    early = min(_EARLY_TREES, count) if len(origins) > _CHUNK else 0
    for first in range(0, len(origins), _CHUNK):
        own = slice(first, first + _CHUNK)
        windows = np.zeros((4, len(origins[own])), np.intp)
        windows[_INDEX], windows[_ORIGIN] = np.arange(first, first + windows.shape[1]), origins[own]
        windows[_ROOT] = (sizes[own].astype(np.intp) + len(SIDES)) * count
        survivors.append(_sift(pixels, windows, trees, floors, 0, early))
    windows = _sift(pixels, np.concatenate(survivors, axis=1), trees, floors, early, count)
    return windows[_INDEX], windows[_SCORE]


def _sift(pixels: np.ndarray, windows: np.ndarray, heaps: Heaps, floors: np.ndarray, tree: int, end: int) -> np.ndarray:
    """The columns of (4, W) `windows` that pass trees `tree` to `end - 1`."""
    first, second, thresholds, scores, depth = heaps
    while tree < end and windows.shape[1]:
        # While many windows are alive, one tree at a time rejects soonest; the last few take many trees at once.
        count = min(max(_BATCH // windows.shape[1], 1), max(4 * tree, 2), end - tree)
        nodes, corners = windows[_ROOT] + np.arange(tree, tree + count)[:, None], windows[_ORIGIN]
        for _ in range(depth):
            differences = pixels.take(first.take(nodes) + corners)
            differences -= pixels.take(second.take(nodes) + corners)
            passed = differences > thresholds.take(nodes)
            nodes += nodes
            nodes += passed
        running = scores.take(nodes - len(scores))
        running = (running.cumsum(axis=0) if count > 1 else running) + windows[_SCORE]
        windows[_SCORE] = running[-1]
        windows = windows.compress((running >= floors[tree : tree + count, None]).all(axis=0), axis=1)
        tree += count
    return windows
