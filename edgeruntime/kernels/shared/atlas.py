"""The *atlas*: strips of the frame at several scales, stacked with one row stride, which the detector scans."""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.scales import WINDOW

SIDES = (24, 29, 34, 40)  # window sides within an octave, about 2**(1/4) apart

# Two atlases are compared by a *glance* at each, and in square cells; a window is three to five cells wide.
GLANCE_STEP = 4
CELL = 2 * GLANCE_STEP
NOTICEABLE = 6  # on the detector's tone curve: about a tenth brighter or darker
LEAST_CELLS = 8  # of the nine round a window's middle; a face that arrives changes them all, and a moving edge does not


class Strip(NamedTuple):
    """Rows of one octave, with a few more columns on each side. Outside the frame, its edges repeat."""

    octave: int  # the frame is reduced 2**octave times
    top: int
    left: int
    rows: int
    columns: int
    atlas_row: int


def glance_at(atlas: np.ndarray) -> np.ndarray:
    """int16: 2 x 2 pixels of each cell of a (rows, stride) atlas."""
    return atlas[1::GLANCE_STEP, 1::GLANCE_STEP].astype(np.int16)


def grid_offsets(stride: int) -> np.ndarray:
    """(len(SIDES), WINDOW**2) int32: from a window's origin to the pixel at the centre of each cell."""
    cells = (2 * np.arange(WINDOW) + 1) * np.array(SIDES)[:, None] // (2 * WINDOW)
    return (cells[:, :, None] * stride + cells[:, None, :]).reshape(len(SIDES), -1).astype(np.int32)
