"""Reading an image at a shape's probes, and normalising the light."""

import functools
from typing import Final

import numpy as np

from edgeruntime.kernels.shared.images import luma
from edgeruntime.model.arrays import Probes
from edgeruntime.model.scales import MIN_DEVIATION, PIXEL, PIXEL_BITS, UNIT_BITS

Array = np.ndarray
UNCHECKED: Final = None, None, "wrap"  # the quickest mode of `take`, for many indices that are all in range
TONES = np.arange(256, dtype=np.int16)
# numpy converts a Python number at every call, which costs as much as the operation.
_PIXEL_BITS, _UNIT_BITS, _HALF_PIXEL = (np.array(value, np.int32) for value in (PIXEL_BITS, UNIT_BITS, PIXEL // 2))
_WIDE_UNIT_BITS, _MID_GREY = np.array(UNIT_BITS, np.intp), np.array(128, np.intp)


class ProbeTable:
    def __init__(self, probes: Probes, points: int) -> None:
        self.anchors, self.partners = (
            np.ascontiguousarray([at, at + points], np.intp) for at in probes.anchors.T.astype(np.intp)
        )
        self.blends = np.array([probes.blends] * 2, np.int32) if probes.blends.any() else None
        across, down = probes.offsets.T.astype(np.int32)
        self.offsets = (np.array([across, down]), np.array([-down, across])) if probes.offsets.any() else None
        self.levels = probes.levels.astype(np.intp) if probes.levels.any() else None

    def place(self, shape: Array, cos: Array, sin: Array) -> Array:
        """(2, P) intp: the column and row nearest to each probe. `cos` and `sin` are 0-dimensional int32."""
        shape = shape + _HALF_PIXEL
        positions = shape.take(self.anchors)
        if self.blends is not None:
            spans = shape.take(self.partners)
            spans -= positions
            spans >>= _UNIT_BITS
            spans *= self.blends
            positions += spans
        if self.offsets is not None:
            positions += self.offsets[0] * cos
            positions += self.offsets[1] * sin
        positions >>= _PIXEL_BITS
        return positions.astype(np.intp)


class FlatImage:
    """An image of any layout as flat memory, which is the quickest to index."""

    def __init__(self, image: Array, levels: int = 1) -> None:
        (height, width, channels), (down, across, between) = image.shape, image.strides
        self._rows, self._columns = _offsets(height // levels, down, height), _offsets(width, across, width)
        self._level_step = height // levels * down
        if image.flags.c_contiguous:
            memory = image.ravel()
        else:
            ascending = image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1, :: -1 if between < 0 else 1]
            span = (height - 1) * abs(down) + (width - 1) * abs(across) + (channels - 1) * abs(between) + 1
            memory = np.lib.stride_tricks.as_strided(ascending, (span,), (1,), writeable=False)
        self._memory = memory
        self._other_channels = (memory[abs(between) :], memory[2 * abs(between) :]) if channels > 1 else ()

    def at(self, positions: Array, levels: Array | None = None) -> Array:
        """The grey levels at (2, P) columns and rows. Outside the image, its edges repeat."""
        places = self._rows.take(positions[1], mode="clip")
        places += self._columns.take(positions[0], mode="clip")
        if levels is not None:
            places += levels * self._level_step
        pixels = self._memory.take(places)
        return luma(pixels, *[own.take(places) for own in self._other_channels]) if self._other_channels else pixels

    def is_outside(self, positions: Array) -> Array:
        columns, rows = positions.view(np.uintp)  # negative ones become huge
        return (columns >= len(self._columns)) | (rows >= len(self._rows))


@functools.lru_cache(maxsize=8)
def _offsets(count: int, stride: int, length: int) -> Array:
    """intp: the first `count` places along an axis, in bytes from its lowest address."""
    return np.arange(count, dtype=np.intp) * stride - min((length - 1) * stride, 0)


def measure_light(curve: Array, contrast: int, pixels: Array) -> tuple[int, int, Array]:
    """The pixels' mean on the intp `curve`, the gain that gives them this contrast, and each grey level's tone."""
    counts = np.bincount(pixels, None, 256)
    mean = int(counts.dot(curve)) // len(pixels)
    centred = curve - mean
    gain = (contrast << UNIT_BITS) // max(int(counts.dot(np.abs(centred))) // len(pixels), MIN_DEVIATION)
    centred *= gain
    centred >>= _WIDE_UNIT_BITS
    centred += _MID_GREY
    return mean, gain, TONES.take(centred, mode="clip")
