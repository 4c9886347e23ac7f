"""Measures of fits. Errors are in percent of a face's own size."""

import numpy as np
from numpy.typing import ArrayLike

from edgeruntime.errors import require
from edgeruntime.model.scheme import Scheme

CIRCLE_OF_90 = 2.146  # the radius, in sigmas, that holds 90% of a round two-dimensional Gaussian
FAILURE = 10  # a face with a larger error is visibly wrong


def failure_rate(errors: np.ndarray, threshold: float = FAILURE) -> float:
    """The percentage of faces with an error above `threshold`."""
    return float(100 * (errors > threshold).mean())


def area_under_error_curve(errors: np.ndarray, limit: float = FAILURE) -> float:
    """From 0 to 1: the area under the cumulative distribution of the errors, up to `limit`."""
    return float(np.maximum(1 - errors / limit, 0).mean())


def _ranks(values: np.ndarray) -> np.ndarray:
    """scipy is imported only here, so that `convert --check` works without it."""
    return require("scipy.stats", "train", "measuring calibration and occlusion").rankdata(values)


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    """None when either is constant."""
    if not first.size or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def roc_auc(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """The chance that a true case outscores a false one. None without both kinds."""
    true, false = int(labels.sum()), int((~labels).sum())
    return float((_ranks(scores)[labels].sum() - true * (true + 1) / 2) / (true * false)) if true and false else None


def recall_at_precision(scores: np.ndarray, labels: np.ndarray, precision: float = 0.8) -> float:
    """The highest recall, from 0 to 1, of any threshold on `scores` that has at least this precision."""
    inverse = np.unique(-scores, return_inverse=True)[1].ravel()
    hits, flagged = np.cumsum(np.bincount(inverse, labels.ravel())), np.cumsum(np.bincount(inverse))
    return float(hits[hits >= precision * flagged].max(initial=0) / max(hits[-1], 1))


def mean_of_known(values: ArrayLike) -> float | None:
    """The mean of those that are not NaN. None without any."""
    numbers = np.asarray(values, float)
    known = numbers[np.isfinite(numbers)]
    return float(known.mean()) if known.size else None


def without_jaw(scheme: Scheme) -> np.ndarray:
    """(n,) bool: the points whose occlusion is judged. Labellers disagree about hair at the jaw."""
    judged = ~np.isin(np.arange(scheme.points), scheme.points_by_part().get("jaw", []))
    return judged if judged.any() else ~judged


def occlusion_figures(scores: np.ndarray, hidden: np.ndarray) -> dict[str, float | None]:
    """From 0 to 1, of (P,) probabilities against (P,) bool labels. A point is flagged above 0.5."""
    return {
        "precision": mean_of_known(hidden[scores > 0.5]),
        "recall": mean_of_known(scores[hidden] > 0.5),
        "recall_at_80_precision": recall_at_precision(scores, hidden) if hidden.any() else None,
        "auc": roc_auc(scores, hidden),
    }
