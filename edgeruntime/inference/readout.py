"""From the integer end state of a fit to a Face. Tables do the work, so that both backends give the same floats."""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.face import Face
from edgeruntime.inference.geometry import aligner
from edgeruntime.model.arrays import DOUBT, FACE_SCORE, ModelData
from edgeruntime.model.scales import FULL_WEIGHT, PIXEL, UNIT
from edgeruntime.tracking.measures import FrameGauge

SIGMA_STEP_BITS = 6  # the table of sigmas has 64 steps to a factor of e
SIGMA_STEPS = 8 << SIGMA_STEP_BITS  # and ends at one face unit
OCCLUSION_SHIFT = 4  # the table of occlusions has a step for each 16 of the state, from -0.5
_MAX_LOGIT = 30.0


class Tables(NamedTuple):
    aligner: np.ndarray  # (2, 2n) int64
    sigma_offsets: np.ndarray  # (n,) int64, Q24
    sigmas: np.ndarray  # face units, by log sigma
    occlusions: np.ndarray  # probabilities, by state
    sigma_gain: int  # Q12
    doubt_gain: int  # Q24 log sigma for each unit of doubt


def doubt_scale(model: ModelData) -> float:
    """Turns a state's doubt into the mean variance share of the leaves that the fit passed through."""
    trees = sum(len(stage.leaves) for stage in model.stages if stage.variances is not None)
    return 1 / (FULL_WEIGHT * max(trees, 1))


class Readout:
    """Applies a model's calibration with one backend's kernel (`readout_numpy` or `readout_numba`)."""

    def __init__(self, model: ModelData, kernels: ModuleType) -> None:
        self._points, self._read_out = model.scheme.points, kernels.read_out
        self._tables = None
        if calibration := model.calibration:
            self._logits = (calibration.confidence / UNIT).tolist()
            self._strictness = calibration.strictness / UNIT
            sigma_gain, doubt_gain = calibration.sigma_gains.tolist()
            logs = (np.arange(SIGMA_STEPS) - SIGMA_STEPS + 0.5) / (1 << SIGMA_STEP_BITS)
            steps = 2 * UNIT >> OCCLUSION_SHIFT
            self._tables = Tables(
                aligner(model.mean_shape),
                (calibration.sigma_offsets.astype(np.int64) + (SIGMA_STEPS * UNIT >> SIGMA_STEP_BITS)) * UNIT,
                np.exp(logs).round(9),  # rounding hides the last bits, in which maths libraries differ
                np.interp(np.arange(steps + 1), np.linspace(0, steps, 65), calibration.occlusion).round() / UNIT,
                sigma_gain,
                round(doubt_gain * UNIT * doubt_scale(model)),
            )

    def confidence(self, state: np.ndarray) -> float | None:
        """P(a face) times P(its visible points are right, given a face)."""
        if self._tables is None:
            return None
        face, fit = state[FACE_SCORE:DOUBT].tolist()
        (face_gain, face_offset), (fit_gain, fit_offset) = self._logits
        return _logistic(face_gain * face / UNIT + face_offset) * _logistic(fit_gain * fit / UNIT + fit_offset)

    def believes(self, state: np.ndarray, min_confidence: float, suspicion: float) -> bool:
        """Whether the confidence is enough, and so is P(a face) after its logit has been lowered by `suspicion`.

        The calibration takes faces and other things as about equally likely. A model without one believes every fit.
        """
        confidence = self.confidence(state)
        if confidence is None:
            return True
        gain, offset = self._logits[0]
        return (
            min(confidence, _logistic(gain * state.item(FACE_SCORE) / UNIT + offset - self._strictness * suspicion))
            >= min_confidence
        )

    def face(self, state: np.ndarray, gauge: FrameGauge) -> Face:
        """A point outside the gauge's frame is hidden."""
        if self._tables is None:
            return Face((state[: 2 * self._points] / PIXEL).reshape(2, -1).T, gauge=gauge)
        rows = np.empty((4, self._points))
        self._read_out(state, gauge.height, gauge.width, *self._tables, rows)
        return Face(rows[:2].T, self.confidence(state), rows[2], rows[3], gauge)


def _logistic(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _MAX_LOGIT)))
