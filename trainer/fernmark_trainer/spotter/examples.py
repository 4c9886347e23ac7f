"""What the spotter learns from: canvases of faces and of other things, seen through a new window each time."""

from typing import NamedTuple

import numpy as np

from edgeruntime.kernels.numba_twins.jit import kernel
from edgeruntime.kernels.numba_twins.spotter import read_input
from edgeruntime.model.scales import PIXEL
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.common import shapes

Array = np.ndarray
BATCH = 256
FACES, _WRONG = 128, 28  # in a batch, and then wrong windows on faces; the rest have no face
_MOST_HIDDEN = 0.8  # of the points; beyond it nobody could tell that there is a face
# Standard deviations of a window's shift, log size and roll: as the detector gives it, and once it is set straight.
_ROUGH, _CLOSE = np.array([0.1, 0.1, 0.16, 0.25]), np.array([0.035, 0.035, 0.05, 0.07])
_MOST_ROLL, _TOPPLED_ROLL = 1.0, 1.5  # radians: up to the first it is a face, and beyond the second it is none
_OTHERS_ROLL = 0.35


class Batch(NamedTuple):
    inputs: Array  # (BATCH, side, side) float32; the first FACES are faces
    changes: Array  # (FACES, 2) complex64: the true window's centre, and its scale, in the given one
    points: Array  # (FACES, n) complex64, likewise
    others: Array  # which canvases the last inputs show


class Examples:
    """`doubts` is the probability of a face that each of the `others` last got. Those with more are shown more."""

    def __init__(self, faces: Canvases, others: Canvases, mean: Array, curve: Array, side: int) -> None:
        self._faces, self._others, self._curve, self._side = faces, others, curve.astype(np.int32), side
        self._windows = [np.array(shapes.box_similarity(mean, own.truth)) for own in (faces, others)]
        shows = faces.hidden.mean(axis=1) <= _MOST_HIDDEN
        self._usable = np.flatnonzero(shows | ~shows.any())
        self.doubts = np.full(len(others.truth), 0.1)

    def batch(self, rng: np.random.Generator) -> Batch:
        faces, weights = rng.choice(self._usable, FACES + _WRONG), np.cumsum(np.minimum(self.doubts, 0.2) + 0.01)
        others = np.searchsorted(weights, rng.random(BATCH - len(faces)) * weights[-1])
        true_scales, true_centres = np.hstack([self._windows[0][:, faces], self._windows[1][:, others]])
        # Some of the others show a face on its side, which a steep roll would set nearly upright.
        turns, shifts = _errors(np.where(np.arange(BATCH) < FACES, _MOST_ROLL, _OTHERS_ROLL), rng)
        turns[FACES : len(faces)], shifts[FACES : len(faces)] = _wrong_windows(rng)
        scales, centres = true_scales * turns, true_centres + true_scales * shifts
        windows = np.rint(PIXEL * np.column_stack([centres.real, centres.imag, scales.real, scales.imag])).astype(int)

        inputs = np.empty((BATCH, self._side**2), np.int32)
        for canvases, chosen, span in (
            (self._faces, faces, slice(len(faces))),
            (self._others, others, slice(len(faces), None)),
        ):
            _read_inputs(self._curve, canvases.pictures[..., None], chosen, windows[span], self._side, inputs[span])
        changes = np.column_stack([-shifts / turns, 1 / turns])[:FACES]
        points = (self._faces.truth[faces[:FACES]] - centres[:FACES, None]) / scales[:FACES, None]
        pictures = inputs.reshape(BATCH, self._side, -1).astype(np.float32)
        return Batch(pictures, changes.astype(np.complex64), points.astype(np.complex64), others)


def close_windows(mean: Array, truth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The scales and centres of windows that are set straight on (M, n) faces, as well as the spotter can."""
    (scales, centres), (across, down, size, roll) = (
        shapes.box_similarity(mean, truth),
        rng.normal(size=(4, len(truth))) * _CLOSE[:, None],
    )
    return scales * np.exp(size + 1j * roll), centres + scales * (across + 1j * down)


def _errors(most_rolls: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each window's complex scale and shift, against the true one."""
    count = len(most_rolls)
    is_rough = rng.random(count) < 0.55
    spreads = np.where(is_rough, _ROUGH[:, None], _CLOSE[:, None])
    across, down, size, roll = rng.normal(size=(4, count)).clip(-2.6, 2.6) * spreads
    roll = np.where(is_rough & (rng.random(count) < 0.25), rng.uniform(-most_rolls, most_rolls), roll)
    return np.exp(size + 1j * roll.clip(-most_rolls, most_rolls)), across + 1j * down


def _wrong_windows(rng: np.random.Generator) -> tuple[Array, Array]:
    """On a face that is the wrong way up, or on a small part of a head: an eye, a chin, an ear, a neck."""
    (turns, shifts), is_toppled = _errors(np.zeros(_WRONG), rng), rng.random(_WRONG) < 0.4
    toppled = np.abs(turns) * np.exp(1j * rng.uniform(_TOPPLED_ROLL, 2 * np.pi - _TOPPLED_ROLL, _WRONG))
    apart = rng.uniform(0, 0.85, _WRONG)
    sizes = rng.uniform(0.22, np.interp(apart, (0.3, 0.7), (0.45, 0.8)))
    parts = apart * np.exp(1j * rng.uniform(-0.7, np.pi + 0.7, _WRONG))
    rolls = np.where(rng.random(_WRONG) < 0.3, 1j ** rng.choice([1, 3], _WRONG), 1)
    return np.where(is_toppled, toppled, sizes * rolls * np.exp(1j * rng.normal(0, 0.2, _WRONG))), np.where(
        is_toppled, shifts, parts
    )


@kernel()
def _read_inputs(curve: Array, pictures: Array, chosen: Array, windows: Array, side: int, inputs: Array) -> None:
    offsets = np.empty(2 * side, np.int32)
    for at in range(len(chosen)):
        x, y, cos, sin = windows[at]
        read_input(curve, pictures[chosen[at]], x, y, cos, sin, side, offsets, inputs[at])
