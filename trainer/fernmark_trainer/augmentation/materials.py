"""Collecting what occluders are made of."""

from pathlib import Path

import cv2
import numpy as np

from edgeruntime.model.outputs import EYE_CLOSED
from edgeruntime.sources.pictures import list_pictures, pillow, read_picture
from fernmark_trainer.augmentation.eyelids import ShutEye, cut_out_eye
from fernmark_trainer.augmentation.occluders import Materials
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.datasets import DatasetError
from fernmark_trainer.datasets.survey import Survey

_TEXTURES, _SKINS, _SHUT_EYES = 1000, 200, 1000
_TEXTURE_SIDE = 320


def collect_materials(survey: Survey, negatives: list[Path], occluders: Path | None, seed: int) -> Materials:
    """Textures come from the negatives or, without any, from beside the training faces."""
    rng = Stream.MATERIALS.generator(seed)
    faces = rng.permutation(survey.training)[: _SKINS if negatives else _TEXTURES]
    skins, surroundings = zip(*run_all(lambda face: _patches(survey, face), faces), strict=True)
    if negatives:
        surroundings = tuple(
            run_all(lambda at: _reduced(read_picture(negatives[at])), rng.permutation(len(negatives))[:_TEXTURES])
        )
    textures = [patch for patch in surroundings if min(patch.shape) >= 16]
    return Materials(textures, list(skins[:_SKINS]), *_read_occluders(occluders), _shut_eyes(survey, rng))


def _read_occluders(folder: Path | None) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """Hands, which are the pictures with "hand" in their names, and other things."""
    if folder is None:
        return (), ()
    if not (paths := list_pictures(Path(folder))):
        raise DatasetError(f"{folder}: {'no pictures in this folder' if Path(folder).is_dir() else 'no such folder'}")
    hands, things, faults = [], [], []
    for path in paths:
        try:
            with pillow().open(path) as picture:
                picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
                cutout = np.array(picture.convert("RGBA").convert("LA"))
        except (OSError, ValueError):
            faults.append(f"{path}: not a picture, or damaged")
            continue
        cutout[..., 1] = cv2.erode(cutout[..., 1], np.ones((3, 3), np.uint8))  # cut-outs keep a rim of their backdrop
        if not (cutout[1:-1:3, 1:-1:3, 1] > 127).any():
            faults.append(f"{path}: nothing solid to paste: it is transparent, or too thin")
        elif "hand" in path.stem.lower():
            hands.append(np.pad(cutout, ((2, 0), (2, 2), (0, 0))))
        else:
            things.append(np.pad(cutout, ((2, 2), (2, 2), (0, 0))))
    if faults:
        raise DatasetError(*faults)
    return tuple(hands), tuple(things)


def _shut_eyes(survey: Survey, rng: np.random.Generator) -> tuple[ShutEye, ...]:
    """From frontal faces with both eyes shut."""
    table, eye = survey.attributes, list(survey.scheme.left_eye)
    if not table.columns(*EYE_CLOSED) or len(eye) < 4:
        return ()
    closed = table.values[:, table.columns(*EYE_CLOSED)].min(axis=1)
    chosen = [face for face in rng.permutation(survey.training) if closed[face] > 0.85 and survey.is_frontal[face]]
    chosen = [face for face in chosen if (hidden := survey.faces[face].hidden) is None or not hidden[eye].any()]
    return tuple(run_all(lambda at: cut_out_eye(survey.faces[at].read(), survey.shapes[at, eye]), chosen[:_SHUT_EYES]))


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
