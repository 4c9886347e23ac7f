"""The loops over all samples that learning a fern needs."""

import numpy as np

from edgeruntime.kernels.numba_twins.jit import kernel
from fernmark_trainer.learning.gaussian_process import add_scaled

Array = np.ndarray


def fern_leaves(values: Array, pairs: Array, thresholds: Array) -> Array:
    """(N,) uint8: the leaf of each column of (P, N) `values`. The first test gives the highest bit."""
    leaves = np.zeros(values.shape[1], np.uint8)
    for (first, second), threshold in zip(pairs, thresholds, strict=True):
        leaves += leaves
        leaves += np.subtract(values[first], values[second], dtype=np.int16) > threshold
    return leaves


@kernel()
def leaf_sums(leaves: Array, weights: Array, residuals: Array, leaf_count: int) -> tuple[Array, Array]:
    """Each leaf's weighted sum of (N, R) `residuals`, and its sum of weights. `leaves` and `weights` are (ferns, N)."""
    sums = np.zeros((len(leaves), leaf_count, residuals.shape[1]), np.float32)
    masses = np.zeros((len(leaves), leaf_count), np.float32)
    for sample in range(len(residuals)):
        for fern in range(len(leaves)):
            add_scaled(sums[fern, leaves[fern, sample]], residuals[sample], weights[fern, sample])
            masses[fern, leaves[fern, sample]] += weights[fern, sample]
    return sums, masses


@kernel()
def subtract_votes(residuals: Array, leaves: Array, weights: Array, outputs: Array) -> None:
    for sample in range(len(residuals)):
        for fern in range(len(leaves)):
            add_scaled(residuals[sample], outputs[fern, leaves[fern, sample]], -weights[fern, sample])
