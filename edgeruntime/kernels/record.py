"""A *record*: the int32 vector that one frame leaves of one tracked face. The next frame's is made from it.

It holds the fit's state, a summary that Python reads in one go, and the smoother's memory.
"""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYES

# The summary: where the face lies, its bounds, its two scores, and then the outputs of the cascade for eyes.
PLACE, BOUNDS, FACE_SCORE, FIT_SCORE, EYE_OUTPUTS = 0, 4, 8, 9, 10
# The smoother's rows, each a (2n,) shape: its result, a quick and a slow running mean, and the last step.
SMOOTHED, QUICK, SLOW, STEP = range(4)
SMOOTHER_ROWS = 4
# Points are smoothed in groups: the head, which moves them all, each eye, and the mouth.
GROUPS = 4
NOISE, GAIN = 0, GROUPS  # after the rows, for each group


class Record:
    """The slices of a model's records."""

    def __init__(self, model: ModelData) -> None:
        width, eye_outputs = model.layout.shape.stop, sum(output.cascade == EYES for output in model.outputs)
        self.state = slice(model.layout.size)
        self.summary = slice(self.state.stop, self.state.stop + EYE_OUTPUTS + eye_outputs)
        self.rows = slice(self.summary.stop, self.summary.stop + SMOOTHER_ROWS * width)
        self.smoothed = slice(self.rows.start, self.rows.start + width)
        self.groups = slice(self.rows.stop, self.rows.stop + 2 * GROUPS)
        self.size = self.groups.stop


class Pace(NamedTuple):
    """Q12: the share of a change that each running mean takes in one frame. All zero begins smoothing anew."""

    quick: int = 0
    slow: int = 0
    noise: int = 0
    resting: int = 0


def point_groups(model: ModelData) -> np.ndarray:
    """(n,) int32: each point's group."""
    scheme, groups = model.scheme, np.zeros(model.scheme.points, np.int32)
    groups[list(scheme.left_eye)], groups[list(scheme.right_eye)], groups[list(scheme.mouth)] = 1, 2, 3
    for part in scheme.points_by_part().values():
        if set(part) & set(scheme.mouth) and len(part) < scheme.points / 2:
            groups[part] = 3
    return groups
