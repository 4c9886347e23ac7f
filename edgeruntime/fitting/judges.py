"""What says whether something is a face: a model's spotter or, if it has none, its own read-out."""

import cmath
import math
from typing import Protocol

import numpy as np

from edgeruntime.fitting.confidence import Scorer
from edgeruntime.fitting.fitter import Fitter
from edgeruntime.fitting.spotter import Spotting
from edgeruntime.fitting.starts import Start, Variation, placed, vary, window_for
from edgeruntime.kernels.backends import ModelKernels
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.outputs import VERIFIER
from edgeruntime.model.scales import UNIT, UNIT_BITS

Array = np.ndarray
_MOST_APART = 0.075  # face units, along x plus along y: the mean distance at which a fit and the spotter disagree
_SURE_BEYOND = 4.4  # logits beyond what is needed, at which no other start is tried
_HOPELESS = 4.0  # logits below it, for the best single start


class Judge(Protocol):
    """Its logits take a face and anything else as equally likely. Threads may share one."""

    def fit(self, image: Array, window: Similarity, needed: float, starts: int) -> tuple[Array, float] | None:
        """A state of the main cascade for the face in about this window, and its logit, if that reaches `needed`."""

    def check(self, image: Array, state: Array, scorer: Scorer) -> tuple[float, bool]:
        """The logit that a fit lies on a face, and whether it has that face's shape. `scorer` is its cascade's."""


class SpotterJudge:
    def __init__(self, model: ModelData, fitter: Fitter, spotting: Spotting) -> None:
        self._model, self._fitter, self._spotting = model, fitter, spotting

    def fit(self, image: Array, window: Similarity, needed: float, starts: int) -> tuple[Array, float] | None:
        seen = self._spotting.look(image, window, needed)
        if seen.logit < needed:
            return None
        return self._fitter.fit(image, self._spotting.start(seen), starts), seen.logit

    def check(self, image: Array, state: Array, scorer: Scorer) -> tuple[float, bool]:
        seen = self._spotting.glance(image, window_for(self._fitter.start_for(state), self._model.window_placement))
        if seen.departures is None:
            return seen.logit, True
        own = self._model.aligner.departures(state[self._model.layout.shape], seen.window)
        return seen.logit, int(np.abs(own - seen.departures).sum()) < _MOST_APART * UNIT * self._model.scheme.points


def _retry(index: int) -> Variation:
    """Multiples of irrational numbers spread the shifts, sizes and rolls evenly."""
    across, down, size, roll = (2 * (index * math.sqrt(prime) % 1) - 1 for prime in (2, 3, 5, 7))
    turn = 256 * cmath.exp(0.35 * size + 0.9j * roll * abs(roll))
    return round(40 * across), round(40 * down), round(turn.real), round(turn.imag)


_RETRIES = tuple(map(_retry, range(1, 13)))


class ReadoutJudge:
    """A read-out sees only what lies under a fit, so a face that is rolled or beside its window takes several."""

    def __init__(self, model: ModelData, fitter: Fitter, kernels: ModelKernels, scorer: Scorer) -> None:
        self._fitter, self._kernels, self._scorer = fitter, kernels, scorer
        self._placement = model.window_placement
        self._is_face = next((output for output in model.outputs if output.cascade == VERIFIER), None)

    def fit(self, image: Array, window: Similarity, needed: float, starts: int) -> tuple[Array, float] | None:
        tries, upright = [], placed(window, self._placement)
        for variation in ((0, 0, 256, 0), *_RETRIES):
            state = self._fitter.fit(image, start := Start(vary(upright, variation)), 1)
            logit = self.check(image, state, self._scorer)[0]
            tries.append((logit + self._scorer.fit_logit(state), logit, start, state))
            if logit > needed + _SURE_BEYOND and self._scorer.fit_logit(state) > 2:
                break
        _, logit, start, state = max(tries, key=lambda each: each[0])
        if logit < needed - _HOPELESS:
            return None
        state = self._fitter.improve(image, start, state, starts)
        logit = self.check(image, state, self._scorer)[0]
        return (state, logit) if logit >= needed else None

    def check(self, image: Array, state: Array, scorer: Scorer) -> tuple[float, bool]:
        if self._is_face is None:
            return scorer.face_logit(state), True
        value = np.empty(1, np.int64)
        self._kernels.estimate(self._kernels.estimators.index(VERIFIER), image, state, value)
        return (value.item() + self._is_face.offset) * self._is_face.scale / (1 << UNIT_BITS), True
