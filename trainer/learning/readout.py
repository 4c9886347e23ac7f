"""The last stage, which looks at the finished fit and says what is hidden, how far off it is, and if it is a face."""

import numpy as np
from scipy.linalg import block_diag

from edgeruntime.model.arrays import Stage
from edgeruntime.model.scales import UNIT
from trainer import shapes
from trainer.config import TrainingConfig
from trainer.learning import logistic
from trainer.learning import probes as patterns
from trainer.learning.bases import main_components, to_coefficients
from trainer.learning.gaussian_process import fit_forest, subtract_leaves
from trainer.learning.gprt import CANDIDATES, Job, grow_for, nearest_probes
from trainer.learning.samples import Samples
from trainer.learning.trees import Tree, find_leaves, grow_tree
from trainer.parallel import run_all

READOUT_BITS = 5
DEPTH = 5
OCCLUSION_RANK, SIGMA_RANK = 18, 12
GOOD_FIT = 0.1  # the visible points' mean error, over the distance between the pupils
LOST_FIT = 0.35  # beyond this, what lies under the points does not count as a face
RATE, FACE_RATE, SCALE = 0.35, 0.35, 0.7
JOBS = ("occlusion", "sigma", "face", "occlusion", "fit", "occlusion", "sigma", "face", "occlusion", "sigma")
_ERROR_FLOOR = 0.004  # face units; keeps the logarithm of a lucky hit from dominating


def visible_errors(fitted: np.ndarray, truth: np.ndarray, hidden: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(N,) the mean error of the visible points of (N, n) complex shapes, in `units`."""
    visible = ~hidden | hidden.all(axis=1, keepdims=True)
    return (np.abs(fitted - truth) * visible).sum(axis=1) / visible.sum(axis=1) / units


def learn_readout(faces: Samples, others: Samples, config: TrainingConfig, rng: np.random.Generator) -> Stage:
    """A stage with float leaves, from finished fits to faces, good and bad, and to other things."""
    mean, points, canvases = faces.mean, faces.points, faces.canvases
    probes = patterns.retinal_probes(mean, min(config.probes_per_point, 10), SCALE, config.smoothing, rng)
    places = patterns.places_on(mean, probes)
    values = np.hstack([faces.read(probes, False), others.read(probes, False)])
    units = shapes.error_units(canvases.truth, mean, faces.model.scheme)[faces.pictures]
    errors = visible_errors(faces.shapes(), canvases.truth[faces.pictures], canvases.hidden[faces.pictures], units)
    is_face = np.concatenate([errors < max(LOST_FIT, np.median(errors)), np.zeros(len(others), bool)])

    def targets(span: slice) -> np.ndarray:
        sigmas = np.log(np.minimum(np.abs(faces.misses(span)), 0.25) + _ERROR_FLOOR)
        fits = -np.log(np.clip(errors[span], GOOD_FIT / 4, 3 * GOOD_FIT) / GOOD_FIT)
        estimates = faces.states[span, 2 * points : 3 * points] / np.float32(UNIT)
        occlusions = canvases.hidden[faces.pictures[span]] - np.clip(estimates, -0.1, 1.1)
        return np.column_stack([occlusions, sigmas, fits]).astype(np.float32)

    some = targets(slice(30000))
    centre = np.zeros(some.shape[1], np.float32)
    centre[points:-1] = some[:, points:-1].mean(axis=0)  # of log sigma; the calibration restores it
    some -= centre
    blocks = main_components(some[:, :points], OCCLUSION_RANK), main_components(some[:, points:-1], SIGMA_RANK), [[1]]
    basis = block_diag(*blocks)
    spreads = (
        np.repeat([some[:, :points].std(), some[:, points:-1].std(), some[:, -1].std()], [points, points, 1]) + 1e-6
    )
    coefficients = to_coefficients(lambda span: targets(span) - centre, len(faces), basis / spreads)

    def plan(kind: str) -> Job:
        centre_point = mean[rng.integers(points)]
        around = np.exp(-0.5 * (np.abs(mean - centre_point) / 0.06) ** 2)
        column = {"occlusion": [around, 0 * around, [0]], "sigma": [0 * around, around, [0]]}.get(
            kind, [0 * around] * 2 + [[1]]
        )
        rows = nearest_probes(places, centre_point, 36 if kind in ("occlusion", "sigma") else 64, rng)
        return Job(rows, basis @ np.concatenate(column)[:, None], int(rng.integers(2**32)))

    def grow(kind: str, job: Job) -> tuple[Tree, np.ndarray]:
        if kind != "face":
            return grow_for(job, values, coefficients, DEPTH)
        own = np.random.default_rng(job.seed)
        chosen = logistic.resample(logistic.balanced_weights(logits, is_face), 24000, own)
        tree = grow_tree(values, job.rows, chosen, is_face[chosen][None] * 2.0 - 1, DEPTH, 2 * CANDIDATES, own)
        return tree, find_leaves(values, *tree)

    logits, learned = np.zeros(len(is_face)), []
    for _ in range(config.readout_forests):
        grown = run_all(lambda task: grow(*task), [(kind, plan(kind)) for kind in JOBS])
        on_faces = np.array([leaves[: len(faces)] for _, leaves in grown])
        means = RATE * fit_forest(on_faces, 1 << DEPTH, coefficients).means
        subtract_leaves(coefficients, on_faces, means)
        for (tree, leaves), outputs in zip(grown, means, strict=True):
            scores = FACE_RATE * logistic.leaf_scores(
                leaves, len(outputs), logistic.balanced_weights(logits, is_face), is_face
            )
            logits += scores[leaves]
            learned.append((*tree, np.column_stack([outputs, scores]).astype(np.float32)))

    pairs, thresholds, all_leaves = map(np.array, zip(*learned, strict=True))
    in_state_order = block_diag(basis * spreads, [[1]])[:, [*range(2 * points), -1, -2]]
    return Stage("trees", "readout", probes, pairs, thresholds, all_leaves, in_state_order, shift=0)
