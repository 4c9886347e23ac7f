"""Fitting one face: starts, restarts and their in integers throughout."""

import math
from types import ModuleType

import numpy as np

from edgeruntime.inference.crop import Crop
from edgeruntime.inference.geometry import Frame, aligner
from edgeruntime.inference.starts import LEAPS, NUDGES, vary
from edgeruntime.model.arrays import FIT_SCORE, ModelData, state_size
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, round_shift

# A fit's score is the logarithm of a tolerable error over the error that the read-out expects.
_TRUSTED_SCORE = -UNIT // 4
_SCORE_MARGIN = 3 * UNIT // 10  # fits this far below the best take no part in the answer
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

        While the best of them scores badly, a start leaps to another place round the box. Otherwise it begins
        where the best one lies. Every other one runs on the mirrored picture, where the same trees make other mistakes.
        """
        states, best, leaps = [first], first, 0
        judged = self._model.stages[-1].target == "readout"
        for index in range(1, starts):
            if judged and best[FIT_SCORE] < _TRUSTED_SCORE and index > 1:
                start, leaps = vary(frame, LEAPS[leaps]), leaps + 1
            else:
                start = vary(self.frame_of(best), NUDGES[index - 1])
            states.append(
                self._fit_mirrored(gray, start) if index % 2 and self._mirror is not None else self.fit(gray, start, 1)
            )
            if states[-1][FIT_SCORE] > best[FIT_SCORE]:
                best = states[-1]
        return self._consensus(np.array(states, np.int64), best)

    def _consensus(self, states: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The mean of the (S, size) states that score nearly as well as the best.

        Each point leans towards the fits that are surest of it. The scatter of all the fits counts against the result.
        """
        points, (_, _, cos, sin) = self._points, self.frame_of(best)
        kept = states[states[:, FIT_SCORE] >= int(best[FIT_SCORE]) - _SCORE_MARGIN]
        state, logs = kept.sum(axis=0) // len(kept), kept[:, 3 * points : 4 * points]
        weights = (UNIT**2 // (UNIT + 2 * (logs - logs.min(axis=0))))[:, None] ** 2
        state[: 2 * points] = (
            (kept[:, : 2 * points].reshape(-1, 2, points) * weights).sum(axis=0) // weights.sum(axis=0)
        ).ravel()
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
