"""Fitting a tracked face from where it last lay: the short cascade first, and the main one when that is in doubt."""

import dataclasses
import functools

import numpy as np

from edgeruntime.fitting.confidence import UNDOUBTED, Scorer
from edgeruntime.fitting.fit import Fit, fit_of
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.fitting.starts import Start, window_for
from edgeruntime.fitting.vetting import Vetter
from edgeruntime.kernels.backends import ModelKernels
from edgeruntime.kernels.shared.face_tables import FOLLOWED_FIT
from edgeruntime.kernels.shared.temporal_filter import Rates
from edgeruntime.kernels.shared.track_state import TrackLayout
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import FOLLOW
from edgeruntime.model.scales import PIXEL, UNIT

Array = np.ndarray
_REGAIN_SHARE = 0.5  # of the threshold: the bar for taking up a lost face where it was
# Shares of a followed face's last confidence: below the first it is checked, and below the second fitted again.
_CHECK_SHARE, _REFIT_SHARE = 0.85, 0.7
_WORD, _BYTE, _PIXELS, _UNITS = np.dtype(np.int32), np.dtype(np.uint8), 1 / PIXEL, 1 / UNIT
_ANEW = Rates()
_as_place = functools.partial(tuple.__new__, Similarity)  # `Similarity(*numbers)` without its call into Python


class Follower:
    """Threads may share one."""

    def __init__(self, data: ModelData, kernels: ModelKernels, fitter: Fitter, vetter: Vetter, scorer: Scorer) -> None:
        self._data, self._kernels, self._fitter, self._vetter = data, kernels, fitter, vetter
        self._layout, self._pixel_count = TrackLayout(data.layout), kernels.estimators.face_pixels
        self._has_short_cascade = FOLLOW in data.cascades
        self._scorer = Scorer(data.running(FOLLOW)) if self._has_short_cascade else scorer

    def follow(
        self, image: Array, last: Fit, shift: complex, rates: Rates, min_confidence: float, check: bool
    ) -> Fit | None:
        """Where a face is in the frame after its `last` fit, or None if it is gone. It may have moved by Q16 `shift`.

        A cascade can settle on a look-alike, or on the wrong parts of a face, and be sure of it. So with `check`, or
        when its confidence drops, the judge is asked, and the fit comes with its evidence.
        """
        if self._has_short_cascade:
            fit = self._step(image, last, np.empty(self._layout.size, _WORD), True, shift, rates)
        else:
            start = Start(self._fitter.start_for(last.state).moved(shift))
            fit = fit_of(self._data, self._fitter.fit(image, start, 1), None)
        confidence = fit.confidence = self._scorer.confidence(fit.state)
        before = last.confidence or 0.0
        # A face that was hard for the main cascade too is not handed over again and again.
        if confidence is not None and confidence < max(min_confidence, min(UNDOUBTED, _REFIT_SHARE * before)):
            return self._fit_again(image, last, shift, self._vetter.holding_bar, min_confidence)
        if check or confidence is None or confidence < _CHECK_SHARE * before:
            logit, agrees = self._vetter.judge.check(image, fit.state, self._scorer)
            if not agrees:
                return self._fit_again(image, fit, 0j, self._vetter.holding_bar, min_confidence)
            fit.evidence = logit - self._vetter.holding_bar
        return fit

    def regain(self, image: Array, last: Fit, min_confidence: float) -> Fit | None:
        """One try at a face that was lost."""
        return self._fit_again(image, last, 0j, _REGAIN_SHARE * self._vetter.threshold, min_confidence)

    def tracked(self, image: Array, fit: Fit, last: Fit | None = None, rates: Rates = _ANEW) -> Fit:
        """A fit of the main cascade with its track state, filtered on from the `last` one's."""
        track = np.empty(self._layout.size, _WORD)
        track[self._layout.state] = fit.state
        before, rates = (last, rates) if last and last.lids else (dataclasses.replace(fit, state=track), _ANEW)
        stepped = self._step(image, before, track, False, 0j, rates)
        return dataclasses.replace(stepped, confidence=fit.confidence, evidence=fit.evidence, cascade=fit.cascade)

    def _step(self, image: Array, last: Fit, track: Array, follows: bool, shift: complex, rates: Rates) -> Fit:
        pixels = np.empty(self._pixel_count, _BYTE)
        across, down = (int(shift.real), int(shift.imag)) if shift else (0, 0)
        drift, eagerness, flow, trend, rests, keep = rates
        self._kernels.step(
            image, last.state, follows, across, down, drift, eagerness, flow, trend, rests, track, pixels
        )
        summary = track[self._layout.summary].tolist()
        x, y, cos, sin, x0, y0, x1, y1, closed_left, closed_right, on_left, on_right, stir, rested = summary
        place, box = _as_place((x, y, cos, sin)), (x0 * _PIXELS, y0 * _PIXELS, x1 * _PIXELS, y1 * _PIXELS)
        lids = closed_left * _UNITS, closed_right * _UNITS, on_left * _UNITS, on_right * _UNITS
        return Fit(track, place, box, None, None, FOLLOWED_FIT, last.pixels if rested else pixels, lids, keep, stir)

    def _fit_again(self, image: Array, last: Fit, shift: complex, bar: float, min_confidence: float) -> Fit | None:
        window = window_for(self._fitter.start_for(last.state).moved(shift), self._data.window_placement)
        return self._vetter.believed_fit(image, window, bar, min_confidence, 1)
