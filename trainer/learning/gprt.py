"""One stage of Gaussian-process regression trees."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from edgeruntime.model.arrays import Stage
from edgeruntime.model.scales import FULL_WEIGHT
from trainer.config import TrainingConfig
from trainer.learning import probes as patterns
from trainer.learning.bases import main_components, to_coefficients
from trainer.learning.gaussian_process import fit_forest, subtract_leaves
from trainer.learning.samples import Samples
from trainer.learning.trees import Tree, find_leaves, grow_tree
from trainer.parallel import run_all

TREE_SAMPLES = 48000
CANDIDATES = 100
NEAR = 24
DROP = 0
OCCLUSION_TREES = 0.25
OCCLUSION_RANK = 0.25
COPIES = 1.0
BLUR = 0.0
WIDE = 0.0


class Job(NamedTuple):
    """What one tree is grown for."""

    rows: np.ndarray  # the probes that it may use
    directions: np.ndarray  # (rank, K): from coefficients to its targets
    seed: int


def learn_gprt_stage(
    samples: Samples,
    config: TrainingConfig,
    scale: float,
    with_occlusion: bool,
    measures_light: bool,
    faces: int,
    rng: np.random.Generator,
) -> Stage:
    """A stage with float leaves. `scale` is the retinal pattern's; `faces` counts the distinct ones in `samples`."""
    mean, points = samples.mean, samples.points
    probes = patterns.retinal_probes(mean, config.probes_per_point, scale, config.smoothing, rng)
    count = config.forests * config.trees
    served = np.concatenate([rng.permutation(points) for _ in range(-(-count // points))])[:count]
    if config.probes_per_point == len(patterns.RETINA):
        probes = probes.select(np.isin(probes.anchors[:, 0], served))
        choices = [np.flatnonzero(probes.anchors[:, 0] == point) for point in served]
    else:
        choices = [nearest_probes(patterns.places_on(mean, probes), mean[point], NEAR, rng) for point in served]
    if DROP:
        sizes = np.abs(samples.misses()).mean(1)
    values = samples.read(probes, measures_light)

    residuals = samples.residuals(with_occlusion, slice(30000))
    occlusion_rank = round(OCCLUSION_RANK * config.rank) * with_occlusion
    basis = main_components(residuals[:, : 2 * points], config.rank - occlusion_rank)
    units = np.ones(residuals.shape[1])
    if with_occlusion:
        basis = block_diag(basis, main_components(residuals[:, 2 * points :], occlusion_rank))
        units[2 * points :] = (residuals[:, 2 * points :].std() + 1e-6) / residuals[:, : 2 * points].std()
    coefficients = to_coefficients(lambda span: samples.residuals(with_occlusion, span), len(samples), basis / units)

    if DROP:
        kept = rng.random(len(sizes)) < np.minimum(1, DROP * np.median(sizes) / sizes)
        values, coefficients = np.ascontiguousarray(values[:, kept]), coefficients[kept]
    jobs = []
    for point, rows in zip(served, choices, strict=True):
        for_occlusion = with_occlusion and rng.random() < OCCLUSION_TREES
        around = np.exp(-0.5 * (np.abs(mean - mean[point]) / (BLUR * scale + 1e-6)) ** 2)
        blocks = basis.reshape(len(basis), -1, points) @ around
        jobs.append(Job(rows, blocks[:, 2:] if for_occlusion else blocks[:, :2], int(rng.integers(2**32))))
    forests = [
        _learn_forest(values, coefficients, jobs[first : first + config.trees], config, COPIES * len(samples) / faces)
        for first in range(0, count, config.trees)
    ]
    pairs, thresholds, leaves, variances = (np.concatenate(parts) for parts in zip(*forests, strict=True))
    return Stage(
        "trees",
        "shape+occlusion" if with_occlusion else "shape",
        probes,
        pairs,
        thresholds,
        leaves,
        basis * units,
        shift=0,
        variances=variances if config.gaussian_process else None,
        measures_light=measures_light,
    )


def nearest_probes(places: np.ndarray, centre: complex, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.argsort(np.abs(places - centre) * np.exp(rng.normal(0, WIDE, len(places))), kind="stable")[:count]


def grow_for(job: Job, values: np.ndarray, coefficients: np.ndarray, depth: int) -> tuple[Tree, np.ndarray]:
    """A tree grown on a random run of the samples, and the leaf of every column of `values`."""
    rng = np.random.default_rng(job.seed)
    size = min(TREE_SAMPLES, len(coefficients))
    first = int(rng.integers(len(coefficients) - size + 1))
    targets = (coefficients[first : first + size] @ job.directions.astype(np.float32)).T
    tree = grow_tree(values, job.rows, first + np.arange(size), targets, depth, CANDIDATES, rng)
    return tree, find_leaves(values, *tree)


def _learn_forest(
    values: np.ndarray, coefficients: np.ndarray, jobs: list[Job], config: TrainingConfig, copies: float
) -> tuple[np.ndarray, ...]:
    """Pairs, thresholds, leaf means and Q6 variances. Takes the forest's output from `coefficients`."""
    leaf_count = 1 << config.depth
    if not config.gaussian_process:
        return _boost(values, coefficients, jobs, config)
    trees, leaves = zip(*run_all(lambda job: grow_for(job, values, coefficients, config.depth), jobs), strict=True)
    posterior = fit_forest(np.array(leaves), leaf_count, coefficients)
    # A leaf's mean is weighted by its precision against the noise that later forests will explain. The process takes
    # the augmented copies of a face for independent, which they are not, so its variance is scaled by their number.
    uncertainty = copies * len(jobs) * posterior.variances
    variances = np.minimum(np.rint(FULL_WEIGHT * uncertainty / (1 + uncertainty)), FULL_WEIGHT - 1).astype(np.uint8)
    weights = 1 - variances / FULL_WEIGHT
    means = posterior.means * (
        config.learning_rate / np.median(np.take_along_axis(weights, np.array(leaves)[:, :999], 1))
    )
    subtract_leaves(coefficients, np.array(leaves), means * weights[..., None])
    return *map(np.array, zip(*trees, strict=True)), means.astype(np.float32), variances


def _boost(
    values: np.ndarray, coefficients: np.ndarray, jobs: list[Job], config: TrainingConfig
) -> tuple[np.ndarray, ...]:
    """Plain gradient boosting: each tree in turn takes a shrunken share of its leaves' mean residuals."""
    grown = []
    for job in jobs:
        tree, leaves = grow_for(job, values, coefficients, config.depth)
        means = fit_forest(leaves[None], 1 << config.depth, coefficients, np.ones(1)).means * (config.learning_rate / 3)
        subtract_leaves(coefficients, leaves[None], means)
        grown.append((*tree, means[0].astype(np.float32), np.zeros(means.shape[1], np.uint8)))
    return tuple(map(np.array, zip(*grown, strict=True)))
