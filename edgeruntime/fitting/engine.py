"""The engine: all that `Model` and the tracker ask of a model. They decide what to fit; it does the fitting."""

import math

import numpy as np

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.grouping import Boxes, Candidate
from edgeruntime.detection.windows import MIN_FACE_SIZE
from edgeruntime.errors import FernmarkError
from edgeruntime.fitting.confidence import Scorer
from edgeruntime.fitting.fit import Fit
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.fitting.following import Follower
from edgeruntime.fitting.judges import Judge, ReadoutJudge, SpotterJudge
from edgeruntime.fitting.spotter import Spotting
from edgeruntime.fitting.starts import Start, placed, window_for, window_of
from edgeruntime.fitting.vetting import Vetter, is_part_of_another
from edgeruntime.kernels.backends import bind, provide_backend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.scales import SCORE_BITS, UNIT

Array = np.ndarray
_SIZE_TOLERANCE = 0.8  # a face at `min_size` must not be lost to a slightly narrow fit


class Engine:
    """It takes images, as `as_image` makes them. Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self.data, self._scorer, self._placement = data, Scorer(data), tuple(data.placement.tolist())
        self.has_confidence = self._scorer.is_calibrated
        # Some schemes span much less than the face.
        self.face_share = min(data.window_placement[2] / UNIT, 1.0)
        if isinstance(backend, str):
            provide_backend(backend, self.use_backend)
        else:
            self.use_backend(backend)

    def use_backend(self, chosen: Backend) -> None:
        """Switch kernels. The results are the same to the bit, so this is safe while another thread is tracking."""
        kernels = bind(chosen, self.data)
        self._finder = Finder(self.data.detector, chosen) if self.data.detector else None
        fitter = self._fitter = Fitter(self.data, kernels)
        spotting = self.spotting = Spotting(self.data, chosen) if self.data.spotter else None
        judge: Judge = (
            SpotterJudge(self.data, fitter, spotting)
            if spotting
            else ReadoutJudge(self.data, fitter, kernels, self._scorer)
        )
        self.vetter = Vetter(self.data, judge, self._scorer)
        self.follower, self.kernels = Follower(self.data, kernels, fitter, self.vetter, self._scorer), kernels

    @property
    def finder(self) -> Finder:
        if self._finder is None:
            raise FernmarkError("this model has no face detector, so it can only locate points in a given box")
        return self._finder

    def locate(self, image: Array, box: Box, starts: int) -> tuple[Array, float | None]:
        """The state of a fit in this box, and its confidence."""
        state = self.fit_from(image, placed(window_of(box), self._placement), starts)
        return state, self._scorer.confidence(state)

    def fit_from(self, image: Array, place: Similarity, starts: int) -> Array:
        """One start is the trees alone. More begin at the spotter's shape, if it knows the model's points."""
        start, spotter = Start(place), self.data.spotter
        if starts > 1 and self.spotting and spotter and spotter.axes is not None:
            window = window_for(place, self.data.window_placement)
            start = self.spotting.start(self.spotting.look(image, window))
        return self._fitter.fit(image, start, starts)

    def detect(self, image: Array, min_size: float, min_confidence: float) -> list[Fit]:
        """The faces in a photograph, largest first."""
        known, fits = Boxes(), []
        for candidate in self.finder.search_all_ways(image, min_size):
            if fit := self.verify(image, candidate, known, min_size, min_confidence):
                fits.append(fit)
                known.add(fit.box)
        fits = [fit for fit in fits if not is_part_of_another(fit, known)]  # the part may have come before its face
        return sorted(fits, key=lambda fit: fit.box[0] - fit.box[2])

    def verify(
        self, image: Array, candidate: Candidate, known: Boxes, min_size: float, min_confidence: float, share: float = 1
    ) -> Fit | None:
        """The fit to a candidate, or None if it is no face, too small, or one of the `known` ones.

        This `share` of its score counts.
        """
        if known.hold_face(candidate.box):
            return None
        bar = self.vetter.threshold - math.log(share * candidate.score / (1 << SCORE_BITS))
        window = window_of(candidate.box, candidate.quarter_turns)
        fit = self.vetter.believed_fit(image, window, bar, min_confidence, self.data.starts)
        if fit is None or known.hold_face(fit.box) or is_part_of_another(fit, known):
            return None
        x0, y0, x1, y1 = fit.box  # a profile is narrow
        is_too_small = max(x1 - x0, y1 - y0) < _SIZE_TOLERANCE * min_size * self.face_share
        return None if is_too_small and min_size > MIN_FACE_SIZE else fit  # the smallest size takes all that is seen
