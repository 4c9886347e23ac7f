"""The read-out's kernel in numpy: the reference for its numba twin."""

import math

import numpy as np

from edgeruntime.inference.readout import OCCLUSION_SHIFT, SIGMA_STEP_BITS
from edgeruntime.model.arrays import DOUBT
from edgeruntime.model.scales import ALIGNER_BITS, PIXEL, UNIT, UNIT_BITS


def read_out(
    state: np.ndarray,
    height: int,
    width: int,
    aligner: np.ndarray,
    sigma_offsets: np.ndarray,
    sigmas: np.ndarray,
    occlusions: np.ndarray,
    sigma_gain: int,
    doubt_gain: int,
    rows: np.ndarray,
) -> None:
    """Fill (4, n) `rows` with x, y, sigma and occlusion. The middle arguments are `readout.Tables`."""
    points = rows.shape[1]
    values = state[: 4 * points].astype(np.int64).reshape(4, points)
    np.multiply(values[:2], 1 / PIXEL, out=rows[:2])

    cos, sin = (float(value >> ALIGNER_BITS) for value in aligner.dot(values[:2].ravel()).tolist())
    size = max(math.sqrt(cos * cos + sin * sin) / PIXEL, 1.0)
    logs = values[3] * sigma_gain + sigma_offsets + doubt_gain * int(state[DOUBT])
    np.multiply(_look_up(sigmas, logs >> 2 * UNIT_BITS - SIGMA_STEP_BITS), size, out=rows[2])

    rows[3] = _look_up(occlusions, values[2] + UNIT // 2 >> OCCLUSION_SHIFT)
    columns, lines = (values[:2] + PIXEL // 2).view(np.uint64)  # negative ones become huge
    rows[3, (columns >= width * PIXEL) | (lines >= height * PIXEL)] = 1.0


def _look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return table.take(indices.astype(np.int32), mode="clip")
