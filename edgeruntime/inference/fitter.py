"""Fitting one face: starts, restarts and their consensus, in integers throughout."""

import math
from types import ModuleType

import numpy as np

from edgeruntime.inference.crop import Crop
from edgeruntime.inference.geometry import Frame, aligner
from edgeruntime.inference.starts import LEAPS, NUDGES, vary
from edgeruntime.model.arrays import FIT_SCORE, ModelData, state_size
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS, round_shift

# A fit's score is the logarithm of a tolerable error over the error that the read-out expects.
_TRUSTED_SCORE = -UNIT // 4
_SCORE_MARGIN = 2 * UNIT // 5  # fits this far below the best take no part in the answer
_USUAL_SCATTER, _MOST_SCATTER = UNIT // 100, UNIT // 20  # face units, along x plus along y
_SCATTER_GAIN = 12  # from there to the logarithm of an error


class Fitter:
    """Runs a model with one backend's kernels (`cascade_numpy` or `cascade_numba`). Threads may share one."""

    def __init__(self, model: ModelData, kernels: ModuleType) -> None:
        self._model, self._kernels = model, kernels
        self._run = kernels.Cascade(model).run
        sums = np.eye(2, dtype=np.int64).repeat(model.scheme.points, axis=1)
        self._to_frame = np.vstack([aligner(model.mean_shape), sums])
        self._points = points = model.scheme.points
        self._middle = ((model.mean_shape.min(axis=1).astype(int) + model.mean_shape.max(axis=1)) >> 1).tolist()
        self._mirror = None
        if model.scheme.mirror:
            self._mirror = np.arange(state_size(points))
            self._mirror[: 4 * points] = (np.array(model.scheme.mirror) + points * np.arange(4)[:, None]).ravel()

    def fit(self, gray: np.ndarray, frame: Frame, starts: int) -> np.ndarray:
        """The end state of a fit that begins with the mean shape in `frame`."""
        state = self._run(gray, frame) if self._model.smoothing is None else self._fit_crop(gray, frame)
        return state if starts == 1 else self.improve(gray, frame, state, starts)

    def improve(self, gray: np.ndarray, frame: Frame, first: np.ndarray, starts: int) -> np.ndarray:
        """Add starts to the `first` fit from `frame`, with smart restarts: each goes where the fits so far suggest.

        While the best of them scores badly, a start leaps to another place round the box. Otherwise it begins where
        the good ones lie. Some run on the mirrored picture, where the same trees make other mistakes.
        """
        states, leaps = np.empty((starts, len(first)), np.int64), 0
        states[0] = first
        judged = self._model.stages[-1].target == "readout"
        for index in range(1, starts):
            good = _good(states[:index])
            if judged and index > 1 and good[:, FIT_SCORE].max() < _TRUSTED_SCORE:
                start, leaps = vary(frame, LEAPS[leaps]), leaps + 1
            else:
                start = vary(self._start_for(good.sum(axis=0) // len(good)), NUDGES[index - 1])
            mirrored = index % 3 and self._mirror is not None
            states[index] = self._fit_mirrored(gray, start) if mirrored else self.fit(gray, start, 1)
        return self._consensus(states)

    def _start_for(self, state: np.ndarray) -> Frame:
        """Like the starts that training saw: on a turned head, between the features and the middle of the outline."""
        (x, y, cos, sin), (u, v), shape = self.frame_of(state), self._middle, self.shape(state)
        across, down = ((shape.min(axis=1) + shape.max(axis=1)) >> 1).tolist()
        across -= x + (cos * u - sin * v >> UNIT_BITS)
        down -= y + (sin * u + cos * v >> UNIT_BITS)
        return Frame(x + 3 * across // 5, y + 3 * down // 5, cos, sin)

    def _consensus(self, states: np.ndarray) -> np.ndarray:
        """The mean of the good ones among (S, size) states.

        Each point leans towards the fits that are surest of it. The scatter of all the fits counts against the result.
        """
        points, kept = self._points, _good(states)
        state, logs = kept.sum(axis=0) // len(kept), kept[:, 3 * points : 4 * points]
        weights = (UNIT**2 // (UNIT + 2 * (logs - logs.min(axis=0))))[:, None] ** 2
        weighted = (kept[:, : 2 * points].reshape(-1, 2, points) * weights).sum(axis=0)
        self.shape(state)[:] = weighted // weights.sum(axis=0)
        _, _, cos, sin = self.frame_of(state)
        gaps = np.abs(states[:, : 2 * points] - state[: 2 * points]).reshape(-1, points).sum(axis=0)
        scatter = (
            np.minimum(gaps * UNIT // ((math.isqrt(cos**2 + sin**2) + 1) * len(states)), _MOST_SCATTER) - _USUAL_SCATTER
        )
        state[3 * points : 4 * points] += _SCATTER_GAIN * scatter
        state[FIT_SCORE] -= _SCATTER_GAIN * int(scatter.sum()) // points
        return state.astype(np.int32)

    def shape(self, state: np.ndarray) -> np.ndarray:
        """A (2, n) view of the points in a state, Q16."""
        return state[: 2 * self._points].reshape(2, -1)

    def frame_of(self, state: np.ndarray) -> Frame:
        """The frame in which the mean shape lies closest to the state's points."""
        cos, sin, x, y = self._to_frame.dot(state[: 2 * self._points]).tolist()
        return Frame(
            x // self._points, y // self._points, round_shift(cos, ALIGNER_BITS), round_shift(sin, ALIGNER_BITS)
        )

    def _fit_mirrored(self, gray: np.ndarray, frame: Frame) -> np.ndarray:
        last = (gray.shape[1] - 1) * PIXEL
        state = self.fit(gray[:, ::-1], Frame(last - frame.x, frame.y, frame.cos, -frame.sin), 1)[self._mirror]
        np.subtract(np.int32(last), state[: self._points], out=state[: self._points])
        return state

    def _fit_crop(self, gray: np.ndarray, frame: Frame) -> np.ndarray:
        crop = Crop(frame)
        state = self._run(
            self._kernels.smooth(crop.resample(gray), self._model.smoothing), crop.frame_from_image(frame)
        )
        self.shape(state)[:] = crop.to_image(self.shape(state))
        return state


def _good(states: np.ndarray) -> np.ndarray:
    scores = states[:, FIT_SCORE]
    return states[scores >= scores.max() - _SCORE_MARGIN]
