"""Small helpers for drawing on canvases."""

import cv2
import numpy as np


def to_pixels(places: np.ndarray) -> np.ndarray:
    return np.rint(np.stack([places.real, places.imag], axis=-1)).astype(np.int32)


def to_bytes(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0))


def resampled(
    picture: np.ndarray, step: complex, corner: complex, side: int, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """A square whose pixel z shows the picture at `corner + step * z`."""
    to_picture = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, to_picture, (side, side), flags=flags, borderMode=border)
