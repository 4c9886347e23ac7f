"""The twins of `Aligner`, on a `landmark_table`."""

import numpy as np
from numba import int64, uint64, uintp

from edgeruntime.kernels.numba_twins.jit import also_compiled, inner
from edgeruntime.kernels.shared.program import ALIGN_X, ALIGN_Y, MEAN_X, MEAN_Y
from edgeruntime.model.scales import ALIGNER_BITS, UNIT_BITS, round_shift

Array = np.ndarray
Place = tuple[int, int, int, int]
also_compiled(round_shift)


@inner
def _sums(landmarks: Array, shape: Array) -> Place:
    points = landmarks.shape[1]
    across = down = cos = sin = 0
    for point in range(points):
        u, v = int64(landmarks[ALIGN_X, point]), int64(landmarks[ALIGN_Y, point])
        x, y = shape[point], shape[uintp(points + point)]
        across, down, cos, sin = across + x, down + y, cos + u * x + v * y, sin + u * y - v * x
    return across, down, cos, sin


@inner
def place_of(landmarks: Array, shape: Array) -> Place:
    (across, down, cos, sin), points = _sums(landmarks, shape), landmarks.shape[1]
    return across // points, down // points, round_shift(cos, ALIGNER_BITS), round_shift(sin, ALIGNER_BITS)


@inner
def rotation_of(landmarks: Array, shape: Array) -> tuple[int, int]:
    _, _, cos, sin = _sums(landmarks, shape)
    return cos >> ALIGNER_BITS + UNIT_BITS, sin >> ALIGNER_BITS + UNIT_BITS


@inner
def _floor_quotient(value: int, divisor: int) -> int:
    """`value // divisor` for a positive divisor, without numba's branch on the sign, which is guessed wrong here."""
    sign = value >> 63
    return int64(uint64(value ^ sign) // uint64(divisor)) ^ sign


@inner
def departures_of(landmarks: Array, shape: Array, place: Place, finer: int, departures: Array) -> None:
    x, y, cos, sin = place[0], place[1], place[2] >> UNIT_BITS - finer, place[3] >> UNIT_BITS - finer
    points, norm = landmarks.shape[1], cos * cos + sin * sin + 1
    for point in range(points):
        u, v = shape[point] - x << 2 * finer, shape[uintp(points + point)] - y << 2 * finer
        departures[point] = _floor_quotient(cos * u + sin * v, norm) - (landmarks[MEAN_X, point] << finer)
        departures[uintp(points + point)] = _floor_quotient(cos * v - sin * u, norm) - (
            landmarks[MEAN_Y, point] << finer
        )
