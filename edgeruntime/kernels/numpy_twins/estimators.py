"""Reading a finished fit, in numpy: the reference for its numba twin."""

import dataclasses

import numpy as np

from edgeruntime.kernels import crowd_numpy as crowd
from edgeruntime.kernels.cascade_numpy import Pixels, ProbeTable, StageTable
from edgeruntime.kernels.sampling import mirror_table
from edgeruntime.model.arrays import ModelData, Probes
from edgeruntime.model.scales import ALIGNER_BITS, MIN_DEVIATION, PIXEL, UNIT_BITS

Array = np.ndarray
_HALF_PIXEL, _FIT_BITS = np.array(PIXEL // 2, np.int32), np.array(ALIGNER_BITS + UNIT_BITS, np.int64)


class Sampler:
    def __init__(self, model: ModelData, probes: Probes) -> None:
        self._model, self._probes = model, ProbeTable(probes, model.scheme.points)
        self._aligner = model.aligner.to_place[:2]

    def __call__(self, gray: Array, states: Array) -> Array:
        """(P,) pixels for a state, or (F, P) for several."""
        shapes = states[..., self._model.layout.shape] + _HALF_PIXEL
        if shapes.ndim > 1:
            return crowd.pixels_at(gray, self._probes, shapes, *crowd.turns_of(self._model, shapes))
        turn = (self._aligner.dot(shapes) >> _FIT_BITS).astype(np.int32)
        positions = self._probes.place(shapes, turn[0, ...], turn[1, ...])
        return Pixels(gray).at(positions[0], positions[1])


class Reader:
    def __init__(self, model: ModelData, name: str) -> None:
        (stage,), self._ways = model.cascades[name].stages, 1 + model.cascades[name].both_ways
        self._curve, self._table = model.curve.astype(np.int32), StageTable(model, stage)
        self._ones, self._count = np.ones((len(stage.probes), 1), np.int32), np.array(len(stage.probes), np.int32)
        deviations = np.arange(self._curve.max() + 1, dtype=np.int32)
        self._gains = (model.contrast << UNIT_BITS) // np.maximum(deviations, MIN_DEVIATION)
        permutation, self._signs = mirror_table(model, name)
        self._mirrored = (len(permutation) + permutation).astype(np.intp)  # among the results of both ways
        # For one face, both ways are tested as one stage that has the trees once for each.
        trees, leaves, _ = stage.leaves.shape
        index = np.min_scalar_type(self._ways * len(stage.probes))
        doubled = dataclasses.replace(
            stage,
            pairs=np.concatenate([stage.pairs.astype(index) + way * len(stage.probes) for way in range(self._ways)]),
            thresholds=np.tile(stage.thresholds, (self._ways, 1)),
            leaves=np.broadcast_to(np.int8(0), (self._ways * trees, leaves, 1)),
            variances=None,
        )
        self._tests = StageTable(model, doubled)
        self._first_rows = np.arange(self._ways, dtype=np.intp)[:, None] * (trees * leaves)

    def __call__(self, pixels: Array) -> Array:
        """(width,) from (ways * P,), or (F, width) from (F, ways * P)."""
        values, table = self._curve.take(pixels).reshape(-1, len(self._ones)), self._table
        values -= values.dot(self._ones) // self._count
        values = crowd.scaled(values, self._gains.take(np.abs(values).dot(self._ones) // self._count))
        if pixels.ndim > 1:
            sums = crowd.summed(table, crowd.walk(table, values))
        else:
            sums = table.sum_trees(self._tests.find_leaves(values.ravel()).reshape(self._ways, -1) - self._first_rows)
        ways = crowd.expanded(table, sums).reshape(*pixels.shape[:-1], -1)
        if self._ways == 1:
            return ways
        return ways[..., : len(self._signs)] + ways.take(self._mirrored, -1) * self._signs
