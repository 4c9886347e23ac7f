"""One frame's work on a tracked face as one compiled call, equal to `step_numpy` to the bit."""

import dataclasses
import threading
from collections.abc import Sequence

import numpy as np
from numba import int16, int32, int64, uint8, void

from edgeruntime.kernels import program as layout
from edgeruntime.kernels import record as slots
from edgeruntime.kernels import smoothing
from edgeruntime.kernels.cascade_numba import PROGRAM, addressable, advance
from edgeruntime.kernels.jit import ANY_IMAGE, entry_point, inner, kernel
from edgeruntime.kernels.reading_numba import read, sample
from edgeruntime.kernels.record import GROUPS, Pace, Record, point_groups
from edgeruntime.kernels.sampling import Sampling, mirror_table
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYES, FOLLOW
from edgeruntime.model.scales import ALIGNER_BITS, UNIT, UNIT_BITS, round_shift
from edgeruntime.model.state import FACE_SCORE, FIT_SCORE, scalar_at

Array = np.ndarray
_round_shift, _scalar_at = inner(round_shift), inner(scalar_at)
_per_point, _next_noise = inner(smoothing.per_point), inner(smoothing.next_noise)
_opening, _next_gain = inner(smoothing.opening), inner(smoothing.next_gain)
# Where the parts of a record begin, how many stages follow a face, and which pixels are the eyes'.
_PLAN = SUMMARY, ROWS, GROUP_MEMORY, FOLLOW_STAGES, EYES_FROM, EYES_TO = range(6)


@inner
def _begin(
    last: Array, place: Array, across: int, down: int, landmarks: Array, carry: Array, work: Array, state: Array
) -> None:
    """Make `state` a new one, with the last shape's main features at its expected place. `work` is (2, 2n) int64."""
    points, departures, carried = landmarks.shape[1], work[0], work[1]
    x, y, cos, sin = int64(place[0]), int64(place[1]), int64(place[2] >> UNIT_BITS), int64(place[3] >> UNIT_BITS)
    norm = cos * cos + sin * sin + 1
    for point in range(points):
        u, v = last[point] - x, last[points + point] - y
        departures[point] = (cos * u + sin * v) // norm - landmarks[layout.MEAN_X, point]
        departures[points + point] = (cos * v - sin * u) // norm - landmarks[layout.MEAN_Y, point]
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
def _smooth(last: Array, record: Array, plan: Array, groups: Array, pace: tuple[int, ...], work: Array) -> None:
    quick_share, slow_share, noise_share, resting = pace
    width, rows, before, memory = len(groups), record[plan[ROWS] :], last[plan[ROWS] :], record[plan[GROUP_MEMORY] :]
    if not quick_share:
        for index in range(width):
            rows[slots.SMOOTHED * width + index] = rows[slots.QUICK * width + index] = record[index]
            rows[slots.SLOW * width + index], rows[slots.STEP * width + index] = record[index], 0
        memory[slots.NOISE : slots.NOISE + GROUPS], memory[slots.GAIN :] = smoothing.FIRST_NOISE, UNIT
        return
    trends, jerks, counts = work[0, :GROUPS], work[1, :GROUPS], work[1, GROUPS : 2 * GROUPS]
    trends[:], jerks[:], counts[:] = 0, 0, 0
    for index in range(width):
        now, quick, slow = int64(record[index]), before[slots.QUICK * width + index], before[slots.SLOW * width + index]
        quick_now = quick + ((now - quick) * quick_share >> UNIT_BITS)
        slow_now, step = slow + ((now - slow) * slow_share >> UNIT_BITS), now - last[index]
        rows[slots.QUICK * width + index], rows[slots.SLOW * width + index] = quick_now, slow_now
        rows[slots.STEP * width + index] = step
        trends[groups[index]] += _energy(quick_now - slow_now)
        jerks[groups[index]] += _energy(step - before[slots.STEP * width + index])
        counts[groups[index]] += 1
    place, head = record[plan[SUMMARY] + slots.PLACE :], 0
    cos, sin, remembered = int64(place[2] >> UNIT_BITS), int64(place[3] >> UNIT_BITS), last[plan[GROUP_MEMORY] :]
    for group in range(GROUPS):
        noise, gain, count = (
            int64(remembered[slots.NOISE + group]),
            int64(remembered[slots.GAIN + group]),
            counts[group] // 2,
        )
        opened = _opening(_per_point(trends[group], count, cos, sin), noise, group == 0)
        head = head if group else opened
        memory[slots.GAIN + group] = _next_gain(gain, max(opened, head), resting)
        memory[slots.NOISE + group] = _next_noise(noise, _per_point(jerks[group], count, cos, sin), noise_share)
    for index in range(width):
        smoothed, gain = before[slots.SMOOTHED * width + index], memory[slots.GAIN + groups[index]]
        rows[slots.SMOOTHED * width + index] = smoothed + ((int64(record[index]) - smoothed) * gain >> UNIT_BITS)


_TABLES = int64[::1], int64[:, ::1], int32[::1], int16[:, ::1], int32[:, ::1]
_SCRATCH = int32[:, ::1], uint8[::1], int64[:, ::1]


@kernel(void(ANY_IMAGE, int32[::1], int32[::1], uint8[::1], *[int64] * 7, *_SCRATCH, *_TABLES, *PROGRAM), _nrt=False)
def step(
    image: Array,
    last: Array,
    record: Array,
    pixels: Array,
    follows: int,
    across: int,
    down: int,
    quick: int,
    slow: int,
    noise: int,
    resting: int,
    words: Array,
    octets: Array,
    work: Array,
    plan: Array,
    carry: Array,
    groups: Array,
    sampled: Array,
    eye_mirror: Array,
    settings: Array,
    stages: Array,
    landmarks: Array,
    curve: Array,
    probes: Array,
    tests: Array,
    leaves: Array,
    zones: Array,
    bases: Array,
) -> None:
    """Fill `record` and `pixels`. Unless it `follows` the face from the `last` record, the state is there already."""
    state, summary = record[: plan[SUMMARY]], record[plan[SUMMARY] : plan[ROWS]]
    if follows:
        _begin(last, last[plan[SUMMARY] + slots.PLACE :], across, down, landmarks, carry, work, state)
        own = stages[: plan[FOLLOW_STAGES]]
        advance(image, state, 0, 0, settings, own, landmarks, curve, probes, tests, leaves, zones, bases, words, octets)
    _summarise(state, landmarks, summary)
    sample(image, state, landmarks, sampled, words, pixels)
    if plan[EYES_TO]:
        eyes, results = pixels[plan[EYES_FROM] : plan[EYES_TO]], summary[slots.EYE_OUTPUTS :]
        stage, contrast = stages[plan[FOLLOW_STAGES]], settings[0].contrast
        read(eyes, eye_mirror, stage, contrast, landmarks, curve, tests, leaves, bases, words, octets, results)
    _smooth(last, record, plan, groups, (quick, slow, noise, resting), work)


_step = entry_point(step)


class _Scratch(threading.local):
    def __init__(self, length: int, width: int) -> None:
        self.arrays = np.empty((5, length), np.int32), np.empty(256 + length, np.uint8), np.empty((2, width), np.int64)


class Stepper:
    def __init__(self, model: ModelData) -> None:
        self._record, sampling, width = Record(model), Sampling(model), model.layout.shape.stop
        follow, eyes = model.cascades.get(FOLLOW), model.cascades.get(EYES)
        stages = (follow.stages if follow else ()) + (eyes.stages if eyes else ())
        program = layout.build_program(dataclasses.replace(model, stages=stages or model.stages[:1]))
        sampled = (
            layout.probe_table(sampling.probes) if sampling.probes else np.zeros((len(layout.PROBE_ROWS), 0), np.int16)
        )
        span, own = sampling.spans.get(EYES, slice(0, 0)), self._record
        plan = own.summary.start, own.rows.start, own.groups.start, len(stages) - bool(eyes), span.start, span.stop
        carry = np.zeros((0, width)) if follow is None or follow.carry is None else follow.carry
        groups, mirror = np.tile(point_groups(model), 2), mirror_table(model, EYES)
        self._tables = (
            np.array(plan, np.int64),
            np.ascontiguousarray(carry, np.int64),
            groups,
            sampled,
            mirror,
            *program,
        )
        self._pixels = sampled.shape[1]
        self._scratch = _Scratch(max(int(program.settings["scratch"][0]), self._pixels), max(width, 2 * GROUPS))

    def follow(self, gray: Array, leads: Sequence[tuple[Array, complex]], pace: Pace) -> list[tuple[Array, Array]]:
        image, results, fixed = addressable(gray), [], (*pace, *self._scratch.arrays, *self._tables)
        for last, shift in leads:
            record, pixels = np.empty(self._record.size, np.int32), np.empty(self._pixels, np.uint8)
            _step(image, last, record, pixels, 1, int(shift.real), int(shift.imag), *fixed)
            results.append((record, pixels))
        return results

    def settle(self, gray: Array, state: Array, last: Array | None, pace: Pace) -> tuple[Array, Array]:
        record, pixels = np.empty(self._record.size, np.int32), np.empty(self._pixels, np.uint8)
        record[self._record.state] = state
        last, pace = (record, Pace()) if last is None else (last, pace)
        _step(addressable(gray), last, record, pixels, 0, 0, 0, *pace, *self._scratch.arrays, *self._tables)
        return record, pixels
