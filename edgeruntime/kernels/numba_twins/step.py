"""One frame's work on a tracked face as one compiled call, equal to `step_numpy` to the bit."""

import dataclasses
import threading
from collections.abc import Sequence

import numpy as np
from numba import complex128, float64, int16, int32, int64, uint8, uintp
from numba.extending import register_jitable
from numba.types import UniTuple

from edgeruntime.kernels import program as layout
from edgeruntime.kernels import record as slots
from edgeruntime.kernels import report, smoothing
from edgeruntime.kernels.bundle import INDEX, Bundle, opener
from edgeruntime.kernels.cascade_numba import PROGRAM, addressable, advance
from edgeruntime.kernels.jit import ANY_IMAGE, entry_point, inner, kernel
from edgeruntime.kernels.protocol import Step
from edgeruntime.kernels.reading_numba import departures_of, read, sample
from edgeruntime.kernels.record import GROUPS, Pace, Record, group_table, point_groups
from edgeruntime.kernels.sampling import Sampling, mirror_table
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYES, FOLLOW
from edgeruntime.model.scales import ALIGNER_BITS, UNIT, UNIT_BITS, round_shift
from edgeruntime.model.state import FACE_SCORE, FIT_SCORE, scalar_at

Array = np.ndarray
_empty, _WORD, _BYTE = np.empty, np.dtype(np.int32), np.dtype(np.uint8)  # or they are looked up at each call
_round_shift, _scalar_at = inner(round_shift), inner(scalar_at)
_update_groups, _report_on = inner(smoothing.update_groups), inner(report.report_on)
for _function in (report.along, report.logistic, report.judge, report.eyes_in):
    register_jitable(_nrt=False)(_function)
# Where the parts of a record begin, how many stages follow a face, and which pixels are the eyes'.
_PLAN = SUMMARY, ROWS, GROUP_MEMORY, FOLLOW_STAGES, EYES_FROM, EYES_TO = range(6)


@inner
def _begin(
    last: Array, place: Array, across: int, down: int, landmarks: Array, carry: Array, work: Array, state: Array
) -> None:
    """Make `state` a new one, with the last shape's main features at its expected place. `work` is (2, 2n) int64."""
    points, departures, carried = landmarks.shape[1], work[0], work[1]
    x, y, cos, sin = int64(place[0]), int64(place[1]), int64(place[2] >> UNIT_BITS), int64(place[3] >> UNIT_BITS)
    departures_of(last, x, y, cos, sin, landmarks, departures)
    carried[:] = 0
    for axis in carry:
        total = 0
        for index in range(len(axis)):
            total += axis[index] * departures[index]
        for index in range(len(axis)):
            carried[index] += (total >> UNIT_BITS) * axis[index]
    state[:] = 0
    for point in range(points):
        u = (carried[point] >> UNIT_BITS) + landmarks[layout.MEAN_X, point]
        v = (carried[points + point] >> UNIT_BITS) + landmarks[layout.MEAN_Y, point]
        state[point], state[points + point] = x + across + cos * u - sin * v, y + down + sin * u + cos * v


@inner
def _summarise(state: Array, landmarks: Array, summary: Array) -> None:
    points = landmarks.shape[1]
    across = down = cos = sin = 0
    left = right = state[0]
    top = bottom = state[points]
    for point in range(points):
        u, v, x, y = (
            int64(landmarks[layout.ALIGN_X, point]),
            int64(landmarks[layout.ALIGN_Y, point]),
            state[point],
            state[points + point],
        )
        across, down, cos, sin = across + x, down + y, cos + u * x + v * y, sin + u * y - v * x
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    place, bounds = summary[slots.PLACE :], summary[slots.BOUNDS :]
    place[0], place[1] = across // points, down // points
    place[2], place[3] = _round_shift(cos, ALIGNER_BITS), _round_shift(sin, ALIGNER_BITS)
    bounds[0], bounds[1], bounds[2], bounds[3] = left, top, right, bottom
    summary[slots.FACE_SCORE] = state[_scalar_at(FACE_SCORE, points)]
    summary[slots.FIT_SCORE] = state[_scalar_at(FIT_SCORE, points)]


@inner
def _energy(change: int) -> int:
    size = min(abs(change >> smoothing.ENERGY_BITS), smoothing.LARGEST_CHANGE)
    return size * size


@inner
def _rows(rows: Array, width: int) -> tuple[Array, Array, Array, Array]:
    """The smoother's, each with what follows it."""
    return (
        rows[slots.SMOOTHED * width :],
        rows[slots.QUICK * width :],
        rows[slots.SLOW * width :],
        rows[slots.STEP * width :],
    )


@inner
def _smooth(
    last: Array, record: Array, plan: Array, groups: Array, table: Array, pace: tuple[int, ...], work: Array
) -> None:
    quick_share, slow_share, noise_share, resting = pace
    width, memory = len(groups), record[plan[GROUP_MEMORY] :]
    smoothed, quick, slow, steps = _rows(record[plan[ROWS] :], width)
    if not quick_share:
        for index in range(width):
            smoothed[index] = quick[index] = slow[index] = record[index]
            steps[index] = 0
        for index, value in enumerate(smoothing.FIRST_MEMORY):
            memory[index] = value
        return
    last_smoothed, last_quick, last_slow, last_steps = _rows(last[plan[ROWS] :], width)
    trends, jerks = work[0, :GROUPS], work[1, :GROUPS]
    trends[:], jerks[:] = 0, 0
    for index in range(width):
        now, group = int64(record[index]), uintp(groups[index])
        quick_q12 = last_quick[index] * (UNIT - quick_share) + now * quick_share
        slow_q12, step = last_slow[index] * (UNIT - slow_share) + now * slow_share, now - last[index]
        quick[index], slow[index], steps[index] = quick_q12 >> UNIT_BITS, slow_q12 >> UNIT_BITS, step
        trends[group] += _energy(quick_q12 - slow_q12 >> UNIT_BITS)
        jerks[group] += _energy(step - last_steps[index])
    for index, value in enumerate(last[plan[GROUP_MEMORY] :]):
        memory[index] = value
    _update_groups(memory, trends, jerks, record[plan[SUMMARY] :], table, noise_share, resting)
    for index in range(width):
        gain = memory[uintp(slots.GAIN + groups[index])]
        smoothed[index] = last_smoothed[index] + ((int64(record[index]) - last_smoothed[index]) * gain >> UNIT_BITS)


_SCRATCH = int32[:, ::1], uint8[::1], int64[:, ::1]
_TABLES = int64[::1], int16[:, ::1], int32[::1], int64[:, ::1], int16[:, ::1], int32[:, ::1], float64[:, ::1]
_BUNDLED = *_SCRATCH, *_TABLES, *PROGRAM
_open = opener(_BUNDLED)


@kernel((ANY_IMAGE, int32[::1], int32[::1], uint8[::1], int64, complex128, UniTuple(int64, 4), INDEX), _nrt=False)
def step(
    image: Array,
    last: Array,
    record: Array,
    pixels: Array,
    follows: int,
    shift: complex,
    pace: tuple[int, ...],
    bundle: Array,
) -> report.Report:
    """Fill `record` and `pixels`. Unless it `follows` the face from the `last` record, the state is there already."""
    arrays = _open(bundle)
    words, octets, work, plan, carry, groups, table, sampled, eye_mirror, lines = arrays[:10]
    settings, stages, landmarks, curve, probes, tests, leaves, zones, bases = arrays[10:]
    state, summary = record[: plan[SUMMARY]], record[plan[SUMMARY] : plan[ROWS]]
    if follows:
        across, down = int(shift.real), int(shift.imag)
        _begin(last, last[plan[SUMMARY] + slots.PLACE :], across, down, landmarks, carry, work, state)
        own = stages[: plan[FOLLOW_STAGES]]
        advance(image, state, 0, 0, settings, own, landmarks, curve, probes, tests, leaves, zones, bases, words, octets)
    _summarise(state, landmarks, summary)
    sample(image, state, landmarks, sampled, words, pixels)
    if plan[EYES_TO]:
        eyes, results = pixels[plan[EYES_FROM] : plan[EYES_TO]], summary[slots.EYE_OUTPUTS :]
        stage, contrast = stages[plan[FOLLOW_STAGES]], settings[0].contrast
        read(eyes, eye_mirror, stage, contrast, landmarks, curve, tests, leaves, bases, words, octets, results)
    _smooth(last, record, plan, groups, table, pace, work)
    return _report_on(summary, lines)


_step = entry_point(step)


class _Workspace(threading.local):
    """The tables, bundled with each thread's own scratch."""

    def __init__(self, length: int, width: int, tables: Sequence[Array]) -> None:
        scratch = np.empty((5, length), np.int32), np.empty(256 + length, np.uint8), np.empty((2, width), np.int64)
        self._bundle = Bundle(_BUNDLED, (*scratch, *tables))
        self.index = self._bundle.index


class Stepper:
    def __init__(self, model: ModelData) -> None:
        own, sampling, width = Record(model), Sampling(model), model.layout.shape.stop
        follow, eyes = model.cascades.get(FOLLOW), model.cascades.get(EYES)
        stages = (follow.stages if follow else ()) + (eyes.stages if eyes else ())
        program = layout.build_program(dataclasses.replace(model, stages=stages or model.stages[:1]))
        sampled = (
            layout.probe_table(sampling.probes) if sampling.probes else np.zeros((len(layout.PROBE_ROWS), 0), np.int16)
        )
        span = sampling.spans.get(EYES, slice(0, 0))
        plan = own.summary.start, own.rows.start, own.groups.start, len(stages) - bool(eyes), span.start, span.stop
        carry = np.zeros((0, width)) if follow is None or follow.carry is None else follow.carry
        groups, mirror = np.tile(point_groups(model), 2), mirror_table(model, EYES)
        tables = np.array(plan, np.int64), carry.astype(np.int16), groups, group_table(model), sampled, mirror
        self._size, self._pixels = own.size, sampled.shape[1]
        length = max(int(program.settings["scratch"][0]), self._pixels)
        self._workspace = _Workspace(
            length,
            max(width, GROUPS),
            [np.require(table, None, ("C", "W")) for table in (*tables, report.line_table(model), *program)],
        )

    def follow(self, gray: Array, last: Array, shift: complex, pace: Pace) -> Step:
        record, pixels = _empty(self._size, _WORD), _empty(self._pixels, _BYTE)
        return record, pixels, _step(addressable(gray), last, record, pixels, 1, shift, pace, self._workspace.index)

    def follow_all(self, gray: Array, leads: Sequence[tuple[Array, complex]], pace: Pace) -> list[Step]:
        return [self.follow(gray, last, shift, pace) for last, shift in leads]

    def settle(self, gray: Array, state: Array, last: Array | None, pace: Pace) -> Step:
        record, pixels = _empty(self._size, _WORD), _empty(self._pixels, _BYTE)
        record[: len(state)] = state
        last, pace = (record, Pace()) if last is None else (last, pace)
        return record, pixels, _step(addressable(gray), last, record, pixels, 0, 0j, pace, self._workspace.index)
