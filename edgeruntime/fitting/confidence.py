"""From the two scores of a fit to probabilities, through its cascade's calibration."""

from math import exp
from typing import Any

import numpy as np

from edgeruntime.model.arrays import Margins, ModelData
from edgeruntime.model.scales import UNIT

_LEAST_LOGIT = -30.0  # so that its exponential stays finite


def _logistic(logit: float) -> float:
    return 1.0 / (1.0 + exp(-logit if logit > _LEAST_LOGIT else -_LEAST_LOGIT))


class Scorer:
    """For a model's `stages`. Without a calibration there is no confidence, and every fit is believed."""

    def __init__(self, model: ModelData) -> None:
        calibration, self._face_at, self._fit_at = model.calibration, model.layout.face_score, model.layout.fit_score
        self.is_calibrated = calibration is not None
        self.margins = calibration.margins if calibration else Margins(0, 0, 0, 0, 0)
        lines: list[Any] = (calibration.confidence / UNIT).tolist() if calibration else [(0.0, 0.0)] * 2
        (self._face_gain, self._face_offset), (self._fit_gain, self._fit_offset) = lines

    def face_logit(self, state: np.ndarray) -> float:
        """That the fit lies on a face."""
        return self._face_gain * state.item(self._face_at) / UNIT + self._face_offset

    def set_face_logit(self, state: np.ndarray, logit: float) -> None:
        score = (logit - self._face_offset) / max(self._face_gain, 0.01)
        state[self._face_at] = round(max(min(score, 1e4), -1e4) * UNIT)

    def merit(self, state: np.ndarray) -> float:
        """For choosing among fits to one thing: the sum of the two logits, less a constant."""
        return self.face_logit(state) + self._fit_gain * state.item(self._fit_at) / UNIT

    def judge(self, state: np.ndarray, margin: float) -> tuple[float, float]:
        """The confidence, which is P(a face) times P(its visible points are right); and the *belief*.

        That is the confidence or, if it is less, P(a face) once a Q12 `margin` is taken off its logit.
        """
        face, fit = self.face_logit(state), self._fit_gain * state.item(self._fit_at) / UNIT + self._fit_offset
        confidence, belief = _logistic(face) * _logistic(fit), _logistic(face - margin / UNIT)
        return confidence, belief if belief < confidence else confidence

    def confidence(self, state: np.ndarray) -> float | None:
        return self.judge(state, 0)[0] if self.is_calibrated else None

    def belief(self, state: np.ndarray, margin: float) -> float:
        return self.judge(state, margin)[1] if self.is_calibrated else 1.0
