"""Boosting each point's logit of being hidden.

A tree speaks only of the points near its own. Real labels are few, and a tree that could speak of the whole face would
learn whose face it is.
"""

import numpy as np

from edgeruntime.kernels.numba_twins.jit import kernel
from fernmark_trainer.learning import logistic
from fernmark_trainer.learning.gprt import CANDIDATES, nearest_probes
from fernmark_trainer.learning.trees import Tree, find_leaves, grow_tree

Array = np.ndarray
VISIBLE, HIDDEN, UNKNOWN = range(3)
FIRST_LOGIT = -4.0
_DEPTH, _RATE, _LARGEST_STEP = 4, 0.4, 2.0
_DAMPING = 30  # added to each leaf's summed curvature
_TREE_SAMPLES, _NEAR_PROBES = 24_000, (24, 42, 80)
_FAR_PROBES = 8  # which let a tree compare its place with the skin elsewhere
_AIM, _REACH = 0.06, 0.13  # face units round a tree's point: what its tests are chosen for, and what its leaves change
_HIDDEN_WEIGHT = 2  # those who label occlusion miss much of it, so "visible" is trusted less than "hidden"
_UNKNOWN_WEIGHT = 0.7


class Booster:
    """Newton steps on the logistic loss. The trees' leaves, times the (rank, n) `axes`, add to FIRST_LOGIT."""

    def __init__(self, values: Array, labels: Array, weights: Array, mean: Array, places: Array, axes: Array) -> None:
        """`values` is (P, N), `labels` (n, N) uint8 and `weights` (N,). The points and probes lie at complex places."""
        self._values, self._labels, self._weights = values, labels, weights.astype(np.float32)
        self._mean, self._places, self._axes = mean, places, axes
        self._logits = np.full(labels.shape, FIRST_LOGIT, np.float32)
        self._slopes, self._curvatures = np.empty_like(self._logits), np.empty_like(self._logits)
        self._add(np.zeros(len(weights), np.uint8), np.zeros((1, len(mean))), np.arange(len(mean)))

    def tree_for(self, point: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """One more tree's pairs, thresholds and (leaves, rank) leaves."""
        distances = np.abs(self._mean - self._mean[point])
        tree = self._grow(point, np.exp(-0.5 * (distances / _AIM) ** 2).astype(np.float32), rng)
        leaves, taper = find_leaves(self._values, *tree), np.exp(-0.5 * (distances / _REACH) ** 2)
        steps = _newton_steps(leaves, self._slopes, self._curvatures, np.flatnonzero(taper > 0.1))
        coefficients = (np.clip(steps, -_LARGEST_STEP, _LARGEST_STEP) * taper * _RATE) @ self._axes.T
        steps = coefficients @ self._axes
        self._add(leaves, steps, np.flatnonzero(np.abs(steps).max(axis=0) > 0.003))
        return *tree, coefficients.astype(np.float32)

    def _grow(self, point: int, aim: Array, rng: np.random.Generator) -> Tree:
        """Mostly on the samples that are still in doubt, or wrong."""
        near = np.flatnonzero(aim > 0.05)
        slopes = aim[near] @ self._slopes[near]
        shares = (aim[near] @ self._curvatures[near] + np.abs(slopes)).astype(float)
        shares += 0.2 * shares.mean() + 1e-12
        chosen = logistic.resample(shares / shares.sum(), min(_TREE_SAMPLES, len(shares)), rng)
        rows = np.union1d(
            nearest_probes(self._places, self._mean[point], int(rng.choice(_NEAR_PROBES))),
            rng.integers(len(self._places), size=_FAR_PROBES),
        )
        return grow_tree(self._values, rows, chosen, (slopes / shares)[None, chosen], _DEPTH, CANDIDATES, rng)

    def _add(self, leaves: Array, steps: Array, points: Array) -> None:
        for point in points:
            self._logits[point] += steps[:, point].astype(np.float32).take(leaves)
            chances = 1 / (1 + np.exp(-np.clip(self._logits[point], -30, 30)))
            _pull(chances, self._labels[point], self._weights, self._slopes[point], self._curvatures[point])


@kernel()
def _pull(chances: Array, labels: Array, weights: Array, slopes: Array, curvatures: Array) -> None:
    """Fill the last two. A point without a label is likely visible, unless it looks hidden."""
    for sample in range(len(chances)):
        chance, label = chances[sample], labels[sample]
        doubt = chance * (1 - chance)
        weight = weights[sample] * (_HIDDEN_WEIGHT if label == HIDDEN else 1)
        slopes[sample] = weight * (-_UNKNOWN_WEIGHT * doubt if label == UNKNOWN else label - chance)
        curvatures[sample] = weight * doubt


@kernel()
def _newton_steps(leaves: Array, slopes: Array, curvatures: Array, points: Array) -> Array:
    """(leaves, n), and zero but for `points`."""
    steps = np.zeros((1 << _DEPTH, len(slopes)))
    for point in points:
        sums = np.zeros((len(steps), 2))
        for sample in range(len(leaves)):
            sums[leaves[sample], 0] += slopes[point, sample]
            sums[leaves[sample], 1] += curvatures[point, sample]
        steps[:, point] = sums[:, 0] / (sums[:, 1] + _DAMPING)
    return steps
