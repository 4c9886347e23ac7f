"""The spotter: from a window of the image to its outputs. The trainer reads its inputs with these too."""

from typing import Any

import numpy as np
from numba import int32, int64, uintp, void

from edgeruntime.kernels.numba_twins.intrinsics import BUNDLE, add_product, opener, span, sum_rows, sum_wide_rows
from edgeruntime.kernels.numba_twins.jit import IMAGE, also_compiled, inner, insist, is_image, kernel
from edgeruntime.kernels.numba_twins.pixels import grey_at
from edgeruntime.kernels.shared.program import LANES
from edgeruntime.kernels.shared.spotter import LEAST_DEVIATION, FlatSpotter, SpotterScratch, sampling_grid
from edgeruntime.model.scales import GAIN_BITS, MOST_ACTIVE, PIXEL_BITS, SPOTTER_CONTRAST, UNIT_BITS, round_shift

Array = np.ndarray
_open, _ARRAYS = opener(FlatSpotter), len(FlatSpotter._fields)
_open_scratch, _SCRATCH_ARRAYS = opener(SpotterScratch), len(SpotterScratch._fields)
also_compiled(sampling_grid)


@inner
def read_input(
    curve: Array, image: Array, x: int, y: int, cos: int, sin: int, side: int, offsets: Array, sums: Array
) -> None:
    """Fill the first `side` x `side` of flat int32 `sums`. `offsets` is int32 scratch of 2 * `side` or more."""
    x, y, cos, sin = sampling_grid(x, y, cos, sin, side)
    last_row, last_column, (down, across, _) = int32(image.shape[0] - 1), int32(image.shape[1] - 1), image.strides
    sums[: side * side] = 0
    for row in range(2 * side):
        line, u, v = sums[(row >> 1) * side :], x - sin * row, y + cos * row
        for column in range(2 * side):  # a loop of its own, so that it is vectorised
            pixel_row = min(max(int32(v >> PIXEL_BITS), int32(0)), last_row)
            pixel_column = min(max(int32(u >> PIXEL_BITS), int32(0)), last_column)
            offsets[column] = add_product(add_product(0, pixel_row, down), pixel_column, across)
            u, v = u + cos, v + sin
        for column in range(side):
            left, right = offsets[uintp(2 * column)], offsets[uintp(2 * column + 1)]
            line[column] += curve[grey_at(image, left)] + curve[grey_at(image, right)]
    first, count, total, spread = side // 4, side - side // 4 * 2, 0, 0
    for row in range(first, first + count):
        for value in sums[row * side + first :][:count]:
            total += value
    mean = total // (count * count)
    for row in range(first, first + count):
        for value in sums[row * side + first :][:count]:
            spread += abs(value - mean)
    gain = (SPOTTER_CONTRAST << UNIT_BITS) // max(spread // (count * count), LEAST_DEVIATION)
    for index in range(side * side):
        sums[index] = min(max(int32((sums[index] - mean) * gain) >> UNIT_BITS, -MOST_ACTIVE), MOST_ACTIVE)


@inner
def _convolve(weights: Array, layer: Any, scratch: Array) -> None:
    """Fill the scratch's `sums` from its `active`.

    Over half of the inputs are zero. The others are listed once for each column of outputs, from the top, so that what
    one output takes is a run of that list.
    """
    active, sums, rows, values, starts = _open_scratch(scratch)
    run, width, stride = layer.width * layer.channels, layer.outputs, layer.stride
    side = layer.output_side
    for column in range(side):
        count = uintp(0)
        for row in range(layer.side):
            line, starts[row] = active[(row * layer.side + column * stride) * layer.channels :], count
            for index in range(run):
                value = line[index]
                rows[count], values[count] = (row * run + index) * width, value
                count += uintp(value != 0)
        starts[layer.side] = count
        for row in range(side):
            first, end = starts[uintp(row * stride)], starts[uintp(row * stride + layer.width)]
            own_rows, own_values = span(rows, first, end), span(values, first, end)
            top, at = -row * stride * run * width, (row * side + column) * width
            for lane in range(0, width - LANES, 2 * LANES):
                sum_wide_rows(weights, top + lane, own_rows, own_values, span(sums, at + lane, at + width))
            if width & LANES:
                sum_rows(weights, top + width - LANES, own_rows, own_values, span(sums, at + width - LANES, at + width))


@inner
def _scale(biases: Array, gains: Array, sums: Array) -> None:
    for index in range(len(sums)):
        sums[index] = round_shift(int64(int32(sums[index] + biases[index])) * gains[index], GAIN_BITS)


@kernel(void(BUNDLE, BUNDLE, IMAGE, *[int64] * 4, int32[::1]))
def spot(tables: Array, scratch: Array, image: Array, x: int, y: int, cos: int, sin: int, outputs: Array) -> None:
    insist(len(tables) == _ARRAYS and len(scratch) == _SCRATCH_ARRAYS and is_image(image))
    spotter, own = _open(tables), _open_scratch(scratch)
    active, sums = own.active, own.sums
    for layer in spotter.layers:
        insist(max(layer.side * layer.side * layer.channels, layer.outputs, len(outputs)) <= len(active))
    read_input(spotter.curve, image, x, y, cos, sin, spotter.layers[0].side, own.rows, sums)
    least = int32(-MOST_ACTIVE)
    for layer in spotter.layers:
        for at in range(layer.side * layer.side * layer.channels):
            active[at] = min(max(sums[at], least), int32(MOST_ACTIVE))
        _convolve(spotter.weights[layer.weights_at :], layer, scratch)
        least, side = int32(0), layer.output_side
        for row in range(side):
            line = span(sums, row * side * layer.outputs, (row + 1) * side * layer.outputs)
            _scale(spotter.biases[layer.outputs_at :], spotter.gains[layer.outputs_at :], line)
    for index in range(len(outputs)):
        outputs[index] = sums[index]
