"""Noticing that a recording shows another scene."""

import numpy as np

from edgeruntime.kernels.shared.images import grey_levels
from edgeruntime.tracking import policy

_SAMPLES = 16  # along each side


class Cuts:
    def __init__(self) -> None:
        self._before = np.zeros(0, np.int16)
        self._shares = 0.0, 0.0, 0.0  # of the picture that changed, in the last frames

    def look(self, image: np.ndarray) -> bool:
        """Take the next frame. Returns whether so much has changed that the old places are no guide."""
        down, across = len(image) // _SAMPLES + 1, image.shape[1] // _SAMPLES + 1
        now = grey_levels(image[down // 2 :: down, across // 2 :: across]).astype(np.int16)
        before, self._before = self._before, now
        changed = np.count_nonzero(np.abs(now - before) > policy.CUT_LEVELS) if before.shape == now.shape else now.size
        self._shares = *self._shares[1:], changed / now.size if before.size else 0.0
        return int(changed) > policy.NEW_SCENE_SHARE * now.size

    def was_cut(self, has_lost_a_face: bool) -> bool:
        """A moving camera changes much in every frame, or in every other one if frames repeat. A cut is sudden."""
        *earlier, share = self._shares
        if has_lost_a_face:
            return share > policy.CUT_SHARE_AFTER_A_LOSS
        return share > policy.CUT_SHARE and share > max(earlier) + policy.CUT_RISE
