"""The last stage, which looks at the finished fit and says how far off it is, and if it is a face."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag

from edgeruntime.model.arrays import Stage
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.learning import logistic
from fernmark_trainer.learning import probes as patterns
from fernmark_trainer.learning.bases import BASIS_SAMPLES, main_components
from fernmark_trainer.learning.gaussian_process import fit_forest, subtract_leaves
from fernmark_trainer.learning.gprt import CANDIDATES, Job, grow_for, nearest_probes
from fernmark_trainer.learning.samples import Samples
from fernmark_trainer.learning.trees import Tree, find_leaves, grow_tree

GOOD_FIT = 0.1  # the visible points' mean error, over the distance between the pupils
LOST_FIT = 0.35  # beyond this, what lies under the points does not count as a face
_DEPTH = 5
_SIGMA_RANK = 14  # with the two scores, a leaf fills a vector of 16
_ERROR_RATE, _FACE_RATE = 0.35, 0.35
_PATTERN_SCALE = 0.7  # of the retinal pattern
# What each tree of a forest chooses its tests for.
_JOBS = ("face", "sigma", "face", "fit", "face", "sigma", "face", "fit", "face", "face")
_ERROR_FLOOR = 0.004  # face units; keeps the logarithm of a lucky hit from dominating


def learn_readout(
    faces: Samples,
    others: Callable[[], Samples],
    config: TrainingConfig,
    forests: int,
    probes_per_point: float,
    rng: np.random.Generator,
) -> Stage:
    """A stage with float leaves, from finished fits to faces, good and bad, and to other things.

    Every leaf has every output, and the outputs take turns to choose the tests. `others` is called only after
    `faces` has been read, so its pictures may reuse their memory.
    """
    probes = patterns.retinal_probes(faces.mean, probes_per_point, _PATTERN_SCALE, config.smoothing, rng)
    values, targets = faces.read(probes, False), _Targets(faces)
    values = np.hstack([values, others().read(probes, False)])
    mean, places, count = faces.mean, shapes.probe_places(faces.mean, probes), len(faces)
    is_face = np.concatenate([targets.found, np.zeros(values.shape[1] - count, bool)])

    def plan(kind: str) -> Job:
        centre = mean[rng.integers(len(mean))]
        rows = nearest_probes(places, centre, 40 if kind == "sigma" else 72)
        around = np.exp(-0.5 * (np.abs(mean - centre) / 0.06) ** 2)
        return Job(rows, targets.direction(kind, around), int(rng.integers(2**32)))

    def grow(kind: str, job: Job) -> tuple[Tree, np.ndarray]:
        if kind != "face":
            return grow_for(job, values, targets.coefficients, _DEPTH, config.tree_samples)
        own = np.random.default_rng(job.seed)
        chosen = logistic.resample(logistic.balanced_weights(logits, is_face), min(40000, len(logits)), own)
        tree = grow_tree(values, job.rows, chosen, is_face[chosen][None] * 2.0 - 1, _DEPTH, 3 * CANDIDATES, own)
        return tree, find_leaves(values, *tree)

    logits, learned = np.zeros(len(is_face)), []
    for _ in range(forests):
        grown = run_all(lambda task: grow(*task), [(kind, plan(kind)) for kind in _JOBS])
        means = targets.fit(np.array([leaves[:count] for _, leaves in grown]))
        for (tree, leaves), outputs in zip(grown, means, strict=True):
            weights = logistic.balanced_weights(logits, is_face)
            scores = _FACE_RATE * logistic.leaf_scores(leaves, len(outputs), weights, is_face)
            logits += 2 * scores[leaves]
            learned.append((*tree, np.column_stack([outputs, scores]).astype(np.float32)))

    pairs, thresholds, all_leaves = map(np.array, zip(*learned, strict=True))
    # The sigmas are a second opinion on the whole fit, and the two together are better than either.
    targets.basis[:, -1] = 0.6 * targets.basis[:, -1] - 0.5 * targets.basis[:, :-1].mean(axis=1)
    layout, basis = faces.layout, np.zeros((all_leaves.shape[2], faces.layout.size))
    basis[:-1, layout.log_sigma], basis[:-1, layout.fit_score] = targets.basis[:, :-1], targets.basis[:, -1]
    basis[-1, layout.face_score] = 1
    return Stage("trees", "readout", probes, pairs, thresholds, all_leaves, basis[:, layout.target("readout")], shift=0)


class _Targets:
    """What remains to be learned on the faces, as coefficients of like spread: log sigma and the fit's score."""

    def __init__(self, faces: Samples) -> None:
        errors = faces.visible_errors()
        self.found = errors < max(LOST_FIT, np.median(errors))
        sigmas = np.log(np.minimum(np.abs(faces.misses()), 0.25) + np.float32(_ERROR_FLOOR))
        sigmas -= sigmas.mean(axis=0)  # the calibration restores it
        fits = -np.log(np.clip(errors, GOOD_FIT / 4, 3 * GOOD_FIT) / GOOD_FIT)
        axes, spreads = main_components(sigmas[:BASIS_SAMPLES], _SIGMA_RANK), (sigmas.std() + 1e-6, fits.std() + 1e-6)
        self.basis = block_diag(axes * spreads[0], [[spreads[1]]])
        self.coefficients = np.column_stack([sigmas @ axes.T / spreads[0], fits / spreads[1]]).astype(np.float32)

    def direction(self, kind: str, around: np.ndarray) -> np.ndarray:
        """(R, 1) from coefficients to a tree's target. `around` weights the landmarks."""
        return self.basis @ np.append(around * (kind == "sigma"), kind == "fit")[:, None]

    def fit(self, leaves: np.ndarray) -> np.ndarray:
        """(trees, leaves, R) outputs for a forest, which are then taken from what remains."""
        means = _ERROR_RATE * fit_forest(leaves, 1 << _DEPTH, self.coefficients).means
        subtract_leaves(self.coefficients, leaves, means)
        return means
