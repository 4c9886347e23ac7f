"""The read-out's kernel in numpy: the reference for its numba twin."""

import math

import numpy as np

from edgeruntime.kernels.tables import OCCLUSION_SHIFT, SIGMA_STEP_BITS, Tables
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS
from edgeruntime.model.state import LEAF_VARIANCE, LOG_SIGMA, OCCLUSION, ROWS, row_at, scalar_at


def read_sigma(state: np.ndarray, tables: Tables) -> np.ndarray:
    aligner, offsets, sigmas, _, sigma_gain, variance_gain = tables
    points = len(offsets)
    cos, sin = (float(value >> ALIGNER_BITS) for value in aligner.dot(state[: 2 * points]).tolist())
    size = max(math.sqrt(cos * cos + sin * sin) / PIXEL, 1.0)
    logs = state[row_at(LOG_SIGMA, points) : row_at(LOG_SIGMA + 1, points)].astype(np.int64) * sigma_gain + offsets
    logs += variance_gain * state.item(scalar_at(LEAF_VARIANCE, points))
    return _look_up(sigmas, logs >> 2 * UNIT_BITS - SIGMA_STEP_BITS) * size


def read_out(state: np.ndarray, height: int, width: int, tables: Tables) -> np.ndarray:
    points = len(tables.sigma_offsets)
    values = state[: row_at(len(ROWS), points)].astype(np.int64).reshape(-1, points)
    rows = np.empty(values.shape)
    np.multiply(values[:2], 1 / PIXEL, out=rows[:2])
    rows[2] = read_sigma(state, tables)
    rows[3] = _look_up(tables.occlusions, values[OCCLUSION] + UNIT // 2 >> OCCLUSION_SHIFT)
    columns, lines = (values[:2] + PIXEL // 2).view(np.uint64)  # negative ones become huge
    rows[3, (columns >= width * PIXEL) | (lines >= height * PIXEL)] = 1.0
    return rows


def _look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return table.take(indices.astype(np.int32), mode="clip")
