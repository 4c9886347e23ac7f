"""Reading a finished fit through its cascade's calibration."""

import math

import numpy as np

from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.tables import build_tables
from edgeruntime.model.arrays import Margins, ModelData
from edgeruntime.model.scales import PIXEL, UNIT

_MAX_LOGIT = 30.0


class Readout:
    """For a cascade without a calibration it gives only points, and believes every fit."""

    def __init__(self, model: ModelData, backend: Backend) -> None:
        self._layout, self._backend = model.layout, backend
        self._tables, self.margins = None, Margins(0, 0, 0, 0, 0)
        if calibration := model.calibration:
            self._tables, self.margins = build_tables(model, calibration), calibration.margins
            self._logits = (calibration.confidence / UNIT).tolist()

    def confidence(self, state: np.ndarray) -> float | None:
        """P(a face) times P(its visible points are right, given a face)."""
        if self._tables is None:
            return None
        gain, offset = self._logits[1]
        return _logistic(self._face_logit(state)) * _logistic(gain * state.item(self._layout.fit_score) / UNIT + offset)

    def believes(self, state: np.ndarray, min_confidence: float, margin: float) -> bool:
        """Whether the confidence is enough, and so is P(a face) after its logit has been lowered by `margin`, Q12."""
        confidence = self.confidence(state)
        if confidence is None:
            return True
        return min(confidence, _logistic(self._face_logit(state) - margin / UNIT)) >= min_confidence

    def _face_logit(self, state: np.ndarray) -> float:
        gain, offset = self._logits[0]
        return gain * state.item(self._layout.face_score) / UNIT + offset

    def rows(
        self, state: np.ndarray, height: int, width: int
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """(n, 2) points, and (n,) sigma and occlusion, in a frame of this size."""
        if self._tables is None:
            return (self._layout.axes(state) / PIXEL).T, None, None
        rows = self._backend.read_out(state, height, width, self._tables)
        return rows[:2].T, rows[2], rows[3]


def _logistic(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _MAX_LOGIT)))
