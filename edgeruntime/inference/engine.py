"""The engine: all that `Model` and `Tracker` ask of a model. They decide what to fit; it does the fitting."""

import functools
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate, group_hits
from edgeruntime.detection.sweep import Sweep
from edgeruntime.detection.windows import plan_search
from edgeruntime.errors import FernmarkError
from edgeruntime.inference.checks import MIN_FACE_SIZE
from edgeruntime.inference.face import Face
from edgeruntime.inference.face_forms import FaceForms
from edgeruntime.inference.fit import Fit, Lead, LocatedFit
from edgeruntime.inference.fitted_face import FittedFace
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.lids import Lids
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import View
from edgeruntime.inference.readings import Readings
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import LEAPS, start_in_box, vary
from edgeruntime.inference.vetting import UNDOUBTED, Vetter, detector_sees
from edgeruntime.kernels import record as slots
from edgeruntime.kernels.backends import load_backend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.record import Record
from edgeruntime.kernels.smoothing import pace_for
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import read_model
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.outputs import FOLLOW
from edgeruntime.model.scales import PIXEL, UNIT

_SIZE_TOLERANCE = 0.8  # a face at `min_size` must not be lost to a slightly narrow fit
_WORTH_LENDING = 0.1
_RESCUE_STARTS = 4
_PIXELS = 1 / PIXEL  # from Q16
_as_place = functools.partial(tuple.__new__, Similarity)  # `Similarity(*numbers)` without its call into Python
# Shares of a followed face's last confidence. Below one it goes to the main cascade, below the other to the verifier.
_STILL_AS_SURE, _UNSHAKEN = 0.7, 0.85


class Engine:
    """Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self.data, self.measures = data, Measures(data)
        record, self._shape = Record(data), data.layout.shape
        self._state, self._summary, self._smoothed = record.state, record.summary, record.smoothed
        self._placement = tuple(data.placement.tolist())
        # Some schemes span much less than the face.
        self.face_share = min(int(data.detector.placement[2]) / UNIT, 1.0) if data.detector else 1.0
        self._lender: Engine | None = None
        self.use_backend(backend)
        # A model with a borrowed detector never learned its mistakes, so the lender vets and centres each candidate.
        if data.detector and "detector" in data.metadata:
            self._lender = Engine(read_model(), self.backend)

    def use_backend(self, backend: str | Backend) -> None:
        """Switch kernels. The results are the same to the bit, so this is safe while another thread is tracking."""
        chosen = load_backend(backend) if isinstance(backend, str) else backend
        self._fitter, self._readout = Fitter(self.data, chosen), Readout(self.data, chosen)
        self._stepper, self.readings = chosen.stepper(self.data), Readings(self.data, chosen)
        self.lids = Lids(self.data, self.measures, self.readings)
        self.forms = FaceForms.of(self.data, self.measures, self.readings, chosen)
        self._follow_readout = Readout(self.data.running(FOLLOW), chosen) if FOLLOW in self.data.cascades else None
        self._vetter = Vetter(self.data, chosen, self._fitter, self._readout)
        self._finder = Finder(self.data.detector, chosen) if self.data.detector else None
        if self._lender:
            self._lender.use_backend(chosen)
        self.backend = chosen

    @property
    def finder(self) -> Finder:
        if self._finder is None:
            raise FernmarkError("this model has no face detector, so it can only locate points in a given box")
        return self._finder

    def locate(self, gray: np.ndarray, box: Box, starts: int) -> Fit:
        return self._finished(self._fitter.fit(gray, start_in_box(box, self._placement), starts))

    def search(self, gray: np.ndarray, min_size: float) -> list[Candidate]:
        """What the detector alone takes for faces in the whole frame, best first."""
        finder = self.finder
        plans = plan_search(gray.shape[0], gray.shape[1], int(min_size))
        return group_hits(finder.hits(gray, plans[0]), finder.detector.min_score) if plans else []

    def lent_windows(self, gray: np.ndarray, min_size: float) -> list[Box]:
        """The windows from which a model that borrows this one's detector would start."""
        candidates = self.search(gray, min_size)
        fits = (self.verify(gray, candidate, Boxes(), min_size, _WORTH_LENDING) for candidate in candidates)
        return [self._vetter.window_round(fit) for fit in fits if fit]

    def search_on(self, gray: np.ndarray, sweep: Sweep, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """The same for the next part of a sweep."""
        return sweep.advance(self.finder, gray, rounds, known)

    def note_searched(self, gray: np.ndarray, sweep: Sweep, known: Sequence[Box]) -> None:
        sweep.note_searched(self.finder, gray, known)

    def is_strong(self, candidate: Candidate) -> bool:
        return candidate.score >= self.finder.detector.strong_score

    def verify(
        self,
        gray: np.ndarray,
        candidate: Candidate,
        known: Boxes,
        min_size: float,
        min_confidence: float,
        repeated: bool = False,
        thorough: bool = True,
    ) -> Fit | None:
        """The fit to a candidate, or None if it is no face, too small, or one of the `known` ones.

        A `repeated` search asks for more, as noise gives a look-alike a new chance each time. A `thorough` one
        spends further fits on weaker candidates.
        """
        if known.hold_face(candidate.box):
            return None
        if lender := self._lender:
            vetted = lender.verify(gray, candidate, known, min_size, _WORTH_LENDING, repeated, thorough)
            if vetted is None:
                return None
            candidate = Candidate(lender._vetter.window_round(vetted), candidate.score)
        retry = candidate.score * (4 if thorough else 1) >= self.finder.detector.strong_score
        fit = self._vetter.believed_fit(gray, candidate, known, min_confidence, repeated, retry)
        if fit is None or known.hold_face(fit.box):
            return None
        x0, y0, x1, y1 = fit.box  # a profile is narrow
        # Whoever asks for the smallest size wants all that can be seen.
        if min_size > MIN_FACE_SIZE and max(x1 - x0, y1 - y0) < _SIZE_TOLERANCE * min_size * self.face_share:
            return None
        return fit if self.data.calibration or detector_sees(self.finder, gray, fit) else None

    def follow(
        self, gray: np.ndarray, leads: Sequence[Lead], seconds: float, min_confidence: float
    ) -> list[Fit | None]:
        """Where each face of the last frame is `seconds` later, or None if it is gone.

        The short cascade for tracked faces goes first. What it doubts goes to the main one.
        """
        readout = self._follow_readout
        if readout is None or not leads:
            return [self._fit_again(gray, lead, min_confidence) for lead in leads]
        fits: list[Fit | None] = []
        lasts = [(lead.last.record, lead.shift) for lead in leads if lead.last.record is not None]
        for index, (record, pixels) in enumerate(self._stepper.follow(gray, lasts, pace_for(seconds))):
            summary = record[self._summary].tolist()
            confidence, belief = readout.judge(
                summary[slots.FACE_SCORE], summary[slots.FIT_SCORE], readout.margins.follow
            )
            lead = leads[index]
            before, trusted = lead.last.confidence or 0, lead.last.trusted_frames - 1
            # A face that was hard for the main cascade too is not handed over again and again.
            if belief < min_confidence or (belief < UNDOUBTED and belief < _STILL_AS_SURE * before):
                trusted = -1
            elif trusted < 0 or belief < _UNSHAKEN * before:
                trusted = self._vetter.audit(gray, record[self._state], min_confidence)
            if trusted < 0:
                fits.append(self._fit_again(gray, lead, min_confidence))
            else:
                fits.append(self._settled(gray, readout, record, summary, pixels, confidence, trusted))
        return fits

    def _fit_again(self, gray: np.ndarray, lead: Lead, min_confidence: float) -> Fit | None:
        fitter, readout = self._fitter, self._readout
        start = fitter.start_for(lead.last.state)
        state = fitter.fit(gray, start.moved(lead.shift), 1)
        if self.data.calibration is None:
            fit = self._finished(state)
            fit.confirmed = detector_sees(self.finder, gray, fit)
            return fit
        if not readout.believes(self._vetter.verified(gray, state), min_confidence, readout.margins.follow):
            state = self._vetter.verified(gray, fitter.improve(gray, start, state, _RESCUE_STARTS))
            if not readout.believes(state, min_confidence, readout.margins.follow):
                return None
        return self._finished(state)

    def regain(self, gray: np.ndarray, last: Fit, attempt: int, min_confidence: float) -> Fit | None:
        """One try at a face that was lost. Every other `attempt` looks somewhere round its last place."""
        place = self._fitter.start_for(last.state)
        if self.data.calibration is None:
            return None
        state = self._fitter.fit(gray, vary(place, LEAPS[attempt // 2 % len(LEAPS)]) if attempt % 2 else place, 1)
        believed = self._readout.believes(
            self._vetter.verified(gray, state), min_confidence, self._readout.margins.regain
        )
        return self._finished(state) if believed else None

    def settle(self, gray: np.ndarray, fit: Fit, last: Fit | None, seconds: float) -> Fit:
        """A fit of the main cascade as a tracked face's, smoothed on from the `last` one."""
        record, pixels = self._stepper.settle(gray, fit.state, last.record if last else None, pace_for(seconds))
        trusted = self._vetter.trust(self._readout.face_logit(fit.state)) if self.data.calibration else 0
        return self._settled(gray, fit.readout, record, record[self._summary].tolist(), pixels, fit.confidence, trusted)

    def face(self, gray: np.ndarray, fit: Fit, view: View, id: int | None = None, smooth: bool = False) -> Face:
        if fit.pixels is None:
            fit.pixels = self.readings.pixels(gray, fit.state)
        shape = fit.record[self._smoothed] if smooth and fit.record is not None else fit.state[self._shape]
        return FittedFace(self, fit, shape, view, id)

    def mouth_open(self, fit: Fit) -> float:
        """Roughly, and beyond 1 for a yawn."""
        return self.measures.rough_mouth_open(fit.state, fit.place)

    def _settled(
        self,
        gray: np.ndarray,
        readout: Readout,
        record: np.ndarray,
        summary: list[int],
        pixels: np.ndarray,
        confidence: float | None,
        trusted_frames: float,
    ) -> Fit:
        x, y, cos, sin, x0, y0, x1, y1 = summary[: slots.FACE_SCORE]
        state, (height, width) = record[self._state], gray.shape
        box = x0 * _PIXELS, y0 * _PIXELS, x1 * _PIXELS, y1 * _PIXELS
        fit = Fit(
            state, readout, _as_place((x, y, cos, sin)), box, confidence, True, record, pixels, None, trusted_frames
        )
        if self.lids.are_learned:
            fit.eyes = self.lids.eyes_open(summary[slots.EYE_OUTPUTS :], fit, height, width)
        elif self.measures.eyes:
            rows = readout.sigma_and_occlusion(state, height, width)
            fit.eyes = self.measures.eyes_open(self.data.layout.axes(state).T / PIXEL, rows and rows[1])
        return fit

    def _finished(self, state: np.ndarray) -> Fit:
        return LocatedFit(state, self._readout, self.data)
