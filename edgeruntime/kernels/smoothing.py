"""Smoothing a face's points: heavily while they only tremble, and hardly at all once they move.

Noise cancels in the gap between a quick and a slow running mean, the *trend*, while motion adds up there. Each group
of points weighs its trend against its own noise, which it measures from how its steps change. The scalar rules here
serve both backends; numba compiles them as they are.
"""

import functools
import math

from edgeruntime.kernels.record import Pace
from edgeruntime.model.scales import UNIT, UNIT_BITS

QUICK_SECONDS, SLOW_SECONDS, NOISE_SECONDS, RESTING_SECONDS = 0.06, 0.3, 0.7, 3.0
_TICK = 1 / 2048  # seconds; steps rounded to it share their pace
ENERGY_BITS = 8  # taken off Q16 pixels before they are squared
LARGEST_CHANGE = 1 << 17  # after that
# Noise is a point's squared tremble in face units, Q30.
_NOISE_BITS = 30
FIRST_NOISE, _LEAST_NOISE, _MOST_NOISE = (round(units**2 * (1 << _NOISE_BITS)) for units in (0.005, 0.002, 0.03))
_HEAD_GATE, _PART_GATE = 34, 48  # Q4: the trend's energy, over the noise, at which smoothing begins to let go
_SLOW_GAIN, _BRISK = 130, 12  # Q8: the share of a change taken just beyond the gate; and the gates to half of the rest


def pace_for(seconds: float) -> Pace:
    """For this long since the last frame."""
    return _pace_for(seconds // _TICK * _TICK)


@functools.lru_cache(maxsize=256)
def _pace_for(seconds: float) -> Pace:
    if not seconds > 0:
        return Pace()
    constants = QUICK_SECONDS, SLOW_SECONDS, NOISE_SECONDS, RESTING_SECONDS
    return Pace(*[max(round(-UNIT * math.expm1(-seconds / constant)), 1) for constant in constants])


def per_point(energy: int, count: int, cos: int, sin: int) -> int:
    """From a group's summed squares to a point's mean in face units, Q30. `cos` and `sin` are the face's, Q4."""
    mean = min(energy // max(count, 1), 1 << 38)
    return min((mean << _NOISE_BITS - 2 * (UNIT_BITS - ENERGY_BITS)) // (cos * cos + sin * sin + 1), 1 << _NOISE_BITS)


def next_noise(noise: int, jerk: int, share: int) -> int:
    """`jerk` is the energy of the change of step, which for noise alone is six times its own. Motion is capped."""
    noise += (min(jerk // 6, 3 * noise) - noise) * share >> UNIT_BITS
    return min(max(noise, _LEAST_NOISE), _MOST_NOISE)


def opening(trend: int, noise: int, is_head: bool) -> int:
    """Q12: 0 for a trend well within its gate, about half for one beyond it, and 1 for one far beyond."""
    ratio = min((trend << 12) // (noise * (_HEAD_GATE if is_head else _PART_GATE)), 1 << 15)  # Q8
    steep = ratio * ratio * ratio
    return (steep << UNIT_BITS) // (steep + (1 << 24)) * (ratio + _BRISK * _SLOW_GAIN) // (ratio + _BRISK * 256)


def next_gain(gain: int, opened: int, resting: int) -> int:
    """Q12. After motion it falls as 1, 1/2, 1/3 do, so the result is the mean of the frames since."""
    return max((gain << UNIT_BITS) // (UNIT + gain), opened, resting)
