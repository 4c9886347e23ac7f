"""The cascade in numba, equal to `cascade_numpy` to the bit. The trainer reads pixels with these same helpers.

Indices that come from a table are cast to unsigned, which spares numba's test for negative indices. numba widens
arithmetic to 64 bits; casting a result to int32 both wraps it as numpy does and lets the loop use 32-bit lanes.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int8, int16, int32, int64, uint8, uint16, uint32, uintp, void

from edgeruntime.inference import program as layout
from edgeruntime.inference.geometry import Frame
from edgeruntime.inference.jit import ANY_IMAGE, LANES, entry_point, inner, kernel, sum_rows
from edgeruntime.model.arrays import DOUBT, LIGHT_GAIN, LIGHT_MEAN, ModelData, state_size
from edgeruntime.model.scales import (
    ALIGNER_BITS,
    FULL_WEIGHT,
    MIN_DEVIATION,
    MIN_ZONE_VISIBILITY,
    PIXEL,
    PIXEL_BITS,
    TAP_BITS,
    UNIT,
    UNIT_BITS,
    ZONES,
    round_shift,
)

Array = np.ndarray
_round_shift = inner(round_shift)


@inner
def similarity(landmarks: Array, state: Array) -> tuple[int, int]:
    """`cos` and `sin`, Q4, of the mean shape's best fit to the state's shape."""
    points = landmarks.shape[1]
    cos = sin = 0
    for point in range(points):
        u, v = int64(landmarks[layout.ALIGN_X, point]), int64(landmarks[layout.ALIGN_Y, point])
        x, y = int32(state[point] + PIXEL // 2), int32(state[uintp(points + point)] + PIXEL // 2)
        cos += u * x + v * y
        sin += u * y - v * x
    return cos >> ALIGNER_BITS + UNIT_BITS, sin >> ALIGNER_BITS + UNIT_BITS


@inner
def read_probes(
    image: Array,
    levels: int,
    zero_outside: bool,
    probes: Array,
    probe_at: int,
    blended: bool,
    xs: Array,
    ys: Array,
    cos: int,
    sin: int,
    places: Array,
    pixels: Array,
) -> None:
    """Fill `pixels` with the pixel nearest to each probe from `probe_at` on. `places` is (2 or more, P) int32 scratch.

    Gathering and arithmetic are separate loops so that the arithmetic is vectorised.
    """
    count = len(pixels)
    height, width = int32(image.shape[0] // levels), int32(image.shape[1])
    last_row, last_column = int32(height - 1), int32(width - 1)
    columns, rows = places[0], places[1]
    anchors, partners = probes[layout.ANCHOR, probe_at:], probes[layout.PARTNER, probe_at:]
    blends, planes = probes[layout.BLEND, probe_at:], probes[layout.LEVEL, probe_at:]
    across, down = probes[layout.OFFSET_X, probe_at:], probes[layout.OFFSET_Y, probe_at:]
    for probe in range(count):
        anchor = uint16(anchors[probe])
        columns[probe], rows[probe] = xs[anchor], ys[anchor]
    if blended:
        for probe in range(count):
            partner = uint16(partners[probe])
            columns[probe] += blends[probe] * (int32(xs[partner] - columns[probe]) >> UNIT_BITS)
            rows[probe] += blends[probe] * (int32(ys[partner] - rows[probe]) >> UNIT_BITS)
    for probe in range(count):
        x = int32(int32(columns[probe] + cos * across[probe] - sin * down[probe] + PIXEL // 2) >> PIXEL_BITS)
        y = int32(int32(rows[probe] + sin * across[probe] + cos * down[probe] + PIXEL // 2) >> PIXEL_BITS)
        column, row = min(max(x, int32(0)), last_column), min(max(y, int32(0)), last_row)
        columns[probe], rows[probe] = column, row + planes[probe] * height
        pixels[probe] = 0 if zero_outside & ((column != x) | (row != y)) else 255
    for probe in range(count):
        pixels[probe] &= image[uint32(rows[probe]), uint32(columns[probe])]


@inner
def set_tones(curve: Array, contrast: int, measure: bool, pixels: Array, state: Array, tones: Array) -> None:
    """Fill (256,) `tones` for the state's light. With `measure`, that first becomes the light of `pixels`."""
    if measure:
        total = spread = 0
        for probe in range(len(pixels)):
            total += curve[pixels[probe]]
        average = total // len(pixels)
        for probe in range(len(pixels)):
            spread += abs(curve[pixels[probe]] - average)
        state[LIGHT_MEAN] = average
        state[LIGHT_GAIN] = (contrast << UNIT_BITS) // max(spread // len(pixels), MIN_DEVIATION)
    mean, gain = state[LIGHT_MEAN], state[LIGHT_GAIN]
    for level in range(256):
        tone = int32((int32((curve[level] - mean) * gain) >> UNIT_BITS) + 128)
        tones[level] = min(max(tone, int32(0)), int32(255))


@inner
def _passes(tests: Array, test: int, values: Array) -> bool:
    first, second = values[uint16(tests[uintp(3 * test)])], values[uint16(tests[uintp(3 * test + 1)])]
    return int64(first) - int64(second) > tests[uintp(3 * test + 2)]


@inner
def _find_leaves(stage: Any, tests: Array, values: Array, nodes: Array) -> None:
    """Set `nodes` to each tree's leaf, counted through the stage. Trees advance together: their loads overlap."""
    trees = len(nodes)
    for tree in range(trees):
        nodes[tree] = trees + tree
    for level in range(stage.depth):
        if stage.is_ferns:
            for fern in range(trees):
                nodes[fern] = 2 * nodes[fern] + _passes(tests, level * trees + fern, values)
        else:
            for tree in range(trees):
                nodes[tree] = 2 * nodes[tree] + _passes(tests, nodes[tree] - trees, values)
    first_leaf = trees << stage.depth
    for tree in range(trees):
        nodes[tree] -= first_leaf


@inner
def vote(landmarks: Array, state: Array, zones: Array, votes: int, tally: Array, weights: Array) -> None:
    """Set `weights` to each fern's share of its step, Q6. `tally` is (2 or more, ZONES or more) int32 scratch."""
    points = landmarks.shape[1]
    tally[:2, :ZONES] = 0
    for point in range(points):
        zone = uintp(landmarks[layout.ZONE, point])
        tally[0, zone] += min(max(state[2 * points + point], 0), UNIT)
        tally[1, zone] += 1
    visibility = tally[0]
    for zone in range(ZONES):
        visibility[zone] = UNIT + MIN_ZONE_VISIBILITY - tally[0, zone] // max(tally[1, zone], 1)
    for step in range(0, len(weights), votes):
        total = 0
        for fern in range(step, step + votes):
            total += visibility[zones[uintp(fern)]]
        for fern in range(step, step + votes):
            weights[uintp(fern)] = uint32(visibility[zones[uintp(fern)]] * FULL_WEIGHT) // uint32(total)


@inner
def _expand(stage: Any, leaves: Array, bases: Array, rows: Array, weights: Array, scratch: Array) -> None:
    """Sum the weighted leaves in `rows` and multiply by the basis, into row 2 of the int32 `scratch`."""
    coefficients, basis_rows, update = scratch[0], scratch[1], scratch[2]
    rank, run = stage.rank, len(rows) // stage.groups
    for tree in range(len(rows)):
        rows[tree] *= rank
    for group in range(stage.groups):
        own = slice(group * run, (group + 1) * run)
        for lane in range(0, rank, LANES):
            sum_rows(leaves, stage.leaf_at + lane, rows[own], weights[own], coefficients[group * rank + lane :])
    count, width = stage.groups * rank, (stage.outputs + LANES - 1) // LANES * LANES
    for index in range(count):
        basis_rows[index] = index * width
    for lane in range(0, width, LANES):
        sum_rows(bases, stage.basis_at + lane, basis_rows[:count], coefficients, update[lane:])


@inner
def _add_update(stage: Any, update: Array, points: int, cos: int, sin: int, state: Array) -> None:
    moved, shift = 0, stage.shift & 31
    if stage.first_output == 0:
        moved = 2 * points
        ys, downs = state[points:], update[points:]
        for point in range(points):
            u, v = update[point] >> shift, downs[point] >> shift
            state[point] += cos * u - sin * v
            ys[point] += sin * u + cos * v
    scalars, steps = state[stage.first_output + moved :], update[moved : stage.outputs]
    for index in range(len(steps)):
        scalars[index] += steps[index] >> shift


@inner
def place(landmarks: Array, x: int, y: int, cos: int, sin: int, state: Array) -> None:
    """Make `state` a new one, with the mean shape in the frame (x, y, cos, sin)."""
    points = landmarks.shape[1]
    cos, sin = cos >> UNIT_BITS, sin >> UNIT_BITS
    state[:] = 0
    for point in range(points):
        u, v = landmarks[layout.MEAN_X, point], landmarks[layout.MEAN_Y, point]
        state[point], state[points + point] = x + cos * u - sin * v, y + sin * u + cos * v


_PROGRAM = (
    *(from_dtype(layout.SETTINGS)[::1], from_dtype(layout.STAGE)[::1], int32[:, ::1], int32[::1]),
    *(int16[:, ::1], int16[::1], int8[::1], uint8[::1], int16[::1]),
)


@kernel(void(ANY_IMAGE, int32[::1], *[int64] * 5, *_PROGRAM))
def run_stages(
    image: Array,
    state: Array,
    is_new: int,
    start_x: int,
    start_y: int,
    start_cos: int,
    start_sin: int,
    settings: Array,
    stages: Array,
    landmarks: Array,
    curve: Array,
    probes: Array,
    tests: Array,
    leaves: Array,
    leaf_weights: Array,
    bases: Array,
) -> None:
    """`Cascade.run` on the fields of a `Frame` and a `Program`. Without `is_new`, it carries on from `state`."""
    model, points = settings[0], landmarks.shape[1]
    if is_new:
        place(landmarks, start_x, start_y, start_cos, start_sin, state)
    words = np.empty((5, model.scratch), np.int32)
    octets = np.empty(256 + model.scratch, np.uint8)
    tones = octets[:256]

    for index in range(len(stages)):
        stage = stages[index]
        values, rows, weights = octets[256 : 256 + stage.probes], words[3, : stage.trees], words[4, : stage.trees]
        cos, sin = similarity(landmarks, state)
        read_probes(
            image, model.levels, model.zero_outside != 0, probes, stage.probe_at, stage.blended != 0,
            state, state[points:], cos, sin, words, values,
        )  # fmt: skip
        if model.contrast:
            if stage.measures_light or index == 0:
                set_tones(curve, model.contrast, stage.measures_light != 0, values, state, tones)
            for probe in range(len(values)):
                values[probe] = tones[values[probe]]
        _find_leaves(stage, tests[stage.test_at :], values, rows)

        own_weights = leaf_weights[stage.weight_at :]
        if stage.is_ferns:
            vote(landmarks, state, own_weights, stage.votes, words, weights)
        elif stage.has_variances:
            doubt = 0
            for tree in range(len(rows)):
                weights[tree] = own_weights[uint32(rows[tree])]
                doubt += FULL_WEIGHT - weights[tree]
            state[DOUBT] += doubt
        else:
            weights[:] = 1
        if model.box_frame:
            cos, sin = start_cos >> UNIT_BITS, start_sin >> UNIT_BITS
        _expand(stage, leaves, bases, rows, weights, words)
        _add_update(stage, words[2], points, cos, sin, state)


_run_stages = entry_point(run_stages)


class Cascade:
    """The twin of `cascade_numpy.Cascade`."""

    def __init__(self, model: ModelData) -> None:
        self._program = layout.build_program(model)
        self._state_size = state_size(model.scheme.points)

    def run(self, image: np.ndarray, frame: Frame) -> np.ndarray:
        state = np.empty(self._state_size, np.int32)
        _run_stages(image, state, True, *frame, *self._program)
        return state


def smooth(crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """The twin of `cascade_numpy.smooth`."""
    return _smooth(np.pad(np.ascontiguousarray(crop), kernels.shape[1] // 2, "edge"), kernels.astype(np.int32, "C"))


@inner
def _add_scaled(total: Array, values: Array, factor: int) -> None:
    if factor:
        for index in range(len(total)):
            total[index] += factor * values[index]


@kernel(uint8[:, ::1](uint8[:, ::1], int32[:, ::1]))
def _smooth(padded: Array, kernels: Array) -> Array:
    levels, taps = kernels.shape
    side = len(padded) - taps + 1
    smoothed = np.empty((levels * side, side), np.uint8)
    down, across = np.empty(len(padded), np.int32), np.empty(side, np.int32)
    for level in range(levels):
        for row in range(side):
            down[:] = 0
            across[:] = 0
            for tap in range(taps):
                _add_scaled(down, padded[row + tap], kernels[level, tap])
            for tap in range(taps):
                _add_scaled(across, down[tap:], kernels[level, tap])
            for column in range(side):
                smoothed[level * side + row, column] = _round_shift(across[column], 2 * TAP_BITS)
    return smoothed
