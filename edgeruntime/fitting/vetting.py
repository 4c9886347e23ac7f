"""Whether a fit lies on a face: the verifier's opinion, and what is tried before a search's candidate is believed."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.nearby import detector_sees
from edgeruntime.fitting import starts
from edgeruntime.fitting.confidence import Scorer
from edgeruntime.fitting.fit import Fit, fit_of
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.kernels.backends import ModelKernels
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.outputs import VERIFIER
from edgeruntime.model.scales import SCORE_BITS, UNIT, WINDOW

Array = np.ndarray
UNDOUBTED = 0.5  # a belief that needs no second opinion
_BEYOND_RETRYING = 0.9  # a fit that takes the nostrils for the mouth can be believed, but seldom so well
_WORTH_MORE_STARTS = 1 / 50  # of `min_confidence`, for a candidate's first fit
_KEPT_SHARE = 0.6  # of a tracked face's last logit, which a new fit of the main cascade must reach
_TINY_SIDE = 1.4 * WINDOW  # pixels
_HOPELESS_LOGIT, _ANY_LOGIT = -2.5, -math.inf
_SEEN, _UNSEEN = 0.0, -3.5  # the evidence for a model without a confidence, by whether its detector sees a face


class Vetter:
    def __init__(self, data: ModelData, kernels: ModelKernels, fitter: Fitter, finder: Finder | None) -> None:
        self._data, self._kernels, self._fitter, self._finder, self._scorer = (
            data,
            kernels,
            fitter,
            finder,
            Scorer(data),
        )
        self._verifier = kernels.estimators.index(VERIFIER)
        self._is_face = next((output for output in data.outputs if output.cascade == VERIFIER), None)
        self._window_placement = tuple(data.detector.placement.tolist()) if data.detector else (0, 0, UNIT)

    def verifier_logit(self, image: Array, state: Array) -> float | None:
        """That the fit lies on a face. None for a model without a verifier."""
        if self._is_face is None:
            return None
        value = np.empty(1, np.int64)
        self._kernels.estimate(self._verifier, image, state, value)
        return (value.item() + self._is_face.offset) * self._is_face.scale / UNIT

    def verified(self, image: Array, state: Array, least_logit: float = _HOPELESS_LOGIT) -> Array:
        """The state, in which the verifier's opinion has replaced the read-out's, unless that is hopeless."""
        if self._scorer.face_logit(state) > least_logit and (logit := self.verifier_logit(image, state)) is not None:
            self._scorer.set_face_logit(state, logit)
        return state

    def margin_after(self, last: Fit, is_lost: bool = False) -> float:
        """Q12, to go on with a track. When a plain face turns doubtful at once, it has most likely gone."""
        margins = self._scorer.margins
        least, most = (margins.regain, margins.search) if is_lost else (margins.follow, margins.regain)
        return max(min(_KEPT_SHARE * last.last_logit * UNIT, most), least)

    def check(self, image: Array, fit: Fit, own: Scorer) -> None:
        """Give a fit of the short cascade its evidence: the verifier's or, without one, that cascade's `own`."""
        logit = self.verifier_logit(image, fit.state)
        fit.last_logit, scorer = (own.face_logit(fit.state), own) if logit is None else (logit, self._scorer)
        fit.evidence = fit.last_logit - scorer.margins.follow / UNIT

    def finished(self, image: Array, state: Array) -> Fit:
        """A `verified` state of the main cascade, with its confidence and evidence."""
        fit = fit_of(self._data, state, self._scorer.confidence(state))
        if self._scorer.is_calibrated:
            fit.last_logit = self._scorer.face_logit(state)
            fit.evidence = fit.last_logit - self._scorer.margins.follow / UNIT
        else:
            fit.evidence = _SEEN if self._finder and detector_sees(self._finder, image, fit.place) else _UNSEEN
        return fit

    def believed_fit(
        self, image: Array, candidate: Candidate, known: Boxes, min_confidence: float, repeated: bool, retry: bool
    ) -> Fit | None:
        """The fit to a candidate, unless it is doubted. With `retry`, a doubted first fit is not the last."""
        scorer, margins = self._scorer, self._scorer.margins
        margin = margins.search - margins.evidence * math.log(candidate.score / (1 << SCORE_BITS))
        margin += margins.begin * repeated
        # A face that is smaller than the smallest window gets only a few weak hits, and all are too large.
        variations = starts.SHRINKS if candidate.box[2] - candidate.box[0] < _TINY_SIDE else ()
        if retry:
            variations += starts.RETRIES if repeated else starts.RETRIES + starts.STEEP_ROLLS + starts.WIDENINGS
        start, state = self._best_start(image, candidate, margin, variations)
        if scorer.belief(state, margin) < min_confidence * _WORTH_MORE_STARTS:
            return None
        state = self.verified(image, self._fitter.improve(image, start, state, self._data.starts), _ANY_LOGIT)
        fit = self.finished(image, state)
        if fit.confidence is None:
            return fit if fit.evidence == _SEEN else None
        fit.confidence = scorer.belief(state, margin)  # what barely passed must not be reported as sure
        return fit if fit.confidence >= min_confidence and not is_part_of_another(fit, known) else None

    def window_round(self, fit: Fit) -> Box:
        """Where a flawless detector would have put this face's window."""
        return starts.square_for(self._fitter.start_for(fit.state), self._window_placement)

    def _best_start(
        self, image: Array, candidate: Candidate, margin: float, variations: Sequence[starts.Variation]
    ) -> tuple[Similarity, Array]:
        """With its fit. A face may be rolled, or turned and so beside its window."""
        fitter, scorer = self._fitter, self._scorer
        upright = starts.start_in_box(candidate.box, self._window_placement)
        start, state = upright, self.verified(image, fitter.fit(image, upright, 1))
        for variation in variations:
            if scorer.belief(state, margin) >= _BEYOND_RETRYING:
                break
            other = self.verified(image, fitter.fit(image, starts.vary(upright, variation), 1))
            if scorer.merit(other) > scorer.merit(state):
                start, state = starts.vary(upright, variation), other
        return start, state


def is_part_of_another(fit: Fit, known: Boxes) -> bool:
    """An ear or a neck can pass for a doubtful face."""
    return fit.confidence is not None and fit.confidence < UNDOUBTED and known.has_much_taller(fit.box)
