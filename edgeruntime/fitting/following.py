"""Fitting a tracked face from where it last lay: the short cascade first, and the main one for what that doubts."""

import functools
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.inference.fit import Fit, LocatedFit
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.lids import Lids
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import LEAPS, vary
from edgeruntime.inference.vetting import UNDOUBTED, Vetter, detector_sees
from edgeruntime.kernels.protocol import Backend, Step
from edgeruntime.kernels.record import Record
from edgeruntime.kernels.smoothing import pace_for
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import FOLLOW

_RESCUE_STARTS = 4
# Shares of a followed face's last confidence. Below one it goes to the main cascade, below the other to the verifier.
_STILL_AS_SURE, _UNSHAKEN = 0.7, 0.85
_as_place = functools.partial(tuple.__new__, Similarity)  # `Similarity(*numbers)` without its call into Python


class Follower:
    """Threads may share one."""

    def __init__(
        self,
        data: ModelData,
        backend: Backend,
        fitter: Fitter,
        readout: Readout,
        vetter: Vetter,
        lids: Lids,
        finder: Finder | None,
    ) -> None:
        self._data, self._fitter, self._readout = data, fitter, readout
        self._vetter, self._lids, self._finder = vetter, lids, finder
        self._stepper, self._state = backend.stepper(data), Record(data).state
        self._has_short_cascade = FOLLOW in data.cascades
        self._short_readout = Readout(data.running(FOLLOW), backend) if self._has_short_cascade else readout

    def follow(self, gray: np.ndarray, last: Fit, shift: complex, seconds: float, min_confidence: float) -> Fit | None:
        """Where a face is `seconds` after its `last` fit, or None if it is gone. It may have moved by Q16 `shift`."""
        if last.record is None or not self._has_short_cascade:
            return self._fit_again(gray, last, shift, min_confidence)
        step = self._stepper.follow(gray, last.record, shift, pace_for(seconds))
        return self._trusted(gray, step, last, min_confidence) or self._fit_again(gray, last, shift, min_confidence)

    def follow_all(
        self, gray: np.ndarray, leads: Sequence[tuple[Fit, complex]], seconds: float, min_confidence: float
    ) -> list[Fit | None]:
        """The same for several settled fits and their shifts, which numpy does faster together."""
        if not (leads and self._has_short_cascade):
            return [self._fit_again(gray, last, shift, min_confidence) for last, shift in leads]
        records = [(last.record, shift) for last, shift in leads if last.record is not None]
        return [
            self._trusted(gray, step, last, min_confidence) or self._fit_again(gray, last, shift, min_confidence)
            for step, (last, shift) in zip(
                self._stepper.follow_all(gray, records, pace_for(seconds)), leads, strict=True
            )
        ]

    def regain(self, gray: np.ndarray, last: Fit, attempt: int, min_confidence: float) -> Fit | None:
        """One try at a face that was lost. Every other `attempt` looks somewhere round its last place."""
        if self._data.calibration is None:
            return None
        place, readout = self._fitter.start_for(last.state), self._readout
        state = self._fitter.fit(gray, vary(place, LEAPS[attempt // 2 % len(LEAPS)]) if attempt % 2 else place, 1)
        margin = self._vetter.margin_after(last.face_logit, is_lost=True)
        believed = readout.believes(self._vetter.verified(gray, state), min_confidence, margin)
        return LocatedFit(state, readout, self._data) if believed else None

    def settle(self, gray: np.ndarray, fit: Fit, last: Fit | None, seconds: float) -> Fit:
        """A fit of the main cascade as a tracked face's, smoothed on from the `last` one."""
        step = self._stepper.settle(gray, fit.state, last.record if last else None, pace_for(seconds))
        record, pixels, (place, box, _, _, eyes) = step
        settled = Fit(record[self._state], fit.readout, _as_place(place), box, fit.confidence, record, pixels)
        if self._data.calibration:
            settled.face_logit = self._readout.face_logit(fit.state)
            settled.trusted_frames = self._vetter.trust(settled.face_logit)
        settled.eyes = self._lids.eyes_open(eyes, settled, gray.shape)
        return settled

    def _trusted(self, gray: np.ndarray, step: Step, last: Fit, min_confidence: float) -> Fit | None:
        """The short cascade's fit, unless it or the verifier doubts that."""
        record, pixels, (place, box, confidence, belief, eyes) = step
        before, frames, logit = last.confidence or 0.0, last.trusted_frames - 1.0, last.face_logit
        # A face that was hard for the main cascade too is not handed over again and again.
        if belief < min_confidence or (belief < UNDOUBTED and belief < _STILL_AS_SURE * before):
            return None
        state = record[self._state]
        if frames < 0.0 or belief < _UNSHAKEN * before:
            if (renewed := self._vetter.audit(gray, state, logit, min_confidence)) is None:
                return None
            frames, logit = self._vetter.trust(renewed), renewed
        fit = Fit(state, self._short_readout, _as_place(place), box, confidence, record, pixels, frames, logit)
        fit.eyes = self._lids.eyes_open(eyes, fit, gray.shape)
        return fit

    def _fit_again(self, gray: np.ndarray, last: Fit, shift: complex, min_confidence: float) -> Fit | None:
        fitter, readout = self._fitter, self._readout
        start = fitter.start_for(last.state)
        state = fitter.fit(gray, start.moved(shift), 1)
        if self._data.calibration is None:
            fit = LocatedFit(state, readout, self._data)
            fit.confirmed = self._finder is not None and detector_sees(self._finder, gray, fit)
            return fit
        margin = self._vetter.margin_after(last.face_logit)
        if not readout.believes(self._vetter.verified(gray, state), min_confidence, margin):
            state = self._vetter.verified(gray, fitter.improve(gray, start, state, _RESCUE_STARTS))
            if not readout.believes(state, min_confidence, margin):
                return None
        return LocatedFit(state, readout, self._data)
