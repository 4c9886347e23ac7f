"""Writing a face's numbers as text, which would take Python longer than the fit."""

import math

import numpy as np
from numba import float64, int32, int64, uint8, uint32, uintp

from edgeruntime.kernels.numba_twins.jit import inner, insist, kernel
from edgeruntime.kernels.shared.face_vector import FACE_BITS, FACE_ONE, LONGEST_TEXT

Array = np.ndarray
_PERCENT, _POINT, _MINUS, _ZERO = b"%.-0"


@inner
def _write_number(value: float, decimals: int, text: Array, at: int) -> int:
    """Returns where it ends. As in Python, a half goes to the even digit, and a zero keeps its sign."""
    text[uintp(at)] = _MINUS
    at += math.copysign(1.0, value) < 0
    whole, unit = uint32(abs(value)), 1
    for _ in range(decimals):
        unit *= 10
    fraction = int64((abs(value) - whole) * FACE_ONE) * unit
    fraction = fraction + FACE_ONE // 2 - 1 + (fraction >> FACE_BITS & 1) >> FACE_BITS
    whole, limit = uint32(whole + (fraction == unit)), 10
    while whole >= limit:
        at, limit = at + 1, 10 * limit
    end = at + 1 + decimals
    digits = uint32(fraction)
    for place in range(decimals):
        text[uintp(end - place)], digits = _ZERO + digits % uint32(10), uint32(digits // uint32(10))
    text[uintp(at + 1)] = _POINT
    while limit > 1:
        text[uintp(at)], whole = _ZERO + whole % uint32(10), uint32(whole // uint32(10))
        at, limit = at - 1, limit // 10
    return end + 1


@kernel(int64(uint8[::1], int32[::1], float64[::1], uint8[::1]))
def write_text(template: Array, slots: Array, face: Array, text: Array) -> int:
    insist(len(text) >= len(template) + LONGEST_TEXT * len(slots))
    read = written = count = 0
    while read < len(template):
        byte = template[uintp(read)]
        if byte == _PERCENT and read + 3 < len(template) and template[uintp(read + 1)] == _POINT:
            insist(count < len(slots) and 0 <= slots[uintp(count)] < len(face))
            decimals = template[uintp(read + 2)] & 3
            written = _write_number(face[uintp(slots[uintp(count)])], decimals, text, written)
            read, count = read + 4, count + 1
        else:
            text[uintp(written)] = byte
            read, written = read + 1 + (byte == _PERCENT), written + 1
    return written
