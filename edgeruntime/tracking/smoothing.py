"""Smoothing one face's points: heavily while they only tremble, and not at all when they move.

Noise points anywhere, so it cancels in a short running mean of the changes, the *drift*; real motion adds up there.
The drift is weighed against sigma, once for the whole head and once round each point.
"""

import math
from typing import Any

import numpy as np

from edgeruntime.model.arrays import ModelData

RESTING_SECONDS = 3.0  # the time constant while nothing moves
_HEAD_SECONDS, _PART_SECONDS = 0.135, 0.07  # of the drifts
_HEAD_GATE, _PART_GATE, _EYE_GATE = 0.46, 1.25, 0.6  # the drift, in sigmas, at which half of a change is taken
_CARRIED = 0.2  # of a point's own change is taken while the head moves, as turning changes the shape too
_FLUTTER_SECONDS, _FLUTTER_GAIN = 0.7, 6
_NEIGHBOURHOOD = 0.04  # face units
_USUAL_SIGMA = 0.013  # face units; stands in for a model that gives none


class ShapeFilter:
    """What the smoothers of one model share."""

    def __init__(self, model: ModelData) -> None:
        mean = model.mean_points
        mean -= mean.mean()
        self.similarities = np.stack([np.ones(len(mean)), mean / mean.std()], axis=1)  # a shift, and a turn or zoom
        self.to_similarity = self.similarities.conj().T / len(mean)
        gates = np.full(len(mean), _PART_GATE)
        gates[[*model.scheme.left_eye, *model.scheme.right_eye]] = _EYE_GATE  # a blink is small and brief
        near = np.exp(-0.5 * (np.abs(mean[:, None] - mean) / _NEIGHBOURHOOD) ** 2).round(9)
        self.neighbours = near / near.sum(axis=1, keepdims=True) / gates**2


class Smoother:
    def __init__(self, shared: ShapeFilter) -> None:
        self._shared = shared
        self.reset()

    def reset(self) -> None:
        self._shape = self._drifts = self._measured = self._step = np.zeros(len(self._shared.neighbours), complex)
        self._shift = self._turn = 0j  # the head's drift
        self._flutter = np.zeros(len(self._shape))
        self._frames = 0

    def update(self, points: np.ndarray, sigma: np.ndarray | None, size: float, seconds: float) -> np.ndarray:
        """(n, 2) smoothed `points`. `size` is a face unit in pixels, and `seconds` have passed since the last call."""
        shared = self._shared
        measured = points.copy().view(complex)[:, 0]
        self._frames += 1
        if self._frames == 1:
            self._shape, self._measured = measured.copy(), measured
            return points
        variances = np.maximum(
            (_USUAL_SIGMA * size if sigma is None else sigma) ** 2, self._fluttering(measured, seconds)
        )
        resting = max(_share(seconds, RESTING_SECONDS), 1 / self._frames)
        change = measured - self._shape

        head = shared.to_similarity.dot(change)
        (shift, turn), share = head.tolist(), _share(seconds, _HEAD_SECONDS)
        self._shift += share * (shift - self._shift)
        self._turn += share * (turn - self._turn)
        gate = _HEAD_GATE**2 * float(np.add.reduce(variances)) / len(variances)
        head_gain = _gain((abs(self._shift) ** 2 + abs(self._turn) ** 2) / gate, resting)
        rigid = shared.similarities.dot(head)
        change -= rigid

        self._drifts = self._drifts + _share(seconds, _PART_SECONDS) * (change - self._drifts)
        surprises = np.abs(self._drifts) ** 2 / variances
        change *= _gain(shared.neighbours.dot(surprises), resting + (1 - resting) * _CARRIED * head_gain**2)
        self._shape += head_gain * rigid + change
        return self._shape.view(float).reshape(-1, 2).copy()

    def _fluttering(self, measured: np.ndarray, seconds: float) -> np.ndarray:
        """(n,) a variance for points that tremble more than sigma says. Only noise takes back each step at once."""
        step = measured - self._measured
        self._flutter -= _share(seconds, _FLUTTER_SECONDS) * ((step * self._step.conj()).real + self._flutter)
        self._measured, self._step = measured, step
        return _FLUTTER_GAIN * self._flutter


def _share(seconds: float, time_constant: float) -> float:
    return -math.expm1(-seconds / time_constant)


def _gain(squared_surprise: Any, resting: float) -> Any:
    """From `resting` for a drift well within its gate, to 1 for one well beyond it. Takes numbers or arrays."""
    steep = squared_surprise * squared_surprise * squared_surprise
    return (steep + resting) / (steep + 1)
