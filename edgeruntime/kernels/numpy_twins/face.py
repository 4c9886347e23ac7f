"""Filling a face vector."""

import numpy as np

from edgeruntime.kernels.numpy_twins.estimators import run_network, values_of
from edgeruntime.kernels.numpy_twins.tables import Tables
from edgeruntime.kernels.shared import face_vector as slots
from edgeruntime.kernels.shared import head, measures
from edgeruntime.kernels.shared.estimators import ABSENT
from edgeruntime.kernels.shared.face_tables import LIP_GAP, OCCLUSION_SHIFT, SIGMA_STEP_BITS
from edgeruntime.kernels.shared.face_vector import FACE_ONE
from edgeruntime.kernels.shared.temporal_filter import steadied
from edgeruntime.model.geometry import Similarity
from edgeruntime.model.scales import PIXEL, POSE_FINER_BITS, UNIT, UNIT_BITS

Array = np.ndarray
_PIXELS = np.array(1 / PIXEL)


def describe(
    tables: Tables, scratch: Array, parts: int, fit: int, state: Array, pixels: Array,
    height: int, width: int, field_of_view: float, keep: int, before: Array, face: Array,
) -> None:  # fmt: skip
    own, layout, points = tables.face, tables.model.layout, tables.model.scheme.points
    shape = state[layout.shape]
    if parts & slots.POINTS_PART:
        face[slots.POINTS : slots.sigma_at(points)] = shape.reshape(2, -1).T.astype(float, "C").ravel() * _PIXELS
    if parts & slots.BOX_PART:
        axes = shape.reshape(2, -1).take(own.reported, 1) * _PIXELS
        face[slots.BOX : slots.POSE] = np.concatenate((np.minimum.reduce(axes, 1), np.maximum.reduce(axes, 1)))
    for index, estimator in enumerate(tables.estimators):
        if parts & slots.ESTIMATOR_PART << index:
            offsets, gains, least, most, gates = own.outputs[:, estimator.outputs]
            values = (values_of(tables, estimator, pixels[estimator.pixels], state) + offsets) * gains
            values = np.minimum(np.maximum(values, least), most)
            if keep:
                earlier = before[slots.outputs_at(points) :][estimator.outputs] * FACE_ONE
                values = steadied(values, earlier.astype(np.int64), gates, keep)
            face[slots.outputs_at(points) :][estimator.outputs] = values / FACE_ONE
    if parts & slots.OCCLUSION_PART:
        face[slots.occlusion_at(points) : slots.outputs_at(points)] = _occlusion(
            tables, fit, state, pixels, height, width
        )

    if parts & slots.GAUGED_PARTS:
        place, sums = _gauge(tables, shape)
        if parts & slots.SIGMA_PART:
            face[slots.sigma_at(points) : slots.occlusion_at(points)] = _sigma(tables, fit, state, place)
        if parts & slots.EYES_PART:
            measures.measure_eyes(sums, place, own.openings.tolist(), face)
        if parts & slots.IRISES_PART:
            measures.place_irises(place, own.plan, face)
        if parts & slots.MOUTH_PART:
            face[slots.MOUTH_OPEN] = measures.openness(sums, LIP_GAP, place, own.openings.tolist())
        if parts & slots.POSE_PART:
            angles = _angles(tables, shape, place, sums)
            measures.measure_pose(sums, place, angles, own.plan, (height, width, field_of_view), face)
    if parts & slots.GAZE_PART:
        measures.measure_gaze(own.plan, face)


def _gauge(tables: Tables, shape: Array) -> tuple[Similarity, list[list[int]]]:
    place = tables.model.aligner.place(shape)
    return place, tables.face.gauges.dot(shape.reshape(2, -1).T - np.array(place[:2], np.int64)).tolist()


def _angles(tables: Tables, shape: Array, place: Similarity, sums: list[list[int]]) -> head.Vector:
    if not tables.pose_layers:
        return head.nearest_rotation(*measures.projection(sums))
    yaw, pitch, roll = run_network(
        tables.pose_layers, tables.model.aligner.departures(shape, place, POSE_FINER_BITS)
    ).tolist()
    return measures.learned_angles(yaw, pitch, roll, place)


def _sigma(tables: Tables, fit: int, state: Array, place: Similarity) -> Array:
    own, layout = tables.face, tables.model.layout
    sigma_gain, variance_gain = own.sigma_gains[fit].tolist()
    logs = state[layout.log_sigma].astype(np.int64) * sigma_gain + own.sigma_offsets[fit]
    logs += variance_gain * state.item(layout.leaf_variance)
    sigmas = _look_up(own.sigmas, logs >> 2 * UNIT_BITS - SIGMA_STEP_BITS) * measures.face_size(place)
    return np.floor(sigmas) / FACE_ONE


def _occlusion(tables: Tables, fit: int, state: Array, pixels: Array, height: int, width: int) -> Array:
    layout = tables.model.layout
    if tables.occlusion == ABSENT:
        values = state[layout.occlusion].astype(np.int64)
    else:
        estimator = tables.estimators[tables.occlusion]
        values = values_of(tables, estimator, pixels[estimator.pixels], state)
    chances = _look_up(tables.face.chances[fit], values + UNIT // 2 >> OCCLUSION_SHIFT)
    xs, ys = (layout.axes(state).astype(np.int64) + PIXEL // 2).view(np.uint64)  # negative ones become huge
    chances[(xs >= width * PIXEL) | (ys >= height * PIXEL)] = 1
    return chances


def _look_up(table: Array, indices: Array) -> Array:
    return table.take(indices.astype(np.int32), mode="clip")
