"""What a backend needs to work out a fitted face's fields and write them as text in one call.

The call first fills a vector of float64 *numbers*, and then copies a form's text with some of them put in.
"""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import FOLLOW, VERIFIER, Output
from edgeruntime.model.state import ROWS

# Where each field begins among the numbers. The points' rows are those of `read_out`; the outputs come after them.
BOX, POSE, MOUTH_OPEN, IRISES, GAZE, POINT_ROWS = 0, 4, 10, 11, 15, 17
X, Y, SIGMA, OCCLUSION = range(4)
MOST_DECIMALS = 3  # in a form's text, a byte up to this is a blank for a number with so many decimals
# Rows of weights for the points. The first four give a pose's projection and, last, the pixel between the eyes.
PROJECTION, ALIGN_REAL, ALIGN_IMAGINARY, LIP_GAP, CENTRE, WEIGHT_ROWS = 0, 4, 5, 6, 7, 8


class Gauges(NamedTuple):
    """What is measured on a model's points. The part for a measure that it lacks is zero."""

    weights: np.ndarray  # (WEIGHT_ROWS, n) float64
    eye_corners: np.ndarray  # (8,) or empty: x and y of each eye's two corners, as indices into a state
    mouth_shut: float  # face units
    mouth_range: float  # from there to wide open
    unit_cm: float


class Form(NamedTuple):
    """A text with blanks, and the work that it takes to fill them."""

    text: np.ndarray  # uint8
    picks: np.ndarray  # int32: the number that goes into each blank
    cascades: np.ndarray  # int32: those to run, as indices into `reading_cascades`
    needs_pose: bool


def reading_cascades(model: ModelData) -> list[str]:
    return sorted(model.cascades.keys() - {FOLLOW, VERIFIER})


def read_outputs(model: ModelData) -> list[Output]:
    """The outputs of those cascades, in the order that they have among the numbers."""
    return [output for name in reading_cascades(model) for output in model.outputs if output.cascade == name]


def output_places(model: ModelData) -> dict[str, int]:
    first = POINT_ROWS + len(ROWS) * model.scheme.points
    return {output.name: place for place, output in enumerate(read_outputs(model), first)}
