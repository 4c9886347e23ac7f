"""A model run in floating point: the yardstick for what the integer arithmetic loses. Slow, and one start only."""

import numpy as np

from edgeruntime.inference.face import Box
from edgeruntime.inference.geometry import group_basis
from edgeruntime.model.arrays import ModelData, Stage
from edgeruntime.model.scales import MIN_DEVIATION, MIN_ZONE_VISIBILITY, UNIT, ZONES
from trainer import shapes
from trainer.learning.probes import places_on
from trainer.quantise import dequantise_stage, is_float, leaf_weights


def locate_in_floats(model: ModelData, gray: np.ndarray, box: Box) -> np.ndarray:
    """(n, 2) pixels, for a model that reads the frame directly. Its stages may be float or integer."""
    if model.smoothing is not None:
        raise ValueError("float inference does not cover models with smoothing levels")
    points = model.scheme.points
    mean = (model.mean_shape[0] + 1j * model.mean_shape[1]) / UNIT
    size, (across, down, width) = np.sqrt((box[2] - box[0]) * (box[3] - box[1])), model.placement / UNIT
    shape = complex(box[0] + box[2], box[1] + box[3]) / 2 + size * (complex(across, down) + width * mean)
    occlusion, tones = np.zeros(points), np.arange(256.0)

    for index, stored in enumerate(model.stages[: model.readout_stage]):
        stage = stored if is_float(stored) else dequantise_stage(stored)
        scale = shapes.fit_similarity(mean - mean.mean(), shape)[0]
        places = scale * places_on(shape / scale, stage.probes)
        columns, rows = np.floor(shapes.as_rows(places) + 0.5).astype(int)
        inside = columns.clip(0, gray.shape[1] - 1), rows.clip(0, gray.shape[0] - 1)
        pixels = gray[inside[::-1]] * (((inside[0] == columns) & (inside[1] == rows)) | (not model.zero_outside))
        if model.contrast and (stage.measures_light or index == 0):
            light = model.curve[pixels].mean()
            deviation = max(np.abs(model.curve[pixels] - light).mean(), MIN_DEVIATION)
            tones = np.clip((model.curve - light) * model.contrast / deviation + 128, 0, 255)

        trees, leaves = np.arange(len(stage.leaves)), _find_leaves(stage, tones[pixels])
        weights = leaf_weights(stage)[trees, leaves] if stage.zones is None else _votes(model, stage, occlusion)
        basis = group_basis(model, stage)
        sums = (stage.leaves[trees, leaves] * weights[:, None]).reshape(len(basis), -1, basis.shape[1]).sum(axis=1)
        update = np.tensordot(sums, basis)
        if stage.moves_points:
            shape = shape + (size * width if model.box_frame else scale) * (
                update[:points] + 1j * update[points : 2 * points]
            )
        if stage.target != "shape":
            occlusion += update[2 * points :] if stage.moves_points else update[:points]
    return shapes.as_rows(shape).T


def _find_leaves(stage: Stage, values: np.ndarray) -> np.ndarray:
    # An integer difference exceeds a threshold when it reaches the next integer; half way is the same boundary.
    passed = values[stage.pairs[..., 0]] - values[stage.pairs[..., 1]] > stage.thresholds + 0.5
    nodes = np.ones(len(passed), int)
    for level in range(stage.depth):
        nodes = 2 * nodes + passed[np.arange(len(passed)), level if stage.kind == "ferns" else nodes - 1]
    return nodes - (1 << stage.depth)


def _votes(model: ModelData, stage: Stage, occlusion: np.ndarray) -> np.ndarray:
    hidden = np.bincount(model.zones, occlusion.clip(0, 1), ZONES) / np.maximum(
        np.bincount(model.zones, None, ZONES), 1
    )
    visibility = (1 + MIN_ZONE_VISIBILITY / UNIT - hidden)[stage.zones].reshape(-1, stage.votes)
    return (visibility / visibility.sum(axis=1, keepdims=True)).ravel()
