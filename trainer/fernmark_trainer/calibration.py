"""Turning the read-out's scores into probabilities and pixels, on faces that training never saw."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edgeruntime.model.arrays import Calibration, Margins, ModelData
from edgeruntime.model.scales import PIXEL, UNIT
from fernmark_trainer import shapes
from fernmark_trainer.learning.readout import GOOD_FIT, LOST_FIT, visible_errors
from fernmark_trainer.metrics import CIRCLE_OF_90

COVERAGE = 0.93  # a little over nine in ten, as hard faces are always covered less well than easy ones
_SURE_LOGIT = 9
# Logits, for a model whose typical face has _SURE_LOGIT. A search meets 20,000 look-alikes to a face, at a score of 1.
_MARGINS = {"search": math.log(20_000), "evidence": 1, "begin": 0.6, "follow": 3.5, "regain": 6.5}


class Fits(NamedTuple):
    states: np.ndarray  # (N, size) int32
    truth: np.ndarray  # (N, n) complex pixels
    hidden: np.ndarray  # (N, n) bool


def provisional(model: ModelData) -> Calibration:
    """Enough of one to run the fits that the real one is made from."""
    zeros = (np.zeros(shape, np.int32) for shape in (65, model.scheme.points, 2, (2, 2)))
    return Calibration(next(zeros), next(zeros), next(zeros), next(zeros), Margins(0, 0, 0, 0, 0))


def calibrate(model: ModelData, faces: Fits, other_states: np.ndarray) -> Calibration:
    """`other_states` are finished fits to things that are not faces."""
    layout, states = model.layout, faces.states
    mean = shapes.of_model(model)
    fitted = (states[:, layout.x] + 1j * states[:, layout.y]) / PIXEL
    errors = visible_errors(fitted, faces.truth, faces.hidden, shapes.error_units(faces.truth, mean, model.scheme))
    found = errors < max(LOST_FIT, np.median(errors))

    face_scores = np.concatenate([states[found, layout.face_score], other_states[:, layout.face_score]]) / UNIT
    confidence = [
        _fit_logistic(face_scores, np.arange(len(face_scores)) < found.sum()),
        _fit_logistic(states[:, layout.fit_score] / UNIT, errors < GOOD_FIT),
    ]
    misses = np.abs(fitted - faces.truth) / np.abs(shapes.fit_similarity(mean, fitted)[0])[:, None]
    offsets, gains = _fit_sigma(
        np.log(misses[found] / CIRCLE_OF_90 + 1e-6),
        states[found, layout.log_sigma] / UNIT,
        states[found, layout.leaf_variance] * model.variance_scale,
    )
    gain, offset = _fit_logistic(states[found, layout.occlusion].ravel() / UNIT, faces.hidden[found].ravel())
    occlusion = expit(gain * np.linspace(-0.5, 1.5, 65) + offset)
    # A model from few faces is seldom sure, and would find nobody if it were held to the packaged one's standard.
    typical = confidence[0] @ (np.median(face_scores[: found.sum()]), 1)
    share = float(np.clip((typical - 2) / (_SURE_LOGIT - 2), 0, 1))
    margins = Margins(**{name: round(UNIT * share * logit) for name, logit in _MARGINS.items()})
    return Calibration(_fixed(occlusion), _fixed(offsets), _fixed(gains), _fixed(np.array(confidence)), margins)


def _fixed(table: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(table, -64, 64) * UNIT).astype(np.int32)


def _fit_logistic(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Gain and offset by Platt's method, whose softened labels keep the fit finite when the classes separate."""
    positives = labels.sum()
    goals = np.where(labels, (positives + 1) / (positives + 2), 1 / (len(labels) - positives + 2))

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] * scores + line[1]
        slopes = expit(logits) - goals
        return (np.logaddexp(0, logits) - goals * logits).mean(), np.array([(slopes * scores).mean(), slopes.mean()])

    return minimize(loss, [1, 0], jac=True, bounds=[(0, 64), (-64, 64)], tol=1e-10).x


def _fit_sigma(goals: np.ndarray, scores: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n,) offsets and two gains that put COVERAGE of the (N, n) `goals` below the line: a quantile regression."""
    usual = variances.mean()
    features = np.array(np.broadcast_arrays(scores, (variances[:, None] - usual) * 10))

    def offsets(gains: np.ndarray) -> np.ndarray:
        rest = goals - np.tensordot(gains, features, 1)
        return rest.mean(axis=0) + np.quantile(rest - rest.mean(axis=0), COVERAGE)  # a landmark's own tail is too noisy

    def loss(gains: np.ndarray) -> float:
        excess = goals - np.tensordot(gains, features, 1) - offsets(gains)
        return np.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean()

    # More uncertain leaves never make a point surer.
    gains = minimize(loss, [1, 0.5], method="Nelder-Mead", bounds=[(0, 4), (0.05, 2)], options={"xatol": 0.01}).x
    return offsets(gains) - 10 * gains[1] * usual, gains * (1, 10)
