"""Reading an image at a shape's probes, and normalising the light. The trainer reads pixels with these too."""

import numpy as np
from numba import int32, int64, uint16, uint32, uintp

from edgeruntime.kernels.numba_twins.intrinsics import add_product, byte_at
from edgeruntime.kernels.numba_twins.jit import inner
from edgeruntime.kernels.shared import program as layout
from edgeruntime.model.scales import MIN_DEVIATION, PIXEL, PIXEL_BITS, UNIT_BITS

Array = np.ndarray


@inner
def weighted_channels(image: Array, offset: int, between: int) -> int:
    """Four times the grey level of the colour pixel at `offset`, whose channels lie `between` bytes apart."""
    return int64(byte_at(image, offset)) + 2 * byte_at(image, offset + between) + byte_at(image, offset + 2 * between)


@inner
def grey_at(image: Array, offset: int) -> int:
    if image.shape[2] == 1:
        return uintp(byte_at(image, offset))
    return uintp(weighted_channels(image, offset, image.strides[2]) + 2 >> 2)


@inner
def _to_pixels(places: Array, across: Array, down: Array, across_share: int, down_share: int) -> None:
    """Along one axis: from the Q16 places that probes hang on to the pixels nearest to them."""
    for probe in range(len(places)):
        place = add_product(places[probe] + PIXEL // 2, across_share, across[probe])
        places[probe] = add_product(place, down_share, down[probe]) >> PIXEL_BITS


@inner
def read_probes(
    image: Array, levels: int, zero_outside: bool, probes: Array, probe_at: int, blended: bool,
    xs: Array, ys: Array, cos: int, sin: int, places: Array, pixels: Array,
) -> None:  # fmt: skip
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
        pixels[probe] = grey_at(image, offsets[probe])
    if zero_outside:
        for probe in range(count):
            pixels[probe] *= (uint32(columns[probe]) < uint32(width)) & (uint32(rows[probe]) < uint32(height))


@inner
def set_tones(curve: Array, contrast: int, measure: bool, pixels: Array, light: Array, tones: Array) -> None:
    """Fill (256,) `tones` for the `light`, a mean and a gain. With `measure`, those first become the `pixels`'."""
    if measure:
        total = spread = 0
        for probe in range(len(pixels)):
            total += curve[pixels[probe]]
        average = total // len(pixels)
        for probe in range(len(pixels)):
            spread += abs(curve[pixels[probe]] - average)
        light[0], light[1] = average, (contrast << UNIT_BITS) // max(spread // len(pixels), MIN_DEVIATION)
    mean, gain = light[0], light[1]
    for level in range(256):
        tone = int32((add_product(0, curve[level] - mean, gain) >> UNIT_BITS) + 128)
        tones[level] = min(max(tone, int32(0)), int32(255))
