"""The cascade in numpy: the reference for its numba twin, and what a 32-bit Pi runs.

Calls cost more than arithmetic here, so a stage evaluates all its tests at once and then only follows links.
Arithmetic is int32 and wraps, as the twin's does; a trained model stays far below that.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeruntime.kernels.heap import heap_order, leaf_rows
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

_TONES = np.arange(256, dtype=np.int16)
# numpy converts a Python number at every call, which costs as much as the operation.
_PIXEL_BITS, _UNIT_BITS, _HALF_PIXEL = (np.array(value, np.int32) for value in (PIXEL_BITS, UNIT_BITS, PIXEL // 2))
_FIT_BITS = ALIGNER_BITS + UNIT_BITS  # from the aligner's product to Q4
_UNIT_RANGE = np.arange(UNIT + 1, dtype=np.int32)


@functools.cache
def _links(trees: int, leaves: int) -> np.ndarray:
    """Where each test in heap order leads when it fails: to another test or, from the last level, to a leaf's row."""
    children = 2 * np.arange(trees, trees * leaves)
    rows = np.where(children < trees * leaves, children - trees, children - trees * leaves)
    return rows.astype(np.uint16 if trees * leaves < 1 << 16 else np.int32)  # 32-bit numpy cannot index by uint32


class ProbeTable:
    def __init__(self, probes: Probes, points: int) -> None:
        self.anchors, self.partners = (
            np.ascontiguousarray([at, at + points], np.intp) for at in probes.anchors.T.astype(np.intp)
        )
        self.blends = np.array([probes.blends] * 2, np.int32) if probes.blends.any() else None
        across, down = probes.offsets.T.astype(np.int32)
        self.offsets = (np.array([across, down]), np.array([-down, across])) if probes.offsets.any() else None
        self.levels = probes.levels.astype(np.int32) if probes.levels.any() else None

    def place(self, shape: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
        """(..., 2, P) the column and row of each probe, rounded down, for (..., 2n) shapes."""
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
        return positions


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
        self.links = _links(self.trees, leaves) if stage.kind == "trees" else None
        self.depth, self.descents = stage.depth, range(stage.depth - 1)
        self.place_values = 1 << np.arange(stage.depth, dtype=np.intp)[::-1]
        self.first_leaves = np.arange(self.trees, dtype=np.intp) * leaves

        self.groups, self.rank = model.groups(stage), rank
        self.has_variance = stage.variances is not None
        self.basis = np.ascontiguousarray(stage.basis, float if stage.kind == "trees" else np.int32)
        self.owners = np.resize(model.clusters * stage.clustered, self.basis.shape[1]).astype(np.intp)
        self.zones: np.ndarray | None = None
        if stage.zones is not None:
            self.zones = np.ascontiguousarray(stage.zones.reshape(-1, stage.votes).T, np.intp)
        self._lowest, highest = (-128, 127) if self.has_variance else (int(stage.leaves.min()), int(stage.leaves.max()))
        self.lane = np.dtype(np.uint16 if self.trees * (highest - self._lowest) < 1 << 16 else np.uint32)
        self.ones = np.ones(self.trees, np.uintp)
        per_word = 8 // self.lane.itemsize
        self.bias = np.full(-(-(rank + self.has_variance) // per_word) * per_word, -self._lowest * self.trees, np.int32)

    @functools.cached_property
    def probes(self) -> ProbeTable:
        return ProbeTable(self._stage.probes, self._points)

    @functools.cached_property
    def first(self) -> np.ndarray:
        return heap_order(self._stage, self._stage.pairs[..., 0]).astype(np.intp)

    @functools.cached_property
    def second(self) -> np.ndarray:
        return heap_order(self._stage, self._stage.pairs[..., 1]).astype(np.intp)

    @functools.cached_property
    def thresholds(self) -> np.ndarray:
        return heap_order(self._stage, self._stage.thresholds).astype(np.int16)

    @functools.cached_property
    def leaves(self) -> np.ndarray:
        """Without votes they are made positive and packed side by side in words, so that one addition sums several."""
        rows = leaf_rows(self._stage)
        if self.zones is not None:
            return rows
        lanes = np.zeros((len(rows), len(self.bias)), self.lane)
        lanes[:, : rows.shape[1]] = rows.view(np.uint8) - np.uint8(self._lowest & 255)
        return lanes.view(np.uintp)

    def find_leaves(self, values: np.ndarray) -> np.ndarray:
        """(T,) rows of `leaves`, from (P,) int16 probe values."""
        differences = values.take(self.first)
        differences -= values.take(self.second)
        passed = differences > self.thresholds
        if self.links is None:
            return self.place_values.dot(passed.reshape(-1, self.trees)) + self.first_leaves
        following = self.links + passed.view(np.uint8)
        rows = following[: self.trees]
        for _ in self.descents:
            rows = following.take(rows)
        return rows

    def sum_trees(self, rows: np.ndarray) -> np.ndarray:
        """int32: the R coefficients, then the variance and any padding."""
        sums = self.ones.dot(self.leaves.take(rows, 0)).view(self.lane).astype(np.int32)
        sums -= self.bias
        return sums

    def expand(self, sums: np.ndarray) -> np.ndarray:
        """(..., W) int32, not yet shifted. Floats hold these integers exactly, and multiply faster."""
        return sums[..., : self.rank].dot(self.basis).astype(np.int64).astype(np.int32)

    def sum_ferns(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(R, W) int32: for each output, the coefficients of its cluster."""
        leaves = self.leaves.take(rows, 0).astype(np.int32).reshape(self.groups, -1, self.rank)
        return np.einsum("gt,gtr->gr", weights.reshape(self.groups, -1), leaves).take(self.owners, 0).T


class Runner:
    def __init__(self, model: ModelData) -> None:
        self._model = model
        self._stages = [StageTable(model, stage) for stage in model.stages]
        self._aligner = aligner(model.mean_shape)
        self._mean_shape = model.mean_shape.astype(np.int32)
        self._curve = model.curve.astype(np.int32)
        self._zone_members = (model.zones == np.arange(ZONES)[:, None]).astype(np.int32)
        self._zone_sizes = np.maximum(self._zone_members.sum(axis=1), 1).astype(np.int32)
        self._levels = 1 if model.smoothing is None else len(model.smoothing)

    def run(self, image: np.ndarray, start: Similarity) -> np.ndarray:
        layout = self._model.layout
        state = np.zeros(layout.size, np.int32)
        layout.axes(state)[:] = _turn(self._mean_shape, start) + np.array([[start.x], [start.y]], np.int64)
        return self._advance(image, state, start)

    def resume(self, image: np.ndarray, state: np.ndarray) -> np.ndarray:
        return self._advance(image, state.copy(), Similarity(0, 0, 0, 0))

    def _advance(self, image: np.ndarray, state: np.ndarray, start: Similarity) -> np.ndarray:
        model, layout = self._model, self._model.layout
        shape, axes = state[layout.shape], layout.axes(state)
        shape += _HALF_PIXEL  # so that rounding down finds the nearest pixel
        pixels_at = pixel_reader(image, self._levels)
        factors = np.empty(4, np.int32)  # cos, -sin, sin, cos
        rotation, cos, sin = factors.reshape(2, 2), factors[0, ...], factors[2, ...]
        tones, variance = _TONES, 0
        for stage in self._stages:
            along, across = self._aligner.dot(shape).tolist()
            factors[0] = factors[3] = along >> _FIT_BITS
            factors[1], factors[2] = -(across >> _FIT_BITS), across >> _FIT_BITS
            positions = stage.probes.place(shape, cos, sin)
            pixels = pixels_at(positions, stage.probes.levels)
            if model.zero_outside:
                pixels[(positions.view(np.uint32) >= [[image.shape[1]], [len(image) // self._levels]]).any(axis=0)] = 0
            if model.contrast and stage.measures_light:
                mean, gain = state[layout.light_mean], state[layout.light_gain] = self._measure_light(pixels)
                tones = _TONES.take(((self._curve - mean) * gain >> _UNIT_BITS) + 128, mode="clip")
            rows = stage.find_leaves(tones.take(pixels))

            if stage.zones is None:
                sums = stage.sum_trees(rows)
                variance += sums.item(stage.rank) if stage.has_variance else 0
                update = stage.expand(sums)
            else:
                sums = stage.sum_ferns(rows, self._vote(stage.zones, state[layout.occlusion]))
                update = np.einsum("rw,rw->w", sums, stage.basis)
            update >>= stage.shift

            if stage.moves_points:
                moves = update[layout.shape].reshape(2, -1)
                axes += _turn(moves, start) if model.box_frame else rotation.dot(moves)
            if stage.scalars:
                state[stage.scalars] += update[layout.shape.stop :] if stage.moves_points else update
        shape -= _HALF_PIXEL
        state[layout.leaf_variance] += variance
        return state

    def _measure_light(self, pixels: np.ndarray) -> tuple[int, int]:
        """The mean of these pixels on the tone curve, and the Q12 gain that gives them the model's contrast."""
        values = self._curve.take(pixels)
        mean = int(np.add.reduce(values)) // len(values)
        values -= mean
        deviation = int(np.add.reduce(np.abs(values))) // len(values)
        return mean, (self._model.contrast << UNIT_BITS) // max(deviation, MIN_DEVIATION)

    def _vote(self, zones: np.ndarray, occlusion: np.ndarray) -> np.ndarray:
        """(T,) Q6: each fern's share of its step, from (votes, steps) zones."""
        hidden = self._zone_members.dot(_UNIT_RANGE.take(occlusion, mode="clip")) // self._zone_sizes
        visibility = (UNIT + MIN_ZONE_VISIBILITY - hidden).take(zones)
        return (visibility * FULL_WEIGHT // np.add.reduce(visibility, dtype=np.int32)).T.ravel()


def _turn(vectors: np.ndarray, place: Similarity) -> np.ndarray:
    """(2, n) face units, Q12, to pixels, Q16."""
    cos, sin = place.cos >> UNIT_BITS, place.sin >> UNIT_BITS
    return np.array((cos, -sin, sin, cos), np.int32).reshape(2, 2).dot(vectors)


def pixel_reader(image: np.ndarray, levels: int) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
    """A function from (..., 2, P) places and levels to the nearest pixels. Flat indices are fastest, if they work."""
    height, width = len(image) // levels, image.shape[1]
    down, across = image.strides
    flipped, step = across < 0, abs(across)
    stored = image[:, ::-1] if flipped else image
    flat = None
    if stored.flags.c_contiguous:
        flat, step = stored.ravel(), 1
    elif down == width * step:  # one channel of a colour picture
        flat = np.lib.stride_tricks.as_strided(stored, ((image.size - 1) * step + 1,), (1,), writeable=False)

    def read(positions: np.ndarray, own_levels: np.ndarray | None) -> np.ndarray:
        columns, rows = positions[..., 0, :], positions[..., 1, :]
        places = np.ravel_multi_index((rows, width - 1 - columns if flipped else columns), (height, width), "clip")
        if own_levels is not None:
            places += own_levels * (height * width)
        return stored[np.divmod(places, width)] if flat is None else flat.take(places * step if step != 1 else places)

    return read


def smooth(crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    side, reach = len(crop), kernels.shape[1] // 2
    padded = np.pad(crop, reach, "edge").astype(np.int32)
    levels = []
    for kernel in kernels.tolist():
        down: Any = sum(tap * padded[at : at + side] for at, tap in enumerate(kernel) if tap)
        across = sum(tap * down[:, at : at + side] for at, tap in enumerate(kernel) if tap)
        levels.append(round_shift(across, 2 * TAP_BITS))
    return np.concatenate(levels).astype(np.uint8)
