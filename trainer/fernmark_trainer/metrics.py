"""Measures of fits. Errors are in percent of a face's own size."""

import numpy as np

CIRCLE_OF_90 = 2.146  # the radius, in sigmas, that holds 90% of a round two-dimensional Gaussian


def failure_rate(errors: np.ndarray, threshold: float = 10.0) -> float:
    """The percentage of faces with an error above `threshold`."""
    return float(100 * (errors > threshold).mean())


def area_under_error_curve(errors: np.ndarray, limit: float = 10.0) -> float:
    """From 0 to 1: the area under the cumulative distribution of the errors, up to `limit`."""
    return float(np.maximum(1 - errors / limit, 0).mean())


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1; equal values share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse.ravel()]


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    """None when either is constant."""
    if not first.size or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])


def roc_auc(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """The chance that a true case outscores a false one. None without both kinds."""
    true, false = int(labels.sum()), int((~labels).sum())
    return float((ranks(scores)[labels].sum() - true * (true + 1) / 2) / (true * false)) if true and false else None


def recall_at_precision(scores: np.ndarray, labels: np.ndarray, precision: float = 0.8) -> float:
    """The highest recall, from 0 to 1, of any threshold on `scores` that has at least this precision."""
    inverse = np.unique(-scores, return_inverse=True)[1].ravel()
    hits, flagged = np.cumsum(np.bincount(inverse, labels.ravel())), np.cumsum(np.bincount(inverse))
    return float(hits[hits >= precision * flagged].max(initial=0) / max(hits[-1], 1))
