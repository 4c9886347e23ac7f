"""A stage laid out for whole-array operations.

Calls cost more than arithmetic here, so a stage evaluates all the tests of its trees' first levels at once.
Arithmetic is int32 and wraps, as the twin's does; a trained model stays far below that.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.numpy_twins.pixels import UNCHECKED, ProbeTable
from edgeruntime.kernels.shared.heap import leaf_rows, on_cache_line
from edgeruntime.model.arrays import ModelData, Stage
from edgeruntime.model.state import TARGETS

_TOP_LEVELS = 4  # of a tree: the outcomes of all their tests fit 16 bits


@functools.cache
def _leaves_by_outcome(depth: int) -> np.ndarray:
    """uint8: where a tree's first levels lead, by the number whose bit i says that its test i has passed."""
    tests = (1 << depth) - 1
    outcomes, nodes = np.arange(1 << tests, dtype=np.uint16), np.zeros(1 << tests, np.uint16)
    for _ in range(depth):
        nodes = 2 * nodes + 1 + (outcomes >> nodes & 1)
    return (nodes - tests).astype(np.uint8)


class Tests(NamedTuple):
    first: np.ndarray  # intp: probes
    second: np.ndarray
    thresholds: np.ndarray  # int16


class StageTable:
    """One stage, laid out for whole-array operations. The large arrays are made on first use, as many never are."""

    def __init__(self, model: ModelData, stage: Stage) -> None:
        self._stage, self._points = stage, model.scheme.points
        self.measures_light, self.moves_points = stage.measures_light, stage.moves_points
        moved = model.layout.shape.stop
        target = model.layout.target(stage.target) if stage.target in TARGETS else slice(0, 0)
        self.scalars = slice(max(target.start, moved), target.stop) if target.stop > moved else None
        self.shift = np.array(stage.shift, np.int32)

        self.trees, leaves, rank = stage.leaves.shape
        self.depth, self.top = stage.depth, min(stage.depth, _TOP_LEVELS)
        self._outcome_type, self._top_branches = np.dtype("<u2" if self.top > 3 else "u1"), _leaves_by_outcome(self.top)
        self.first_branches = np.arange(self.trees, dtype=np.intp) << self.top
        self.place_values = 1 << np.arange(stage.depth, dtype=np.intp)[::-1]
        self.first_leaves = np.arange(self.trees, dtype=np.intp) * leaves

        self.groups, self.rank = model.groups(stage), rank
        self.has_variance = stage.variances is not None
        self.owners = np.resize(model.clusters * stage.clustered, stage.basis.shape[1]).astype(np.intp)
        self.zones: np.ndarray | None = None
        if stage.zones is not None:
            self.zones = stage.zones.reshape(-1, stage.votes).astype(np.intp)
        self._lowest, highest = (-128, 127) if self.has_variance else (int(stage.leaves.min()), int(stage.leaves.max()))
        self.lane = np.dtype(np.uint16 if self.trees * (highest - self._lowest) < 1 << 16 else np.uint32)
        self.ones = np.ones(self.trees, np.uintp)
        per_word = 8 // self.lane.itemsize
        self.bias = np.full(-(-(rank + self.has_variance) // per_word) * per_word, -self._lowest * self.trees, float)
        largest = self.trees * 128 * int(np.abs(stage.basis, dtype=np.int64).sum(axis=0).max())
        self._can_wrap = largest >= 1 << 31

    @functools.cached_property
    def basis(self) -> np.ndarray:
        """Ferns' is (W, R). Trees' has a row for each sum, in floats, which are exact here and multiply faster."""
        if self.zones is not None:
            return np.ascontiguousarray(self._stage.basis.T, np.int32)
        basis = np.zeros((len(self.bias), self._stage.basis.shape[1]))
        basis[: self.rank] = self._stage.basis
        return basis

    @functools.cached_property
    def probes(self) -> ProbeTable:
        return ProbeTable(self._stage.probes, self._points)

    @functools.cached_property
    def _top_tests(self) -> Tests:
        """For ferns, the first test of each, then the second, and so on. For trees, each one's top levels in turn."""
        if self.zones is not None:
            return self._tests(lambda column: column.T.ravel())
        # Tests of a probe with itself, which fail, pad each tree's to whole bytes.
        count = (1 << self.top) - 1
        padding = np.zeros((self.trees, 8 * self._outcome_type.itemsize - count), np.uint8)
        return self._tests(lambda column: np.hstack([column[:, :count], padding]).ravel())

    @functools.cached_property
    def _lower_tests(self) -> list[Tests]:
        """For each level below those."""
        levels = (np.s_[:, (1 << level) - 1 : (2 << level) - 1] for level in range(self.top, self.depth))
        return [self._tests(lambda column, own=own: column[own].ravel()) for own in levels]

    def _tests(self, ordered: Callable[..., np.ndarray]) -> Tests:
        first, second = (ordered(self._stage.pairs[..., side]).astype(np.intp) for side in range(2))
        return Tests(first, second, ordered(self._stage.thresholds).astype(np.int16))

    @functools.cached_property
    def leaves(self) -> np.ndarray:
        """Without votes they are made positive and packed side by side in words, so that one addition sums several."""
        rows = leaf_rows(self._stage)
        if self.zones is not None:
            return rows
        lanes = on_cache_line(len(rows) * len(self.bias), self.lane).reshape(len(rows), -1)
        lanes[:, : rows.shape[1]] = rows.view(np.uint8) - np.uint8(self._lowest & 255)
        return lanes.view(np.uintp)

    def find_leaves(self, values: np.ndarray) -> np.ndarray:
        """(T,) rows of `leaves`, from (P,) int16 probe values."""
        first, second, thresholds = self._top_tests
        differences = values.take(first, *UNCHECKED)
        differences -= values.take(second, *UNCHECKED)
        passed = differences > thresholds
        if self.zones is not None:
            return self.place_values.dot(passed.reshape(-1, self.trees)) + self.first_leaves
        rows = self._top_branches.take(np.packbits(passed, None, "little").view(self._outcome_type)).astype(np.intp)
        rows += self.first_branches
        for first, second, thresholds in self._lower_tests:
            passed = values.take(first.take(rows)) - values.take(second.take(rows)) > thresholds.take(rows)
            rows += rows
            rows += passed
        return rows

    def sum_trees(self, rows: np.ndarray) -> np.ndarray:
        """Whole floats: the R coefficients, then the variance and any padding."""
        sums = self.ones.dot(self.leaves.take(rows, 0)).view(self.lane).astype(float)
        sums -= self.bias
        return sums

    def expand(self, sums: np.ndarray) -> np.ndarray:
        """(W,) int32, not yet shifted. Only an integer wraps when it is made narrower."""
        products = sums.dot(self.basis)
        return (products.astype(np.int64) if self._can_wrap else products).astype(np.int32)

    def sum_ferns(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(W, R) int32: for each output, the coefficients of its cluster."""
        leaves = self.leaves.take(rows, 0).astype(np.int32).reshape(self.groups, -1, self.rank)
        return (weights.reshape(self.groups, 1, -1) @ leaves)[:, 0].take(self.owners, 0)
