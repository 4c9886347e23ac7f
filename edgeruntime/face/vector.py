"""One face's vector, filled part by part as its fields are read."""

from typing import Any

import numpy as np

from edgeruntime.kernels.numpy_twins.backend import NumpyBackend
from edgeruntime.kernels.shared.face_vector import ESTIMATOR_PART
from edgeruntime.model.scales import UNIT

Array = np.ndarray
_ESTIMATED = -ESTIMATOR_PART  # the parts of all estimators
_WARM_UP_FRAMES = 8


class FaceVector:
    """`inputs` are those of the `describe` kernel, from `fit` to `field_of_view`. Threads may share one."""

    __slots__ = ("_filled", "_inputs", "_keep", "_kernels", "_numbers")

    def __init__(self, kernels: Any, size: int, inputs: tuple[Any, ...], keep: int = 0) -> None:
        self._kernels, self._inputs, self._numbers = kernels, inputs, np.zeros(size)
        self._keep, self._filled = keep, 0

    @property
    def backend(self) -> Any:
        return self._kernels.backend if self._kernels else NumpyBackend

    def numbers(self, parts: int, before: "FaceVector | None" = None) -> Array:
        """The vector, with at least these parts filled; do not change it. The frame `before` has its outputs."""
        numbers = self._numbers
        if missing := parts & ~self._filled:
            keep, earlier = (self._keep, before._numbers) if before else (0, numbers)
            fit, state, pixels, height, width, view = self._inputs
            self._kernels.describe(missing, fit, state, pixels, height, width, view, keep, earlier, numbers)
            self._filled |= parts
        return numbers

    def anew(self, frames: int) -> "FaceVector":
        """An empty one for the same fit, to be filtered on from a vector of so many frames ago."""
        keep = round(UNIT * (self._keep / UNIT) ** frames)
        return FaceVector(self._kernels, len(self._numbers), self._inputs, keep)

    def __getstate__(self) -> tuple[int, Array]:
        """A copy has the numbers so far, and cannot fill more."""
        return self._filled, self._numbers

    def __setstate__(self, state: tuple[int, Array]) -> None:
        (self._filled, self._numbers), self._kernels = state, None


class SteadyVector:
    """A tracked face's, whose outputs are filtered over time. It holds its last few frames' vectors, the newest last.

    Outputs that nobody reads are never worked out. When they are wanted after all, those frames warm the filter up.
    """

    __slots__ = ("_vectors",)

    def __init__(self, newest: FaceVector, before: "SteadyVector | None") -> None:
        self._vectors: tuple[FaceVector, ...] = (*before._vectors[-_WARM_UP_FRAMES:], newest) if before else (newest,)

    @property
    def backend(self) -> Any:
        return self._vectors[-1].backend

    def numbers(self, parts: int) -> Array:
        newest, before = self._vectors[-1], None
        if wanted := parts & _ESTIMATED & ~newest._filled:
            for vector in self._vectors[:-1]:
                if wanted & ~vector._filled:
                    vector.numbers(wanted, before)
                before = vector
        return newest.numbers(parts, before)

    def anew(self, frames: int) -> FaceVector:
        return self._vectors[-1].anew(frames)

    def __reduce__(self) -> tuple[Any, ...]:
        return SteadyVector, (self._vectors[-1], None)


Vector = FaceVector | SteadyVector
