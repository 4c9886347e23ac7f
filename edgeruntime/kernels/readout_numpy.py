"""The read-out's kernel in numpy: the reference for its numba twin."""

import math

import numpy as np

from edgeruntime.kernels.tables import OCCLUSION_SHIFT, SIGMA_STEP_BITS, Tables
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS
from edgeruntime.model.state import LEAF_VARIANCE, LOG_SIGMA, OCCLUSION, ROWS, row_at, scalar_at


def read_out(state: np.ndarray, height: int, width: int, tables: Tables) -> np.ndarray:
    aligner, sigma_offsets, sigmas, occlusions, sigma_gain, variance_gain = tables
    points = len(sigma_offsets)
    values = state[: row_at(len(ROWS), points)].astype(np.int64).reshape(-1, points)
    rows = np.empty(values.shape)
    np.multiply(values[:2], 1 / PIXEL, out=rows[:2])

    cos, sin = (float(value >> ALIGNER_BITS) for value in aligner.dot(values[:2].ravel()).tolist())
    size = max(math.sqrt(cos * cos + sin * sin) / PIXEL, 1.0)
    logs = values[LOG_SIGMA] * sigma_gain + sigma_offsets + variance_gain * state.item(scalar_at(LEAF_VARIANCE, points))
    np.multiply(_look_up(sigmas, logs >> 2 * UNIT_BITS - SIGMA_STEP_BITS), size, out=rows[2])

    rows[3] = _look_up(occlusions, values[OCCLUSION] + UNIT // 2 >> OCCLUSION_SHIFT)
    columns, lines = (values[:2] + PIXEL // 2).view(np.uint64)  # negative ones become huge
    rows[3, (columns >= width * PIXEL) | (lines >= height * PIXEL)] = 1.0
    return rows


def _look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return table.take(indices.astype(np.int32), mode="clip")
