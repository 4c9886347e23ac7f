"""One stage of Gaussian-process regression trees."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from edgeruntime.model.arrays import Stage
from edgeruntime.model.scales import FULL_WEIGHT
from edgeruntime.model.state import Layout
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning.bases import BASIS_SAMPLES, main_components, to_coefficients
from fernmark_trainer.learning.gaussian_process import fit_forest, subtract_leaves
from fernmark_trainer.learning.plan import StagePlan
from fernmark_trainer.learning.pulls import Pulls
from fernmark_trainer.learning.samples import Samples
from fernmark_trainer.learning.trees import Tree, find_leaves, grow_tree

CANDIDATES = 200  # pairs tried at each node
_FORESTS_A_PULL = 2  # in between, what the forests explain is simply taken from the pulls
_OCCLUSION_SHARE = 0.2  # of the trees and the coefficients, in a stage that also estimates occlusion


class Job(NamedTuple):
    """What one tree is grown for."""

    rows: np.ndarray  # the probes that it may use
    directions: np.ndarray  # (rank, K): from coefficients to its targets
    seed: int


def learn_gprt_stage(
    samples: Samples, plan: StagePlan, config: TrainingConfig, faces: int, rng: np.random.Generator
) -> Stage:
    """A stage with float leaves. Each tree serves one landmark. `faces` counts the distinct ones in `samples`."""
    mean, points = samples.mean, samples.points
    count = plan.forests * config.trees
    served = np.concatenate([rng.permutation(points) for _ in range(-(-count // points))])[:count]
    probes = patterns.retinal_probes(mean, plan.probes_per_point, plan.scale, config.smoothing, rng)
    if plan.probes_per_point >= len(patterns.RETINA):
        probes = probes.select(np.isin(probes.anchors[:, 0], served))
        choices = [np.flatnonzero(probes.anchors[:, 0] == point) for point in served]
    else:
        places, nearby = shapes.probe_places(mean, probes), round(8 + 2.4 * plan.probes_per_point)
        choices = [nearest_probes(places, mean[point], nearby) for point in served]
    values = samples.read(probes, plan.measures_light)

    pulls = Pulls(samples, plan.lateness)
    basis, units = _basis(pulls.rows(plan.with_occlusion, slice(BASIS_SAMPLES)), samples.layout, plan.rank)
    coefficients = to_coefficients(lambda span: pulls.rows(plan.with_occlusion, span), len(samples), basis / units)
    jobs = []
    for point, rows in zip(served, choices, strict=True):
        own = basis[:, point::points]  # its x, y and perhaps occlusion
        for_occlusion = plan.with_occlusion and rng.random() < _OCCLUSION_SHARE
        jobs.append(Job(rows, own[:, 2:] if for_occlusion else own[:, :2], int(rng.integers(2**32))))
    moving = slice(np.count_nonzero(basis[:, samples.layout.shape].any(axis=1)))  # those of occlusion come after
    pulled = coefficients[:, moving].copy()
    forests: list[tuple[np.ndarray, ...]] = []
    for first in range(0, count, config.trees):
        if forests and len(forests) % _FORESTS_A_PULL == 0:
            pulled -= coefficients[:, moving]
            coefficients[:, moving] = pulled = pulls.after(pulled, basis[moving, samples.layout.shape])
        own_jobs = jobs[first : first + config.trees]
        forests.append(_learn_forest(values, coefficients, own_jobs, config, len(samples) / faces))
    pairs, thresholds, leaves, variances = (np.concatenate(parts) for parts in zip(*forests, strict=True))
    return Stage(
        "trees",
        "shape+occlusion" if plan.with_occlusion else "shape",
        probes,
        pairs,
        thresholds,
        leaves,
        basis * units,
        shift=0,
        variances=variances if config.gaussian_process else None,
        measures_light=plan.measures_light,
    )


def nearest_probes(places: np.ndarray, centre: complex, count: int) -> np.ndarray:
    return np.argsort(np.abs(places - centre), kind="stable")[:count]


def grow_for(job: Job, values: np.ndarray, coefficients: np.ndarray, depth: int, size: int) -> tuple[Tree, np.ndarray]:
    """A tree grown on a random run of `size` samples, and the leaf of every column of `values`."""
    rng = np.random.default_rng(job.seed)
    size = min(size, len(coefficients))
    first = int(rng.integers(len(coefficients) - size + 1))
    targets = (coefficients[first : first + size] @ job.directions.astype(np.float32)).T
    tree = grow_tree(values, job.rows, first + np.arange(size), targets, depth, CANDIDATES, rng)
    return tree, find_leaves(values, *tree)


def _basis(residuals: np.ndarray, layout: Layout, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """(rank, W) directions, and the (W,) unit of each residual, in which moves and occlusion spread alike."""
    moves, hides, units = residuals[:, layout.shape], residuals[:, layout.occlusion], np.ones(residuals.shape[1])
    if not hides.size:
        return main_components(moves, rank), units
    units[layout.occlusion] = (hides.std() + 1e-6) / (moves.std() + 1e-9)
    occlusion_rank = round(_OCCLUSION_SHARE * rank)
    return block_diag(main_components(moves, rank - occlusion_rank), main_components(hides, occlusion_rank)), units


def _learn_forest(
    values: np.ndarray, coefficients: np.ndarray, jobs: list[Job], config: TrainingConfig, copies: float
) -> tuple[np.ndarray, ...]:
    """Pairs, thresholds, leaf means and Q6 variances. Takes the forest's output from `coefficients`."""
    leaf_count = 1 << config.depth
    if not config.gaussian_process:
        return _boost(values, coefficients, jobs, config)
    trees, leaves = zip(
        *run_all(lambda job: grow_for(job, values, coefficients, config.depth, config.tree_samples), jobs), strict=True
    )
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
        tree, leaves = grow_for(job, values, coefficients, config.depth, config.tree_samples)
        means = fit_forest(leaves[None], 1 << config.depth, coefficients, np.ones(1)).means * (config.learning_rate / 3)
        subtract_leaves(coefficients, leaves[None], means)
        grown.append((*tree, means[0].astype(np.float32), np.zeros(means.shape[1], np.uint8)))
    return tuple(map(np.array, zip(*grown, strict=True)))
