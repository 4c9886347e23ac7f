"""The engine: all that `Model` and `Tracker` ask of a model. They decide what to fit; it does the fitting."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate, group_hits
from edgeruntime.detection.nearby import plan_near, upright_window
from edgeruntime.detection.sweep import Sweep
from edgeruntime.detection.windows import plan_search
from edgeruntime.errors import FernmarkError
from edgeruntime.inference.face import Face
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.measures import Measures, View
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import LEAPS, start_in_box, vary
from edgeruntime.kernels.backends import load_backend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.scales import PIXEL, SCORE_BITS, UNIT

_SIZE_TOLERANCE = 0.85  # a face at `min_size` must not be lost to a slightly narrow fit
_WORTH_MORE_STARTS = 1 / 50  # of `min_confidence`, for a candidate's first fit
_RESCUE_STARTS = 4


class Fit(NamedTuple):
    """A finished fit."""

    state: np.ndarray
    place: Similarity  # where the mean shape lies closest to its points
    box: Box  # their bounds
    confidence: float | None
    confirmed: bool = True  # False when the model has no confidence, and its detector sees no face there


class Lead(NamedTuple):
    """What is known of a face that is being followed."""

    last: Fit
    shift: complex  # Q16 pixels: how far it is expected to have moved since


class Engine:
    """Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self.data, self.measures = data, Measures(data)
        self._placement = tuple(data.placement.tolist())
        self._window_placement = tuple(data.detector.placement.tolist()) if data.detector else (0, 0, UNIT)
        self.face_share = min(self._window_placement[2] / UNIT, 1.0)  # some schemes span much less than the face
        self.use_backend(backend)

    def use_backend(self, backend: str | Backend) -> None:
        """Switch kernels. The results are the same to the bit, so this is safe while another thread is tracking."""
        chosen = load_backend(backend) if isinstance(backend, str) else backend
        self._fitter, self._readout = Fitter(self.data, chosen), Readout(self.data, chosen)
        self._finder = Finder(self.data.detector, chosen) if self.data.detector else None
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

    def search_on(self, gray: np.ndarray, sweep: Sweep, rounds: float, known: Sequence[Box]) -> list[Candidate]:
        """The same for the next part of a sweep."""
        return sweep.advance(self.finder, gray, rounds, known)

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
    ) -> Fit | None:
        """The fit to a candidate, or None if it is no face, too small, or one of the `known` ones.

        A `repeated` search asks for more, as noise gives a look-alike a new chance each time.
        """
        if known.hold_face(candidate.box):
            return None
        fitter, readout = self._fitter, self._readout
        margins, evidence = readout.margins, math.log(candidate.score / (1 << SCORE_BITS))
        margin = margins.search - margins.evidence * evidence + margins.begin * repeated
        start = start_in_box(candidate.box, self._window_placement)
        state = fitter.fit(gray, start, 1)
        if not readout.believes(state, min_confidence * _WORTH_MORE_STARTS, margin):
            return None
        fit = self._finished(fitter.improve(gray, start, state, self.data.starts))
        if fit.box[2] - fit.box[0] < _SIZE_TOLERANCE * min_size * self.face_share or known.hold_face(fit.box):
            return None
        if self.data.calibration is None:
            return fit if self._detector_sees(gray, fit) else None
        return fit if readout.believes(fit.state, min_confidence, margin) else None

    def follow(self, gray: np.ndarray, leads: Sequence[Lead], min_confidence: float) -> list[Fit | None]:
        """Where each face of the last frame is now, or None if it is gone."""
        return [self._follow(gray, lead, min_confidence) for lead in leads]

    def _follow(self, gray: np.ndarray, lead: Lead, min_confidence: float) -> Fit | None:
        readout = self._readout
        state = self._fitter.fit(gray, lead.last.place.moved(lead.shift), 1)
        if self.data.calibration is None:
            fit = self._finished(state)
            return fit._replace(confirmed=self._detector_sees(gray, fit))
        if not readout.believes(state, min_confidence, readout.margins.follow):
            state = self._fitter.improve(gray, lead.last.place, state, _RESCUE_STARTS)
            if not readout.believes(state, min_confidence, readout.margins.follow):
                return None
        return self._finished(state)

    def regain(self, gray: np.ndarray, last: Fit, attempt: int, min_confidence: float) -> Fit | None:
        """One try at a face that was lost. Every other `attempt` looks somewhere round its last place."""
        place = last.place
        if self.data.calibration is None:
            return None
        state = self._fitter.fit(gray, vary(place, LEAPS[attempt // 2 % len(LEAPS)]) if attempt % 2 else place, 1)
        believed = self._readout.believes(state, min_confidence, self._readout.margins.regain)
        return self._finished(state) if believed else None

    def face(
        self, fit: Fit, view: View, id: int | None = None, smooth: Callable[..., np.ndarray] | None = None
    ) -> Face:
        points, sigma, occlusion = self._readout.rows(fit.state, view.height, view.width)
        points = smooth(points, sigma) if smooth else points
        return Face(points, fit.confidence, sigma, occlusion, id, self.measures, view, self.data.reported)

    def _finished(self, state: np.ndarray) -> Fit:
        axes = self.data.layout.axes(state)
        (x0, y0), (x1, y1) = np.minimum.reduce(axes, 1).tolist(), np.maximum.reduce(axes, 1).tolist()
        box = x0 / PIXEL, y0 / PIXEL, x1 / PIXEL, y1 / PIXEL
        return Fit(state, self._fitter.place_of(state), box, self._readout.confidence(state))

    def _detector_sees(self, gray: np.ndarray, fit: Fit) -> bool:
        """Whether the detector finds a face where a fit lies, once that is turned upright."""
        finder = self.finder
        return len(finder.hits(upright_window(gray, fit.place, finder.detector.placement), plan_near())) > 0
