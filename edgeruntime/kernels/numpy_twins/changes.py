"""Comparing an atlas with an earlier one."""

import numpy as np

from edgeruntime.kernels.shared.atlas import CELL, LEAST_CELLS, NOTICEABLE, thumbnail_of

Array = np.ndarray


def changed_windows(scratch: Array, atlas: Array, homes: Array, thumbnail: Array, changed: Array) -> int:
    now, width = thumbnail_of(atlas), atlas.shape[1] // CELL
    marks = np.zeros((len(atlas) // CELL + 1, 2, 2 * width), bool)
    np.greater(np.abs(now - thumbnail), NOTICEABLE, marks.reshape(-1, 2 * width)[: len(now)])
    thumbnail[:] = now
    pairs = marks.view(np.uint16)  # two marks side by side
    cells = np.logical_or(pairs[:, 0], pairs[:, 1]).view(np.uint8).ravel()
    across = cells[:-2] + cells[1:-1] + cells[2:]
    around = across[: -2 * width] + across[width:-width] + across[2 * width :] >= LEAST_CELLS
    (chosen,) = around.take(homes).nonzero()
    changed[: len(chosen)] = chosen
    return len(chosen)
