"""The cascade in numpy: the reference for its numba twin, and what a 32-bit Pi runs.

Calls cost more than arithmetic here, so a stage evaluates all its tests at once and then only follows links.
Arithmetic is int32 and wraps, as the twin's does; a trained model stays far below that.
"""

import functools

import numpy as np

from edgeruntime.inference.geometry import Frame, aligner, group_basis
from edgeruntime.inference.heap import heap_order
from edgeruntime.model.arrays import DOUBT, LIGHT_GAIN, LIGHT_MEAN, ModelData, Stage, state_size, target_slice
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

_TONES = np.arange(256, dtype=np.int16)
# numpy converts a Python number at every call, which costs as much as the operation.
_PIXEL_BITS, _UNIT_BITS, _HALF_PIXEL = (np.array(value, np.int32) for value in (PIXEL_BITS, UNIT_BITS, PIXEL // 2))
_UNIT_RANGE = np.arange(UNIT + 1, dtype=np.int32)


@functools.cache
def _links(trees: int, leaves: int) -> np.ndarray:
    """Where each test in heap order leads when it fails: to another test or, from the last level, to a leaf's row."""
    children = 2 * np.arange(trees, trees * leaves)
    rows = np.where(children < trees * leaves, children - trees, children - trees * leaves)
    return rows.astype(np.min_scalar_type(trees * leaves))


class _Stage:
    """One stage, laid out for whole-array operations."""

    def __init__(self, model: ModelData, stage: Stage) -> None:
        points, probes = model.scheme.points, stage.probes
        self.measures_light, self.moves_points = stage.measures_light, stage.moves_points
        outputs = target_slice(stage.target, points)
        self.scalars = slice(2 * points, outputs.stop) if outputs.stop > 2 * points else None
        self.shift = np.array(stage.shift, np.int32)

        self.anchors, self.partners = (
            np.ascontiguousarray([at, at + points], np.intp) for at in probes.anchors.T.astype(np.intp)
        )
        self.blends = np.array([probes.blends] * 2, np.int32) if probes.blends.any() else None
        across, down = probes.offsets.T.astype(np.int32)
        self.offsets = (np.array([across, down]), np.array([-down, across])) if probes.offsets.any() else None
        self.levels = probes.levels.astype(np.int32) if probes.levels.any() else None

        self.trees, leaves, rank = stage.leaves.shape
        self.first, self.second = np.ascontiguousarray(heap_order(stage, stage.pairs).T, np.intp)
        self.thresholds = heap_order(stage, stage.thresholds).astype(np.int16)
        self.links = _links(self.trees, leaves) if stage.kind == "trees" else None
        self.descents = range(stage.depth - 1)
        self.place_values = 1 << np.arange(stage.depth, dtype=np.intp)[::-1]
        self.first_leaves = np.arange(self.trees, dtype=np.intp) * leaves

        basis = group_basis(model, stage)
        self.groups = len(basis)
        self.basis = np.ascontiguousarray(basis.reshape(-1, basis.shape[2]), np.int32)
        self.leaves = stage.leaves.astype(np.int8, copy=False).reshape(-1, rank)
        self.zones = (
            None if stage.zones is None else np.ascontiguousarray(stage.zones.reshape(-1, stage.votes).T, np.intp)
        )
        self.weights = None if stage.variances is None else FULL_WEIGHT - stage.variances.ravel().astype(np.int32)
        self.ones = np.ones(self.trees, np.int32)

    def find_leaves(self, values: np.ndarray) -> np.ndarray:
        """(T,) rows of `leaves`, from (P,) int16 probe values."""
        differences = values.take(self.first, mode="wrap")
        differences -= values.take(self.second, mode="wrap")
        passed = differences > self.thresholds
        if self.links is None:
            return self.place_values.dot(passed.reshape(-1, self.trees)) + self.first_leaves
        following = self.links + passed
        rows = following[: self.trees]
        for _ in self.descents:
            rows = following.take(rows)
        return rows

    def update(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(width,) int32, Q12."""
        leaves = self.leaves.take(rows, axis=0).astype(np.int32)
        if self.groups == 1:
            sums = np.einsum("t,tr->r", weights, leaves)
        else:
            by_group = weights.reshape(self.groups, -1)
            sums = np.einsum("gt,gtr->gr", by_group, leaves.reshape(*by_group.shape, -1)).ravel()
        return np.einsum("r,rw->w", sums, self.basis) >> self.shift


class Cascade:
    """Runs a model's stages. Threads may share one."""

    def __init__(self, model: ModelData) -> None:
        self._model = model
        self._points = model.scheme.points
        self._stages = [_Stage(model, stage) for stage in model.stages]
        self._aligner = aligner(model.mean_shape)
        self._mean_shape = model.mean_shape.astype(np.int32)
        self._curve = model.curve.astype(np.int32)
        self._zone_members = (model.zones == np.arange(ZONES)[:, None]).astype(np.int32)
        self._zone_sizes = np.maximum(self._zone_members.sum(axis=1), 1).astype(np.int32)
        self._levels = 1 if model.smoothing is None else len(model.smoothing)

    def run(self, image: np.ndarray, frame: Frame) -> np.ndarray:
        """The end state of a fit that begins with the mean shape in `frame`.

        `image` is uint8, with the smoothing levels stacked from top to bottom.
        """
        points, model = self._points, self._model
        state = np.zeros(state_size(points), np.int32)
        shape = state[: 2 * points]
        axes = shape.reshape(2, points)
        axes[:] = _turn(self._mean_shape, frame.cos >> UNIT_BITS, frame.sin >> UNIT_BITS) + np.array(
            [[frame.x], [frame.y]], np.int64
        )
        shape += _HALF_PIXEL  # so that dropping the fraction finds the nearest pixel
        tones, doubt = _TONES, 0
        for stage in self._stages:
            cos, sin = self._aligner.dot(shape).tolist()
            cos, sin = cos >> ALIGNER_BITS + UNIT_BITS, sin >> ALIGNER_BITS + UNIT_BITS
            pixels = self._read(image, stage, shape, cos, sin)
            if model.contrast and stage.measures_light:
                state[LIGHT_MEAN], state[LIGHT_GAIN] = self._measure_light(pixels)
                tones = _TONES.take(
                    ((self._curve - state[LIGHT_MEAN]) * state[LIGHT_GAIN] >> _UNIT_BITS) + 128, mode="clip"
                )
            rows = stage.find_leaves(tones.take(pixels))

            if stage.zones is not None:
                weights = self._vote(stage.zones, state[2 * points : 3 * points])
            elif stage.weights is not None:
                weights = stage.weights.take(rows)
                doubt += FULL_WEIGHT * stage.trees - int(weights.dot(stage.ones))
            else:
                weights = stage.ones
            update = stage.update(rows, weights)

            if stage.moves_points:
                if model.box_frame:
                    cos, sin = frame.cos >> UNIT_BITS, frame.sin >> UNIT_BITS
                axes += _turn(update[: 2 * points].reshape(2, points), cos, sin)
            if stage.scalars:
                state[stage.scalars] += update[2 * points :] if stage.moves_points else update
        shape -= _HALF_PIXEL
        state[DOUBT] = doubt
        return state

    def _read(self, image: np.ndarray, stage: _Stage, shape: np.ndarray, cos: int, sin: int) -> np.ndarray:
        """(P,) the pixel under each probe."""
        positions = shape.take(stage.anchors, mode="wrap")
        if stage.blends is not None:
            spans = shape.take(stage.partners, mode="wrap")
            spans -= positions
            spans >>= _UNIT_BITS
            spans *= stage.blends
            positions += spans
        if stage.offsets is not None:
            positions += stage.offsets[0] * cos
            positions += stage.offsets[1] * sin
        positions >>= _PIXEL_BITS
        height, width = image.shape[0] // self._levels, image.shape[1]
        columns, rows = positions[0], positions[1]
        places = np.ravel_multi_index((rows, columns), (height, width), "clip")
        if stage.levels is not None:
            places += stage.levels * (height * width)
        pixels = image.take(places) if image.flags.c_contiguous else image[np.divmod(places, width)]
        if self._model.zero_outside:
            pixels[(columns.view(np.uint32) >= width) | (rows.view(np.uint32) >= height)] = 0
        return pixels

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


def _turn(vectors: np.ndarray, cos: int, sin: int) -> np.ndarray:
    """(2, n) face units, Q12, to pixels, Q16. `cos` and `sin` are Q4."""
    return np.array((cos, -sin, sin, cos), np.int32).reshape(2, 2).dot(vectors)


def smooth(crop: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Blur an (S, S) uint8 crop with each separable Q8 kernel, repeating its edges. Returns (levels * S, S)."""
    side, reach = len(crop), kernels.shape[1] // 2
    padded = np.pad(crop, reach, "edge").astype(np.int32)
    levels = []
    for kernel in kernels.tolist():
        down = sum(tap * padded[at : at + side] for at, tap in enumerate(kernel) if tap)
        across = sum(tap * down[:, at : at + side] for at, tap in enumerate(kernel) if tap)
        levels.append(round_shift(across, 2 * TAP_BITS))
    return np.concatenate(levels).astype(np.uint8)
