"""Reading a finished fit, in numpy: the reference for its numba twin."""

import dataclasses

import numpy as np

from edgeruntime.kernels import crowd_numpy as crowd
from edgeruntime.kernels.cascade_numpy import ProbeTable, StageTable
from edgeruntime.kernels.sampling import mirror_table
from edgeruntime.model.arrays import ModelData, Probes
from edgeruntime.model.scales import PIXEL

Array = np.ndarray
_HALF_PIXEL = np.array(PIXEL // 2, np.int32)


class Sampler:
    def __init__(self, model: ModelData, probes: Probes) -> None:
        self._model, self._probes = model, ProbeTable(probes, model.scheme.points)

    def __call__(self, gray: Array, state: Array) -> Array:
        return self.of_each(gray, state[None])[0]

    def of_each(self, gray: Array, states: Array) -> Array:
        shapes = states[:, self._model.layout.shape] + _HALF_PIXEL
        cos, sin = crowd.turns_of(self._model, shapes)
        return crowd.pixels_at(gray, self._probes, shapes, cos, sin)


class Reader:
    def __init__(self, model: ModelData, name: str) -> None:
        (stage,), self._ways = model.cascades[name].stages, 1 + model.cascades[name].both_ways
        self._curve, self._contrast = model.curve.astype(np.int32), model.contrast
        self._table, (self._permutation, self._signs) = StageTable(model, stage), mirror_table(model, name)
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
        return self.of_each(pixels[None])[0]

    def of_each(self, pixels: Array) -> Array:
        """(F, width) from (F, ways * P)."""
        values, table = self._curve.take(pixels).reshape(len(pixels) * self._ways, -1), self._table
        values = crowd.scaled(values, crowd.light_of(values, self._contrast)[1])
        if len(pixels) > 1:
            sums = crowd.summed(table, crowd.walk(table, values))
        else:
            sums = table.sum_trees(self._tests.find_leaves(values.ravel()).reshape(self._ways, -1) - self._first_rows)
        ways = crowd.expanded(table, sums)
        return ways if self._ways == 1 else ways[::2] + ways[1::2].take(self._permutation, 1) * self._signs
