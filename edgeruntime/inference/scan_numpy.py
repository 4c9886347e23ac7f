"""The detector's kernels in numpy: the reference for their numba twins."""

import numpy as np

from edgeruntime.inference.windows import Strip

_CHUNK = 1 << 15  # windows at a time, which bounds the memory
_BATCH = 4096  # window-tree pairs that make a round of numpy calls worth its overhead


def fill_strip(gray: np.ndarray, curve: np.ndarray, strip: Strip, atlas: np.ndarray) -> None:
    """Write a strip into the atlas. Each pixel is the mean of four spread over its square, through `curve`."""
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


def scan(
    atlas: np.ndarray, origins: np.ndarray, sizes: np.ndarray, nodes: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the windows that pass every tree, in order, and their Q8 scores.

    `atlas` is flat uint8. `nodes` is (sizes, T, 2**d, 4) int32. Entry j >= 1 of a tree holds the two pixel offsets
    and the threshold of the test whose children are 2j and 2j + 1; the last column holds the leaves' scores.
    """
    pixels = atlas.astype(np.int16)
    found = [
        _scan_chunk(pixels, origins, sizes, np.arange(at, min(at + _CHUNK, len(origins))), nodes, floors)
        for at in range(0, len(origins), _CHUNK)
    ]
    return np.concatenate([windows for windows, _ in found]), np.concatenate([scores for _, scores in found])


def _scan_chunk(
    pixels: np.ndarray, origins: np.ndarray, sizes: np.ndarray, alive: np.ndarray, nodes: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    _, trees, leaves, _ = nodes.shape
    table = nodes.reshape(-1, 4)
    scores = np.zeros(len(alive), np.int32)
    tree = 0
    while tree < trees and len(alive):
        # While many windows are alive, one tree at a time rejects soonest; the last few take many trees at once.
        count = min(max(_BATCH // len(alive), 1), max(2 * tree, 2), trees - tree)
        roots = sizes.take(alive).astype(np.int32) * trees + np.arange(tree, tree + count, dtype=np.int32)[:, None]
        roots *= leaves
        corners = origins.take(alive)
        node = np.ones_like(roots)
        for _ in range(leaves.bit_length() - 1):
            test = table.take(roots + node, axis=0)
            difference = pixels.take(test[..., 0] + corners)
            difference -= pixels.take(test[..., 1] + corners)
            node += node
            node += difference > test[..., 2]
        running = table.take(roots + node - leaves, axis=0)[..., 3]
        running = (running.cumsum(axis=0, dtype=np.int32) if count > 1 else running) + scores
        kept = (running >= floors[tree : tree + count, None]).all(axis=0).nonzero()[0]
        alive, scores = alive.take(kept), running[-1].take(kept)
        tree += count
    return alive, scores
