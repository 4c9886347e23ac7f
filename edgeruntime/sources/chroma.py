"""Colour from YUV planes, with numpy alone. Only outputs that show pictures ever ask for it."""

import numpy as np

# BT.601: what a step of U and a step of V add to blue, green and red.
_FROM_CHROMA = ((1.772, 0.0), (-0.344, -0.714), (0.0, 1.402))


def to_bgr(y: np.ndarray, u: np.ndarray, v: np.ndarray, full_range: bool) -> np.ndarray:
    """(H, W, 3) uint8. `u` and `v` may be smaller than `y` by whole factors, rounded up.

    Unless `full_range`, brightness runs from 16 to 235, as in most video.
    """
    (height, width), (rows, columns) = y.shape, u.shape
    down, across = -(-height // rows), -(-width // columns)
    levels = np.arange(256) if full_range else (np.arange(256) - 16) * 255 / 219
    luma, gain = np.rint(levels).astype(np.int16).take(y), 1 if full_range else 255 / 224
    blueness, redness = u.astype(np.float32) - 128, v.astype(np.float32) - 128
    picture = np.empty((height, width, 3), np.uint8)
    for channel, (of_u, of_v) in enumerate(_FROM_CHROMA):
        tint = np.rint(gain * of_u * blueness + gain * of_v * redness).astype(np.int16)
        picture[..., channel] = (luma + tint.repeat(across, 1).repeat(down, 0)[:height, :width]).clip(0, 255)
    return picture
