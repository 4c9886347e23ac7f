"""Which windows the detector looks at, and where their pixels lie.

The frame is only ever halved. Between octaves the detector's grid is stretched instead, in four steps. The strips
that a search needs are stacked in one *atlas* with one row stride, so that one table of offsets serves them all.
"""

import functools
from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.shared.atlas import SIDES, Strip
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import MAX_SIDE

MIN_FACE_SIZE = min(SIDES)
_STEPS_Q2 = (9, 10, 12, 14)  # between windows: about a tenth of the side
_SPARE = 4  # pixels of an octave by which any window may leave the frame
_STRIDE_MULTIPLE = 64  # so that pictures of similar widths share a table of offsets


class Plan(NamedTuple):
    strips: tuple[Strip, ...]
    atlas_shape: tuple[int, int]
    origins: np.ndarray  # (W,) int32: each window's top-left pixel in the flattened atlas
    sizes: np.ndarray  # (W,) uint8: indices into SIDES

    def squares(self, chosen: np.ndarray) -> np.ndarray:
        """(len(chosen), 3) int64: left, top and side in the frame, with pixel edges at whole numbers."""
        rows, columns = np.divmod(self.origins[chosen].astype(np.int64), self.atlas_shape[1])
        strips = np.array(self.strips, np.int64)
        octave, top, left, _, _, atlas_row = strips[np.searchsorted(strips[:, -1], rows, "right") - 1].T
        return (np.array([columns + left, rows - atlas_row + top, np.take(SIDES, self.sizes[chosen])]) << octave).T

    def square(self, window: int) -> tuple[int, int, int]:
        """One of `squares`."""
        row, column = divmod(self.origins.item(window), self.atlas_shape[1])
        for strip in self.strips:
            if row < strip.atlas_row + strip.rows:
                break
        scale = 1 << strip.octave
        return (
            (column + strip.left) * scale,
            (row - strip.atlas_row + strip.top) * scale,
            SIDES[self.sizes.item(window)] * scale,
        )

    def select(self, chosen: np.ndarray) -> "Plan":
        """With only the windows at these indices."""
        return Plan(self.strips, self.atlas_shape, self.origins.take(chosen), self.sizes.take(chosen))

    def outside(self, zones: tuple[Box, ...]) -> "Plan":
        """Without the windows whose middle halves lie in one of these zones, in pixels."""
        if not zones:
            return self
        (lefts, tops, sides), is_inside = self.squares(np.arange(len(self.origins))).T, False
        for x0, y0, x1, y1 in zones:
            across = (x0 <= lefts + sides // 4) & (lefts + 3 * sides // 4 <= x1)
            is_inside = is_inside | across & (y0 <= tops + sides // 4) & (tops + 3 * sides // 4 <= y1)
        return self.select(np.flatnonzero(np.logical_not(is_inside)))

    def colours(self) -> np.ndarray:
        """(W,) 0 or 1: the windows of each size as a chessboard, whose colours swap from one size to the next."""
        lefts, tops, sides = self.squares(np.arange(len(self.origins))).T
        scales, steps = sides // np.take(SIDES, self.sizes), np.take(_STEPS_Q2, self.sizes)
        columns, rows = ((4 * (edges // scales + _SPARE) + 3) // steps for edges in (lefts, tops))
        return (columns + rows + self.sizes) % 2


@functools.lru_cache(maxsize=4)
def plan_search(
    height: int, width: int, min_size: int, parts: int = 1, cut_faces: bool = True, below: int = 2 * MAX_SIDE
) -> tuple[Plan, ...]:
    """Cover faces from `min_size` pixels to just `below` another size, in `parts` plans of equal work.

    For `cut_faces`, which the frame's edge runs through, only a window's middle need lie in the frame.
    """
    octaves, tops, sizes = _window_rows(height, width, min_size, below, cut_faces)
    overhang = max(SIDES) // 2 if cut_faces else _SPARE
    if not len(octaves):
        return ()
    # An odd multiple, or a window's rows would crowd into a few sets of the cache.
    stride = (-(-((width >> int(octaves[0])) + 2 * overhang) // _STRIDE_MULTIPLE) | 1) * _STRIDE_MULTIPLE
    lefts = {
        (octave, size): _positions(width >> octave, size, cut_faces) + overhang
        for octave in set(octaves.tolist())
        for size in range(len(SIDES))
    }
    work = np.cumsum([len(lefts[key]) for key in zip(octaves.tolist(), sizes.tolist(), strict=True)], dtype=np.int64)
    owners = (work - 1) * parts // work[-1]

    plans = []
    for part in sorted(set(owners.tolist())):
        strips, origins, window_sizes, atlas_row = [], [], [], 0
        for octave in sorted(set(octaves[owners == part].tolist())):
            own = (owners == part) & (octaves == octave)
            top, bottom = int(tops[own].min()), int((tops[own] + np.take(SIDES, sizes[own])).max())
            strips.append(Strip(octave, top, -overhang, bottom - top, (width >> octave) + 2 * overhang, atlas_row))
            for size in range(len(SIDES)):
                rows = tops[own & (sizes == size)] - top + atlas_row
                origins.append((rows[:, None] * stride + lefts[octave, size]).ravel().astype(np.int32))
                window_sizes.append(np.full(len(origins[-1]), size, np.uint8))
            atlas_row += bottom - top
        plans.append(Plan(tuple(strips), (atlas_row, stride), np.concatenate(origins), np.concatenate(window_sizes)))
    return tuple(plans)


def _window_rows(height: int, width: int, min_size: int, below: int, cut_faces: bool) -> np.ndarray:
    """(3, rows): the octave, top and size of every row of windows, from the finest octave, from the top."""
    rows = [
        (octave, 2 * top + side, top, size)
        for octave in range(min(height, width).bit_length())
        for size, side in enumerate(SIDES)
        if below * 10 > (side << octave) * 11 >= min_size * 10 and side <= (min(height, width) >> octave) + 2 * _SPARE
        for top in _positions(height >> octave, size, cut_faces).tolist()
    ]
    return np.array(sorted(rows), np.intp).reshape(-1, 4)[:, [0, 2, 3]].T


def _positions(length: int, size: int, cut_faces: bool) -> np.ndarray:
    """Where windows of this size begin along an axis."""
    side = SIDES[size]
    if cut_faces:
        edges = (np.arange(-side, length) * _STEPS_Q2[size] >> 2) - _SPARE
        return edges[(edges + side // 2 >= 0) & (edges + side // 2 < length)]
    return (np.arange(0, 4 * (length + 2 * _SPARE - side) + 1, _STEPS_Q2[size]) >> 2) - _SPARE
