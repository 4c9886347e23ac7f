"""Collecting what occluders are made of, and pictures of things that are not faces."""

from pathlib import Path

import cv2
import numpy as np

from edgeruntime.sources.pictures import read_picture
from fernmark_trainer import shapes
from fernmark_trainer.augmentation.occluders import Materials
from fernmark_trainer.parallel import run_all
from fernmark_trainer.streams import Stream
from fernmark_trainer.survey import Survey

_TEXTURES, _SKINS = 1000, 200
_TEXTURE_SIDE = 320


def collect_materials(survey: Survey, negatives: list[Path], seed: int) -> Materials:
    """Textures come from the negatives or, without any, from beside the training faces."""
    rng = Stream.MATERIALS.generator(seed)
    faces = rng.permutation(survey.training)[: _SKINS if negatives else _TEXTURES]
    skins, surroundings = zip(*run_all(lambda face: _patches(survey, face), faces), strict=True)
    if negatives:
        surroundings = tuple(
            run_all(lambda at: _reduced(read_picture(negatives[at])), rng.permutation(len(negatives))[:_TEXTURES])
        )
    return Materials([patch for patch in surroundings if min(patch.shape) >= 16], list(skins[:_SKINS]))


def _patches(survey: Survey, face: int) -> tuple[np.ndarray, np.ndarray]:
    """A piece of cheek, and the widest margin of the picture beside the face."""
    gray, shape = survey.faces[face].read(), survey.shapes[face]
    scale, centre = shapes.fit_similarity(survey.mean, shape)
    cheek, size = centre + scale * (0.25 if face % 2 else -0.25), max(2, int(0.16 * abs(scale)))
    left, top = (max(0, int(axis.min())) for axis in (shape.real, shape.imag))
    margins = (
        gray[:top],
        gray[max(0, int(shape.imag.max())) :],
        gray[:, :left],
        gray[:, max(0, int(shape.real.max())) :],
    )
    widest = max(margins, key=lambda margin: min(margin.shape))
    return _reduced(cv2.getRectSubPix(gray, (size, size), (cheek.real, cheek.imag))), _reduced(widest)


def _reduced(picture: np.ndarray) -> np.ndarray:
    factor = _TEXTURE_SIDE / max(*picture.shape, 1)
    if factor >= 1 or min(picture.shape) * factor < 1:
        return picture[:_TEXTURE_SIDE, :_TEXTURE_SIDE].copy()
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
