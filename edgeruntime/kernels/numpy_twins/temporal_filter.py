"""The smoother's work on whole shapes, in numpy: the reference for its twin in `step_numba`."""

import functools

import numpy as np

from edgeruntime.kernels import record as slots
from edgeruntime.kernels import smoothing
from edgeruntime.kernels.record import GROUPS, Pace, Record, group_table, point_groups
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import UNIT, UNIT_BITS

Array = np.ndarray
_NOW, _LAST = slots.SMOOTHER_ROWS, slots.SMOOTHER_ROWS + 1  # the shapes that are mixed with the last record's rows
_TREND, _JERK = _NOW, _LAST  # and what is made beside the new rows
_UNIT_BITS, _ENERGY_BITS, _LARGEST_ENERGY = (
    np.array(value, np.int64) for value in (UNIT_BITS, smoothing.ENERGY_BITS, smoothing.LARGEST_CHANGE**2)
)


@functools.lru_cache(maxsize=256)
def _mixer(pace: Pace) -> Array:
    """Q12: all that is linear in the rows, as one product. Floats hold these integers exactly.

    The row `SMOOTHED` becomes the way from there to the new shape.
    """
    rows = np.eye(_LAST + 1)
    now, mixer = rows[_NOW], np.empty_like(rows)
    mixer[slots.SMOOTHED] = UNIT * (now - rows[slots.SMOOTHED])
    mixer[slots.QUICK] = (UNIT - pace.quick) * rows[slots.QUICK] + pace.quick * now
    mixer[slots.SLOW] = (UNIT - pace.slow) * rows[slots.SLOW] + pace.slow * now
    mixer[slots.STEP] = UNIT * (now - rows[_LAST])
    mixer[_TREND] = mixer[slots.QUICK] - mixer[slots.SLOW]
    mixer[_JERK] = mixer[slots.STEP] - UNIT * rows[slots.STEP]
    return mixer


class Smoother:
    """Its `records` are (size,) or (F, size), with their states and summaries filled in already."""

    def __init__(self, model: ModelData) -> None:
        self._record, self._shape, self._table = Record(model), model.layout.shape, group_table(model).tolist()
        groups = np.tile(point_groups(model), 2).astype(np.intp)
        self._members, self._gains_at = (groups[:, None] == np.arange(GROUPS)).astype(np.int64), slots.GAIN + groups

    def begin(self, records: Array) -> None:
        shapes = records[..., self._shape]
        records[..., self._record.rows] = np.concatenate([shapes] * slots.STEP + [0 * shapes], -1)
        records[..., self._record.groups] = smoothing.FIRST_MEMORY

    def go_on(self, records: Array, lasts: Array, pace: Pace) -> None:
        own, faces = self._record, records.shape[:-1]
        known = lasts[..., own.rows], records[..., self._shape], lasts[..., self._shape]
        mixed = (_mixer(pace) @ np.concatenate(known, -1, dtype=float).reshape(*faces, _LAST + 1, -1)).astype(np.int64)
        mixed >>= _UNIT_BITS
        energies = mixed[..., _TREND:, :] >> _ENERGY_BITS
        energies *= energies
        sums = np.minimum(energies, _LARGEST_ENERGY).dot(self._members).tolist()

        memories, summaries = lasts[..., own.groups].tolist(), records[..., own.summary].tolist()
        for memory, (trends, jerks), summary in (
            zip(memories, sums, summaries, strict=True) if faces else [(memories, sums, summaries)]
        ):
            smoothing.update_groups(memory, trends, jerks, summary, self._table, pace.noise, pace.resting)
        records[..., own.groups] = updated = np.array(memories, np.int64)

        moves = mixed[..., slots.SMOOTHED, :]
        moves *= updated.take(self._gains_at, -1)
        moves >>= _UNIT_BITS
        records[..., own.rows] = mixed[..., :_TREND, :].reshape(*faces, -1)
        smoothed = records[..., own.smoothed]
        smoothed += lasts[..., own.smoothed]
