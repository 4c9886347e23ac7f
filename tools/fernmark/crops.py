"""Upright, aligned squares of faces, as recognisers want them."""

import math

import numpy as np

from edgeruntime import Face
from edgeruntime.sources.pictures import pillow


def aligned_crops(picture: np.ndarray, faces: list[Face], size: int) -> list[np.ndarray]:
    """(size, size, 3) uint8 for each face of an (H, W, 3) picture. What lies beyond the picture's edge is black."""
    images = pillow()
    image, crops = images.fromarray(picture), []
    for face in faces:
        # A large face is cut out at about its own size and then averaged down, or fine detail would alias.
        factor = math.ceil(1 / math.hypot(*face.crop_transform(size)[:, 0]))
        back = np.linalg.inv(np.vstack([face.crop_transform(size * factor), [0, 0, 1]]))[:2]
        back[:, 2] += 0.5 - back[:, :2].sum(axis=1) / 2  # Pillow counts from a pixel's corner, and we from its centre
        large = image.transform(
            (size * factor,) * 2, images.Transform.AFFINE, back.ravel().tolist(), images.Resampling.BICUBIC
        )
        crops.append(np.asarray(large.reduce(factor)))
    return crops
