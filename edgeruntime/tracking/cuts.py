"""Noticing that a recording shows another scene."""

import numpy as np

from edgeruntime.kernels.shared.images import grey_levels
from edgeruntime.tracking.policy import CUT_LEVELS

_SAMPLES = 16  # along each side


class Cuts:
    def __init__(self) -> None:
        self._before = np.zeros(0, np.int16)

    def changed_share(self, image: np.ndarray) -> float:
        """From 0 to 1: how much of the picture differs from the last one."""
        down, across = len(image) // _SAMPLES + 1, image.shape[1] // _SAMPLES + 1
        now = grey_levels(image[down // 2 :: down, across // 2 :: across]).astype(np.int16)
        before, self._before = self._before, now
        if before.shape != now.shape:
            return 1.0
        return np.count_nonzero(np.abs(now - before) > CUT_LEVELS) / now.size
