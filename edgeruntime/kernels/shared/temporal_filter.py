"""The temporal filter: it averages a face's points heavily while they only tremble, and hardly at all once they move.

Noise cancels in the gap between a quick and a slow running mean, the *trend*, while motion adds up there. Each group
of points weighs its trend against its own noise, which it measures from how its steps change. A lid can fall and rise
too quickly to leave a trend, so an eye is also released when its learned closedness jumps.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.kernels.shared.track_state import (
    GAIN,
    GROUPS,
    HEAD,
    LEFT_EYE,
    LID,
    LID_NOISE,
    LIDS,
    MOUTH,
    NOISE,
    PLACE,
    RIGHT_EYE,
)
from edgeruntime.model.scales import UNIT, UNIT_BITS
from edgeruntime.model.scheme import Scheme

QUICK_SECONDS, SLOW_SECONDS, NOISE_SECONDS, RESTING_SECONDS = 0.06, 0.2, 0.7, 3.0
_TICK = 1 / 2048  # seconds; steps rounded to it share their rates
ENERGY_BITS = 8  # taken off Q16 pixels before they are squared
LARGEST_CHANGE = 1 << 17  # after that
# Noise is a point's squared tremble in face units, Q30.
_NOISE_BITS = 30
_FIRST_NOISE, _LEAST_NOISE, _MOST_NOISE = (round(units**2 * (1 << _NOISE_BITS)) for units in (0.005, 0.002, 0.03))
_TO_NOISE_BITS = _NOISE_BITS - 2 * (UNIT_BITS - ENERGY_BITS)  # from an energy over a face's squared size, Q8
_MOST_ENERGY = 1 << 62 - _TO_NOISE_BITS
_HEAD_GATE, _PART_GATE = 64, 48  # Q4: the trend's energy, over the noise, at which the gain begins to rise
_SLOW_GAIN, _BRISK = 130, 4  # Q8: the share of a change taken just beyond the gate; and the gates to half of the rest
# Closedness jumps when it changes by so many of its usual changes, and by at least this much, Q12.
_LID_GATE, _LEAST_LID_JUMP, _FIRST_LID_NOISE = 4, 3 * UNIT // 10, UNIT // 10
FIRST_MEMORY = (_FIRST_NOISE,) * GROUPS + (UNIT,) * GROUPS + (0, 0, _FIRST_LID_NOISE, _FIRST_LID_NOISE)


class Rates(NamedTuple):
    """Q12: the share of a change that each running mean takes in one frame. All zero starts the filter anew."""

    quick: int = 0
    slow: int = 0
    noise: int = 0
    resting: int = 0


def rates_for(seconds: float) -> Rates:
    """For this long since the last frame."""
    return _rates_for(seconds // _TICK * _TICK)


@functools.lru_cache(maxsize=256)
def _rates_for(seconds: float) -> Rates:
    if not seconds > 0:
        return Rates()
    constants = QUICK_SECONDS, SLOW_SECONDS, NOISE_SECONDS, RESTING_SECONDS
    return Rates(*[max(round(-UNIT * math.expm1(-seconds / constant)), 1) for constant in constants])


def point_groups(scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """(2n,) each coordinate's group; and each group's number of points, at least 1."""
    groups = np.full(scheme.points, HEAD, np.intp)
    groups[list(scheme.left_eye)], groups[list(scheme.right_eye)] = LEFT_EYE, RIGHT_EYE
    groups[list(scheme.mouth)] = MOUTH
    for part in scheme.points_by_part().values():
        if set(part) & set(scheme.mouth) and len(part) < scheme.points / 2:
            groups[part] = MOUTH
    return np.tile(groups, 2), np.maximum(np.bincount(groups, minlength=GROUPS), 1)


def update_groups(memory: Any, trends: Any, jerks: Any, summary: Any, sizes: Any, share: int, resting: int) -> None:
    """Bring one face's group `memory` up to this frame. It takes lists, and numba compiles it as it is for arrays.

    `trends` and `jerks` are each group's summed squares of its trend and of its change of step, and `sizes` its
    number of points. `share` and `resting` are the rate of the noise and the least gain, Q12.
    """
    cos, sin = summary[PLACE + 2] >> UNIT_BITS, summary[PLACE + 3] >> UNIT_BITS
    squared_size, head_opened = cos * cos + sin * sin + 1, 0
    for group in range(GROUPS):
        noise, gain, scale = memory[NOISE + group], memory[GAIN + group], sizes[group] * squared_size
        trend = min((min(trends[group], _MOST_ENERGY) << _TO_NOISE_BITS) // scale, 1 << _NOISE_BITS)
        jerk = (min(jerks[group], _MOST_ENERGY) << _TO_NOISE_BITS) // scale

        # `opened` is Q12: 0 for a trend well within its gate, about half for one beyond it, and 1 for one far beyond.
        ratio = min((trend << 12) // (noise * (_HEAD_GATE if group == HEAD else _PART_GATE)), 1 << 15)  # Q8
        steep = ratio * ratio * ratio
        opened = (steep << UNIT_BITS) // (steep + (1 << 24)) * (ratio + _BRISK * _SLOW_GAIN) // (ratio + _BRISK * 256)
        if group == HEAD:
            head_opened = opened
        if LEFT_EYE <= group <= RIGHT_EYE:
            eye = group - LEFT_EYE
            closed = min(max(summary[LIDS + eye], 0), UNIT)
            change, usual = abs(closed - memory[LID + eye]), memory[LID_NOISE + eye]
            memory[LID + eye] = closed
            if change > _LEAST_LID_JUMP and change > _LID_GATE * usual:
                opened = UNIT
            else:  # a jump is no noise, or fluttering would raise its own gate
                memory[LID_NOISE + eye] = usual + ((change - usual) * share >> UNIT_BITS)

        # After motion the gain falls as 1, 1/2, 1/3 do, so the result is the mean of the frames since.
        memory[GAIN + group] = max((gain << UNIT_BITS) // (UNIT + gain), opened, head_opened, resting)
        # For noise alone, the jerk is six times its energy. Motion is capped.
        noise += (min(jerk // 6, 3 * noise) - noise) * share >> UNIT_BITS
        memory[NOISE + group] = min(max(noise, _LEAST_NOISE), _MOST_NOISE)
