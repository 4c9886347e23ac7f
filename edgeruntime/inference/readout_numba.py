"""The read-out's kernel in numba, equal to `readout_numpy` to the bit."""

import math

import numpy as np
from numba import float64, int32, int64, uintp, void

from edgeruntime.inference.jit import entry_point, inner, kernel
from edgeruntime.inference.readout import OCCLUSION_SHIFT, SIGMA_STEP_BITS
from edgeruntime.model.arrays import DOUBT
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS

Array = np.ndarray


@inner
def _look_up(table: Array, index: int) -> float:
    return table[uintp(min(max(int32(index), 0), len(table) - 1))]


@kernel(
    void(int32[::1], int64, int64, int64[:, ::1], int64[::1], *[float64[::1]] * 2, int64, int64, float64[:, ::1]),
    _nrt=False,
)
def _read_out(
    state: Array,
    height: int,
    width: int,
    aligner: Array,
    sigma_offsets: Array,
    sigmas: Array,
    occlusions: Array,
    sigma_gain: int,
    doubt_gain: int,
    rows: Array,
) -> None:
    points = rows.shape[1]
    cos = sin = 0
    for index in range(2 * points):
        cos += aligner[0, index] * state[index]
        sin += aligner[1, index] * state[index]
    size = max(math.sqrt(float(cos >> ALIGNER_BITS) ** 2 + float(sin >> ALIGNER_BITS) ** 2) / PIXEL, 1.0)
    doubt = doubt_gain * state[DOUBT]
    for point in range(points):
        x, y = state[point], state[points + point]
        log = state[3 * points + point] * sigma_gain + sigma_offsets[point] + doubt
        inside = 0 <= x + PIXEL // 2 < width * PIXEL and 0 <= y + PIXEL // 2 < height * PIXEL
        hidden = _look_up(occlusions, state[2 * points + point] + UNIT // 2 >> OCCLUSION_SHIFT)
        rows[0, point], rows[1, point] = x / PIXEL, y / PIXEL
        rows[2, point] = _look_up(sigmas, log >> 2 * UNIT_BITS - SIGMA_STEP_BITS) * size
        rows[3, point] = hidden if inside else 1.0


read_out = entry_point(_read_out)
