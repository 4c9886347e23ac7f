"""Where the spotter reads the image, and its layers as the flat arrays that compiled kernels take."""

from typing import Annotated, NamedTuple

import numpy as np

from edgeruntime.kernels.shared.bundle import Bundle, bundled, record_type
from edgeruntime.kernels.shared.program import LANES
from edgeruntime.model.arrays import Spotter
from edgeruntime.model.scales import PIXEL, SPOTTER_SPAN, UNIT_BITS

Array = np.ndarray
LEAST_DEVIATION = 64  # of the sum of four tones; caps the gain on a blank picture


def sampling_grid(x: int, y: int, cos: int, sin: int, side: int) -> tuple[int, int, int, int]:
    """The similarity from a sample's column and row to Q16 pixels, which round down to the nearest.

    Each of the input's `side` x `side` values is the sum of 2 x 2 samples.
    """
    cos, sin = (cos * SPOTTER_SPAN >> UNIT_BITS) // (2 * side), (sin * SPOTTER_SPAN >> UNIT_BITS) // (2 * side)
    reach = 2 * side - 1
    return x + (PIXEL - reach * (cos - sin) >> 1), y + (PIXEL - reach * (sin + cos) >> 1), cos, sin


class LayerRecord(NamedTuple):
    side: int  # of its input, which lies in memory by row, column and channel
    channels: int
    width: int
    stride: int
    output_side: int
    outputs: int  # padded to whole lanes
    weights_at: int
    outputs_at: int  # in the biases and gains


class FlatSpotter(NamedTuple):
    layers: Annotated[Array, record_type(LayerRecord), 1]
    curve: Annotated[Array, np.int32, 1]
    weights: Annotated[Array, np.int8, 1]  # for each of a layer's inputs, a row over its outputs
    biases: Annotated[Array, np.int32, 1]  # these two repeat for a whole row of outputs, which makes a long loop
    gains: Annotated[Array, np.int32, 1]


class SpotterScratch(NamedTuple):
    active: Annotated[Array, np.int8, 1]  # a layer's input
    sums: Annotated[Array, np.int32, 1]  # and its output
    rows: Annotated[Array, np.int32, 1]  # a list of inputs: where each one's weights begin, and its value
    values: Annotated[Array, np.int8, 1]
    starts: Annotated[Array, np.int32, 1]  # in that list, of each row of the input


def layer_records(spotter: Spotter) -> list[LayerRecord]:
    records, side, channels, weights_at, outputs_at = [], spotter.side, 1, 0, 0
    for layer in spotter.layers:
        output_side, outputs = (side - layer.width) // layer.stride + 1, -(-len(layer.weights) // LANES) * LANES
        sizes = side, channels, layer.width, layer.stride, output_side, outputs
        records.append(LayerRecord(*sizes, weights_at, outputs_at))
        weights_at, outputs_at = weights_at + layer.width**2 * channels * outputs, outputs_at + output_side * outputs
        side, channels = output_side, outputs
    return records


def flat_spotter(spotter: Spotter) -> Bundle:
    records, weights, biases, gains = layer_records(spotter), [], [], []
    for layer, record in zip(spotter.layers, records, strict=True):
        spare = 0, record.outputs - len(layer.weights)
        padded = np.pad(layer.weights, (spare, (0, 0), (0, record.channels - layer.weights.shape[2])))
        weights.append(padded.transpose(1, 2, 0).ravel())
        biases.append(np.tile(np.pad(layer.biases, spare), record.output_side))
        gains.append(np.tile(np.pad(layer.gains, spare), record.output_side))
    table = np.array(records, record_type(LayerRecord))
    return bundled(FlatSpotter(table, spotter.curve, *map(np.concatenate, (weights, biases, gains))))


def spotter_scratch(spotter: Spotter) -> Bundle:
    """For one thread."""
    length = max(max(record.side**2 * record.channels, record.outputs) for record in layer_records(spotter))
    return bundled(SpotterScratch(*np.zeros((5, length + LANES), np.int8)))
