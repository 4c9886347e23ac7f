"""A *record*: the int32 vector that one frame leaves of one tracked face. The next frame's is made from it.

It holds the fit's state, a summary that Python reads in one go, and the smoother's memory.
"""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYE_CLOSED, EYES

# The summary: where the face lies, its bounds, its two scores, and then the outputs of the cascade for eyes.
PLACE, BOUNDS, FACE_SCORE, FIT_SCORE, EYE_OUTPUTS = 0, 4, 8, 9, 10
# The smoother's rows, each a (2n,) shape: its result, a quick and a slow running mean, and the last step.
SMOOTHED, QUICK, SLOW, STEP = range(4)
SMOOTHER_ROWS = 4
# Points are smoothed in groups: the head, which moves them all, each eye, and the mouth.
GROUPS = 4
HEAD, LEFT_EYE, RIGHT_EYE, MOUTH = range(GROUPS)
# After the rows: each group's noise and gain; then how closed each eye was, and by how much that usually changes.
NOISE, GAIN, LID, LID_NOISE = 0, GROUPS, 2 * GROUPS, 2 * GROUPS + 2
GROUP_MEMORY = LID_NOISE + 2


class Record:
    """The slices of a model's records."""

    def __init__(self, model: ModelData) -> None:
        width, eye_outputs = model.layout.shape.stop, sum(output.cascade == EYES for output in model.outputs)
        self.state = slice(model.layout.size)
        self.summary = slice(self.state.stop, self.state.stop + EYE_OUTPUTS + eye_outputs)
        self.rows = slice(self.summary.stop, self.summary.stop + SMOOTHER_ROWS * width)
        self.smoothed = slice(self.rows.start, self.rows.start + width)
        self.groups = slice(self.rows.stop, self.rows.stop + GROUP_MEMORY)
        self.size = self.groups.stop


class Pace(NamedTuple):
    """Q12: the share of a change that each running mean takes in one frame. All zero begins smoothing anew."""

    quick: int = 0
    slow: int = 0
    noise: int = 0
    resting: int = 0


def point_groups(model: ModelData) -> np.ndarray:
    """(n,) int32: each point's group."""
    scheme, groups = model.scheme, np.full(model.scheme.points, HEAD, np.int32)
    groups[list(scheme.left_eye)], groups[list(scheme.right_eye)] = LEFT_EYE, RIGHT_EYE
    groups[list(scheme.mouth)] = MOUTH
    for part in scheme.points_by_part().values():
        if set(part) & set(scheme.mouth) and len(part) < scheme.points / 2:
            groups[part] = MOUTH
    return groups


def group_table(model: ModelData) -> np.ndarray:
    """(GROUPS, 4) int64: each group's number of points, at least 1; and how an eye's closedness is read.

    That is its place in the summary, its offset and its scale. The scale is 0 for a group without such an output.
    """
    table, outputs = np.zeros((GROUPS, 4), np.int64), [own for own in model.outputs if own.cascade == EYES]
    table[:, 0] = np.maximum(np.bincount(point_groups(model), minlength=GROUPS), 1)
    for place, output in enumerate(outputs, EYE_OUTPUTS):
        if output.name in EYE_CLOSED:
            table[LEFT_EYE + EYE_CLOSED.index(output.name), 1:] = place, output.offset, output.scale
    return table
