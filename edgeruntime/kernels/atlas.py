"""The *atlas*: strips of the frame at several scales, stacked with one row stride, which the detector scans."""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.scales import WINDOW

SIDES = (24, 29, 34, 40)  # window sides within an octave, about 2**(1/4) apart


class Strip(NamedTuple):
    """Rows of one octave, with a few more columns on each side. Outside the frame, its edges repeat."""

    octave: int  # the frame is reduced 2**octave times
    top: int
    left: int
    rows: int
    columns: int
    atlas_row: int


def grid_offsets(stride: int) -> np.ndarray:
    """(len(SIDES), WINDOW**2) int32: from a window's origin to the pixel at the centre of each cell."""
    cells = (2 * np.arange(WINDOW) + 1) * np.array(SIDES)[:, None] // (2 * WINDOW)
    return (cells[:, :, None] * stride + cells[:, None, :]).reshape(len(SIDES), -1).astype(np.int32)
