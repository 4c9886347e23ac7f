"""One frame's work on tracked faces, in numpy: the reference for its numba twin."""

from collections.abc import Sequence

import numpy as np

from edgeruntime.kernels import record as slots
from edgeruntime.kernels.cascade_numpy import Runner
from edgeruntime.kernels.crowd_numpy import CrowdRunner
from edgeruntime.kernels.protocol import Step
from edgeruntime.kernels.reading_numpy import Reader, Sampler
from edgeruntime.kernels.record import Pace, Record
from edgeruntime.kernels.report import line_table, report_on
from edgeruntime.kernels.sampling import Sampling
from edgeruntime.kernels.smoothing_numpy import Smoother
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.outputs import EYES, FOLLOW
from edgeruntime.model.scales import UNIT_BITS

Array = np.ndarray
_UNIT_BITS = np.array(UNIT_BITS, np.int64)


class Stepper:
    """Several faces share each array operation. One face goes without that axis, which makes each call cheaper."""

    def __init__(self, model: ModelData) -> None:
        self._model, self._layout, self._record, sampling = model, model.layout, Record(model), Sampling(model)
        self._sampler = Sampler(model, sampling.probes) if sampling.probes else None
        self._eyes = (Reader(model, EYES), sampling.spans[EYES]) if EYES in model.cascades else None
        self._smoother, self._mean = Smoother(model), model.mean_shape.astype(np.int64)
        self._lines = line_table(model).tolist()
        if (cascade := model.cascades.get(FOLLOW)) and cascade.carry is not None:
            self._runner, self._crowd = Runner(model.running(FOLLOW)), CrowdRunner(model.running(FOLLOW))
            self._carry = cascade.carry.astype(np.int64)

    def follow(self, gray: Array, last: Array, shift: complex, pace: Pace) -> Step:
        record = np.zeros(self._record.size, np.int32)
        record[self._layout.shape] = self._start(last, shift)
        self._runner.advance(gray, record)
        return self._step(record, self._finish(gray, record, last, pace))

    def follow_all(self, gray: Array, leads: Sequence[tuple[Array, complex]], pace: Pace) -> list[Step]:
        records = np.zeros((len(leads), self._record.size), np.int32)
        records[:, self._layout.shape] = [self._start(last, shift) for last, shift in leads]
        self._crowd.advance(gray, records)
        pixels = self._finish(gray, records, np.array([last for last, _ in leads]), pace)
        return list(map(self._step, records, pixels))

    def settle(self, gray: Array, state: Array, last: Array | None, pace: Pace) -> Step:
        record = np.empty(self._record.size, np.int32)
        record[self._record.state] = state
        return self._step(record, self._finish(gray, record, last, pace))

    def _step(self, record: Array, pixels: Array) -> Step:
        return record, pixels, report_on(record[self._record.summary].tolist(), self._lines)

    def _start(self, last: Array, shift: complex) -> Array:
        """(2n,) int64: the last shape's main features, at its expected place."""
        at = self._record.summary.start + slots.PLACE
        x, y, cos, sin = last[at : at + 4].tolist()
        cos, sin = cos >> UNIT_BITS, sin >> UNIT_BITS
        table = np.array((cos, sin, -sin, cos, x, y, x + int(shift.real), y + int(shift.imag)), np.int64)
        to_upright = table[:4].reshape(2, 2)
        departures = to_upright.dot(last[self._layout.shape].reshape(2, -1) - table[4:6, None])
        departures //= cos * cos + sin * sin + 1
        departures -= self._mean
        upright = ((self._carry.dot(departures.ravel()) >> _UNIT_BITS).dot(self._carry) >> _UNIT_BITS).reshape(2, -1)
        upright += self._mean
        return (to_upright.T.dot(upright) + table[6:, None]).ravel()

    def _finish(self, gray: Array, records: Array, lasts: Array | None, pace: Pace) -> Array:
        """Fill in all after the states of (size,) or (F, size) records. Returns their pixels."""
        layout, faces, place = self._layout, records.shape[:-1], self._model.aligner.place
        shapes, summaries = records[..., layout.shape], records[..., self._record.summary]
        axes = shapes.reshape(*faces, 2, -1)
        summaries[..., : slots.BOUNDS] = np.array(list(map(place, shapes)) if faces else place(shapes), np.int64)
        np.minimum.reduce(axes, -1, out=summaries[..., slots.BOUNDS : slots.BOUNDS + 2])
        np.maximum.reduce(axes, -1, out=summaries[..., slots.BOUNDS + 2 : slots.FACE_SCORE])
        summaries[..., slots.FACE_SCORE : slots.EYE_OUTPUTS] = records[..., layout.face_score : layout.fit_score + 1]
        pixels = self._sampler(gray, records) if self._sampler else np.zeros((*faces, 0), np.uint8)
        if self._eyes:
            read, span = self._eyes
            summaries[..., slots.EYE_OUTPUTS :] = read(pixels[..., span])
        if lasts is None or not pace.quick:
            self._smoother.begin(records)
        else:
            self._smoother.go_on(records, lasts, pace)
        return pixels
