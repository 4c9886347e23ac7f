"""Comparing an atlas with an earlier one, in numpy: the reference for its numba twin."""

import numpy as np

from edgeruntime.kernels.atlas import CELL, LEAST_CELLS, NOTICEABLE, glance_at


def changed_windows(atlas: np.ndarray, glance: np.ndarray, homes: np.ndarray) -> np.ndarray:
    now, width = glance_at(atlas), atlas.shape[1] // CELL
    marks = np.zeros((len(atlas) // CELL + 1, 2, 2 * width), bool)
    np.greater(np.abs(now - glance), NOTICEABLE, marks.reshape(-1, 2 * width)[: len(now)])
    glance[:] = now
    pairs = marks.view(np.uint16)  # two marks side by side
    cells = np.logical_or(pairs[:, 0], pairs[:, 1]).view(np.uint8).ravel()
    across = cells[:-2] + cells[1:-1] + cells[2:]
    around = across[: -2 * width] + across[width:-width] + across[2 * width :] >= LEAST_CELLS
    return around.take(homes).nonzero()[0]
