"""Where a fit begins, and how several fits become one."""

import math

import numpy as np

from edgeruntime.inference.geometry import Frame
from edgeruntime.model.scales import PIXEL, UNIT_BITS, round_shift

# Changes to the first start, Q8: shift x and y in face units, then scale times the cosine and sine of a roll.
_VARIATIONS = (
    (0, 0, 256, 0),
    (10, 6, 248, 62),
    (-10, 6, 248, -62),
    (-12, -12, 236, 24),
    (12, -12, 274, -28),
    (0, 16, 230, 0),
    (-24, 0, 224, 124),
    (24, 0, 224, -124),
    (28, 10, 262, 40),
    (-28, 10, 262, -40),
    (0, -26, 240, 0),
    (20, -8, 226, 90),
    (-20, -8, 226, -90),
    (0, 26, 280, 0),
    (16, 18, 240, -20),
    (-16, 18, 240, 20),
    (6, -6, 290, 70),
    (-6, -6, 290, -70),
)
DEFAULT_STARTS = 5
MAX_STARTS = len(_VARIATIONS) // 2  # the other half is kept for restarts
_RESTART_SPREAD_Q8 = 9  # in face units; about a twelfth of the distance between the pupils


def frame_from_box(box: tuple[float, ...], placement: tuple[int, ...]) -> Frame:
    """The upright frame for a detector's box. A box's size is the side of the square of the same area."""
    x0, y0, x1, y1 = round(box[0] * PIXEL), round(box[1] * PIXEL), round(box[2] * PIXEL), round(box[3] * PIXEL)
    size = math.isqrt((x1 - x0) * (y1 - y0))
    across, down, width = placement
    x, y = ((x0 + x1) >> 1) + (size * across >> UNIT_BITS), ((y0 + y1) >> 1) + (size * down >> UNIT_BITS)
    return Frame(x, y, size * width >> UNIT_BITS, 0)


def vary(frame: Frame, index: int) -> Frame:
    """Start number `index`: `frame` itself, or a shifted, scaled and rolled copy."""
    across, down, along, turn = _VARIATIONS[index]
    x, y, cos, sin = frame
    return Frame(
        x + round_shift(cos * across - sin * down, 8),
        y + round_shift(sin * across + cos * down, 8),
        round_shift(cos * along - sin * turn, 8),
        round_shift(sin * along + cos * turn, 8),
    )


def distances_from_consensus(shapes: np.ndarray) -> np.ndarray:
    """(S,) the mean absolute difference, Q16 pixels, of each of (S, 2n) shapes from their coordinate-wise median."""
    return np.abs(shapes - np.sort(shapes, axis=0)[len(shapes) // 2]).sum(axis=1, dtype=np.int64) // shapes.shape[1]


def disagree(shapes: np.ndarray, frame: Frame) -> bool:
    """Whether (S, 2n) part-way shapes lie so far apart that new starts should be tried."""
    width = math.isqrt(frame.cos**2 + frame.sin**2)
    return int(distances_from_consensus(shapes).sum()) << 8 > _RESTART_SPREAD_Q8 * width * len(shapes) // 2


def consensus(states: np.ndarray) -> np.ndarray:
    """Of (S, size) states, the mean of each value without its extremes: the median for three, nearly so for more."""
    trim = (len(states) + 1) // 4
    middle = np.sort(states, axis=0)[trim : len(states) - trim]
    return (middle.sum(axis=0, dtype=np.int64) // len(middle)).astype(np.int32)
