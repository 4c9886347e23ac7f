"""Boosting the detector's soft cascade, with rounds of mining for its mistakes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import SCORE_BITS, UNIT, WINDOW
from trainer.augmentation.canvases import Canvases
from trainer.config import TrainingConfig
from trainer.detection.examples import CURVE, Miner, face_windows
from trainer.learning import logistic
from trainer.learning.trees import Tree, find_leaves, grow_tree
from trainer.parallel import run_all

DEPTH = 6
SCORE_STEP = 8  # Q8 scores are multiples of this
RATE = 1.0
FIRST_LOSS, LOSS_DECAY = 0.05, 1.0  # the share of face windows that the first tree may reject, and how that falls
MIN_SCORE = 4 << SCORE_BITS
_ONE = 1 << SCORE_BITS
_CENTRED = np.array([0, 0, UNIT])


def learn_detector(
    canvases: Canvases, mean: np.ndarray, negatives: list[Path], config: TrainingConfig, advance: Callable[[], object]
) -> Detector:
    """A face has a dozen windows that could find it, so each tree may reject some, and the first ones many."""
    count = min(2 * len(canvases.truth), 100_000)
    faces = np.ascontiguousarray(face_windows(canvases, mean, count, [config.seed, 20]).T)
    miner, rng = Miner(negatives, canvases, mean), np.random.default_rng([config.seed, 21])
    trees: list[Tree] = []
    scores: list[np.ndarray] = []
    floors: list[int] = []

    def assembled() -> Detector:
        if not trees:  # accepts everything
            return Detector(
                CURVE,
                np.zeros((1, 1, 2), int),
                np.zeros((1, 1), int),
                np.zeros((1, 2), int),
                np.zeros(1, int),
                0,
                _CENTRED,
            )
        return Detector(CURVE, *map(np.array, (*zip(*trees, strict=True), scores, floors)), MIN_SCORE, _CENTRED)

    values, totals, positive = faces, np.zeros(count, np.int32), np.ones(count, bool)
    mine_at = 0
    while len(trees) < config.detector_trees:
        if len(trees) == mine_at:
            mine_at = max(mine_at + 1, int(1.35 * mine_at))
            wanted = max(count - int((~positive).sum()), count // 4)
            fresh = np.ascontiguousarray(
                miner.mine(assembled(), wanted, max(count // 30, 12), [config.seed, 22, len(trees)]).T
            )
            fresh_totals = np.zeros(fresh.shape[1], np.int32)
            for tree, own in zip(trees, scores, strict=True):
                fresh_totals += own[find_leaves(fresh, *tree)]
            values, totals = np.hstack([values, fresh]), np.concatenate([totals, fresh_totals])
            positive = np.concatenate([positive, np.zeros(len(fresh_totals), bool)])
            print(len(trees), positive.sum(), (~positive).sum(), len(fresh_totals), flush=True)
        if positive.all():
            break  # no mistakes are left to learn from

        tree, own, leaves = _best_tree(values, totals / _ONE, positive, 8 if len(trees) < 8 else 2, rng)
        totals += own[leaves]
        floor = int(np.quantile(totals[positive], FIRST_LOSS / (1 + len(trees)) ** LOSS_DECAY, method="lower"))
        trees.append(tree)
        scores.append(own)
        floors.append(floor)
        # Rejected mistakes near the floor still teach, and late in training new ones are scarce.
        kept = (totals >= floor) | (~positive & (totals >= floor - len(trees) * _ONE // 40))
        if len(trees) == mine_at or kept.mean() < 0.97:
            values, totals, positive = values.compress(kept, axis=1), totals[kept], positive[kept]
        advance()
    return assembled()


def _best_tree(
    values: np.ndarray, logits: np.ndarray, positive: np.ndarray, tries: int, rng: np.random.Generator
) -> tuple[Tree, np.ndarray, np.ndarray]:
    """The best of a few trees, its Q8 leaf scores, and each sample's leaf."""
    weights = logistic.balanced_weights(
        2 * (logits - (np.median(logits[positive]) + np.median(logits[~positive])) / 2), positive
    )

    def attempt(seed: int) -> tuple[float, Tree, np.ndarray, np.ndarray]:
        own = np.random.default_rng(seed)
        chosen = logistic.resample(weights, 40000, own)
        cells = own.permutation(WINDOW * WINDOW)[:160]
        tree = grow_tree(values, cells, chosen, positive[chosen][None] * 2.0 - 1, DEPTH, 600, own)
        leaves = find_leaves(values, *tree)
        scores = logistic.leaf_scores(leaves, 1 << DEPTH, weights, positive)
        return float(weights @ scores[leaves] ** 2), tree, scores, leaves

    _, tree, scores, leaves = max(run_all(attempt, rng.integers(2**32, size=tries)), key=lambda result: result[0])
    return tree, np.rint(RATE * scores * _ONE / SCORE_STEP).astype(np.int32) * SCORE_STEP, leaves
