"""The Gaussian process of a forest, whose kernel counts the leaves that two samples share.

With Q the (N, L) indicator matrix of all the forest's leaves, the kernel is `signal * Q Q'`. Its rank is at most L,
so everything is done with the (L, L) matrix `A = Q'Q + ratio * I`, where `ratio` is noise over signal.
"""

from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.numba_twins.jit import inner, kernel
from fernmark_trainer.common.parallel import run_all, spans

Array = np.ndarray
RATIOS = np.logspace(-2, 6, 97)


class Posterior(NamedTuple):
    means: Array  # (trees, leaves, outputs)
    variances: Array  # (trees, leaves): of each mean, as a multiple of `noise`
    noise: float  # the variance of an output about the process
    signal: float  # the prior variance of a leaf
    log_likelihood: float  # marginal


def fit_forest(leaves: Array, leaf_count: int, residuals: Array, ratios: Array = RATIOS) -> Posterior:
    """The posterior for (N, D) float32 `residuals`, given each sample's leaf in each tree: (trees, N) uint8.

    The two hyperparameters maximise the marginal likelihood: the scale in closed form, their ratio among `ratios`.
    """
    parts = run_all(lambda span: _moments(leaves, leaf_count, residuals, span.start, span.stop), spans(len(residuals)))
    upper, sums, energy = (np.sum(own, axis=0, dtype=float) for own in zip(*parts, strict=True))
    spectrum, axes = np.linalg.eigh(upper, "U")
    spectrum, projected = np.maximum(spectrum, 0), axes.T @ sums
    count, outputs = residuals.shape

    explained = ((projected**2).sum(axis=1) / (spectrum + ratios[:, None])).sum(axis=1)
    noises = np.maximum(energy - explained, 1e-30) / (count * outputs)
    log_determinants = count * np.log(2 * np.pi * noises) + np.log1p(spectrum / ratios[:, None]).sum(axis=1)
    likelihoods = -0.5 * outputs * (log_determinants + count)
    best = likelihoods.argmax()

    inverse = axes / (spectrum + ratios[best])
    return Posterior(
        (inverse @ projected).reshape(len(leaves), leaf_count, outputs),
        (inverse * axes).sum(axis=1).reshape(len(leaves), leaf_count),
        noises[best],
        noises[best] / ratios[best],
        likelihoods[best],
    )


def subtract_leaves(residuals: Array, leaves: Array, outputs: Array) -> None:
    """Take each sample's (trees, leaves, D) `outputs` from its residual, in place."""
    table = np.ascontiguousarray(outputs, np.float32)
    run_all(lambda span: _subtract(residuals, leaves, table, span.start, span.stop), spans(len(residuals)))


@inner
def add_scaled(total: Array, values: Array, factor: float) -> None:
    for index in range(len(total)):
        total[index] += np.float32(factor) * values[index]


@kernel(fastmath={"reassoc"})
def _moments(leaves: Array, leaf_count: int, residuals: Array, first: int, last: int) -> tuple[Array, Array, float]:
    """The upper triangle of Q'Q, Q'R, and the sum of R's squares, over some of the samples."""
    trees = len(leaves)
    shared = np.zeros((trees * leaf_count, trees * leaf_count), np.int32)
    for tree in range(trees):
        for other in range(tree, trees):
            block, rows, columns = (
                shared[tree * leaf_count :, other * leaf_count :],
                leaves[tree, first:last],
                leaves[other, first:last],
            )
            for sample in range(len(rows)):
                block[rows[sample], columns[sample]] += 1
    sums, energy = np.zeros((trees * leaf_count, residuals.shape[1]), np.float32), 0.0
    for sample in range(first, last):
        residual = residuals[sample]
        for output in range(len(residual)):
            energy += residual[output] ** 2
        for tree in range(trees):
            add_scaled(sums[tree * leaf_count + leaves[tree, sample]], residual, 1.0)
    return shared, sums, energy


@kernel()
def _subtract(residuals: Array, leaves: Array, outputs: Array, first: int, last: int) -> None:
    for sample in range(first, last):
        residual = residuals[sample]
        for tree in range(len(leaves)):
            add_scaled(residual, outputs[tree, leaves[tree, sample]], -1.0)
