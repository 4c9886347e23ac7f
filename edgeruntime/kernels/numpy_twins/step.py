"""One frame's work on a tracked face."""

import numpy as np

from edgeruntime.kernels.numpy_twins import cascade, estimators
from edgeruntime.kernels.numpy_twins.pixels import FlatImage
from edgeruntime.kernels.numpy_twins.tables import Tables
from edgeruntime.kernels.shared.estimators import ABSENT
from edgeruntime.kernels.shared.track_state import BOUNDS, LIDS
from edgeruntime.model.scales import UNIT_BITS

Array = np.ndarray
_UNIT_BITS = np.array(UNIT_BITS, np.int64)


def step(
    tables: Tables, scratch: Array, image: Array, last: Array, follows: int, across: int, down: int,
    quick: int, slow: int, noise: int, resting: int, track: Array, pixels: Array,
) -> None:  # fmt: skip
    flat, state, summary = FlatImage(image), track[tables.track.state], track[tables.track.summary]
    if follows:
        cascade.advance(tables, tables.follow_stages, flat, state, _begin(tables, last, across, down, state))
    _summarise(tables, state, summary)
    if len(pixels):
        pixels[:] = estimators.pixels_at(tables, tables.face_probes, flat, state)
    summary[LIDS:] = 0 if tables.eyes == ABSENT else _lids(tables, pixels, state)
    if quick:
        tables.filter.update(last, quick, slow, noise, resting, track)
    else:
        tables.filter.begin(track)


def _begin(tables: Tables, last: Array, across: int, down: int, state: Array) -> Array:
    """Make `state` a new one, with the last shape's main features at its expected place. Returns its rotation."""
    place = last[tables.track.summary][:BOUNDS].tolist()
    departures = tables.model.aligner.departures(last[tables.model.layout.shape], place)
    components = (tables.carry.dot(departures.astype(np.int32)) >> _UNIT_BITS).astype(np.int32)
    carried = components.dot(tables.carry) >> _UNIT_BITS
    x, y, cos, sin = place
    return cascade.begin(carried.reshape(2, -1) + tables.mean_shape, x + across, y + down, cos, sin, state)


def _summarise(tables: Tables, state: Array, summary: Array) -> None:
    shape = state[tables.model.layout.shape]
    summary[:BOUNDS] = np.array(tables.model.aligner.place(shape), np.int64)
    np.minimum.reduce(shape.reshape(2, -1), 1, out=summary[BOUNDS : BOUNDS + 2])
    np.maximum.reduce(shape.reshape(2, -1), 1, out=summary[BOUNDS + 2 : LIDS])


def _lids(tables: Tables, pixels: Array, state: Array) -> Array:
    eyes = tables.estimators[tables.eyes]
    values = estimators.values_of(tables, eyes, pixels[eyes.pixels], state).tolist()
    return np.array([(values[place] + offset) * scale for place, offset, scale in tables.lids], np.int64)
