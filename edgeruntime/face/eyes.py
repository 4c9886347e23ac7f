"""How open each eye is, from the outputs of a model's cascade for eyes."""

import math

from edgeruntime.inference.fit import Fit
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.readings import Readings
from edgeruntime.kernels.record import EYE_OUTPUTS
from edgeruntime.kernels.report import Eyes, eyes_in, line_table
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYE_CLOSED, EYES
from edgeruntime.model.scales import PIXEL

_COVERED, _COVERED_TOO = 0.5, 0.2  # what covers one eye, such as dark glasses, often covers the other
_SUSPECT, _SURELY_HIDDEN = 0.28, 0.8  # from that cover on, an eye is hidden if all its points have this occlusion


class Lids:
    def __init__(self, model: ModelData, measures: Measures, readings: Readings) -> None:
        self.are_learned = {output.name for output in model.outputs if output.cascade == EYES} >= set(EYE_CLOSED)
        self._lines, self._layout = line_table(model).tolist(), model.layout
        self._measures, self._readings = measures, readings
        self._rings = list(model.scheme.left_eye), list(model.scheme.right_eye)

    def read(self, fit: Fit) -> Eyes:
        """What the cascade says of a fit that has its pixels. A tracked face's report has this already."""
        assert fit.pixels is not None
        return eyes_in([0] * EYE_OUTPUTS + self._readings.values(EYES, fit.pixels, fit.state).tolist(), self._lines)

    def eyes_open(self, eyes: Eyes, fit: Fit, frame_shape: tuple[int, ...]) -> tuple[float, float] | None:
        """From 0 to 1; NaN for an eye that is covered, or beyond the frame's edge."""
        height, width = frame_shape
        if not self.are_learned:
            return self._by_points(fit, height, width)
        left, right, on_left, on_right = eyes
        if on_left >= _SUSPECT or on_right >= _SUSPECT:
            hides_left, hides_right = self._hidden_eyes((on_left, on_right), fit)
            left, right = math.nan if hides_left else left, math.nan if hides_right else right
        x0, y0, x1, y1 = fit.box
        if (x0 < 0.0 or y0 < 0.0 or x1 >= width or y1 >= height) and (middles := self._measures.eye_middles(fit.state)):
            left = left if _is_inside(middles[0], height, width) else math.nan
            right = right if _is_inside(middles[1], height, width) else math.nan
        return left, right

    def _by_points(self, fit: Fit, height: int, width: int) -> tuple[float, float] | None:
        if not self._measures.eyes:
            return None
        rows = fit.readout.sigma_and_occlusion(fit.state, height, width)
        return self._measures.eyes_open(self._layout.axes(fit.state).T / PIXEL, rows and rows[1])

    def _hidden_eyes(self, covers: tuple[float, float], fit: Fit) -> list[bool]:
        """The trees for occlusion judge better than an eye's own, but cost too much to ask in every frame."""
        hidden = [max(covers) >= _COVERED and cover >= _COVERED_TOO for cover in covers]
        if all(hidden) or (chances := self._readings.occlusion_of(fit)) is None:
            return hidden
        return [own or chances[ring].min() > _SURELY_HIDDEN for own, ring in zip(hidden, self._rings, strict=True)]


def _is_inside(point: complex, height: int, width: int) -> bool:
    return 0 <= point.real < width and 0 <= point.imag < height
