"""A frame's windows in slices, as a sweep takes them. All streams of one size share these."""

import functools
from typing import NamedTuple

import numpy as np

from edgeruntime.detection.windows import Plan, plan_search
from edgeruntime.kernels.shared.atlas import CELL, SIDES
from edgeruntime.model.geometry import Box


class Windows(NamedTuple):
    plan: Plan
    homes: np.ndarray  # (W,) int32: for each, the first of the atlas's 3 x 3 cells round its middle


class Slice(NamedTuple):
    whole: Plan
    halves: tuple[Windows, ...]  # by their colour on a chessboard


@functools.lru_cache(maxsize=4)
def slices_of(
    height: int, width: int, min_size: int, below: int, count: int, zones: tuple[Box, ...] = ()
) -> tuple[Slice, ...]:
    """Without the windows for cut faces: every frame would pay for them, and a face that enters is soon whole."""
    return tuple(_halved(plan.outside(zones)) for plan in plan_search(height, width, min_size, count, False, below))


def _halved(plan: Plan) -> Slice:
    colours, stride = plan.colours(), plan.atlas_shape[1]
    tops, lefts = np.divmod(plan.origins, stride) + np.take(SIDES, plan.sizes) // 2
    homes = ((tops // CELL - 1) * (stride // CELL) + lefts // CELL - 1).astype(np.int32)
    halves = (np.flatnonzero(colours == colour) for colour in (0, 1))
    return Slice(plan, tuple(Windows(plan.select(own), homes[own]) for own in halves))
