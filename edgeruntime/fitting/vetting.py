"""Whether a fit lies on a face: the verifier's opinion, and what is tried before a search's candidate is believed."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.nearby import plan_near, upright_window
from edgeruntime.inference.fit import Fit, LocatedFit
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.readings import Readings
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import (
    RETRIES,
    SHRINKS,
    STEEP_ROLLS,
    WIDENINGS,
    Variation,
    square_for,
    start_in_box,
    vary,
)
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.report import logistic
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.outputs import VERIFIER
from edgeruntime.model.scales import SCORE_BITS, UNIT, WINDOW

UNDOUBTED = 0.5  # a belief that needs no second opinion
_BEYOND_RETRYING = 0.9  # a fit that takes the nostrils for the mouth can be believed, but seldom so well
_WORTH_MORE_STARTS = 1 / 50  # of `min_confidence`, for a candidate's first fit
_TRUSTED_FRAMES, _MOST_TRUSTED_FRAMES = 4.0, 30.0  # for each unit of logit beyond the margin, and in all
_KEPT_SHARE = 0.6  # of a tracked face's last logit: its margin now
_TINY_SIDE = 1.4 * WINDOW  # pixels
_HOPELESS_LOGIT, _ANY_LOGIT = -2.5, -math.inf


class Vetter:
    def __init__(self, data: ModelData, backend: Backend, fitter: Fitter, readout: Readout) -> None:
        self._data, self._fitter, self._readout = data, fitter, readout
        self._verifier = Readings(data, backend, [VERIFIER]) if VERIFIER in data.cascades else None
        self._window_placement = tuple(data.detector.placement.tolist()) if data.detector else (0, 0, UNIT)

    def verified(self, gray: np.ndarray, state: np.ndarray, least_logit: float = _HOPELESS_LOGIT) -> np.ndarray:
        """The state, in which the verifier's opinion has replaced the read-out's, unless that is hopeless."""
        if self._verifier and self._readout.face_logit(state) > least_logit:
            self._readout.set_face_logit(state, _logit(self._verifier, gray, state))
        return state

    def trust(self, logit: float) -> float:
        """The frames for which a face with this logit may be followed unchecked."""
        spare = logit - self._readout.margins.follow / UNIT
        return min(_TRUSTED_FRAMES * max(spare, 0.0), _MOST_TRUSTED_FRAMES) if self._verifier else math.inf

    def audit(self, gray: np.ndarray, state: np.ndarray, last_logit: float, min_confidence: float) -> float | None:
        """The logit of a short cascade's fit, which can settle on a look-alike and be sure of it. None if doubted."""
        if self._verifier is None:
            return last_logit
        logit = _logit(self._verifier, gray, state)
        return logit if logistic(logit - self.margin_after(last_logit) / UNIT) >= min_confidence else None

    def margin_after(self, last_logit: float, is_lost: bool = False) -> float:
        """Q12, to go on with a track. When a plain face turns doubtful at once, it has most likely gone."""
        margins = self._readout.margins
        least, most = (margins.regain, margins.search) if is_lost else (margins.follow, margins.regain)
        return max(min(_KEPT_SHARE * last_logit * UNIT, most), least)

    def believed_fit(
        self, gray: np.ndarray, candidate: Candidate, known: Boxes, min_confidence: float, repeated: bool, retry: bool
    ) -> Fit | None:
        """The fit to a candidate, unless it is doubted. With `retry`, a doubted first fit is not the last."""
        readout, margins = self._readout, self._readout.margins
        evidence = math.log(candidate.score / (1 << SCORE_BITS))
        margin = margins.search - margins.evidence * evidence + margins.begin * repeated
        # A face that is smaller than the smallest window gets only a few weak hits, and all are too large.
        variations = SHRINKS if candidate.box[2] - candidate.box[0] < _TINY_SIDE else ()
        if retry:
            variations += RETRIES if repeated else RETRIES + STEEP_ROLLS + WIDENINGS
        start, state = self._best_start(gray, candidate, margin, variations)
        if not readout.believes(state, min_confidence * _WORTH_MORE_STARTS, margin):
            return None
        state = self.verified(gray, self._fitter.improve(gray, start, state, self._data.starts), _ANY_LOGIT)
        fit, belief = LocatedFit(state, readout, self._data), readout.belief(state, margin)
        if fit.confidence is not None:
            fit.confidence = belief  # what barely passed must not be reported as sure
        return fit if belief >= min_confidence and not is_part_of_another(fit, known) else None

    def window_round(self, fit: Fit) -> Box:
        """Where a flawless detector would have put this face's window."""
        return square_for(self._fitter.start_for(fit.state), self._window_placement)

    def _best_start(
        self, gray: np.ndarray, candidate: Candidate, margin: float, variations: Sequence[Variation]
    ) -> tuple[Similarity, np.ndarray]:
        """With its fit. A face may be rolled, or turned and so beside its window."""
        fitter, readout = self._fitter, self._readout
        upright = start_in_box(candidate.box, self._window_placement)
        start, state = upright, self.verified(gray, fitter.fit(gray, upright, 1))
        for variation in variations:
            if readout.believes(state, _BEYOND_RETRYING, margin):
                break
            other = self.verified(gray, fitter.fit(gray, vary(upright, variation), 1))
            if readout.merit(other) > readout.merit(state):
                start, state = vary(upright, variation), other
        return start, state


def _logit(verifier: Readings, gray: np.ndarray, state: np.ndarray) -> float:
    values = verifier.values(VERIFIER, verifier.pixels(gray, state), state).tolist()
    (logit,) = verifier.named(VERIFIER, values).values()
    return logit


def is_part_of_another(fit: Fit, known: Boxes) -> bool:
    """An ear or a neck can pass for a doubtful face."""
    return fit.confidence is not None and fit.confidence < UNDOUBTED and known.dwarf(fit.box)


def detector_sees(finder: Finder, gray: np.ndarray, fit: Fit) -> bool:
    """Whether the detector finds a face where a fit lies, once that is turned upright."""
    hits = finder.hits(upright_window(gray, fit.place, finder.detector.placement), plan_near())
    return 2 * int(hits[:, 3].sum()) >= finder.detector.strong_score
