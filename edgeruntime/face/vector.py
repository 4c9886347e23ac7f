"""One face's vector, filled part by part as its fields are read."""

from typing import Any

import numpy as np

from edgeruntime.kernels.shared.face_vector import FACE_ONE

Array = np.ndarray
_LONG, _TO_UNITS = np.dtype(np.int64), np.array(1 / FACE_ONE)
_NOTHING = 0, np.zeros(0)


class FaceVector:
    """`inputs` are those of the `describe` kernel, from `fit` to `field_of_view`. Threads may share one."""

    __slots__ = ("_filled", "_inputs", "_integers", "_kernels")

    def __init__(self, kernels: Any, size: int, inputs: tuple[Any, ...]) -> None:
        self._kernels, self._inputs, self._integers = kernels, inputs, np.zeros(size, _LONG)
        self._filled = _NOTHING  # the parts and their numbers, in one attribute so that threads see them agree

    def numbers(self, parts: int) -> Array:
        """The vector as read-only floats, with at least these parts filled."""
        filled, numbers = self._filled
        if missing := parts & ~filled:
            self._kernels.describe(missing, *self._inputs, self._integers)
            numbers = self._integers.astype(float)
            numbers *= _TO_UNITS
            numbers.setflags(write=False)
            self._filled = filled | parts, numbers
        return numbers

    def __getstate__(self) -> tuple[int, Array]:
        """A copy has the numbers so far, and cannot fill more."""
        return self._filled

    def __setstate__(self, state: tuple[int, Array]) -> None:
        self._filled = state
        state[1].setflags(write=False)
