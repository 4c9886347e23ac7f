"""Boosting a yes-or-no score, for the detector and for a fit's "is a face" logit."""

import numpy as np


def balanced_weights(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """(N,) summing to 1, half for each class: the logistic loss's pull, which no outlier can dominate."""
    weights = 1 / (1 + np.exp(np.clip(np.where(positive, scores, -scores), -30, 30)))
    return weights / np.where(positive, weights[positive].sum(), weights[~positive].sum()) / 2


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices in proportion to `weights`, in random order, so that a tree can be grown without weights."""
    marks = (np.arange(count) + rng.random()) / count
    return rng.permutation(np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1))


def leaf_scores(leaves: np.ndarray, leaf_count: int, weights: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """(leaf_count,) from -1 to 1: GentleBoost's weighted mean of the labels."""
    sums = np.bincount(2 * leaves.astype(np.intp) + positive, weights, 2 * leaf_count).reshape(-1, 2)
    return (sums[:, 1] - sums[:, 0]) / (sums.sum(axis=1) + 0.02 / leaf_count)
