"""Reading a finished fit through its cascade's calibration."""

import numpy as np

from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.report import judge, logistic
from edgeruntime.kernels.tables import build_tables
from edgeruntime.model.arrays import Margins, ModelData
from edgeruntime.model.scales import UNIT


class Readout:
    """For a cascade without a calibration it gives only points, and believes every fit."""

    def __init__(self, model: ModelData, backend: Backend) -> None:
        self._layout, self._backend = model.layout, backend
        self.tables, self.margins = None, Margins(0, 0, 0, 0, 0)
        if calibration := model.calibration:
            self.tables, self.margins = build_tables(model, calibration), calibration.margins
            self._logits = (calibration.confidence / UNIT).tolist()

    def face_logit(self, state: np.ndarray) -> float:
        gain, offset = self._logits[0]
        return gain * state.item(self._layout.face_score) / UNIT + offset

    def merit(self, state: np.ndarray) -> float:
        """For choosing among fits to one thing: the sum of the two logits, less a constant."""
        return self.face_logit(state) + self._logits[1][0] * state.item(self._layout.fit_score) / UNIT

    def set_face_logit(self, state: np.ndarray, logit: float) -> None:
        gain, offset = self._logits[0]
        state[self._layout.face_score] = round(max(min((logit - offset) / max(gain, 0.01), 1e4), -1e4) * UNIT)

    def confidence(self, state: np.ndarray) -> float | None:
        return None if self.tables is None else logistic(self.face_logit(state)) * logistic(self._fit_logit(state))

    def belief(self, state: np.ndarray, margin: float) -> float:
        """As `judge` has it, for a Q12 `margin`."""
        return 1.0 if self.tables is None else judge(self.face_logit(state), self._fit_logit(state), margin / UNIT)[1]

    def believes(self, state: np.ndarray, least: float, margin: float) -> bool:
        return self.belief(state, margin) >= least

    def sigma(self, state: np.ndarray) -> np.ndarray | None:
        """(n,) pixels."""
        return None if self.tables is None else self._backend.read_sigma(state, self.tables)

    def sigma_and_occlusion(self, state: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Each (n,), in a frame of this size."""
        if self.tables is None:
            return None
        _, _, sigma, occlusion = self._backend.read_out(state, height, width, self.tables)
        return sigma, occlusion

    def _fit_logit(self, state: np.ndarray) -> float:
        gain, offset = self._logits[1]
        return gain * state.item(self._layout.fit_score) / UNIT + offset
