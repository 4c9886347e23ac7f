"""One frame's work on tracked faces, in numpy: the reference for its numba twin."""

from collections.abc import Sequence

import numpy as np

from edgeruntime.kernels import record as slots
from edgeruntime.kernels import smoothing
from edgeruntime.kernels.cascade_numpy import Runner
from edgeruntime.kernels.crowd_numpy import CrowdRunner
from edgeruntime.kernels.reading_numpy import Reader, Sampler
from edgeruntime.kernels.record import GROUPS, Pace, Record, point_groups
from edgeruntime.kernels.sampling import Sampling
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYES, FOLLOW
from edgeruntime.model.scales import ALIGNER_BITS, UNIT, UNIT_BITS, round_shift

Array = np.ndarray
_CROWD = 2  # from this many faces on, they share each array operation


class Stepper:
    def __init__(self, model: ModelData) -> None:
        self._model, self._record, sampling = model, Record(model), Sampling(model)
        self._sampler = Sampler(model, sampling.probes) if sampling.probes else None
        self._eyes = (Reader(model, EYES), sampling.spans[EYES]) if EYES in model.cascades else None
        self._groups = np.tile(point_groups(model), 2).astype(np.intp)
        self._members = (self._groups[:, None] == np.arange(GROUPS)).astype(np.int64)
        self._counts = (self._members.sum(axis=0) // 2).tolist()
        self._mean, self._to_place = model.mean_shape.astype(np.int64), model.aligner.to_place.T.copy()
        if (cascade := model.cascades.get(FOLLOW)) and cascade.carry is not None:
            self._runner, self._crowd = Runner(model.running(FOLLOW)), CrowdRunner(model.running(FOLLOW))
            self._carry = cascade.carry.astype(np.int64)

    def follow(self, gray: Array, leads: Sequence[tuple[Array, complex]], pace: Pace) -> list[tuple[Array, Array]]:
        lasts, shifts = zip(*leads, strict=True)
        before, layout = np.array(lasts), self._model.layout
        states = np.zeros((len(lasts), layout.size), np.int32)
        states[:, layout.shape] = self._starts(before, shifts)
        if len(states) >= _CROWD:
            self._crowd.advance(gray, states)
        else:
            states = self._runner.resume(gray, states[0])[None]
        return self._settled(gray, states, before, pace)

    def settle(self, gray: Array, state: Array, last: Array | None, pace: Pace) -> tuple[Array, Array]:
        return self._settled(gray, state[None], None if last is None else last[None], pace)[0]

    def _starts(self, before: Array, shifts: Sequence[complex]) -> Array:
        """(F, 2n): each last shape's main features, at its expected place."""
        at, count = self._record.summary.start + slots.PLACE, len(before)
        rows = []
        for (x, y, cos, sin), shift in zip(before[:, at : at + 4].tolist(), shifts, strict=True):
            cos, sin = cos >> UNIT_BITS, sin >> UNIT_BITS
            rows.append(
                ((cos, sin, x, x + int(shift.real), cos * cos + sin * sin + 1), (-sin, cos, y, y + int(shift.imag), 0))
            )
        table = np.array(rows, np.int64)
        turn = table[:, :, :2]
        upright = turn @ (self._model.layout.axes(before) - table[:, :, 2:3]) // table[:, :1, 4:]
        departures = (upright - self._mean).reshape(count, -1)
        carried = (departures.dot(self._carry.T) >> UNIT_BITS).dot(self._carry) >> UNIT_BITS
        return (turn.swapaxes(1, 2) @ (carried.reshape(count, 2, -1) + self._mean) + table[:, :, 3:4]).reshape(
            count, -1
        )

    def _settled(self, gray: Array, states: Array, before: Array | None, pace: Pace) -> list[tuple[Array, Array]]:
        layout, own, points = self._model.layout, self._record, self._model.scheme.points
        records, shapes = np.empty((len(states), own.size), np.int32), states[:, layout.shape]
        records[:, own.state] = states
        summaries, axes = records[:, own.summary], layout.axes(states)
        places = [
            (x // points, y // points, round_shift(cos, ALIGNER_BITS), round_shift(sin, ALIGNER_BITS))
            for cos, sin, x, y in shapes.dot(self._to_place).tolist()
        ]
        summaries[:, : slots.BOUNDS] = np.array(places, np.int64)
        np.minimum.reduce(axes, 2, out=summaries[:, slots.BOUNDS : slots.BOUNDS + 2])
        np.maximum.reduce(axes, 2, out=summaries[:, slots.BOUNDS + 2 : slots.FACE_SCORE])
        summaries[:, slots.FACE_SCORE : slots.EYE_OUTPUTS] = states[:, layout.face_score : layout.fit_score + 1]
        pixels = self._sampler.of_each(gray, states) if self._sampler else np.zeros((len(states), 0), np.uint8)
        if self._eyes:
            read, span = self._eyes
            summaries[:, slots.EYE_OUTPUTS :] = read.of_each(pixels[:, span])
        rows = records[:, own.rows].reshape(len(states), slots.SMOOTHER_ROWS, -1)
        if before is None or not pace.quick:
            rows[:, : slots.STEP], rows[:, slots.STEP] = shapes[:, None], 0
            records[:, own.groups] = [smoothing.FIRST_NOISE] * GROUPS + [UNIT] * GROUPS
        else:
            self._smooth(shapes, before, summaries[:, 2 : slots.BOUNDS].tolist(), pace, rows, records[:, own.groups])
        return list(zip(records, pixels, strict=True))

    def _smooth(
        self, shapes: Array, before: Array, turns: list[list[int]], pace: Pace, rows: Array, groups: Array
    ) -> None:
        """Fill (F, SMOOTHER_ROWS, 2n) `rows` and (F, 2 * GROUPS) `groups`."""
        own, shapes = self._record, shapes.astype(np.int64)
        last = before[:, own.rows].reshape(rows.shape)
        changes = shapes[:, None] - last[:, : slots.STEP]
        shares = np.array([[pace.quick], [pace.slow]], np.int64)
        means = last[:, slots.QUICK : slots.STEP] + (changes[:, slots.QUICK :] * shares >> UNIT_BITS)
        step, signs = shapes - before[:, self._model.layout.shape], np.empty_like(means)
        np.subtract(means[:, 0], means[:, 1], out=signs[:, 0])
        np.subtract(step, last[:, slots.STEP], out=signs[:, 1])
        signs >>= smoothing.ENERGY_BITS
        signs = np.minimum(np.abs(signs), smoothing.LARGEST_CHANGE)
        signs *= signs
        updated = []
        for (trends, jerks), memory, (cos, sin) in zip(
            signs.dot(self._members).tolist(), before[:, own.groups].tolist(), turns, strict=True
        ):
            cos, sin, head = cos >> UNIT_BITS, sin >> UNIT_BITS, 0
            for group, count in enumerate(self._counts):
                noise = memory[slots.NOISE + group]
                opened = smoothing.opening(smoothing.per_point(trends[group], count, cos, sin), noise, group == 0)
                head = head if group else opened
                memory[slots.GAIN + group] = smoothing.next_gain(
                    memory[slots.GAIN + group], max(opened, head), pace.resting
                )
                memory[slots.NOISE + group] = smoothing.next_noise(
                    noise, smoothing.per_point(jerks[group], count, cos, sin), pace.noise
                )
            updated.append(memory)
        groups[:] = updated
        gains = groups[:, slots.GAIN :].take(self._groups, 1)
        rows[:, slots.SMOOTHED] = last[:, slots.SMOOTHED] + (changes[:, slots.SMOOTHED] * gains >> UNIT_BITS)
        rows[:, slots.QUICK : slots.STEP], rows[:, slots.STEP] = means, step
