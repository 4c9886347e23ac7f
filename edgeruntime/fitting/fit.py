"""A finished fit, as the engine hands it to the tracker."""

from dataclasses import dataclass

import numpy as np

from edgeruntime.inference.face import lazy
from edgeruntime.inference.readout import Readout
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.scales import PIXEL


@dataclass(eq=False, slots=True)
class Fit:
    state: np.ndarray
    readout: Readout  # of the cascade that made it
    place: Similarity  # where the mean shape lies closest to its points
    box: Box  # their bounds
    confidence: float | None
    # A tracked face's fit is *settled*, and then has these five too.
    record: np.ndarray | None = None
    pixels: np.ndarray | None = None  # for the reading cascades
    trusted_frames: float = 0.0  # how many more the short cascade may follow it for before the verifier looks again
    face_logit: float = 0.0  # what the verifier said when it last looked
    eyes: tuple[float, float] | None = None  # how open, from 0 to 1; NaN if covered
    occlusion: np.ndarray | None = None  # what its trees say, once they have run
    confirmed: bool = True  # False when the model has no confidence, and its detector sees no face there


class LocatedFit(Fit):
    """Its place and box are worked out when they are first read, as most callers of `locate` want only points."""

    def __init__(self, state: np.ndarray, readout: Readout, model: ModelData) -> None:
        self.state, self.readout, self._model, self.confidence = state, readout, model, readout.confidence(state)
        self.record = self.pixels = self.eyes = self.occlusion = None
        self.trusted_frames, self.face_logit, self.confirmed = 0.0, 0.0, True

    @lazy
    def place(self) -> Similarity:
        return self._model.aligner.place(self.state[self._model.layout.shape])

    @lazy
    def box(self) -> Box:
        axes = self._model.layout.axes(self.state)
        (x0, y0), (x1, y1) = np.minimum.reduce(axes, 1).tolist(), np.maximum.reduce(axes, 1).tolist()
        return x0 / PIXEL, y0 / PIXEL, x1 / PIXEL, y1 / PIXEL
