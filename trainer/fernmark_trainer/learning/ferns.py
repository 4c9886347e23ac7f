"""One stage of occlusion-aware ferns, for the whole face or for each cluster of landmarks."""

import functools

import numpy as np
from scipy.linalg import block_diag

from edgeruntime.model.arrays import Stage, join_probes
from edgeruntime.model.scales import FULL_WEIGHT, MIN_ZONE_VISIBILITY, UNIT, ZONES
from edgeruntime.model.state import Layout
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning.bases import BASIS_SAMPLES, main_components, to_coefficients
from fernmark_trainer.learning.fern_kernels import fern_leaves, leaf_sums, subtract_votes
from fernmark_trainer.learning.plan import CLUSTERED_FERNS, StagePlan
from fernmark_trainer.learning.pulls import Pulls
from fernmark_trainer.learning.samples import Samples

_CLUSTER_RANK = 16
_SHRINKAGE = 0.004  # beta, as a share of the samples
_LEARNING_RATE = 0.7
_OCCLUSION_WEIGHT = 0.5  # of the occlusion residuals against the shape's, each at its own spread
_SELECTION_SAMPLES = 24000
_ZONE_PROBES = 48
_MIN_ZONE_PROBES = 8


def learn_fern_stage(samples: Samples, plan: StagePlan, config: TrainingConfig, rng: np.random.Generator) -> Stage:
    """A stage with float leaves that moves the points and updates their occlusion."""
    clustered = plan.kind == CLUSTERED_FERNS
    owners = samples.model.clusters if clustered else np.zeros(samples.points, int)
    groups = [np.flatnonzero(owners == cluster) for cluster in range(owners.max() + 1)]
    counts = [max(round(config.fern_probes * len(members) / samples.points), 24) for members in groups]
    pools = [
        patterns.fern_probes(samples.mean, members, count, config.interpolated, plan.scale, rng)
        for members, count in zip(groups, counts, strict=True)
    ]
    probes = join_probes(pools)
    values = samples.read(probes, plan.measures_light)
    probe_zones = shapes.grid_zones(samples.mean, shapes.probe_places(samples.mean, probes))
    visibility = zone_visibility(samples)

    rank = _CLUSTER_RANK if clustered else plan.rank + 1
    pulls = functools.partial(Pulls(samples, plan.lateness).rows, True)
    bases, units = _bases(pulls(slice(BASIS_SAMPLES)), samples.layout, groups, rank)
    coefficients = to_coefficients(pulls, len(samples), np.concatenate(bases) / units)
    del pulls
    edges, seeds = np.cumsum([0, *counts]), rng.integers(2**32, size=len(groups))

    def learn_group(group: int) -> tuple[np.ndarray, ...]:
        own = slice(edges[group], edges[group + 1])
        residuals = np.ascontiguousarray(coefficients[:, group * rank : (group + 1) * rank])
        pairs, *rest = _learn_ferns(values[own], probe_zones[own], visibility, residuals, config, seeds[group])
        return pairs + own.start, *rest

    learned = run_all(learn_group, range(len(groups)))
    pairs, thresholds, leaves, zones = (np.concatenate(parts) for parts in zip(*learned, strict=True))
    return Stage(
        "ferns",
        "shape+occlusion",
        probes,
        pairs,
        thresholds,
        leaves,
        sum(bases) * units,  # the clusters' columns do not overlap
        shift=0,
        zones=zones,
        votes=config.votes,
        clustered=clustered,
        measures_light=plan.measures_light,
    )


def zone_visibility(samples: Samples) -> np.ndarray:
    """(ZONES, N) Q12, as the runtime's vote computes it."""
    hidden = np.clip(samples.states[:, samples.layout.occlusion], 0, UNIT)
    members = [hidden[:, samples.model.zones == zone] for zone in range(ZONES)]
    return np.array([UNIT + MIN_ZONE_VISIBILITY - own.sum(axis=1) // max(own.shape[1], 1) for own in members], np.int32)


def _bases(
    residuals: np.ndarray, layout: Layout, groups: list[np.ndarray], rank: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each group a (rank, 3n) basis that is zero off its landmarks, and the (3n,) unit of each residual."""
    width = residuals.shape[1]
    units = np.ones(width)
    spreads = residuals[:, layout.occlusion].std() + 1e-6, residuals[:, layout.shape].std()
    units[layout.occlusion] = spreads[0] / spreads[1] / _OCCLUSION_WEIGHT
    bases = []
    for members in groups:
        moves, hides = np.concatenate([members, members + layout.y.start]), members + layout.occlusion.start
        own = block_diag(
            main_components(residuals[:, moves], rank - rank // 4), main_components(residuals[:, hides], rank // 4)
        )
        bases.append(np.zeros((rank, width)))
        bases[-1][: len(own), np.concatenate([moves, hides])] = own
    return bases, units


def _learn_ferns(
    values: np.ndarray,
    probe_zones: np.ndarray,
    visibility: np.ndarray,
    residuals: np.ndarray,
    config: TrainingConfig,
    seed: int,
) -> tuple[np.ndarray, ...]:
    """Pairs, thresholds, leaves and zones of one cluster's ferns. A step's ferns all fit the same residuals."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(probe_zones, minlength=ZONES)
    usable = np.flatnonzero(sizes >= min(_MIN_ZONE_PROBES, sizes.max()))
    learned = []
    for _ in range(config.fern_steps):
        order = rng.choice(usable, len(usable), replace=False, p=sizes[usable] / sizes[usable].sum())
        zones = np.resize(order, config.votes)
        tests = [
            _select_tests(values, np.flatnonzero(probe_zones == zone), residuals, config.fern_depth, rng)
            for zone in zones
        ]
        leaves = np.array([fern_leaves(values, *fern) for fern in tests])
        weights = (visibility[zones] * FULL_WEIGHT // visibility[zones].sum(axis=0)).astype(np.float32) / FULL_WEIGHT
        sums, masses = leaf_sums(leaves, weights, residuals, 1 << config.fern_depth)
        outputs = sums / (masses[..., None] + np.float32(_SHRINKAGE * len(residuals) / config.votes))
        outputs *= np.float32(_LEARNING_RATE * _best_step(leaves, weights, outputs, residuals))
        subtract_votes(residuals, leaves, weights, outputs)
        learned += [(*fern, output, zone) for fern, output, zone in zip(tests, outputs, zones, strict=True)]
    return tuple(map(np.array, zip(*learned, strict=True)))


def _best_step(leaves: np.ndarray, weights: np.ndarray, outputs: np.ndarray, residuals: np.ndarray) -> float:
    """Ferns of different zones know different things, so their average falls short by this factor."""
    some = slice(_SELECTION_SAMPLES)
    votes = sum(
        output[own[some]] * weight[some, None] for own, weight, output in zip(leaves, weights, outputs, strict=True)
    )
    return float(np.clip(np.vdot(votes, residuals[some]) / (np.vdot(votes, votes) + 1e-20), 0, len(leaves)))


def _select_tests(
    values: np.ndarray, rows: np.ndarray, residuals: np.ndarray, depth: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Correlation-based selection: (depth, 2) pairs among `rows`, and their thresholds.

    Each pair's difference correlates most with what the pairs before it leave of the residuals.
    """
    rows = rng.permutation(rows)[:_ZONE_PROBES]
    first = int(rng.integers(max(len(residuals) - _SELECTION_SAMPLES, 0) + 1))
    some = slice(first, first + _SELECTION_SAMPLES)
    pixels = values[rows, some].astype(np.float32)
    centred = pixels - pixels.mean(axis=1, keepdims=True)
    covariance, relevance = (centred @ centred.T).astype(float), (centred @ residuals[some]).astype(float)
    floor = 4.0 * pixels.shape[1]  # keeps nearly equal probes, whose difference is noise, from looking good
    pairs, thresholds = [], []
    for _ in range(depth):
        strength = _pairwise(relevance @ relevance.T) / (_pairwise(covariance) + floor)
        a, b = np.unravel_index(strength.argmax(), strength.shape)
        shared = covariance[a] - covariance[b]
        removed = shared / (shared[a] - shared[b] + floor)
        relevance -= np.outer(removed, relevance[a] - relevance[b])
        covariance -= np.outer(removed, shared)
        pairs.append((rows[a], rows[b]))
        thresholds.append(int(np.quantile(pixels[a, :2000] - pixels[b, :2000], rng.uniform(0.35, 0.65))))
    return np.array(pairs), np.array(thresholds, np.int16)


def _pairwise(products: np.ndarray) -> np.ndarray:
    """From the products of vectors to the squared lengths of their differences."""
    return np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
