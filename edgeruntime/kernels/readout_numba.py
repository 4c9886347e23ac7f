"""The read-out's kernel in numba, equal to `readout_numpy` to the bit."""

import math

import numpy as np
from numba import float64, int32, int64, uintp, void

from edgeruntime.kernels.jit import entry_point, inner, kernel
from edgeruntime.kernels.tables import OCCLUSION_SHIFT, SIGMA_STEP_BITS, Tables
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS
from edgeruntime.model.state import LEAF_VARIANCE, LOG_SIGMA, OCCLUSION, ROWS, row_at, scalar_at

Array = np.ndarray
_row_at, _scalar_at = inner(row_at), inner(scalar_at)


@inner
def _look_up(table: Array, index: int) -> float:
    return table[uintp(min(max(int32(index), 0), len(table) - 1))]


@inner
def hidden_chance(chances: Array, value: int, x: int, y: int, height: int, width: int) -> float:
    """From a point's Q12 occlusion and its Q16 place. One outside the frame is hidden."""
    inside = 0 <= x + PIXEL // 2 < width * PIXEL and 0 <= y + PIXEL // 2 < height * PIXEL
    return _look_up(chances, value + UNIT // 2 >> OCCLUSION_SHIFT) if inside else 1.0


TABLES = int64[:, ::1], int64[::1], float64[::1], float64[::1], int64, int64


@kernel(void(int32[::1], int64, int64, *TABLES, float64[:, ::1]), _nrt=False)
def fill_rows(
    state: Array,
    height: int,
    width: int,
    aligner: Array,
    sigma_offsets: Array,
    sigmas: Array,
    occlusions: Array,
    sigma_gain: int,
    variance_gain: int,
    rows: Array,
) -> None:
    points = rows.shape[1]
    cos = sin = 0
    for index in range(aligner.shape[1]):
        cos += aligner[0, index] * state[index]
        sin += aligner[1, index] * state[index]
    size = max(math.sqrt(float(cos >> ALIGNER_BITS) ** 2 + float(sin >> ALIGNER_BITS) ** 2) / PIXEL, 1.0)
    variance = variance_gain * state[_scalar_at(LEAF_VARIANCE, points)]
    for point in range(points):
        x, y = state[point], state[points + point]
        log = state[_row_at(LOG_SIGMA, points) + point] * sigma_gain + sigma_offsets[point] + variance
        rows[0, point], rows[1, point] = x / PIXEL, y / PIXEL
        rows[2, point] = _look_up(sigmas, log >> 2 * UNIT_BITS - SIGMA_STEP_BITS) * size
        rows[3, point] = hidden_chance(occlusions, state[_row_at(OCCLUSION, points) + point], x, y, height, width)


_call = entry_point(fill_rows)


def read_out(state: Array, height: int, width: int, tables: Tables) -> Array:
    rows = np.empty((len(ROWS), len(tables.sigma_offsets)))
    _call(state, height, width, *tables, rows)
    return rows


def read_sigma(state: Array, tables: Tables) -> Array:
    return read_out(state, 0, 0, tables)[2]
