"""The engine: all that `Model` and `Tracker` ask of a model. They decide what to fit; it does the fitting."""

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
from edgeruntime.inference.fit import Fit, LocatedFit
from edgeruntime.inference.fitted_face import FittedFace
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.following import Follower
from edgeruntime.inference.lids import Lids
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import View
from edgeruntime.inference.readings import Readings
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import start_in_box
from edgeruntime.inference.vetting import Vetter, detector_sees
from edgeruntime.kernels.backends import load_backend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.record import Record
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import read_model
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import UNIT

_SIZE_TOLERANCE = 0.8  # a face at `min_size` must not be lost to a slightly narrow fit
_WORTH_LENDING = 0.1


class Engine:
    """Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self.data, self.measures = data, Measures(data)
        self._shape, self._smoothed = data.layout.shape, Record(data).smoothed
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
        self.readings = Readings(self.data, chosen)
        self.lids = Lids(self.data, self.measures, self.readings)
        self.forms = FaceForms.of(self.data, self.measures, self.readings, chosen)
        self._vetter = Vetter(self.data, chosen, self._fitter, self._readout)
        self._finder = Finder(self.data.detector, chosen) if self.data.detector else None
        self.follower = Follower(self.data, chosen, self._fitter, self._readout, self._vetter, self.lids, self._finder)
        if self._lender:
            self._lender.use_backend(chosen)
        self.backend = chosen

    @property
    def finder(self) -> Finder:
        if self._finder is None:
            raise FernmarkError("this model has no face detector, so it can only locate points in a given box")
        return self._finder

    def locate(self, gray: np.ndarray, box: Box, starts: int) -> Fit:
        return LocatedFit(self._fitter.fit(gray, start_in_box(box, self._placement), starts), self._readout, self.data)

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

    def face(self, gray: np.ndarray, fit: Fit, view: View, id: int | None = None, smooth: bool = False) -> Face:
        if fit.pixels is None:
            fit.pixels = self.readings.pixels(gray, fit.state)
        shape = fit.record[self._smoothed] if smooth and fit.record is not None else fit.state[self._shape]
        return FittedFace(self, fit, shape, view, id)

    def mouth_open(self, fit: Fit) -> float:
        """Roughly, and beyond 1 for a yawn."""
        return self.measures.rough_mouth_open(fit.state, fit.place)
