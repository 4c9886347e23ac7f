"""The cascade in numba, equal to `cascade_numpy` to the bit. The trainer reads pixels with these same helpers.

Indices that come from a table are cast to unsigned, which spares numba's test for negative indices. numba widens
arithmetic to 64 bits; casting a result to int32 both wraps it as numpy does and lets the loop use 32-bit lanes.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int8, int16, int32, int64, uint8, uint16, uint32, uintp, void

from edgeruntime.kernels import program as layout
from edgeruntime.kernels.jit import (
    ANY_IMAGE,
    LANES,
    SHORT_RUN,
    add_product,
    add_rows,
    byte_at,
    entry_point,
    inner,
    kernel,
    sum_rows,
)
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import (
    ALIGNER_BITS,
    FULL_WEIGHT,
    MAX_SIDE,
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
from edgeruntime.model.state import LEAF_VARIANCE, LIGHT_GAIN, LIGHT_MEAN, OCCLUSION, row_at, scalar_at

Array = np.ndarray
_LONGEST_STRIDE = 2**31 // MAX_SIDE  # so that every offset into an image fits int32
_round_shift, _row_at, _scalar_at = inner(round_shift), inner(row_at), inner(scalar_at)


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
def _to_pixels(places: Array, across: Array, down: Array, across_share: int, down_share: int) -> None:
    """Along one axis: from the Q16 places that probes hang on to the pixels nearest to them."""
    for probe in range(len(places)):
        place = add_product(places[probe] + PIXEL // 2, across_share, across[probe])
        places[probe] = add_product(place, down_share, down[probe]) >> PIXEL_BITS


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
    """Fill `pixels` with the pixel nearest to each probe from `probe_at` on. `places` is (3 or more, P) int32 scratch.

    Gathering and arithmetic are separate loops so that the arithmetic is vectorised.
    """
    count = len(pixels)
    height, width = int32(image.shape[0] // levels), int32(image.shape[1])
    last_row, last_column = int32(height - 1), int32(width - 1)
    row_stride, column_stride = int32(image.strides[0]), int32(image.strides[1])
    columns, rows, offsets = places[0], places[1], places[2]
    anchors, partners = probes[layout.ANCHOR, probe_at:], probes[layout.PARTNER, probe_at:]
    blends, planes = probes[layout.BLEND, probe_at:], probes[layout.LEVEL, probe_at:]
    across, down = probes[layout.OFFSET_X, probe_at:], probes[layout.OFFSET_Y, probe_at:]
    for probe in range(count):
        anchor = uint16(anchors[probe])
        columns[probe], rows[probe] = xs[anchor], ys[anchor]
    if blended:
        for probe in range(count):
            blend = blends[probe]
            if blend:
                partner = uint16(partners[probe])
                columns[probe] += blend * (int32(xs[partner] - columns[probe]) >> UNIT_BITS)
                rows[probe] += blend * (int32(ys[partner] - rows[probe]) >> UNIT_BITS)
    _to_pixels(columns[:count], across, down, cos, -sin)
    _to_pixels(rows[:count], across, down, sin, cos)
    for probe in range(count):
        column, row = min(max(columns[probe], int32(0)), last_column), min(max(rows[probe], int32(0)), last_row)
        row_offset = add_product(0, add_product(row, planes[probe], height), row_stride)
        offsets[probe] = add_product(row_offset, column, column_stride)
    for probe in range(count):
        pixels[probe] = byte_at(image, offsets[probe])
    if zero_outside:
        for probe in range(count):
            pixels[probe] *= (uint32(columns[probe]) < uint32(width)) & (uint32(rows[probe]) < uint32(height))


@inner
def set_tones(
    curve: Array, contrast: int, measure: bool, pixels: Array, state: Array, points: int, tones: Array
) -> None:
    """Fill (256,) `tones` for the state's light. With `measure`, that first becomes the light of `pixels`."""
    mean_at, gain_at = _scalar_at(LIGHT_MEAN, points), _scalar_at(LIGHT_GAIN, points)
    if measure:
        total = spread = 0
        for probe in range(len(pixels)):
            total += curve[pixels[probe]]
        average = total // len(pixels)
        for probe in range(len(pixels)):
            spread += abs(curve[pixels[probe]] - average)
        state[mean_at] = average
        state[gain_at] = (contrast << UNIT_BITS) // max(spread // len(pixels), MIN_DEVIATION)
    mean, gain = state[mean_at], state[gain_at]
    for level in range(256):
        tone = int32((add_product(0, curve[level] - mean, gain) >> UNIT_BITS) + 128)
        tones[level] = min(max(tone, int32(0)), int32(255))


@inner
def _passes(tests: Array, test: int, values: Array) -> bool:
    first, second = values[uint16(tests[uintp(3 * test)])], values[uint16(tests[uintp(3 * test + 1)])]
    return int64(first) - int64(second) > tests[uintp(3 * test + 2)]


@inner
def find_leaves(stage: Any, tests: Array, values: Array, rows: Array) -> None:
    """Set `rows` to where each tree's leaf begins. Trees go down together, a level at a time: their loads overlap."""
    trees, rank = len(rows), stage.rank
    for tree in range(trees):
        rows[tree] = 2 * tree + _passes(tests, tree, values)
    for level in range(1, stage.depth):
        if stage.is_ferns:
            own = tests[3 * level * trees :]
            for fern in range(trees):
                rows[fern] = 2 * rows[fern] + _passes(own, fern, values)
        else:
            own = tests[3 * ((trees << level) - trees) :]
            for tree in range(trees):
                rows[tree] = 2 * rows[tree] + _passes(own, uint32(rows[tree]), values)
    for tree in range(trees):
        rows[tree] *= rank


@inner
def vote(landmarks: Array, state: Array, zones: Array, votes: int, tally: Array, weights: Array) -> None:
    """Set `weights` to each fern's share of its step, Q6. `tally` is (2 or more, ZONES or more) int32 scratch."""
    points = landmarks.shape[1]
    tally[:2, :ZONES] = 0
    for point in range(points):
        zone = uintp(landmarks[layout.ZONE, point])
        tally[0, zone] += min(max(state[_row_at(OCCLUSION, points) + point], 0), UNIT)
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
def sum_leaves(stage: Any, leaves: Array, rows: Array, weights: Array, sums: Array) -> None:
    """Fill `sums` with the (groups * rank,) coefficients."""
    rank, run = stage.rank, len(rows) // stage.groups
    sums[:rank] = 0
    for lane in range(0, rank, LANES):
        if stage.is_ferns:
            for group in range(stage.groups):
                own = slice(group * run, (group + 1) * run)
                sum_rows(leaves, stage.leaf_at + lane, rows[own], weights[own], sums[group * rank + lane :])
        else:
            for first in range(0, run, SHORT_RUN):
                add_rows(leaves, stage.leaf_at + lane, rows[first : first + SHORT_RUN], sums[lane:])


@inner
def expand(stage: Any, bases: Array, clusters: Array, sums: Array, basis_rows: Array, update: Array) -> None:
    """Set `update` to the coefficients times the basis. `basis_rows` is scratch."""
    rank, width = stage.rank, (stage.outputs + LANES - 1) // LANES * LANES
    if stage.groups == 1:
        for row in range(rank):
            basis_rows[row] = row * width
        for lane in range(0, width, LANES):
            sum_rows(bases, stage.basis_at + lane, basis_rows[:rank], sums, update[lane:])
        return
    for first in range(0, stage.outputs, len(clusters)):
        for point in range(len(clusters)):
            own, column, total = clusters[point] * rank, stage.basis_at + (first + point) * rank, int32(0)
            for lane in range(0, rank, LANES):
                for row in range(LANES):
                    total = int32(total + sums[uintp(own + lane + row)] * bases[uintp(column + lane + row)])
            update[first + point] = total


@inner
def _add_update(stage: Any, update: Array, points: int, cos: int, sin: int, state: Array) -> None:
    moved, shift = 0, stage.shift & 31
    if stage.first_output == 0:
        moved = _row_at(OCCLUSION, points)
        ys, downs = state[points:], update[points:]
        for point in range(points):
            u, v = update[point] >> shift, downs[point] >> shift
            state[point] = add_product(add_product(state[point], cos, u), -sin, v)
            ys[point] = add_product(add_product(ys[point], sin, u), cos, v)
    scalars, steps = state[stage.first_output + moved :], update[moved : stage.outputs]
    for index in range(len(steps)):
        scalars[index] += steps[index] >> shift


@inner
def place(landmarks: Array, x: int, y: int, cos: int, sin: int, state: Array) -> None:
    """Make `state` a new one, with the mean shape at the similarity (x, y, cos, sin)."""
    points = landmarks.shape[1]
    cos, sin = cos >> UNIT_BITS, sin >> UNIT_BITS
    state[:] = 0
    for point in range(points):
        u, v = landmarks[layout.MEAN_X, point], landmarks[layout.MEAN_Y, point]
        state[point], state[points + point] = x + cos * u - sin * v, y + sin * u + cos * v


@inner
def advance(
    image: Array,
    state: Array,
    start_cos: int,
    start_sin: int,
    settings: Array,
    stages: Array,
    landmarks: Array,
    curve: Array,
    probes: Array,
    tests: Array,
    leaves: Array,
    zones: Array,
    bases: Array,
    words: Array,
    octets: Array,
) -> None:
    """Add the stages to `state`. `words` is (5, scratch) int32 and `octets` (256 + scratch,) uint8."""
    model, points = settings[0], landmarks.shape[1]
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
                set_tones(curve, model.contrast, stage.measures_light != 0, values, state, points, tones)
            for probe in range(len(values)):
                values[probe] = tones[values[probe]]
        find_leaves(stage, tests[stage.test_at :], values, rows)

        if stage.is_ferns:
            vote(landmarks, state, zones[stage.zone_at :], stage.votes, words, weights)
        if model.box_frame:
            cos, sin = start_cos >> UNIT_BITS, start_sin >> UNIT_BITS
        sum_leaves(stage, leaves, rows, weights, words[0])
        expand(stage, bases, landmarks[layout.CLUSTER], words[0], words[1], words[2])
        if stage.variance_column:
            state[_scalar_at(LEAF_VARIANCE, points)] += words[0, stage.variance_column]
        _add_update(stage, words[2], points, cos, sin, state)


PROGRAM = (
    *(from_dtype(layout.SETTINGS)[::1], from_dtype(layout.STAGE)[::1], int32[:, ::1], int32[::1]),
    *(int16[:, ::1], int16[::1], int8[::1], uint8[::1], int16[::1]),
)


@kernel(void(ANY_IMAGE, int32[::1], *[int64] * 5, *PROGRAM))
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
    zones: Array,
    bases: Array,
) -> None:
    """`Runner.run` on the fields of a `Similarity` and a `Program`. Without `is_new`, it carries on from `state`."""
    model = settings[0]
    if is_new:
        place(landmarks, start_x, start_y, start_cos, start_sin, state)
    words = np.empty((5, model.scratch), np.int32)
    octets = np.empty(256 + model.scratch, np.uint8)
    advance(
        image,
        state,
        start_cos,
        start_sin,
        settings,
        stages,
        landmarks,
        curve,
        probes,
        tests,
        leaves,
        zones,
        bases,
        words,
        octets,
    )


_run_stages = entry_point(run_stages)


class Runner:
    def __init__(self, model: ModelData) -> None:
        self._program, self._state_size = layout.build_program(model), model.layout.size

    def run(self, image: np.ndarray, start: Similarity) -> np.ndarray:
        state = np.empty(self._state_size, np.int32)
        _run_stages(addressable(image), state, True, *start, *self._program)
        return state


def addressable(image: np.ndarray) -> np.ndarray:
    """The image or, if an offset into it might not fit int32, a copy."""
    if image.flags.c_contiguous:
        return image
    down, across = image.strides
    return image if abs(down) + abs(across) < _LONGEST_STRIDE else image.copy()


def smooth(crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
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
