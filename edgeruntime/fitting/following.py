"""Fitting a tracked face from where it last lay: the short cascade first, and the main one when that is in doubt."""

import dataclasses
import functools

import numpy as np

from edgeruntime.fitting.confidence import Scorer
from edgeruntime.fitting.fit import Fit
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.fitting.starts import LEAPS, vary
from edgeruntime.fitting.vetting import UNDOUBTED, Vetter
from edgeruntime.kernels.backends import ModelKernels
from edgeruntime.kernels.shared.face_tables import FOLLOWED_FIT
from edgeruntime.kernels.shared.temporal_filter import Rates, rates_for
from edgeruntime.kernels.shared.track_state import TrackLayout
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import FOLLOW
from edgeruntime.model.scales import PIXEL, UNIT

Array = np.ndarray
_RESCUE_STARTS = 4
# Shares of a followed face's last confidence: below the first it is checked, and below the second fitted again.
_CHECK_SHARE, _REFIT_SHARE = 0.85, 0.7
_WORD, _BYTE, _PIXELS, _UNITS = np.dtype(np.int32), np.dtype(np.uint8), 1 / PIXEL, 1 / UNIT
_as_place = functools.partial(tuple.__new__, Similarity)  # `Similarity(*numbers)` without its call into Python


class Follower:
    """Threads may share one."""

    def __init__(self, data: ModelData, kernels: ModelKernels, fitter: Fitter, vetter: Vetter) -> None:
        self._kernels, self._fitter, self._vetter = kernels, fitter, vetter
        self._layout, self._pixel_count = TrackLayout(data.layout), kernels.estimators.face_pixels
        self._scorer, self._short_scorer = (
            Scorer(data),
            Scorer(data.running(FOLLOW)) if FOLLOW in data.cascades else None,
        )

    def follow(
        self, image: Array, last: Fit, shift: complex, seconds: float, min_confidence: float, check: bool
    ) -> Fit | None:
        """Where a face is `seconds` after its `last` fit, or None if it is gone. It may have moved by Q16 `shift`.

        The short cascade can settle on a look-alike and be sure of it. So with `check`, or when its confidence drops,
        the fit comes with its evidence.
        """
        scorer = self._short_scorer
        if scorer is None or last.track is None:
            return self._fit_again(image, last, shift, min_confidence)
        fit = self._step(image, last.track, np.empty(self._layout.size, _WORD), True, shift, rates_for(seconds))
        fit.confidence, belief = scorer.judge(fit.state, scorer.margins.follow)
        before = last.confidence or 0.0
        # A face that was hard for the main cascade too is not handed over again and again.
        if belief < min_confidence or (belief < UNDOUBTED and belief < _REFIT_SHARE * before):
            return self._fit_again(image, last, shift, min_confidence)
        if check or belief < _CHECK_SHARE * before:
            self._vetter.check(image, fit, scorer)
        else:
            fit.last_logit = last.last_logit
        return fit

    def regain(self, image: Array, last: Fit, attempt: int, min_confidence: float) -> Fit | None:
        """One try at a face that was lost. Every other `attempt` looks somewhere round its last place."""
        if not self._scorer.is_calibrated:
            return None
        place = self._fitter.start_for(last.state)
        state = self._fitter.fit(image, vary(place, LEAPS[attempt // 2 % len(LEAPS)]) if attempt % 2 else place, 1)
        belief = self._scorer.belief(self._vetter.verified(image, state), self._vetter.margin_after(last, is_lost=True))
        return self._vetter.finished(image, state) if belief >= min_confidence else None

    def tracked(self, image: Array, fit: Fit, last: Fit | None, seconds: float) -> Fit:
        """A fit of the main cascade with its track state, filtered on from the `last` one's."""
        track = np.empty(self._layout.size, _WORD)
        track[self._layout.state] = fit.state
        before, rates = (last.track, rates_for(seconds)) if last and last.track is not None else (track, Rates())
        stepped = self._step(image, before, track, False, 0j, rates)
        return dataclasses.replace(fit, track=track, pixels=stepped.pixels, lids=stepped.lids)

    def _step(self, image: Array, last: Array, track: Array, follows: bool, shift: complex, rates: Rates) -> Fit:
        pixels = np.empty(self._pixel_count, _BYTE)
        across, down = (int(shift.real), int(shift.imag)) if shift else (0, 0)
        quick, slow, noise, resting = rates
        self._kernels.step(image, last, follows, across, down, quick, slow, noise, resting, track, pixels)
        x, y, cos, sin, x0, y0, x1, y1, closed_left, closed_right, on_left, on_right = track[
            self._layout.summary
        ].tolist()
        place, box = _as_place((x, y, cos, sin)), (x0 * _PIXELS, y0 * _PIXELS, x1 * _PIXELS, y1 * _PIXELS)
        lids = closed_left * _UNITS, closed_right * _UNITS, on_left * _UNITS, on_right * _UNITS
        return Fit(track, place, box, None, None, 0.0, FOLLOWED_FIT, track, pixels, lids)

    def _fit_again(self, image: Array, last: Fit, shift: complex, min_confidence: float) -> Fit | None:
        fitter, vetter, scorer = self._fitter, self._vetter, self._scorer
        start, margin = fitter.start_for(last.state), vetter.margin_after(last)
        state = fitter.fit(image, start.moved(shift), 1)
        if scorer.belief(vetter.verified(image, state), margin) < min_confidence:
            state = vetter.verified(image, fitter.improve(image, start, state, _RESCUE_STARTS))
            if scorer.belief(state, margin) < min_confidence:
                return None
        return vetter.finished(image, state)
