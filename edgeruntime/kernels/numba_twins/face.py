"""Filling a face vector."""

import inspect

import numpy as np
from numba import float64, int32, int64, uint8, uintp, void

from edgeruntime.kernels.numba_twins.cascade import checked_settings, open_program, open_scratch
from edgeruntime.kernels.numba_twins.estimators import run_network, values_of
from edgeruntime.kernels.numba_twins.geometry import Place, place_of
from edgeruntime.kernels.numba_twins.intrinsics import BUNDLE, opener
from edgeruntime.kernels.numba_twins.jit import also_compiled, inner, insist, kernel
from edgeruntime.kernels.shared import face_vector as slots
from edgeruntime.kernels.shared import head, measures
from edgeruntime.kernels.shared.estimators import ABSENT
from edgeruntime.kernels.shared.face_tables import LIP_GAP, OCCLUSION_SHIFT, SIGMA_STEP_BITS, FaceTables
from edgeruntime.kernels.shared.face_vector import FACE_ONE
from edgeruntime.kernels.shared.temporal_filter import steadied
from edgeruntime.model.scales import PIXEL, POSE_FINER_BITS, UNIT, UNIT_BITS
from edgeruntime.model.state import LEAF_VARIANCE, LOG_SIGMA, OCCLUSION, row_at, scalar_at

Array = np.ndarray
_open_face_tables = opener(FaceTables)
also_compiled(steadied)
for _module in (slots, head, measures):
    also_compiled(*filter(inspect.isfunction, vars(_module).values()))


@inner
def _look_up(table: Array, index: int) -> float:
    return table[uintp(min(max(int32(index), 0), len(table) - 1))]


@inner
def _fill_box(reported: Array, shape: Array, face: Array) -> None:
    for axis in range(2):
        values = shape[axis * len(shape) // 2 :]
        least = most = values[reported[0]]
        for point in reported:
            least, most = min(least, values[uintp(point)]), max(most, values[uintp(point)])
        face[slots.BOX + axis], face[slots.BOX + 2 + axis] = least / PIXEL, most / PIXEL


@inner
def _fill_outputs(
    tables: Array, scratch: Array, index: int, state: Array, pixels: Array, keep: int, before: Array, outputs: Array
) -> None:
    program = open_program(tables)
    table, first = _open_face_tables(program.face_tables).outputs, program.estimators[index].first_output
    values = open_scratch(scratch).longs[2]
    for at, value in enumerate(values[: values_of(tables, scratch, index, pixels, state, values)], first):
        now = min(max((value + table[0, at]) * table[1, at], table[2, at]), table[3, at])
        outputs[at] = (steadied(now, int64(before[at] * FACE_ONE), table[4, at], keep) if keep else now) / FACE_ONE


@inner
def _fill_occlusion(
    tables: Array, scratch: Array, fit: int, state: Array, pixels: Array, height: int, width: int, chances: Array
) -> None:
    program, points = open_program(tables), len(chances)
    table, estimator = _open_face_tables(program.face_tables).chances[fit], program.settings[0].occlusion
    values = open_scratch(scratch).longs[2]
    if estimator == ABSENT:
        for point in range(points):
            values[point] = state[row_at(OCCLUSION, points) + point]
    else:
        values_of(tables, scratch, estimator, pixels, state, values)
    for point in range(points):
        x, y = state[point] + PIXEL // 2, state[points + point] + PIXEL // 2
        is_inside = 0 <= x < width * PIXEL and 0 <= y < height * PIXEL
        chances[point] = _look_up(table, values[point] + UNIT // 2 >> OCCLUSION_SHIFT) if is_inside else 1.0


@inner
def _fill_sigma(face_tables: Array, fit: int, state: Array, place: Place, sigmas: Array) -> None:
    own, points, size = _open_face_tables(face_tables), len(sigmas), measures.face_size(place)
    variance = own.sigma_gains[fit, 1] * state[scalar_at(LEAF_VARIANCE, points)]
    for point in range(points):
        log = state[row_at(LOG_SIGMA, points) + point] * own.sigma_gains[fit, 0] + own.sigma_offsets[fit, point]
        step = log + variance >> 2 * UNIT_BITS - SIGMA_STEP_BITS
        sigmas[point] = int64(_look_up(own.sigmas, step) * size) / FACE_ONE


@inner
def _gauge(landmarks: Array, gauges: Array, shape: Array, sums: Array) -> Place:
    place, points = place_of(landmarks, shape), landmarks.shape[1]
    for row in range(len(gauges)):
        across = down = 0
        for point in range(points):
            across += gauges[row, point] * (shape[point] - place[0])
            down += gauges[row, point] * (shape[uintp(points + point)] - place[1])
        sums[row, 0], sums[row, 1] = across, down
    return place


@inner
def _angles(tables: Array, scratch: Array, shape: Array, place: Place, sums: Array) -> head.Vector:
    model, angles = open_program(tables).settings[0], open_scratch(scratch).longs[2, :3]
    if not model.pose_units:
        return head.nearest_rotation(*measures.projection(sums))
    run_network(tables, scratch, model.pose_at, model.pose_units, int64(POSE_FINER_BITS), shape, angles)
    return measures.learned_angles(angles[0], angles[1], angles[2], place)


@kernel(void(BUNDLE, BUNDLE, int64, int64, int32[::1], uint8[::1], int64, int64, float64, int64, *[float64[::1]] * 2))
def describe(
    tables: Array, scratch: Array, parts: int, fit: int, state: Array, pixels: Array,
    height: int, width: int, field_of_view: float, keep: int, before: Array, face: Array,
) -> None:  # fmt: skip
    model = checked_settings(tables, scratch)
    insist(len(state) >= model.summary_at and len(pixels) == model.face_pixels)
    insist(len(before) == len(face) == model.face_size)
    program, sums = open_program(tables), open_scratch(scratch).pairs
    own, points = _open_face_tables(program.face_tables), program.landmarks.shape[1]
    sigma_at, occlusion_at, outputs_at = slots.sigma_at(points), slots.occlusion_at(points), slots.outputs_at(points)
    shape = state[: 2 * points]
    if parts & slots.POINTS_PART:
        for point in range(points):
            face[uintp(slots.POINTS + 2 * point)] = shape[point] / PIXEL
            face[uintp(slots.POINTS + 2 * point + 1)] = shape[uintp(points + point)] / PIXEL
    if parts & slots.BOX_PART:
        _fill_box(own.reported, shape, face)
    for index in range(len(program.estimators)):
        if parts & slots.ESTIMATOR_PART << index:
            _fill_outputs(tables, scratch, index, state, pixels, keep, before[outputs_at:], face[outputs_at:])
    if parts & slots.OCCLUSION_PART:
        _fill_occlusion(tables, scratch, fit, state, pixels, height, width, face[occlusion_at:outputs_at])

    if parts & slots.GAUGED_PARTS:
        place = _gauge(program.landmarks, own.gauges, shape, sums)
        if parts & slots.SIGMA_PART:
            _fill_sigma(program.face_tables, fit, state, place, face[sigma_at:occlusion_at])
        if parts & slots.EYES_PART:
            measures.measure_eyes(sums, place, own.openings, face)
        if parts & slots.IRISES_PART:
            measures.place_irises(place, own.plan[0], face)
        if parts & slots.MOUTH_PART:
            face[slots.MOUTH_OPEN] = measures.openness(sums, LIP_GAP, place, own.openings)
        if parts & slots.POSE_PART:
            angles = _angles(tables, scratch, shape, place, sums)
            measures.measure_pose(sums, place, angles, own.plan[0], (height, width, field_of_view), face)
    if parts & slots.GAZE_PART:
        measures.measure_gaze(own.plan[0], face)
