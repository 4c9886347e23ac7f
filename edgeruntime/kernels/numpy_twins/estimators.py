"""Running an estimator on a finished fit."""

import numpy as np

from edgeruntime.kernels.numpy_twins.pixels import FlatImage, ProbeTable, measure_light
from edgeruntime.kernels.numpy_twins.stages import StageTable
from edgeruntime.kernels.numpy_twins.tables import EstimatorTable, Layers, Tables
from edgeruntime.model.scales import UNIT_BITS

Array = np.ndarray
_UNIT_BITS, _ZERO = np.array(UNIT_BITS, np.int64), np.array(0, np.int64)


def sample(tables: Tables, scratch: Array, image: Array, state: Array, pixels: Array) -> None:
    if len(pixels):
        pixels[:] = pixels_at(tables, tables.face_probes, FlatImage(image), state)


def estimate(tables: Tables, scratch: Array, estimator: int, image: Array, state: Array, values: Array) -> None:
    own = tables.estimators[estimator]
    values[:] = values_of(tables, own, pixels_at(tables, own.probes, FlatImage(image), state), state)


def pixels_at(tables: Tables, probes: ProbeTable, image: FlatImage, state: Array) -> Array:
    shape = state[tables.model.layout.shape]
    rotation = np.array(tables.model.aligner.rotation(shape), np.int32)
    return image.at(probes.place(shape, rotation[0, ...], rotation[1, ...]))


def values_of(tables: Tables, estimator: EstimatorTable, pixels: Array, state: Array) -> Array:
    """int64, Q12, from the estimator's own pixels."""
    count = len(pixels) >> estimator.both_ways
    values = _from_trees(tables, estimator.stage, pixels[:count])
    if estimator.both_ways:
        values += _from_trees(tables, estimator.stage, pixels[count:]).take(estimator.mirror) * estimator.signs
    if not estimator.layers:
        return values.astype(np.int64)
    aligner, shape = tables.model.aligner, state[tables.model.layout.shape]
    return values + run_network(estimator.layers, aligner.departures(shape, aligner.place(shape)))


def _from_trees(tables: Tables, stage: StageTable, pixels: Array) -> Array:
    _, _, tones = measure_light(tables.curve, tables.model.contrast, pixels)
    values = stage.expand(stage.sum_trees(stage.find_leaves(tones.take(pixels))))
    values >>= stage.shift
    return values


def run_network(layers: Layers, departures: Array) -> Array:
    """int64, on the scale of the departures. Each layer's inputs wrap at 32 bits."""
    (hidden, hidden_biases), (output, output_biases) = layers
    units = np.maximum((hidden.dot(departures.astype(np.int32)) >> _UNIT_BITS) + hidden_biases, _ZERO)
    return (output.dot(units.astype(np.int32)) >> _UNIT_BITS) + output_biases
