"""Where a fit begins."""

import math

from edgeruntime.model.geometry import Box, Similarity
from edgeruntime.model.scales import PIXEL, UNIT_BITS, round_shift

# Changes to a start, Q8: shift x and y in face units, then scale times the cosine and sine of a roll.
Variation = tuple[int, int, int, int]
NUDGES: tuple[Variation, ...] = (  # round a fit that looks right, to average its noise away
    *((0, 0, 256, 0), (5, 3, 252, 20), (-6, -4, 246, -10), (-3, 4, 264, -20)),
    *((6, -5, 262, 10), (0, 7, 244, 0), (-7, 0, 256, 24), (7, 0, 256, -24)),
)
LEAPS: tuple[Variation, ...] = (  # round the box, while no fit looks right
    *((36, -8, 240, 40), (-36, -8, 240, -40), (0, 34, 256, 0), (0, -30, 230, 0)),
    *((20, 10, 220, -120), (-20, 10, 220, 120), (0, 0, 200, 0)),
)
RETRIES: tuple[Variation, ...] = (  # for a candidate without a sure upright fit: moved, or rolled by 35 degrees
    *((0, 35, 300, 0), (0, 0, 210, 147), (0, 0, 210, -147), (40, 0, 240, 0), (-40, 0, 240, 0)),
    *((0, 0, 310, 0), (0, 0, 200, 0), (0, 40, 256, 0)),
)
# Where there is time, for a face of which the window holds only part: a steeply rolled one, or its mouth and a cheek.
STEEP_ROLLS: tuple[Variation, ...] = ((0, -20, 175, 270), (0, -20, 175, -270))
WIDENINGS: tuple[Variation, ...] = ((40, -40, 350, 0), (-40, -40, 350, 0))
SHRINKS: tuple[Variation, ...] = ((0, 0, 205, 0), (0, 0, 170, 0), (0, -30, 190, 0))  # for a tiny candidate
MAX_STARTS = 1 + len(NUDGES)


def start_in_box(box: tuple[float, ...], placement: tuple[int, ...]) -> Similarity:
    """The upright start for a detector's box. A box's size is the side of the square of the same area."""
    x0, y0, x1, y1 = round(box[0] * PIXEL), round(box[1] * PIXEL), round(box[2] * PIXEL), round(box[3] * PIXEL)
    size = math.isqrt((x1 - x0) * (y1 - y0))
    across, down, width = placement
    x, y = ((x0 + x1) >> 1) + (size * across >> UNIT_BITS), ((y0 + y1) >> 1) + (size * down >> UNIT_BITS)
    return Similarity(x, y, size * width >> UNIT_BITS, 0)


def square_for(start: Similarity, placement: tuple[int, ...]) -> Box:
    """The inverse of `start_in_box`, but for the roll."""
    across, down, width = placement
    size = (math.isqrt(start.cos**2 + start.sin**2) << UNIT_BITS) // width
    x0, y0 = start.x - (size * across >> UNIT_BITS) - size // 2, start.y - (size * down >> UNIT_BITS) - size // 2
    return x0 / PIXEL, y0 / PIXEL, (x0 + size) / PIXEL, (y0 + size) / PIXEL


def vary(start: Similarity, variation: Variation) -> Similarity:
    across, down, along, turn = variation
    x, y, cos, sin = start
    return Similarity(
        x + round_shift(cos * across - sin * down, 8),
        y + round_shift(sin * across + cos * down, 8),
        round_shift(cos * along - sin * turn, 8),
        round_shift(sin * along + cos * turn, 8),
    )
