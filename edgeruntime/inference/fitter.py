"""Fitting one face: starts, restarts and their consensus, in integers throughout."""

from types import ModuleType

import numpy as np

from edgeruntime.inference.crop import Crop
from edgeruntime.inference.geometry import Frame, aligner, frame_of
from edgeruntime.inference.starts import consensus, disagree, distances_from_consensus, vary
from edgeruntime.model.arrays import ModelData, state_size


class Fitter:
    """Runs a model with one backend's kernels (`cascade_numpy` or `cascade_numba`). Threads may share one."""

    def __init__(self, model: ModelData, kernels: ModuleType) -> None:
        self._model, self._kernels = model, kernels
        self._cascade = kernels.Cascade(model)
        self._aligner = aligner(model.mean_shape)
        self._coordinates = 2 * model.scheme.points
        self._readout, self._end = model.readout_stage, len(model.stages)

    def fit(self, gray: np.ndarray, frame: Frame, starts: int) -> np.ndarray:
        """The end state of a fit that begins with the mean shape in `frame`."""
        if self._model.smoothing is None:
            return self._fit(gray, frame, starts)
        crop = Crop(frame)
        state = self._fit(self._smoothed(gray, crop), crop.frame_from_image(frame), starts)
        self.shape(state)[:] = crop.to_image(self.shape(state))
        return state

    def follow(self, gray: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The end state of a fit that begins with (2, n) Q16 `shape`, the same face a moment ago."""
        frame = self.frame_of(shape)
        if self._model.tracking_stage == 0:
            return self.fit(gray, frame, 1)
        crop = None if self._model.smoothing is None else Crop(frame)
        state = np.zeros(state_size(len(shape[0])), np.int32)
        self.shape(state)[:] = crop.from_image(shape) if crop else shape
        image, frame = (self._smoothed(gray, crop), crop.frame_from_image(frame)) if crop else (gray, frame)
        self._cascade.run(image, state, self._model.tracking_stage, self._end, frame)
        if crop:
            self.shape(state)[:] = crop.to_image(self.shape(state))
        return state

    def shape(self, state: np.ndarray) -> np.ndarray:
        """A (2, n) view of the points in a state, Q16."""
        return state[: self._coordinates].reshape(2, -1)

    def frame_of(self, shape: np.ndarray) -> Frame:
        return frame_of(shape, self._aligner)

    def _smoothed(self, gray: np.ndarray, crop: Crop) -> np.ndarray:
        return self._kernels.smooth(crop.resample(gray), self._model.smoothing)

    def _fit(self, image: np.ndarray, frame: Frame, starts: int) -> np.ndarray:
        cascade, checkpoint = self._cascade, self._model.checkpoint
        if starts == 1:
            return cascade.begin(image, frame, self._end)

        frames = [vary(frame, index) for index in range(starts)]
        states = self._begin(image, frames)
        if checkpoint and starts > 2 and disagree(states[:, : self._coordinates], frame):
            frames += [vary(frame, starts + index) for index in range(starts)]
            states = np.concatenate([states, self._begin(image, frames[starts:])])
            closest = np.argsort(distances_from_consensus(states[:, : self._coordinates]), kind="stable")[:starts]
            frames, states = [frames[index] for index in closest], states[closest]
        for state, start in zip(states, frames, strict=True):
            cascade.run(image, state, checkpoint, self._readout, start)
        state = consensus(states)
        cascade.run(image, state, self._readout, self._end, frame)
        return state

    def _begin(self, image: np.ndarray, frames: list[Frame]) -> np.ndarray:
        """(S, size) states at the checkpoint."""
        return np.array([self._cascade.begin(image, frame, self._model.checkpoint) for frame in frames])
