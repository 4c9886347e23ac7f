"""Reading a finished fit through its cascade's calibration."""

import math

import numpy as np

from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.tables import build_tables
from edgeruntime.model.arrays import Margins, ModelData
from edgeruntime.model.scales import UNIT

_MAX_LOGIT = 30.0


class Readout:
    """For a cascade without a calibration it gives only points, and believes every fit."""

    def __init__(self, model: ModelData, backend: Backend) -> None:
        self._layout, self._backend = model.layout, backend
        self._tables, self.margins = None, Margins(0, 0, 0, 0, 0)
        if calibration := model.calibration:
            self._tables, self.margins = build_tables(model, calibration), calibration.margins
            self._logits = (calibration.confidence / UNIT).tolist()

    def confidence(self, face_score: int, fit_score: int) -> float | None:
        """P(a face) times P(its visible points are right, given a face)."""
        if self._tables is None:
            return None
        (face_gain, face_offset), (fit_gain, fit_offset) = self._logits
        return _logistic(face_gain * face_score / UNIT + face_offset) * _logistic(
            fit_gain * fit_score / UNIT + fit_offset
        )

    def scores(self, state: np.ndarray) -> list[int]:
        return state[self._layout.face_score : self._layout.fit_score + 1].tolist()

    def belief(self, face_score: int, fit_score: int, margin: float) -> float:
        """The confidence or, if that is less, P(a face) after its logit has been lowered by `margin`, Q12."""
        confidence = self.confidence(face_score, fit_score)
        if confidence is None:
            return 1.0
        gain, offset = self._logits[0]
        return min(confidence, _logistic((gain * face_score - margin) / UNIT + offset))

    def believes(self, state: np.ndarray, min_confidence: float, margin: float) -> bool:
        face_score, fit_score = self.scores(state)
        return self.belief(face_score, fit_score, margin) >= min_confidence

    def sigma_and_occlusion(self, state: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Each (n,), in a frame of this size."""
        if self._tables is None:
            return None
        _, _, sigma, occlusion = self._backend.read_out(state, height, width, self._tables)
        return sigma, occlusion


def _logistic(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _MAX_LOGIT)))
