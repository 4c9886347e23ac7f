"""Growing one tree of pixel-difference tests. The cascade, the read-out and the detector all use this grower."""

from typing import NamedTuple

import numpy as np
from numba import int16, int32, uint8, uint32

from edgeruntime.kernels.numba_twins.jit import inner, kernel

Array = np.ndarray
_FINALISTS = 6  # candidates whose threshold is then optimised
_NODE_SAMPLES = 24000


class Tree(NamedTuple):
    pairs: Array  # (2**depth - 1, 2) rows of the values, breadth first
    thresholds: Array  # (2**depth - 1,)


def grow_tree(
    values: Array, rows: Array, samples: Array, targets: Array, depth: int, candidates: int, rng: np.random.Generator
) -> Tree:
    """Split to reduce the squared error of (K, S) `targets`, which belong to columns `samples` of (P, N) `values`.

    Only `rows` of the values are used. `samples` must be in random order: a large node looks at its first ones only.
    """
    nodes = (1 << depth) - 1
    pairs = rng.integers(len(rows), size=(nodes, candidates, 2))
    scaled = np.rint(np.clip(targets * (32 / (targets.std() + 1e-12)), -255, 255)).astype(np.int16)
    draws = rng.random((nodes, candidates))
    chosen, thresholds = _grow(values, rows, samples, np.ascontiguousarray(scaled), pairs, draws, _NODE_SAMPLES)
    return Tree(rows[chosen], thresholds)


@inner
def _gain(count: int, total: int, sums: Array, totals: Array) -> float:
    """The fall in squared error, give or take a constant, when `count` of `total` samples with `sums` go right."""
    damping = 2 + total / 50  # favours even splits, which generalise and keep the leaves full
    gain = 0.0
    for output in range(len(sums)):
        gain += (sums[output] - totals[output] * count / total) ** 2
    return gain * (1 / (count + damping) + 1 / (total - count + damping))


@inner
def _try_split(first: Array, second: Array, threshold: int, targets: Array, mask: Array, sums: Array) -> int:
    count, limit = int32(0), int16(threshold)
    for sample in range(len(mask)):
        mask[sample] = int16(int16(first[sample]) - int16(second[sample])) > limit
        count = int32(count + mask[sample])
    for output in range(len(sums)):
        total, own = int32(0), targets[output]
        for sample in range(len(mask)):
            total = int32(total + int32(mask[sample] * own[sample]))
        sums[output] = total
    return count


@kernel()
def _best_threshold(first: Array, second: Array, targets: Array, totals: Array) -> tuple[float, int]:
    counts, sums = np.zeros(511, np.int64), np.zeros((511, len(totals)), np.int64)
    for sample in range(len(first)):
        level = 255 + int32(first[sample]) - int32(second[sample])
        counts[level] += 1
        for output in range(len(totals)):
            sums[level, output] += targets[output, sample]
    best, threshold = -1.0, 0
    for level in range(510, 0, -1):
        counts[level - 1] += counts[level]
        for output in range(len(totals)):
            sums[level - 1, output] += sums[level, output]
        gain = _gain(counts[level], len(first), sums[level], totals)
        if gain > best:
            best, threshold = gain, level - 256
    return best, threshold


@inner
def _gather(source: Array, indices: Array, target: Array) -> None:
    for index in range(len(indices)):
        target[index] = source[uint32(indices[index])]


@kernel()
def _grow(
    values: Array, rows: Array, samples: Array, targets: Array, pairs: Array, draws: Array, node_samples: int
) -> tuple[Array, Array]:
    nodes, candidates = draws.shape
    local = np.empty((len(rows), len(samples)), np.uint8)
    for row in range(len(rows)):
        _gather(values[rows[row]], samples, local[row])
    block, goals = np.empty((len(rows), node_samples), np.uint8), np.empty((len(targets), node_samples), np.int16)
    mask, gains = np.empty(node_samples, np.int16), np.empty(candidates)
    sums, totals = np.empty(len(targets), np.int64), np.empty(len(targets), np.int64)
    chosen, thresholds = np.zeros((nodes, 2), np.int64), np.zeros(nodes, np.int16)

    members = [np.arange(len(samples)).astype(np.int32)]
    for node in range(nodes):
        own = members[node]
        size = min(len(own), node_samples)
        if size:
            for row in range(len(rows)):
                _gather(local[row], own[:size], block[row])
            for output in range(len(targets)):
                _gather(targets[output], own[:size], goals[output])
                totals[output] = goals[output, :size].sum()
            for candidate in range(candidates):
                first, second = block[pairs[node, candidate, 0]], block[pairs[node, candidate, 1]]
                one, other = int(draws[node, candidate] * size), candidate % size
                threshold = (int32(first[one]) - int32(second[one]) + int32(first[other]) - int32(second[other])) >> 1
                count = _try_split(first, second, threshold, goals, mask[:size], sums)
                gains[candidate] = _gain(count, size, sums, totals)
            best = -1.0
            for _ in range(_FINALISTS):
                candidate = int(gains.argmax())
                gains[candidate] = -1
                a, b = pairs[node, candidate, 0], pairs[node, candidate, 1]
                gain, threshold = _best_threshold(block[a, :size], block[b, :size], goals, totals)
                if gain > best:
                    best, chosen[node, 0], chosen[node, 1], thresholds[node] = gain, a, b, threshold
        passed = local[chosen[node, 0]][own].astype(np.int16) - local[chosen[node, 1]][own] > thresholds[node]
        members.append(own[~passed])
        members.append(own[passed])
    return chosen, thresholds


@kernel()
def find_leaves(values: Array, pairs: Array, thresholds: Array) -> Array:
    """(N,) uint8: the leaf of each column of (P, N) `values`.

    Every test is applied to a run of columns and kept where it is on the path: vector code beats following links.
    """
    leaves, following = np.zeros(values.shape[1], np.uint8), np.empty(4096, np.uint8)
    for top in range(0, len(leaves), len(following)):
        current, width = leaves[top : top + len(following)], 1
        while width <= len(thresholds):
            following[:] = 0
            for branch in range(width):
                node = width - 1 + branch
                first, second = values[pairs[node, 0], top:], values[pairs[node, 1], top:]
                own, limit = uint8(branch), int16(thresholds[node])
                for at in range(len(current)):
                    following[at] |= (current[at] == own) & (int16(int16(first[at]) - int16(second[at])) > limit)
            for at in range(len(current)):
                current[at] = 2 * current[at] + following[at]
            width *= 2
    return leaves
