"""The loaded model: `locate` and `detect`."""

import math
import os
from collections.abc import Sequence

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.inference import backends
from edgeruntime.inference.checks import check_gray, check_search, checked_box
from edgeruntime.inference.face import Box, Face, same_face
from edgeruntime.inference.finder import Candidate, Finder, group_hits
from edgeruntime.inference.fitter import Fitter
from edgeruntime.inference.geometry import Frame
from edgeruntime.inference.nearby import plan_near, upright_window
from edgeruntime.inference.readout import Readout
from edgeruntime.inference.starts import MAX_STARTS, frame_from_box
from edgeruntime.inference.windows import plan_search
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import DEFAULT_MODEL, read_model, write_model
from edgeruntime.model.scales import PIXEL, SCORE_BITS, UNIT
from edgeruntime.tracking.measures import FrameGauge, Measures

DEFAULT_MIN_SIZE = 48
DEFAULT_MIN_CONFIDENCE = 0.1
# A search meets far more things that look like faces than faces: these many to one, at a detector score of 1.
_SEARCH_ODDS = 20_000
_SIZE_TOLERANCE = 0.85  # a face at `min_size` must not be lost to a slightly narrow fit


class Model:
    """A checked model with its kernels. Threads may share one."""

    def __init__(self, data: ModelData, backend: str = "auto") -> None:
        self.data, self.scheme = data, data.reported_scheme
        self.measures = Measures(data)
        self._placement = tuple(data.placement.tolist())
        self.face_share = min(int(data.detector.placement[2]) / UNIT, 1.0) if data.detector else 1.0
        self.use_backend(backend)

    def use_backend(self, backend: str) -> None:
        """Switch kernels. The results are the same to the bit, so this is safe while another thread is tracking."""
        name = backends.resolve(backend)
        cascade, scan, readout = backends.kernels(name)
        self.fitter = Fitter(self.data, cascade)
        self.readout = Readout(self.data, readout)
        self._finder = Finder(self.data.detector, scan) if self.data.detector else None
        self.backend = name

    @property
    def finder(self) -> Finder:
        if self._finder is None:
            raise FernmarkError("this model has no face detector, so it can only locate points in a given box")
        return self._finder

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a .fmk file, atomically."""
        write_model(self.data, path)

    def locate(self, gray: np.ndarray, box: Sequence[float] | np.ndarray, starts: int | None = None) -> Face:
        """Fit one face. `gray` is (H, W) uint8; `box` is (x0, y0, x1, y1) from any usual detector, and may overhang.

        The usual five starts are more accurate; `starts=1` is the fastest. Without a face, the confidence is low.
        """
        check_gray(gray)
        starts = self.data.starts if starts is None else starts
        if starts not in range(1, MAX_STARTS + 1):
            raise ValueError(f"starts must be a whole number from 1 to {MAX_STARTS}, not {starts!r}")
        state = self.fitter.fit(gray, frame_from_box(checked_box(box), self._placement), int(starts))
        return self.readout.face(state, FrameGauge(self.measures, *gray.shape)).only(self.data.reported)

    def detect(
        self,
        gray: np.ndarray,
        min_size: float = DEFAULT_MIN_SIZE,
        max_faces: int | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    ) -> list[Face]:
        """Find, fit and verify the faces at least `min_size` pixels wide. Returns the largest first."""
        check_gray(gray)
        check_search(min_size, max_faces, min_confidence)
        faces: list[Face] = []
        for candidate in self.candidates(gray, min_size):
            state = self.verify(gray, candidate, [face.box for face in faces], min_size, min_confidence)
            if state is not None:
                faces.append(self.readout.face(state, FrameGauge(self.measures, *gray.shape)))
        faces.sort(key=lambda face: face.box[0] - face.box[2])
        return [face.only(self.data.reported) for face in faces[:max_faces]]

    def candidates(self, gray: np.ndarray, min_size: float) -> list[Candidate]:
        """What the detector alone takes for faces, best first."""
        finder = self.finder
        plans = plan_search(gray.shape[0], gray.shape[1], int(min_size))
        return group_hits(finder.hits(gray, plans[0]), finder.detector.min_score) if plans else []

    def verify(
        self,
        gray: np.ndarray,
        candidate: Candidate,
        known: Sequence[Box],
        min_size: float,
        min_confidence: float,
        caution: float = 0,
    ) -> np.ndarray | None:
        """The state of a fit to a candidate, or None if it is no face, too small, or one of the `known` ones.

        `caution` is taken off the logit that it is a face.
        """
        if any(same_face(candidate.box, box) for box in known):
            return None
        frame = frame_from_box(candidate.box, tuple(self.finder.detector.placement.tolist()))
        state, suspicion = (
            self.fitter.fit(gray, frame, 1),
            caution + math.log(_SEARCH_ODDS * (1 << SCORE_BITS) / candidate.score),
        )
        if not self.readout.believes(state, min_confidence / 50, suspicion):  # not worth more starts
            return None
        state = self.fitter.improve(gray, frame, state, self.data.starts)
        box = Face(self.fitter.shape(state).T / PIXEL).box
        # The points of some schemes span much less than the face.
        if box[2] - box[0] < _SIZE_TOLERANCE * min_size * self.face_share or any(
            same_face(box, other) for other in known
        ):
            return None
        if self.data.calibration is None:
            return state if self.sees_face_in(gray, self.fitter.frame_of(state)) else None
        return state if self.readout.believes(state, min_confidence, suspicion) else None

    def sees_face_in(self, gray: np.ndarray, frame: Frame) -> bool:
        """Whether the detector finds a face where a fit lies, once that is turned upright."""
        finder = self.finder
        upright = upright_window(gray, frame, finder.detector.placement)
        return len(finder.hits(upright, plan_near())) > 0


def load_model(path: str | os.PathLike[str] | None = None, backend: str = "auto") -> Model:
    """Load a .fmk file, or the packaged model. `backend` is "auto", "numpy" or "numba".

    Raises ModelFormatError if the file is truncated, altered, foreign or from a newer release.
    """
    return Model(read_model(DEFAULT_MODEL if path is None else path), backend)
