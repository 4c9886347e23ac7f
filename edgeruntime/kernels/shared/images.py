"""An *image* is a picture as kernels take it: (H, W, 1) or (H, W, 3) uint8, with any strides.

Colour is turned to grey only at the pixels that are read, so its cost does not grow with the frame.
"""

import numpy as np

from edgeruntime.model.scales import MAX_SIDE

_LONGEST_STRIDE = 2**31 // MAX_SIDE  # so that every offset into an image fits int32


def as_image(picture: np.ndarray) -> np.ndarray:
    """A view of a grey or colour picture, without its alpha. Only one whose rows lie very far apart is copied."""
    image = picture[..., None] if picture.ndim == 2 else picture[..., :3]
    return image if image.flags.c_contiguous or sum(map(abs, image.strides[:2])) < _LONGEST_STRIDE else image.copy()


def luma(first: np.ndarray, green: np.ndarray, third: np.ndarray) -> np.ndarray:
    """uint16 grey levels. Red and blue count a quarter each, so RGB and BGR give the same."""
    total = np.add(first, third, dtype=np.uint16)
    total += green
    total += green
    total += 2
    total >>= 2
    return total


def grey_levels(pixels: np.ndarray) -> np.ndarray:
    """(...) uint8, from (..., 1) or (..., 3) pixels of an image."""
    return pixels[..., 0] if pixels.shape[-1] == 1 else luma(*np.moveaxis(pixels, -1, 0)).astype(np.uint8)
