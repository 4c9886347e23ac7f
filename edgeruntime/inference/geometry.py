"""Integer geometry that both backends share. Shapes are (2, n) int32 pixels, Q16: a row of x and a row of y."""

from typing import NamedTuple

import numpy as np

from edgeruntime.model.scales import ALIGNER_BITS, UNIT_BITS


class Frame(NamedTuple):
    """A similarity from face units to pixels, all Q16: (u, v) goes to (x + cos u - sin v, y + sin u + cos v)."""

    x: int
    y: int
    cos: int  # the face's width times the cosine of its roll
    sin: int


def aligner(mean_shape: np.ndarray) -> np.ndarray:
    """(2, 2n) Q20. Times a flattened shape, it gives `cos` and `sin` of the least-squares fit of the mean shape."""
    count = mean_shape.shape[1]
    centred = count * mean_shape.astype(np.int64) - mean_shape.sum(axis=1, keepdims=True, dtype=np.int64)
    norm = sum(int(value) ** 2 for value in centred.flat)
    x, y = np.array([[(int(v) * count << ALIGNER_BITS + UNIT_BITS) // norm for v in row] for row in centred], np.int64)
    for row in (x, y):
        row[: -int(row.sum())] += 1  # rounding down left a deficit; at zero, the fit ignores where the face is
    return np.array([np.concatenate([x, y]), np.concatenate([-y, x])])
