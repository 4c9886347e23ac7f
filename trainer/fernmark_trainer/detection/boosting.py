"""Boosting the detector's soft cascade, with rounds of mining for its mistakes."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import SCORE_BITS, UNIT, WINDOW
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.detection.examples import CURVE, Miner, face_windows
from fernmark_trainer.learning import logistic
from fernmark_trainer.learning.trees import Tree, find_leaves, grow_tree

_DEPTH = 6
_MIN_SCORE = 6 << SCORE_BITS
_FIRST_LOSS, _LOSS_DECAY = 0.03, 1.15  # the share of face windows that the first tree may reject, and its fall
_LEAST_LOSS = 1.2e-4  # keeps a few hopeless faces from holding the late floors down
_MINING_QUANTILE = 0.06  # of the held-out faces' scores
_SCORE_STEP = 8  # Q8 scores are multiples of this, which saves bits
_WARM_TREES = 12
_ONE = 1 << SCORE_BITS
_CENTRED = np.array([0, 0, UNIT])
_ZEROS = np.zeros((1, 1, 2), int)
_ACCEPTS_ALL = Detector(CURVE, _ZEROS, _ZEROS[..., 0], _ZEROS[0], _ZEROS[0, :, 0], 0, _CENTRED)


def learn_detector(
    training: Canvases,
    validation: Canvases,
    mean: np.ndarray,
    negatives: list[Path],
    config: TrainingConfig,
    advance: Callable[[], object],
) -> Detector:
    """A face has a dozen windows that could find it, so each tree may reject some, and the first ones many.

    The floors are set on `validation`: the trees learn the training faces too well to say how low a new face scores.
    """
    count = min(2 * len(training.truth), 100_000)
    values = np.ascontiguousarray(face_windows(training, mean, count, Stream.DETECTOR_WINDOWS.key(config.seed)).T)
    held_out = np.ascontiguousarray(
        face_windows(validation, mean, 8 * len(validation.truth), Stream.DETECTOR_VALIDATION_WINDOWS.key(config.seed)).T
    )
    totals, positive = np.zeros(count, np.int32), np.ones(count, bool)
    held_totals, alive = np.zeros(held_out.shape[1], np.int32), np.ones(held_out.shape[1], bool)
    miner, rng = Miner(negatives, training, mean), Stream.DETECTOR_TREES.generator(config.seed)
    trees: list[Tree] = []
    scores: list[np.ndarray] = []
    floors: list[int] = []

    def assembled(last_floor: int) -> Detector:
        pairs, thresholds = map(np.array, zip(*trees, strict=True))
        return Detector(
            CURVE, pairs, thresholds, np.array(scores), np.array([*floors[:-1], last_floor]), _MIN_SCORE, _CENTRED
        )

    def floor_losing(share: float) -> int:
        return int(np.quantile(held_totals[alive], share, method="lower"))

    mine_at = 0
    while len(trees) < config.detector_trees:
        if len(trees) == mine_at:
            mine_at = max(mine_at + 1, int(1.3 * mine_at))
            # Once it is good, only mistakes that score as well as a poor face teach much.
            detector = (
                assembled(floor_losing(_MINING_QUANTILE * (len(trees) >= _WARM_TREES))) if trees else _ACCEPTS_ALL
            )
            wanted = max(count - int((~positive).sum()), count // 4)
            fresh = np.ascontiguousarray(
                miner.mine(
                    detector, wanted, max(count // 30, 12), Stream.DETECTOR_MINING.key(config.seed, len(trees))
                ).T
            )
            fresh_totals = np.zeros(fresh.shape[1], np.int32)
            for tree, own in zip(trees, scores, strict=True):
                fresh_totals += own[find_leaves(fresh, *tree)]
            values, totals = np.hstack([values, fresh]), np.concatenate([totals, fresh_totals])
            positive = np.concatenate([positive, np.zeros(len(fresh_totals), bool)])
        if positive.all():
            break  # no mistakes are left to learn from

        tree, own, leaves = _best_tree(values, totals / _ONE, positive, 8 if len(trees) < 8 else 2, rng)
        totals += own[leaves]
        held_totals += own[find_leaves(held_out, *tree)]
        floors.append(floor_losing(max(_FIRST_LOSS / (1 + len(trees)) ** _LOSS_DECAY, _LEAST_LOSS)))
        alive &= held_totals >= floors[-1]
        trees.append(tree)
        scores.append(own)
        # What falls just short still teaches: a face has other windows, and late in training mistakes are scarce.
        kept = totals >= floors[-1] - positive * _ONE - len(trees) * _ONE // 60
        if len(trees) == mine_at or kept.mean() < 0.97:
            values, totals, positive = values.compress(kept, axis=1), totals[kept], positive[kept]
        advance()
    return _tightened(assembled(floors[-1]))


def _tightened(detector: Detector) -> Detector:
    """With floors that rise steadily, which passes a tenth as many mistakes on to the fit and loses almost no face."""
    trees = np.arange(len(detector.floors))
    ramp = ((0.1 * np.log1p(trees) + trees / 300 - 0.6) * _ONE).astype(int)
    steeper = ((0.25 * np.log1p(trees) + trees / 384 - 0.2) * _ONE).astype(int)
    floors = np.maximum(detector.floors, ramp)
    return dataclasses.replace(detector, floors=floors, quick_floors=np.maximum(floors, steeper))


def _best_tree(
    values: np.ndarray, logits: np.ndarray, positive: np.ndarray, tries: int, rng: np.random.Generator
) -> tuple[Tree, np.ndarray, np.ndarray]:
    """The best of a few trees, its Q8 leaf scores, and each sample's leaf."""
    boundary = (np.median(logits[positive]) + np.median(logits[~positive])) / 2
    weights = logistic.balanced_weights(2 * (logits - boundary), positive)

    def attempt(seed: int) -> tuple[float, Tree, np.ndarray, np.ndarray]:
        own = np.random.default_rng(seed)
        chosen, cells = (
            logistic.resample(weights, min(40000, len(weights)), own),
            own.permutation(WINDOW * WINDOW)[:160],
        )
        tree = grow_tree(values, cells, chosen, positive[chosen][None] * 2.0 - 1, _DEPTH, 600, own)
        leaves = find_leaves(values, *tree)
        scores = logistic.leaf_scores(leaves, 1 << _DEPTH, weights, positive)
        return float(weights @ scores[leaves] ** 2), tree, scores, leaves

    _, tree, scores, leaves = max(run_all(attempt, rng.integers(2**32, size=tries)), key=lambda result: result[0])
    return tree, np.rint(scores * _ONE / _SCORE_STEP).astype(np.int32) * _SCORE_STEP, leaves
