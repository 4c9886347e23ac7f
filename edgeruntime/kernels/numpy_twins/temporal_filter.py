"""The temporal filter's work on whole shapes."""

import functools

import numpy as np

from edgeruntime.kernels.shared import temporal_filter as shared
from edgeruntime.kernels.shared import track_state as slots
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.scales import UNIT, UNIT_BITS

Array = np.ndarray
_NOW, _LAST = slots.FILTER_ROWS, slots.FILTER_ROWS + 1  # the shapes that are mixed with the last track state's rows
_TREND, _JERK = _NOW, _LAST  # and what is made beside the new rows
_UNIT_BITS, _ENERGY_BITS, _LARGEST_ENERGY = (
    np.array(value, np.int64) for value in (UNIT_BITS, shared.ENERGY_BITS, shared.LARGEST_CHANGE**2)
)


@functools.lru_cache(maxsize=256)
def _mixer(quick: int, slow: int) -> Array:
    """Q12: all that is linear in the rows, as one product. Floats hold these integers exactly.

    The row `FILTERED` becomes the way from there to the new shape.
    """
    rows = np.eye(_LAST + 1)
    now, mixer = rows[_NOW], np.empty_like(rows)
    mixer[slots.FILTERED] = UNIT * (now - rows[slots.FILTERED])
    mixer[slots.QUICK] = (UNIT - quick) * rows[slots.QUICK] + quick * now
    mixer[slots.SLOW] = (UNIT - slow) * rows[slots.SLOW] + slow * now
    mixer[slots.STEP] = UNIT * (now - rows[_LAST])
    mixer[_TREND] = mixer[slots.QUICK] - mixer[slots.SLOW]
    mixer[_JERK] = mixer[slots.STEP] - UNIT * rows[slots.STEP]
    return mixer


class TemporalFilter:
    """It takes track states whose fits and summaries are filled in already."""

    def __init__(self, model: ModelData) -> None:
        self._track, self._shape = slots.TrackLayout(model.layout), model.layout.shape
        groups, sizes = shared.point_groups(model.scheme)
        self._members = (groups[:, None] == np.arange(slots.GROUPS)).astype(np.int64)
        self._gains_at, self._sizes = slots.GAIN + groups, sizes.tolist()

    def begin(self, track: Array) -> None:
        rows = track[self._track.rows].reshape(slots.FILTER_ROWS, -1)
        rows[: slots.STEP], rows[slots.STEP] = track[self._shape], 0
        track[self._track.groups] = shared.FIRST_MEMORY

    def update(self, last: Array, quick: int, slow: int, noise: int, resting: int, track: Array) -> None:
        own = self._track
        known = np.concatenate((last[own.rows], track[self._shape], last[self._shape]), dtype=float)
        mixed = _mixer(quick, slow).dot(known.reshape(_LAST + 1, -1)).astype(np.int64)
        mixed >>= _UNIT_BITS
        energies = mixed[_TREND:] >> _ENERGY_BITS
        energies *= energies
        trends, jerks = np.minimum(energies, _LARGEST_ENERGY).dot(self._members).tolist()

        memory = last[own.groups].tolist()
        shared.update_groups(memory, trends, jerks, track[own.summary].tolist(), self._sizes, noise, resting)
        track[own.groups] = updated = np.array(memory, np.int64)

        moves = mixed[slots.FILTERED]
        moves *= updated.take(self._gains_at)
        moves >>= _UNIT_BITS
        moves += last[own.filtered]
        track[own.rows] = mixed[:_TREND].ravel()
