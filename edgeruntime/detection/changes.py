"""Which windows of a slice have changed since it was last searched. Only there can a new face have appeared."""

import numpy as np

from edgeruntime.detection.windows import Plan
from edgeruntime.kernels.atlas import SIDES

_CELL = 8  # pixels of the atlas; a window is three to five cells wide
_SPREAD = 4  # a cell is compared at every fourth pixel each way
_LEAST_CELLS = 4  # of the nine round a window's middle; a face that arrives changes them all, and a moving edge three
_NOTICEABLE = 14  # on the detector's tone curve: about a quarter brighter or darker


class Changes:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        rows, stride = plan.atlas_shape
        self._before: np.ndarray | None = None
        self._cells = np.zeros((rows // _CELL + 1, stride // _CELL), bool)
        self._marks = np.zeros((2 * len(self._cells), stride // _SPREAD), bool)
        tops, lefts = np.divmod(plan.origins, stride) + np.take(SIDES, plan.sizes) // 2
        # For each window, the first of the 3 x 3 cells round its middle.
        self._homes = ((tops // _CELL - 1) * (stride // _CELL) + lefts // _CELL - 1).astype(np.intp)

    def narrow(self, atlas: np.ndarray, everywhere: bool) -> Plan | None:
        """The plan with only its changed windows, or None if there are none."""
        plan = self._plan
        now = atlas.reshape(plan.atlas_shape)[1::_SPREAD, 1::_SPREAD].astype(np.int16)
        before, self._before = self._before, now
        if everywhere or before is None:
            return plan
        before -= now
        np.greater(np.abs(before), _NOTICEABLE, out=self._marks[: len(now)])
        pairs = self._marks.view(np.uint16)  # two marks side by side
        np.not_equal(pairs[::2] | pairs[1::2], 0, out=self._cells)
        cells, width = self._cells.view(np.uint8).ravel(), self._cells.shape[1]
        if np.count_nonzero(cells) < _LEAST_CELLS:
            return None
        across = cells[:-2] + cells[1:-1] + cells[2:]
        around = across[: -2 * width] + across[width:-width] + across[2 * width :] >= _LEAST_CELLS
        chosen = around.take(self._homes, mode="clip").nonzero()[0]
        return (
            Plan(plan.strips, plan.atlas_shape, plan.origins.take(chosen), plan.sizes.take(chosen))
            if len(chosen)
            else None
        )
