"""A model's stages, concatenated into the few flat arrays that a compiled kernel can take."""

from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.heap import heap_order, leaf_rows, on_cache_line
from edgeruntime.kernels.jit import LANES
from edgeruntime.model.arrays import ModelData, Probes
from edgeruntime.model.geometry import aligner
from edgeruntime.model.state import TARGETS

SETTINGS = np.dtype([(name, np.int64) for name in ("contrast", "levels", "zero_outside", "box_frame", "scratch")])
STAGE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("probe_at", "test_at", "leaf_at", "zone_at", "basis_at"),  # where its part of each array begins
            *("probes", "trees", "depth", "rank", "groups", "votes", "shift"),
            *("first_output", "outputs", "is_ferns", "variance_column", "measures_light", "blended"),
        )
    ]
)
PROBE_ROWS = ANCHOR, PARTNER, BLEND, OFFSET_X, OFFSET_Y, LEVEL = range(6)
LANDMARK_ROWS = MEAN_X, MEAN_Y, ALIGN_X, ALIGN_Y, ZONE, CLUSTER = range(6)


class Program(NamedTuple):
    settings: np.ndarray  # (1,) SETTINGS
    stages: np.ndarray  # STAGE
    landmarks: np.ndarray  # (LANDMARK_ROWS, n) int32
    curve: np.ndarray  # (256,) int32
    probes: np.ndarray  # (PROBE_ROWS, all probes) int16
    tests: np.ndarray  # int16: first probe, second probe, threshold, and so on, in `heap_order`
    leaves: np.ndarray  # int8, each padded to the stage's `rank`
    zones: np.ndarray  # uint8, for each fern
    bases: np.ndarray  # int16, each row padded to whole lanes; transposed in a clustered stage


def probe_table(probes: Probes) -> np.ndarray:
    """(PROBE_ROWS, P) int16."""
    return np.array([*probes.anchors.T, probes.blends, *probes.offsets.T, probes.levels], np.int16)


def landmark_table(model: ModelData) -> np.ndarray:
    """(LANDMARK_ROWS, n) int32."""
    return np.array(
        [*model.mean_shape, *aligner(model.mean_shape)[0].reshape(2, -1), model.zones, model.clusters], np.int32
    )


def build_program(model: ModelData) -> Program:
    probes, tests, leaves, zones, bases = ([] for _ in range(5))
    records, starts, scratch = [], np.zeros(5, np.int64), 0
    for stage in model.stages:
        rows, own_rank, groups = _padded(leaf_rows(stage), 1), len(stage.basis), model.groups(stage)
        rank = rows.shape[1]
        basis = np.pad(_padded(stage.basis, 1), ((0, rank - own_rank), (0, 0))).astype(np.int16)
        probes.append(probe_table(stage.probes))
        tests.append(heap_order(stage, np.dstack([stage.pairs, stage.thresholds])).astype(np.int16).ravel())
        leaves.append(rows.ravel())
        zones.append(np.array([] if stage.zones is None else stage.zones, np.uint8))
        bases.append((basis.T if groups > 1 else basis).ravel())

        first_output = model.layout.target(stage.target).start if stage.target in TARGETS else 0
        sizes = (len(stage.probes), len(stage.leaves), stage.depth, rank, groups, stage.votes, stage.shift)
        flags = (
            stage.kind == "ferns",
            own_rank * (stage.variances is not None),
            stage.measures_light,
            stage.probes.blends.any(),
        )
        records.append((*starts, *sizes, first_output, stage.basis.shape[1], *flags))
        starts += [len(stage.probes), len(tests[-1]), len(leaves[-1]), len(zones[-1]), len(bases[-1])]
        scratch = max(scratch, len(stage.probes), len(stage.leaves), groups * rank, basis.shape[1])

    levels = 1 if model.smoothing is None else len(model.smoothing)
    return Program(
        np.array([(model.contrast, levels, model.zero_outside, model.box_frame, scratch)], SETTINGS),
        np.array(records, STAGE),
        landmark_table(model),
        model.curve.astype(np.int32),
        np.concatenate(probes, axis=1),
        *(_joined(parts) for parts in (tests, leaves, zones, bases)),
    )


def _padded(array: np.ndarray, axis: int) -> np.ndarray:
    missing = -array.shape[axis] % LANES
    return np.pad(array, [(0, missing * (other == axis)) for other in range(array.ndim)]) if missing else array


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, out=on_cache_line(sum(map(len, parts)), parts[0].dtype))
