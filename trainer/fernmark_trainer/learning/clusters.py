"""Grouping landmarks by the distribution of their distances to the others."""

import numpy as np
from scipy.cluster.vq import kmeans, vq

BINS = 24
_MAX_SHAPES = 2000
CLUSTER_COUNTS = range(2, 9)


def distance_histograms(normalised: np.ndarray) -> np.ndarray:
    """(n, BINS) shares of each landmark's distances to the others, pooled over (F, n) shapes in face units."""
    some = normalised[:: -(-len(normalised) // _MAX_SHAPES)]
    limit = np.abs(some.mean(axis=0)[:, None] - some.mean(axis=0)).max() * 1.1
    counts = np.array(
        [
            np.histogram(np.minimum(np.abs(np.delete(some, point, 1) - some[:, [point]]), limit), BINS, (0, limit))[0]
            for point in range(some.shape[1])
        ]
    )
    return counts / counts.sum(axis=1, keepdims=True)


def similarities(histograms: np.ndarray) -> np.ndarray:
    """(n, n) from 0 to 1: one less the symmetric chi-square distance, which is bounded and allows empty bins."""
    first, second = histograms[:, None], histograms[None]
    return 1 - 0.5 * ((first - second) ** 2 / np.maximum(first + second, 1e-12)).sum(axis=2)


def cluster_landmarks(normalised: np.ndarray, count: int) -> np.ndarray:
    """(n,) cluster numbers, by K-means on the rows of the similarity matrix. Few landmarks may give fewer clusters."""
    rows = similarities(distance_histograms(normalised))
    centres = kmeans(rows, min(count, len(rows)), 50, seed=0)[0]
    _, first_members, clusters = np.unique(vq(rows, centres)[0], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members))[clusters]
