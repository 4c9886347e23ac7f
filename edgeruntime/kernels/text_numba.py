"""Numbers as decimal text in numba, equal to Python's `%.2f` and `%.3f` wherever it does not decline."""

import numpy as np
from numba import int64, uint64, uintp

from edgeruntime.kernels.fields import MOST_DECIMALS
from edgeruntime.kernels.jit import inner

Array = np.ndarray
DECLINED = -1
_MOST_DIGITS = 9  # with more, a float's own error would come near to `_DOUBT`
LONGEST_NUMBER = _MOST_DIGITS + len("-.")
_TOO_LARGE = 10.0**_MOST_DIGITS - 1
_DOUBT = 1e-6  # of the last digit: far more than the order of a sum, or another maths library, can change
_ZERO, _MINUS, _POINT = b"0-."


@inner
def fill(form: Array, picks: Array, numbers: Array, text: Array) -> int:
    """Copy `form` into `text` with `numbers[picks]` in its blanks. Returns the length, or DECLINED."""
    end = blank = int64(0)  # a literal would have `_write` compiled twice
    for byte in form:
        if byte > MOST_DECIMALS:
            text[uintp(end)] = byte
            end += 1
        else:
            end = _write(numbers[uintp(picks[uintp(blank)])], int64(byte), text, end)
            blank += 1
            if end == DECLINED:
                break
    return end


@inner
def _write(value: float, decimals: int, text: Array, at: int) -> int:
    """Returns where it ends. It declines a value whose text could depend on its last bits, or is not finite."""
    scaled = abs(value) * (100.0 if decimals == 2 else 1000.0)
    rounded = np.rint(scaled)
    # Exact ties and zeros come from the integers, and are the same on every path.
    is_close = 0 < 0.5 - abs(scaled - rounded) < _DOUBT or 0 < scaled < _DOUBT
    if is_close or not scaled < _TOO_LARGE or (value < 0 and rounded == 0):
        return DECLINED
    if value < 0:
        text[uintp(at)] = _MINUS
        at += 1
    steps, point, bound = uint64(int64(rounded)), at + 1, 1000.0 if decimals == 2 else 10_000.0
    while rounded >= bound:
        point, bound = point + 1, bound * 10
    text[uintp(point)] = _POINT
    steps = _write_digits(steps, text, point + 1, point + 1 + decimals)
    _write_digits(steps, text, at, point)
    return point + 1 + decimals


@inner
def _write_digits(steps: int, text: Array, first: int, end: int) -> int:
    """Fill `text[first:end]` with the last digits of the unsigned `steps`, and return the others."""
    while end > first:
        end -= 1
        text[uintp(end)] = steps % uint64(10) + uint64(_ZERO)
        steps //= uint64(10)
    return steps
