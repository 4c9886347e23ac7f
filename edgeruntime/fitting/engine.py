"""The engine: all that `Model` and the tracker ask of a model. They decide what to fit; it does the fitting."""

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.windows import MIN_FACE_SIZE
from edgeruntime.errors import FernmarkError
from edgeruntime.fitting.confidence import Scorer
from edgeruntime.fitting.fit import Fit
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.fitting.following import Follower
from edgeruntime.fitting.starts import start_in_box
from edgeruntime.fitting.vetting import Vetter, is_part_of_another
from edgeruntime.kernels.backends import bind, load_backend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.shared.images import as_image
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import read_model
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import UNIT

Array = np.ndarray
_SIZE_TOLERANCE = 0.8  # a face at `min_size` must not be lost to a slightly narrow fit
_WORTH_LENDING = 0.1


class Engine:
    """It takes images, as `as_image` makes them. Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self.data, self._scorer, self._placement = data, Scorer(data), tuple(data.placement.tolist())
        # Some schemes span much less than the face.
        self.face_share = min(int(data.detector.placement[2]) / UNIT, 1.0) if data.detector else 1.0
        self.lender: Engine | None = None
        self.use_backend(backend)
        # A model with a borrowed detector never learned its mistakes, so the lender vets and centres each candidate.
        if data.detector and "detector" in data.metadata:
            self.lender = Engine(read_model(), self.kernels.backend)

    def use_backend(self, backend: str | Backend) -> None:
        """Switch kernels. The results are the same to the bit, so this is safe while another thread is tracking."""
        chosen = load_backend(backend) if isinstance(backend, str) else backend
        kernels = bind(chosen, self.data)
        self._finder = Finder(self.data.detector, chosen) if self.data.detector else None
        self._fitter = Fitter(self.data, kernels)
        self.vetter = Vetter(self.data, kernels, self._fitter, self._finder)
        self.follower, self.kernels = Follower(self.data, kernels, self._fitter, self.vetter), kernels
        if self.lender:
            self.lender.use_backend(chosen)

    @property
    def finder(self) -> Finder:
        if self._finder is None:
            raise FernmarkError("this model has no face detector, so it can only locate points in a given box")
        return self._finder

    def locate(self, image: Array, box: Box, starts: int) -> tuple[Array, float | None]:
        """The state of a fit in this box, and its confidence."""
        state = self._fitter.fit(image, start_in_box(box, self._placement), starts)
        return state, self._scorer.confidence(state)

    def detect(self, image: Array, min_size: float, min_confidence: float) -> list[Fit]:
        """The faces in a photograph, largest first."""
        known, fits = Boxes(), []
        for candidate in self.finder.search(image, min_size):
            if fit := self.verify(image, candidate, known, min_size, min_confidence):
                fits.append(fit)
                known.add(fit.box)
        fits = [fit for fit in fits if not is_part_of_another(fit, known)]  # the part may have come before its face
        return sorted(fits, key=lambda fit: fit.box[0] - fit.box[2])

    def lent_windows(self, picture: Array, min_size: float) -> list[Box]:
        """The windows from which a model that borrows this one's detector would start."""
        return [self.vetter.window_round(fit) for fit in self.detect(as_image(picture), min_size, _WORTH_LENDING)]

    def verify(
        self, image: Array, candidate: Candidate, known: Boxes, min_size: float, min_confidence: float,
        repeated: bool = False, thorough: bool = True,
    ) -> Fit | None:  # fmt: skip
        """The fit to a candidate, or None if it is no face, too small, or one of the `known` ones.

        A `repeated` search asks for more, as noise gives a look-alike a new chance each time. A `thorough` one
        spends further fits on weaker candidates.
        """
        if known.hold_face(candidate.box):
            return None
        if lender := self.lender:
            vetted = lender.verify(image, candidate, known, min_size, _WORTH_LENDING, repeated, thorough)
            if vetted is None:
                return None
            candidate = Candidate(lender.vetter.window_round(vetted), candidate.score)
        retry = candidate.score * (4 if thorough else 1) >= self.finder.detector.strong_score
        fit = self.vetter.believed_fit(image, candidate, known, min_confidence, repeated, retry)
        if fit is None or known.hold_face(fit.box):
            return None
        x0, y0, x1, y1 = fit.box  # a profile is narrow
        is_too_small = max(x1 - x0, y1 - y0) < _SIZE_TOLERANCE * min_size * self.face_share
        return None if is_too_small and min_size > MIN_FACE_SIZE else fit  # the smallest size takes all that is seen
