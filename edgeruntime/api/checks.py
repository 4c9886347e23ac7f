"""Checks on what callers pass in, with messages that say what to pass instead."""

import math
import numbers
from typing import Any

import numpy as np

from edgeruntime.detection.windows import MIN_FACE_SIZE
from edgeruntime.kernels.shared.images import as_image
from edgeruntime.model.scales import MAX_SIDE

_BYTES = np.dtype(np.uint8)
_MAX_COORDINATE = 3 * MAX_SIDE // 2  # leaves room for the points in Q16


def checked_image(picture: Any) -> np.ndarray:
    """A view of a grey or colour picture, as the kernels take it."""
    if not isinstance(picture, np.ndarray):
        raise TypeError(
            f"the picture must be a uint8 numpy array, not {type(picture).__name__}: "
            "use numpy.asarray(picture.convert('RGB')) for a Pillow image, or cv2.imread(path)"
        )
    if picture.ndim != 2 and (picture.ndim != 3 or picture.shape[2] not in (1, 3, 4)):
        raise ValueError(f"the picture must have shape (H, W), (H, W, 3) or (H, W, 4), not {picture.shape}")
    if picture.dtype != _BYTES:
        raise TypeError(
            f"the picture must be uint8, not {picture.dtype}: scale it to 0-255, then use .astype(numpy.uint8)"
        )
    image = as_image(picture)
    height, width, _ = image.shape
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise ValueError(f"the picture is {width}x{height}; each side must be from 1 to {MAX_SIDE} pixels")
    return image


def checked_box(box: Any) -> tuple[float, float, float, float]:
    try:
        x0, y0, x1, y1 = map(float, box)
    except (TypeError, ValueError):
        raise ValueError(f"box must be four numbers, (x0, y0, x1, y1), not {box!r}") from None
    if not math.isfinite(x0 + y0 + x1 + y1) or max(-x0, -y0, x1, y1) > _MAX_COORDINATE:
        raise ValueError(f"box {(x0, y0, x1, y1)} must be finite and within {_MAX_COORDINATE} pixels of the origin")
    if x1 - x0 < 1 or y1 - y0 < 1:
        raise ValueError(f"box {(x0, y0, x1, y1)} is empty: give (x0, y0, x1, y1), so (x, y, x + width, y + height)")
    return x0, y0, x1, y1


def check_search(min_size: float, max_faces: int | None, min_confidence: float, field_of_view: float) -> None:
    if not MIN_FACE_SIZE <= min_size <= MAX_SIDE:
        raise ValueError(f"min_size must be from {MIN_FACE_SIZE} to {MAX_SIDE} pixels, not {min_size}")
    if max_faces is not None and not (isinstance(max_faces, numbers.Integral) and max_faces >= 1):
        raise ValueError(f"max_faces must be a whole number from 1 up, not {max_faces}")
    if not 0 <= min_confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}")
    if not 0 < field_of_view < 180:
        raise ValueError(f"field_of_view must be between 0 and 180 degrees, not {field_of_view}")
