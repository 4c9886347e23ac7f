"""How open each eye is, from the outputs of a model's cascade for eyes."""

import math
from collections.abc import Sequence

from edgeruntime.inference.fit import Fit
from edgeruntime.inference.measures import Measures
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYE_CLOSED, EYE_COVERED, EYES
from edgeruntime.model.scales import UNIT

_COVERED, _COVERED_TOO = 0.5, 0.2  # what covers one eye, such as dark glasses, often covers the other


class Lids:
    """It runs in every tracked frame, so the outputs' names are looked up once."""

    def __init__(self, model: ModelData, measures: Measures) -> None:
        own = [output for output in model.outputs if output.cascade == EYES]
        lines = {
            each.name: (index, each.scale / UNIT, each.offset * each.scale / UNIT) for index, each in enumerate(own)
        }
        self.are_learned = lines.keys() >= set(EYE_CLOSED)
        self._lines = [
            (*lines.get(closed, (0, 0, 0)), *lines.get(covered, (0, 0, 0)))
            for closed, covered in zip(EYE_CLOSED, EYE_COVERED, strict=True)
        ]
        self._measures = measures

    def eyes_open(self, values: Sequence[int], fit: Fit, height: int, width: int) -> tuple[float, float]:
        """From 0 to 1; NaN for an eye that is covered, or beyond the frame's edge."""
        shares, covers = [], []
        for closed, gain, offset, covered, covered_gain, covered_offset in self._lines:
            share = 1 - gain * values[closed] - offset
            shares.append(0.0 if share < 0 else 1.0 if share > 1 else share)
            covers.append(covered_gain * values[covered] + covered_offset)
        if covers[0] >= _COVERED or covers[1] >= _COVERED:
            shares = [math.nan if cover >= _COVERED_TOO else own for own, cover in zip(shares, covers, strict=True)]
        x0, y0, x1, y1 = fit.box
        if x0 < 0 or y0 < 0 or x1 >= width or y1 >= height:
            for side, middle in enumerate(self._measures.eye_middles(fit.state) or ()):
                if not (0 <= middle.real < width and 0 <= middle.imag < height):
                    shares[side] = math.nan
        return shares[0], shares[1]
