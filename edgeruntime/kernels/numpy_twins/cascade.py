"""The cascade in numpy: the reference for its numba twin, and what a 32-bit Pi runs.

Calls cost more than arithmetic here, so a stage evaluates all the tests of its trees' first levels at once.
Arithmetic is int32 and wraps, as the twin's does; a trained model stays far below that.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.kernels.heap import leaf_rows, on_cache_line
from edgeruntime.model.arrays import ModelData, Probes, Stage
from edgeruntime.model.geometry import Similarity, aligner
from edgeruntime.model.scales import (
    ALIGNER_BITS,
    FULL_WEIGHT,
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
from edgeruntime.model.state import TARGETS
from edgeruntime.model.validation import MAX_VOTES

_TONES = np.arange(256, dtype=np.int16)
# numpy converts a Python number at every call, which costs as much as the operation.
_PIXEL_BITS, _UNIT_BITS, _HALF_PIXEL = (np.array(value, np.int32) for value in (PIXEL_BITS, UNIT_BITS, PIXEL // 2))
_FIT_BITS = ALIGNER_BITS + UNIT_BITS  # from the aligner's product to Q4
_NOWHERE = Similarity(0, 0, 0, 0)
_TOP_LEVELS = 4  # of a tree: the outcomes of all their tests fit 16 bits
_MOST_VISIBLE, _FULL_WEIGHT = np.array(UNIT + MIN_ZONE_VISIBILITY, np.int32), np.array(FULL_WEIGHT, np.int32)
_ONES = np.ones((MAX_VOTES, 1), np.int32)
_UNIT_RANGE = np.arange(UNIT + 1, dtype=np.int32)


@functools.cache
def _leaves_by_outcome(depth: int) -> np.ndarray:
    """uint8: where a tree's first levels lead, by the number whose bit i says that its test i has passed."""
    tests = (1 << depth) - 1
    outcomes, nodes = np.arange(1 << tests, dtype=np.uint16), np.zeros(1 << tests, np.uint16)
    for _ in range(depth):
        nodes = 2 * nodes + 1 + (outcomes >> nodes & 1)
    return (nodes - tests).astype(np.uint8)


class ProbeTable:
    def __init__(self, probes: Probes, points: int) -> None:
        self.anchors, self.partners = (
            np.ascontiguousarray([at, at + points], np.intp) for at in probes.anchors.T.astype(np.intp)
        )
        self.blends = np.array([probes.blends] * 2, np.int32) if probes.blends.any() else None
        across, down = probes.offsets.T.astype(np.int32)
        self.offsets = (np.array([across, down]), np.array([-down, across])) if probes.offsets.any() else None
        self.levels = probes.levels.astype(np.intp) if probes.levels.any() else None

    def place(self, shape: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
        """(..., 2, P) intp: the column and row of each probe, rounded down, for (..., 2n) shapes."""
        positions = shape.take(self.anchors, -1)
        if self.blends is not None:
            spans = shape.take(self.partners, -1)
            spans -= positions
            spans >>= _UNIT_BITS
            spans *= self.blends
            positions += spans
        if self.offsets is not None:
            positions += self.offsets[0] * cos
            positions += self.offsets[1] * sin
        positions >>= _PIXEL_BITS
        return positions.astype(np.intp)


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
    def tests_by_node(self) -> Tests:
        """Those of the top levels, or all of a fern's: the first of every tree, then the second, and so on."""
        count = (1 << self.top) - 1 if self.zones is None else self.depth
        return self._tests(lambda column: column[:, :count].T.ravel())

    @functools.cached_property
    def _tests_by_tree(self) -> Tests:
        """Those of the top levels, tree by tree. Tests of a probe with itself, which fail, pad each to whole bytes."""
        count = (1 << self.top) - 1
        padding = np.zeros((self.trees, 8 * self._outcome_type.itemsize - count), np.uint8)
        return self._tests(lambda column: np.hstack([column[:, :count], padding]).ravel())

    @functools.cached_property
    def lower_tests(self) -> list[Tests]:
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
        first, second, thresholds = self._tests_by_tree if self.zones is None else self.tests_by_node
        differences = values.take(first, None, None, "wrap")  # none wraps, but it is the quickest mode
        differences -= values.take(second, None, None, "wrap")
        passed = differences > thresholds
        if self.zones is not None:
            return self.place_values.dot(passed.reshape(-1, self.trees)) + self.first_leaves
        rows = self._top_branches.take(np.packbits(passed, None, "little").view(self._outcome_type)).astype(np.intp)
        rows += self.first_branches
        for first, second, thresholds in self.lower_tests:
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
        """(..., W) int32, not yet shifted. Only an integer wraps when it is made narrower."""
        products = sums.dot(self.basis)
        return (products.astype(np.int64) if self._can_wrap else products).astype(np.int32)

    def sum_ferns(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(W, R) int32: for each output, the coefficients of its cluster."""
        leaves = self.leaves.take(rows, 0).astype(np.int32).reshape(self.groups, -1, self.rank)
        return (weights.reshape(self.groups, 1, -1) @ leaves)[:, 0].take(self.owners, 0)


class Runner:
    def __init__(self, model: ModelData) -> None:
        self._model = model
        self._stages = [StageTable(model, stage) for stage in model.stages]
        self._aligner = aligner(model.mean_shape)
        self._mean_shape = model.mean_shape.astype(np.int32)
        self._curve = model.curve.astype(np.intp)
        self._zone_members = (model.zones == np.arange(ZONES)[:, None]).astype(np.int32)
        self._zone_sizes = np.maximum(self._zone_members.sum(axis=1), 1).astype(np.int32)
        self._levels = 1 if model.smoothing is None else len(model.smoothing)

    def run(self, image: np.ndarray, start: Similarity) -> np.ndarray:
        layout = self._model.layout
        state = np.zeros(layout.size, np.int32)
        layout.axes(state)[:] = _turn(self._mean_shape, start) + np.array([[start.x], [start.y]], np.int64)
        self.advance(image, state, start)
        return state

    def advance(self, image: np.ndarray, state: np.ndarray, start: Similarity = _NOWHERE) -> None:
        """Add the stages to a state, or to a record, in place."""
        model, layout = self._model, self._model.layout
        shape = state[layout.shape]
        axes = shape.reshape(2, -1)
        shape += _HALF_PIXEL  # so that rounding down finds the nearest pixel
        picture = Pixels(image, self._levels)
        factors = np.empty(4, np.int32)  # cos, -sin, sin, cos
        rotation, cos, sin = factors.reshape(2, 2), factors[0, ...], factors[2, ...]
        tones, variance = _TONES, 0
        for stage in self._stages:
            along, across = self._aligner.dot(shape).tolist()
            factors[0] = factors[3] = along >> _FIT_BITS
            factors[1], factors[2] = -(across >> _FIT_BITS), across >> _FIT_BITS
            positions = stage.probes.place(shape, cos, sin)
            pixels = picture.at(positions[0], positions[1], stage.probes.levels)
            if model.zero_outside:
                pixels[(positions.view(np.uintp) >= [[image.shape[1]], [len(image) // self._levels]]).any(axis=0)] = 0
            if model.contrast and stage.measures_light:
                tones = self._measure_light(pixels, state)
            rows = stage.find_leaves(tones.take(pixels))

            if stage.zones is None:
                sums = stage.sum_trees(rows)
                variance += int(sums.item(stage.rank)) if stage.has_variance else 0
                update = stage.expand(sums)
            else:
                sums = stage.sum_ferns(rows, self._vote(stage.zones, state[layout.occlusion]))
                update = np.einsum("wr,wr->w", sums, stage.basis)
            update >>= stage.shift

            if stage.moves_points:
                moves = update[layout.shape].reshape(2, -1)
                axes += _turn(moves, start) if model.box_frame else rotation.dot(moves)
            if stage.scalars:
                state[stage.scalars] += update[layout.shape.stop :] if stage.moves_points else update
        shape -= _HALF_PIXEL
        state[layout.leaf_variance] += variance

    def _measure_light(self, pixels: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Note the light of these pixels in the state. Returns the (256,) tones that give them the model's contrast."""
        layout, counts = self._model.layout, np.bincount(pixels, None, 256)
        mean = int(counts.dot(self._curve)) // len(pixels)
        centred = self._curve - mean
        deviation = int(counts.dot(np.abs(centred))) // len(pixels)
        gain = (self._model.contrast << UNIT_BITS) // max(deviation, MIN_DEVIATION)
        state[layout.light_mean], state[layout.light_gain] = mean, gain
        return _TONES.take(centred * gain + (128 << UNIT_BITS) >> UNIT_BITS, mode="clip")

    def _vote(self, zones: np.ndarray, occlusion: np.ndarray) -> np.ndarray:
        """(steps, votes) Q6: each fern's share of its step, from their zones."""
        hidden = self._zone_members.dot(_UNIT_RANGE.take(occlusion, mode="clip")) // self._zone_sizes
        visibility = (_MOST_VISIBLE - hidden).take(zones)
        return visibility * _FULL_WEIGHT // visibility.dot(_ONES[: zones.shape[1]])


def _turn(vectors: np.ndarray, place: Similarity) -> np.ndarray:
    """(2, n) face units, Q12, to pixels, Q16."""
    cos, sin = place.cos >> UNIT_BITS, place.sin >> UNIT_BITS
    return np.array((cos, -sin, sin, cos), np.int32).reshape(2, 2).dot(vectors)


class Pixels:
    """A picture of any layout as flat memory, which is the quickest to index."""

    def __init__(self, image: np.ndarray, levels: int = 1) -> None:
        (height, width), (down, across) = image.shape, image.strides
        self._rows, self._columns = _offsets(height // levels, down, height), _offsets(width, across, width)
        self._level_step = height // levels * down
        stored = image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1] if down < 0 or across < 0 else image
        if stored.flags.c_contiguous:
            self._memory = stored.ravel()
        else:
            span = (height - 1) * abs(down) + (width - 1) * abs(across) + 1
            self._memory = np.lib.stride_tricks.as_strided(stored, (span,), (1,), writeable=False)

    def at(self, columns: np.ndarray, rows: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        """Outside the picture, its edges repeat."""
        places = self._rows.take(rows, mode="clip")
        places += self._columns.take(columns, mode="clip")
        if levels is not None:
            places += levels * self._level_step
        return self._memory.take(places)


@functools.lru_cache(maxsize=8)
def _offsets(count: int, stride: int, length: int) -> np.ndarray:
    """intp: the first `count` places along an axis, in bytes from its lowest address."""
    return np.arange(count, dtype=np.intp) * stride - min((length - 1) * stride, 0)


def smooth(crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    side, reach = len(crop), kernels.shape[1] // 2
    padded = np.pad(crop, reach, "edge").astype(np.int32)
    levels = []
    for kernel in kernels.tolist():
        down: Any = sum(tap * padded[at : at + side] for at, tap in enumerate(kernel) if tap)
        across = sum(tap * down[:, at : at + side] for at, tap in enumerate(kernel) if tap)
        levels.append(round_shift(across, 2 * TAP_BITS))
    return np.concatenate(levels).astype(np.uint8)
