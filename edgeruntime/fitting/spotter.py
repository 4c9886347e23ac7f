"""Asking the spotter about a window."""

import math
import threading
from typing import NamedTuple

import numpy as np

from edgeruntime.fitting.starts import Start, mirrored_place, placed, vary
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.shared.spotter import spotter_scratch
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import FACE_LOGIT, SHAPE_WEIGHTS, UNIT, UNIT_BITS, WINDOW_CHANGE

Array = np.ndarray
_HOPELESS = 5.0  # logits below what is needed; a second look seldom makes up so much


class Sighting(NamedTuple):
    logit: float  # that there is a face
    window: Similarity  # set straight on it
    departures: Array | None  # (2n,) int64 Q12, in that window; None if the spotter knows only other points


class _Scratch(threading.local):
    def __init__(self, model: ModelData) -> None:
        assert model.spotter is not None
        self.rows = spotter_scratch(model.spotter)


class Spotting:
    """Runs a model's spotter with one backend. Threads may share one."""

    def __init__(self, model: ModelData, backend: Backend) -> None:
        assert model.spotter is not None
        spotter, self._layout, self._placement = model.spotter, model.layout, model.window_placement
        self._spot, self._tables, self._scratch = backend.spot, backend.spotter_tables(spotter), _Scratch(model)
        self._axes = None if spotter.axes is None else spotter.axes.astype(np.int64)
        self._can_mirror = model.layout.can_mirror or spotter.axes is None  # a borrowed one knows human faces
        self._width = len(spotter.layers[-1].weights)

    def glance(self, image: Array, window: Similarity) -> Sighting:
        """One pass."""
        outputs = np.empty(self._width, np.int32)
        self._spot(self._tables, self._scratch.rows, image, *window, outputs)
        across, down, along, turn = (min(max(value, -UNIT), UNIT) for value in outputs[WINDOW_CHANGE].tolist())
        straight = vary(window, (across, down, max(UNIT + along, UNIT // 4), turn), UNIT_BITS)
        departures = None if self._axes is None else outputs[SHAPE_WEIGHTS].dot(self._axes) >> UNIT_BITS
        return Sighting(outputs.item(FACE_LOGIT) / UNIT, straight, departures)

    def look(self, image: Array, window: Similarity, needed: float = -math.inf) -> Sighting:
        """A glance and, unless its logit is far from the `needed` one, two more at the window that it sets straight.

        One of those is in a mirror, where the same network makes other mistakes.
        """
        first = self.glance(image, window)
        if first.logit < needed - _HOPELESS:
            return first
        plain = self.glance(image, first.window)
        other = self._glance_mirrored(image, plain.window) if self._can_mirror else self.glance(image, plain.window)
        middle = Similarity(*(one + another >> 1 for one, another in zip(plain.window, other.window, strict=True)))
        shapes = plain.departures, other.departures
        departures = None if shapes[0] is None or shapes[1] is None else shapes[0] + shapes[1] >> 1
        return Sighting((first.logit + plain.logit + other.logit) / 3, middle, departures)

    def _glance_mirrored(self, image: Array, window: Similarity) -> Sighting:
        logit, window, departures = self.glance(image[:, ::-1], mirrored_place(window, image))
        departures = None if departures is None else self._layout.mirrored_shape(departures)
        return Sighting(logit, mirrored_place(window, image), departures)

    def start(self, sighting: Sighting) -> Start:
        return Start(placed(sighting.window, self._placement), sighting.departures)
