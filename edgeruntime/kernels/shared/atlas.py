"""The *atlas*: strips of the frame at several scales, stacked with one row stride, which the detector scans."""

from typing import Annotated, NamedTuple

import numpy as np

from edgeruntime.model.arrays import Detector
from edgeruntime.model.scales import WINDOW

SIDES = (24, 29, 34, 40)  # window sides within an octave, about 2**(1/4) apart

SCAN_CHUNK = 1024  # windows that a compiled scan advances together; their pixels stay in the first-level cache
SCAN_SCRATCH = (5, SCAN_CHUNK + 3)

# Two atlases are compared by a thumbnail of each, in square cells; a window is three to five cells wide.
THUMBNAIL_STEP = 4
CELL = 2 * THUMBNAIL_STEP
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


def thumbnail_of(atlas: np.ndarray) -> np.ndarray:
    """int16: 2 x 2 pixels of each cell of a (rows, stride) atlas."""
    return atlas[1::THUMBNAIL_STEP, 1::THUMBNAIL_STEP].astype(np.int16)


def grid_offsets(stride: int) -> np.ndarray:
    """(len(SIDES), WINDOW**2) int32: from a window's origin to the pixel at the centre of each cell."""
    cells = (2 * np.arange(WINDOW) + 1) * np.array(SIDES)[:, None] // (2 * WINDOW)
    return (cells[:, :, None] * stride + cells[:, None, :]).reshape(len(SIDES), -1).astype(np.int32)


class DetectorHeap(NamedTuple):
    """The trees of every window size in one heap: R roots are nodes R to 2R - 1, and node i leads to 2i or 2i + 1."""

    tests: Annotated[np.ndarray, np.int32, 1]  # three for each node: two offsets from the origin, and a threshold
    scores: Annotated[np.ndarray, np.int16, 1]  # (R * 2**d,) Q8, by a leaf's node less their number


def detector_heap(detector: Detector, stride: int) -> DetectorHeap:
    """For an atlas with this row stride."""
    offsets = grid_offsets(stride).take(detector.pairs, axis=1)
    thresholds = np.broadcast_to(detector.thresholds[..., None], (*offsets.shape[:3], 1))
    tests, depth = np.concatenate([offsets, thresholds], axis=3), detector.scores.shape[1].bit_length() - 1
    levels = [tests[:, :, (1 << level) - 1 : (2 << level) - 1].ravel() for level in range(depth)]
    scores = np.tile(detector.scores.ravel(), len(SIDES))
    return DetectorHeap(np.concatenate([0 * levels[0], *levels]), scores)
