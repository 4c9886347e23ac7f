"""Comparing an atlas with an earlier one, in numba, equal to `changes_numpy`."""

import numpy as np
from numba import int16, intp, uint8, uintp

from edgeruntime.kernels.atlas import CELL, GLANCE_STEP, LEAST_CELLS, NOTICEABLE
from edgeruntime.kernels.jit import kernel

Array = np.ndarray


def changed_windows(atlas: Array, glance: Array, homes: Array) -> Array:
    chosen = np.empty(len(homes), np.intp)
    return chosen[: _choose(atlas, glance, homes, chosen)]


@kernel(intp(uint8[:, ::1], int16[:, ::1], intp[::1], intp[::1]))
def _choose(atlas: Array, glance: Array, homes: Array, chosen: Array) -> int:
    width = atlas.shape[1] // CELL
    cells = np.zeros((len(atlas) // CELL + 1) * width, np.uint8)
    for row in range(len(glance)):
        pixels, before, own = atlas[GLANCE_STEP * row + 1], glance[row], cells[row // 2 * width :]
        for column in range(len(before)):
            now = int16(pixels[GLANCE_STEP * column + 1])
            own[column >> 1] |= abs(now - before[column]) > NOTICEABLE
            before[column] = now
    for step in (1, width):  # each cell becomes the sum of three across, and then of three of those down
        for cell in range(len(cells) - 2 * step):
            cells[cell] += cells[uintp(cell + step)] + cells[uintp(cell + 2 * step)]
    count = 0
    for window in range(len(homes)):
        chosen[uintp(count)] = window
        count += cells[uintp(homes[window])] >= LEAST_CELLS
    return count
