"""Stages of trees for several faces at once, in numpy. Here arithmetic costs more than calls."""

import numpy as np

from edgeruntime.kernels.cascade_numpy import Pixels, ProbeTable, StageTable
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import ALIGNER_BITS, MIN_DEVIATION, PIXEL, UNIT_BITS

Array = np.ndarray
_TONES = np.arange(256, dtype=np.int16)
_HALF_PIXEL, _UNIT_BITS, _GREY = (np.array(value, np.int32) for value in (PIXEL // 2, UNIT_BITS, 128))


class CrowdRunner:
    """Equal to `cascade_numpy.Runner.advance` on each face."""

    def __init__(self, model: ModelData) -> None:
        self._model, self._curve = model, model.curve.astype(np.int32)
        self._stages = [StageTable(model, stage) for stage in model.stages]

    def advance(self, gray: Array, states: Array) -> None:
        """(F, size) states or records, in place."""
        model, layout = self._model, self._model.layout
        shapes, tones = states[:, layout.shape] + _HALF_PIXEL, None
        xs, ys, faces = shapes[:, layout.x], shapes[:, layout.y], np.arange(len(states))[:, None]
        for stage in self._stages:
            cos, sin = turns_of(model, shapes)
            pixels = pixels_at(gray, stage.probes, shapes, cos, sin)
            if model.contrast and stage.measures_light:
                means, gains = light_of(self._curve.take(pixels), model.contrast)
                states[:, layout.light_mean], states[:, layout.light_gain] = means[:, 0], gains[:, 0]
                tones = scaled(self._curve - means, gains)
            sums = summed(
                stage, walk(stage, pixels.astype(np.int16) if tones is None else tones.take(pixels + 256 * faces))
            )
            if stage.has_variance:
                states[:, layout.leaf_variance] += sums[:, stage.rank].astype(np.int32)
            update = expanded(stage, sums)
            if stage.moves_points:
                xs += cos * update[:, layout.x] - sin * update[:, layout.y]
                ys += sin * update[:, layout.x] + cos * update[:, layout.y]
            if stage.scalars:
                states[:, stage.scalars] += update[:, layout.shape.stop :] if stage.moves_points else update
        states[:, layout.shape] = shapes - _HALF_PIXEL


def turns_of(model: ModelData, shapes: Array) -> Array:
    """(2, F, 1) int32: `cos` and `sin`, Q4, of (F, 2n) shapes."""
    return (model.aligner.to_place[:2].dot(shapes.T) >> ALIGNER_BITS + UNIT_BITS).astype(np.int32)[..., None]


def pixels_at(gray: Array, probes: ProbeTable, shapes: Array, cos: Array, sin: Array) -> Array:
    """(F, P) uint8. The shapes have half a pixel added."""
    positions = probes.place(shapes, cos[..., None], sin[..., None])
    return Pixels(gray).at(positions[:, 0], positions[:, 1])


def light_of(values: Array, contrast: int) -> tuple[Array, Array]:
    """The (F, 1) mean and gain of (F, P) values on the tone curve, which lose their mean."""
    means = np.add.reduce(values, 1, np.int32, keepdims=True) // values.shape[1]
    values -= means
    deviations = np.add.reduce(np.abs(values), 1, np.int32, keepdims=True) // values.shape[1]
    return means, (contrast << UNIT_BITS) // np.maximum(deviations, MIN_DEVIATION)


def scaled(values: Array, gains: Array) -> Array:
    """int16 tones from centred values on the tone curve, which it overwrites."""
    values *= gains
    values >>= _UNIT_BITS
    values += _GREY
    return _TONES.take(values, mode="clip")


def walk(stage: StageTable, values: Array) -> Array:
    """(T, F) rows of the stage's leaves, from (F, P) int16 values."""
    first, second, thresholds = stage.tests_by_node
    columns = np.ascontiguousarray(values.T)  # so that a test's values for all the faces lie side by side
    differences = columns.take(first, 0)
    differences -= columns.take(second, 0)
    passed = (differences > thresholds[:, None]).view(np.uint8).reshape(-1, stage.trees, len(values))
    # From the lowest of the top levels upwards, each node takes over the path of the child that it leads to.
    paths = passed[len(passed) // 2 :]
    for height in range(1, stage.top):
        left, right, nodes = paths[::2], paths[1::2], len(paths) // 2
        paths = left + passed[nodes - 1 : 2 * nodes - 1] * (right - left + np.uint8(1 << height))
    rows, flat, starts = (
        paths[0] + stage.first_branches[:, None],
        values.ravel(),
        np.arange(0, values.size, len(columns)),
    )
    for first, second, thresholds in stage.lower_tests:
        differences = flat.take(first.take(rows) + starts) - flat.take(second.take(rows) + starts)
        rows += rows + (differences > thresholds.take(rows))
    return rows


def summed(stage: StageTable, rows: Array) -> Array:
    """(F, R or more) whole floats, from (T, F) rows."""
    sums = np.add.reduce(stage.leaves.take(rows, 0), 0).view(stage.lane).astype(float)
    sums -= stage.bias
    return sums


def expanded(stage: StageTable, sums: Array) -> Array:
    products = stage.expand(sums)
    products >>= stage.shift
    return products
