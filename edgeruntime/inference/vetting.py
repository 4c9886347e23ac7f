"""Whether a fit lies on a face: the verifier's opinion, and what is tried before a search's candidate is believed."""

import math

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.nearby import plan_near, upright_window
from edgeruntime.inference.fit import Fit, LocatedFit
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.readings import Readings
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import RETRIES, start_in_box, vary
from edgeruntime.kernels.protocol import Backend
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import VERIFIER
from edgeruntime.model.scales import SCORE_BITS, UNIT

UNDOUBTED = 0.5  # a belief that needs no second opinion
_WORTH_MORE_STARTS = 1 / 50  # of `min_confidence`, for a candidate's first fit
_HOPELESS_LOGIT, _ANY_LOGIT = -2.5, -math.inf


class Vetter:
    def __init__(self, data: ModelData, backend: Backend, fitter: Fitter, readout: Readout) -> None:
        self._data, self._fitter, self._readout = data, fitter, readout
        self._verifier = Readings(data, backend, [VERIFIER]) if VERIFIER in data.cascades else None
        self._window_placement = tuple(data.detector.placement.tolist()) if data.detector else (0, 0, UNIT)

    def verified(self, gray: np.ndarray, state: np.ndarray, least_logit: float = _HOPELESS_LOGIT) -> np.ndarray:
        """The state, in which the verifier's opinion has replaced the read-out's, unless that is hopeless."""
        verifier, readout = self._verifier, self._readout
        if verifier and readout.face_logit(state) > least_logit:
            values = verifier.values(VERIFIER, verifier.pixels(gray, state), state).tolist()
            readout.set_face_logit(state, *verifier.named(VERIFIER, values).values())
        return state

    def believed_fit(
        self, gray: np.ndarray, candidate: Candidate, known: Boxes, min_confidence: float, repeated: bool, retry: bool
    ) -> Fit | None:
        """The fit to a candidate, unless it is doubted. With `retry`, a doubted first fit is not the last."""
        readout, margins = self._readout, self._readout.margins
        evidence = math.log(candidate.score / (1 << SCORE_BITS))
        margin = margins.search - margins.evidence * evidence + margins.begin * repeated
        start, state = self._best_start(gray, candidate, margin, retry)
        if not readout.believes(state, min_confidence * _WORTH_MORE_STARTS, margin):
            return None
        state = self.verified(gray, self._fitter.improve(gray, start, state, self._data.starts), _ANY_LOGIT)
        fit = LocatedFit(state, readout, self._data)
        if known.dwarf(fit.box):  # an ear or a neck can pass for a doubtful face
            min_confidence = max(min_confidence, UNDOUBTED)
        return fit if readout.believes(state, min_confidence, margin) else None

    def _best_start(
        self, gray: np.ndarray, candidate: Candidate, margin: float, retry: bool
    ) -> tuple[Similarity, np.ndarray]:
        """With its fit. A face may be rolled, or turned and so beside its window."""
        fitter, readout = self._fitter, self._readout
        upright = start_in_box(candidate.box, self._window_placement)
        start, state = upright, self.verified(gray, fitter.fit(gray, upright, 1))
        for variation in RETRIES if retry else ():
            if readout.believes(state, UNDOUBTED, margin):
                break
            other = self.verified(gray, fitter.fit(gray, vary(upright, variation), 1))
            if readout.merit(other) > readout.merit(state):
                start, state = vary(upright, variation), other
        return start, state


def detector_sees(finder: Finder, gray: np.ndarray, fit: Fit) -> bool:
    """Whether the detector finds a face where a fit lies, once that is turned upright."""
    hits = finder.hits(upright_window(gray, fit.place, finder.detector.placement), plan_near())
    return 2 * int(hits[:, 3].sum()) >= finder.detector.strong_score
