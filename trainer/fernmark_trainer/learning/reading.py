"""Trees that read something off a finished fit, such as how open an eye is."""

from collections.abc import Callable

import numpy as np

from edgeruntime.model.arrays import Probes, Stage
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.learning.gaussian_process import fit_forest, subtract_leaves
from fernmark_trainer.learning.gprt import Job, grow_for
from fernmark_trainer.learning.samples import Samples

FOREST = 10  # trees that are solved together
_TREE_SAMPLES = 100_000


def usable(fits: Samples, most_error: float = 0.2) -> np.ndarray:
    """(N,) bool: the fits that found their face well enough to read anything off it."""
    errors = fits.visible_errors()
    return errors < max(most_error, np.median(errors))


def regress(
    values: np.ndarray,
    targets: np.ndarray,
    plan: Callable[[], tuple[np.ndarray, np.ndarray]],
    forests: int,
    depth: int,
    rate: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs, thresholds and (trees, leaves, rank) float leaves, from (P, N) probe `values` to (N, rank) `targets`.

    Those have about unit spread. A NaN is unknown, and a far outlier counts for less. `plan` gives the probes that a
    tree may use, and the (rank, K) directions that it chooses its tests for.
    """
    sums, learned = np.zeros(targets.shape, np.float32), []
    for _ in range(forests):
        steps = np.ascontiguousarray(rate * np.nan_to_num(np.clip(targets - sums, -4, 4)), np.float32)
        jobs = [Job(*plan(), int(rng.integers(2**32))) for _ in range(FOREST)]
        grown = run_all(lambda job, steps=steps: grow_for(job, values, steps, depth, _TREE_SAMPLES), jobs)  # type: ignore[misc]
        leaves = np.array([own for _, own in grown])
        means = fit_forest(leaves, 1 << depth, steps).means
        subtract_leaves(sums, leaves, -means)
        learned += [(*tree, own.astype(np.float32)) for (tree, _), own in zip(grown, means, strict=True)]
    pairs, thresholds, all_leaves = map(np.array, zip(*learned, strict=True))
    return pairs, thresholds, all_leaves


def reading_stage(target: str, probes: Probes, trees: tuple[np.ndarray, ...], basis: np.ndarray) -> Stage:
    pairs, thresholds, leaves = trees
    return Stage("trees", target, probes, pairs, thresholds, leaves, basis, shift=0, measures_light=True)
