"""A *report*: what the tracker needs of a record, in its own units. Python runs this, and numba compiles it."""

from math import exp
from typing import Any

import numpy as np

from edgeruntime.kernels.record import BOUNDS, EYE_OUTPUTS, FACE_SCORE, FIT_SCORE, PLACE
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box
from edgeruntime.model.outputs import EYE_CLOSED, EYE_COVERED, EYES, FOLLOW
from edgeruntime.model.scales import PIXEL, UNIT

Eyes = tuple[float, float, float, float]  # how open the left and the right one are, and then how covered
Report = tuple[tuple[int, int, int, int], Box, float, float, Eyes]  # the place, the box, confidence, belief and eyes
# A *line* leads from one integer of a summary to a float: it is that integer's slot, a gain and an offset.
_LINES = _LEFT, _RIGHT, _ON_LEFT, _ON_RIGHT, _FACE, _FIT, _MARGIN = range(7)
_LEAST_LOGIT = -30.0
_PIXELS = 1 / PIXEL


def line_table(model: ModelData) -> np.ndarray:
    """(lines, 3) float64. What the model lacks reads as zero."""
    table, named = np.zeros((len(_LINES), 3)), (*EYE_CLOSED, *EYE_COVERED)
    for slot, own in enumerate((own for own in model.outputs if own.cascade == EYES), EYE_OUTPUTS):
        if own.name in named:
            table[named.index(own.name)] = slot, own.scale / UNIT, own.offset * own.scale / UNIT
    if FOLLOW in model.cascades and (calibration := model.cascades[FOLLOW].calibration):
        table[[_FACE, _FIT]] = np.column_stack([(FACE_SCORE, FIT_SCORE), calibration.confidence / (UNIT**2, UNIT)])
        table[_MARGIN, 2] = calibration.margins.follow / UNIT
    return table


def along(line: Any, summary: Any) -> float:
    slot, gain, offset = line
    return gain * summary[int(slot)] + offset


def logistic(logit: float) -> float:
    return 1.0 / (1.0 + exp(-logit if logit > _LEAST_LOGIT else -_LEAST_LOGIT))


def judge(face_logit: float, fit_logit: float, margin: float) -> tuple[float, float]:
    """The confidence, which is P(a face) times P(its visible points are right); and the *belief*.

    That is the confidence or, if it is less, P(a face) after its logit has been lowered by `margin`.
    """
    confidence, belief = logistic(face_logit) * logistic(fit_logit), logistic(face_logit - margin)
    return confidence, belief if belief < confidence else confidence


def eyes_in(summary: Any, lines: Any) -> Eyes:
    left, right = 1.0 - along(lines[_LEFT], summary), 1.0 - along(lines[_RIGHT], summary)
    return (
        0.0 if left < 0.0 else 1.0 if left > 1.0 else left,
        0.0 if right < 0.0 else 1.0 if right > 1.0 else right,
        along(lines[_ON_LEFT], summary),
        along(lines[_ON_RIGHT], summary),
    )


def report_on(summary: Any, lines: Any) -> Report:
    """Its confidence and belief hold only for a fit of the `follow` cascade. `lines` is the `line_table`."""
    x, y, cos, sin = summary[PLACE:BOUNDS]
    x0, y0, x1, y1 = summary[BOUNDS:FACE_SCORE]
    confidence, belief = judge(along(lines[_FACE], summary), along(lines[_FIT], summary), lines[_MARGIN][2])
    box = x0 * _PIXELS, y0 * _PIXELS, x1 * _PIXELS, y1 * _PIXELS
    return (x, y, cos, sin), box, confidence, belief, eyes_in(summary, lines)
