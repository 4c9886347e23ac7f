"""Photographs without faces: checked, and varied at random, as there are never enough of them."""

import zlib
from pathlib import Path

import cv2
import numpy as np

from edgeruntime import FernmarkError, load_model
from edgeruntime.sources.pictures import list_pictures, read_picture
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.common.progress import log
from fernmark_trainer.datasets import DatasetError

_SCREENED_SIDE, _SMALLEST_FACE = 640, 32  # pixels; training sees them no larger
_SURE = 0.5


def check_negatives(folder: Path | None) -> tuple[list[Path], list[int]]:
    """The photographs in a folder, and their checksums. Raises DatasetError, naming all that cannot be read.

    Those in which the packaged model is sure of a face are left out: boosting would spend itself on refusing it.
    Where most have one, people are taken to be what the new model must refuse.
    """
    if folder is None:
        return [], []
    paths, model = list_pictures(Path(folder)), load_model()
    if not paths:
        raise DatasetError(f"{folder}: {'no pictures in this folder' if Path(folder).is_dir() else 'no such folder'}")

    def examine(path: Path) -> tuple[int, bool] | str:
        try:
            gray = read_picture(path)
        except (FernmarkError, OSError) as error:
            return str(error)
        checksum, factor = zlib.crc32(gray.data), _SCREENED_SIDE / max(gray.shape)
        if factor < 1 <= factor * min(gray.shape):
            gray = cv2.resize(gray, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        return checksum, bool(model.detect(gray, _SMALLEST_FACE, min_confidence=_SURE))

    results = dict(zip(paths, run_all(examine, paths), strict=True))
    if faults := [result for result in results.values() if isinstance(result, str)]:
        raise DatasetError(*faults)
    with_faces = [path for path in paths if results[path][1]]
    if 0 < len(with_faces) <= len(paths) / 2:
        log.info("left out %d of the negatives that show a face, such as %s", len(with_faces), with_faces[0].name)
        paths = [path for path in paths if not results[path][1]]
    return paths, [int(results[path][0]) for path in paths]


def varied_negative(path: Path, rng: np.random.Generator) -> np.ndarray:
    """(384, 512) or (512, 384) uint8: turned, scaled and dimmed."""
    gray = read_picture(path)
    if rng.random() < 0.4:
        gray = cv2.rotate(gray, int(rng.integers(3)))
    height, width = (max(1, round(length * rng.uniform(0.7, 1))) for length in gray.shape)
    top, left = rng.integers(gray.shape[0] - height + 1), rng.integers(gray.shape[1] - width + 1)
    # Two fixed sizes let every search share a plan.
    size = (512, 384) if width >= height else (384, 512)
    shrinks = width > 2 * size[0]
    gray = cv2.resize(
        gray[top : top + height, left : left + width],
        size,
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR,
    )
    if rng.random() < 0.5:
        gray = cv2.flip(gray, 1)
    return cv2.convertScaleAbs(gray, alpha=np.exp(rng.uniform(-1.8, 0)) if rng.random() < 0.12 else 1)
