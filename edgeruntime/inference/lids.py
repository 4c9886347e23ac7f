"""How open each eye is, from the outputs of a model's cascade for eyes."""

import math
from collections.abc import Sequence
from typing import Any

from edgeruntime.inference.fit import Fit
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.readings import Readings
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYE_CLOSED, EYE_COVERED, EYES
from edgeruntime.model.scales import UNIT

_COVERED, _COVERED_TOO = 0.5, 0.2  # what covers one eye, such as dark glasses, often covers the other
_SUSPECT, _SURELY_HIDDEN = 0.28, 0.8  # from that cover on, an eye is hidden if all its points have this occlusion


class Lids:
    """It runs in every tracked frame, so the outputs' names are looked up once."""

    def __init__(self, model: ModelData, measures: Measures, readings: Readings) -> None:
        own = [output for output in model.outputs if output.cascade == EYES]
        lines: dict[str, tuple[Any, ...]] = {
            each.name: (index, each.scale / UNIT, each.offset * each.scale / UNIT) for index, each in enumerate(own)
        }
        self.are_learned = lines.keys() >= set(EYE_CLOSED)
        # Left and right, each as an index, a gain and an offset.
        self._closed, self._covered = (
            [part for name in pair for part in lines.get(name, (0, 0, 0))] for pair in (EYE_CLOSED, EYE_COVERED)
        )
        self._measures, self._readings = measures, readings
        self._rings = list(model.scheme.left_eye), list(model.scheme.right_eye)

    def eyes_open(self, values: Sequence[int], fit: Fit, height: int, width: int) -> tuple[float, float]:
        """From 0 to 1; NaN for an eye that is covered, or beyond the frame's edge."""
        left_at, left_gain, left_offset, right_at, right_gain, right_offset = self._closed
        left, right = (
            1.0 - left_gain * values[left_at] - left_offset,
            1.0 - right_gain * values[right_at] - right_offset,
        )
        left = 0.0 if left < 0.0 else 1.0 if left > 1.0 else left
        right = 0.0 if right < 0.0 else 1.0 if right > 1.0 else right
        left_at, left_gain, left_offset, right_at, right_gain, right_offset = self._covered
        on_left, on_right = left_gain * values[left_at] + left_offset, right_gain * values[right_at] + right_offset
        if on_left >= _SUSPECT or on_right >= _SUSPECT:
            hides_left, hides_right = self._hidden_eyes((on_left, on_right), fit)
            left, right = math.nan if hides_left else left, math.nan if hides_right else right
        x0, y0, x1, y1 = fit.box
        if (x0 < 0.0 or y0 < 0.0 or x1 >= width or y1 >= height) and (middles := self._measures.eye_middles(fit.state)):
            left = left if _is_inside(middles[0], height, width) else math.nan
            right = right if _is_inside(middles[1], height, width) else math.nan
        return left, right

    def _hidden_eyes(self, covers: tuple[float, float], fit: Fit) -> list[bool]:
        """The trees for occlusion judge better than an eye's own, but cost too much to ask in every frame."""
        hidden = [max(covers) >= _COVERED and cover >= _COVERED_TOO for cover in covers]
        if all(hidden) or fit.pixels is None or (chances := self._readings.occlusion(fit.pixels, fit.state)) is None:
            return hidden
        return [own or chances[ring].min() > _SURELY_HIDDEN for own, ring in zip(hidden, self._rings, strict=True)]


def _is_inside(point: complex, height: int, width: int) -> bool:
    return 0 <= point.real < width and 0 <= point.imag < height
