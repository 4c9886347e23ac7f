"""COFW's MATLAB files, v5 or v7.3. They hold the pictures too; coordinates are 1-based."""

import functools
import logging
from collections.abc import Callable, Container, Iterator
from pathlib import Path

import numpy as np

from edgeruntime.errors import MissingExtraError, require
from fernmark_trainer.datasets.context import Context
from fernmark_trainer.datasets.records import LabelledFace

log = logging.getLogger("fernmark")
_Contents = tuple[list[Callable[[], np.ndarray]], np.ndarray, np.ndarray | None]


def read(path: Path, context: Context) -> Iterator[LabelledFace]:
    is_hdf5 = require("h5py", "train", "reading a .mat file").is_hdf5(path)
    try:
        pictures, rows, boxes = _read_hdf5(path) if is_hdf5 else _read_v5(path)
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:  # the libraries raise all kinds for a damaged file
        raise ValueError(f"not a COFW .mat file: {error}") from None
    if (
        rows.ndim != 2
        or rows.shape[1] % 3
        or len(rows) != len(pictures)
        or (boxes is not None and boxes.shape != (len(rows), 4))
    ):
        raise ValueError(
            f"{len(pictures)} pictures need as many rows of x, y and occlusion, and as many boxes; phis is {rows.shape}"
        )
    for index, (picture, row) in enumerate(zip(pictures, rows, strict=True)):
        origin = f"{path}, face {index + 1}"
        with context.reading(origin):
            if not np.isfinite(row).all() or (boxes is not None and not np.isfinite(boxes[index]).all()):
                raise ValueError("a coordinate is NaN or infinite")
            xs, ys, flags = row.reshape(3, -1)
            if not np.isin(flags, (0, 1)).all():
                raise ValueError("the last third of its row is not occlusion flags of 0 and 1")
            box = None
            if boxes is not None:
                x, y, width, height = boxes[index].tolist()
                box = x - 1, y - 1, x - 1 + width, y - 1 + height
            yield LabelledFace(
                functools.partial(_gray, picture), np.stack([xs, ys], axis=1) - 1, box, flags == 1, origin
            )


def _names(path: Path, variables: Container[str]) -> tuple[str, str, str]:
    parts = [part for part in ("Tr", "T", "") if f"Is{part}" in variables and f"phis{part}" in variables]
    if not parts:
        raise ValueError("it has neither IsTr and phisTr, nor IsT and phisT")
    if len(parts) > 1:
        log.warning("%s holds training and test faces; only Is%s is read", path, parts[0])
    return f"Is{parts[0]}", f"phis{parts[0]}", f"bboxes{parts[0]}"


def _read_v5(path: Path) -> _Contents:
    variables = require("scipy.io", "train", "reading a .mat file").loadmat(path)
    pictures, rows, boxes = _names(path, variables)
    readers = [functools.partial(np.asarray, picture) for picture in variables[pictures].ravel()]
    return list(readers), variables[rows].astype(float), variables[boxes].astype(float) if boxes in variables else None


def _read_hdf5(path: Path) -> _Contents:
    """MATLAB stores arrays by column, so HDF5 shows them transposed. The file stays open for its pictures."""
    file = require("h5py", "train", "reading a .mat file").File(path, "r")
    pictures, rows, boxes = _names(path, file)
    readers = [functools.partial(lambda cell: file[cell][()].T, cell) for cell in file[pictures][()].ravel()]
    return list(readers), file[rows][()].T.astype(float), file[boxes][()].T.astype(float) if boxes in file else None


def _gray(read_cell: Callable[[], np.ndarray]) -> np.ndarray:
    picture = read_cell()
    if picture.ndim not in (2, 3) or picture.dtype.kind not in "uif" or min(picture.shape[:2]) < 2:
        raise ValueError("its picture is not an array of pixels")
    white = 65535 if picture.dtype == np.uint16 else 1 if picture.dtype.kind == "f" and picture.max() <= 1 else 255
    if picture.ndim == 3:
        picture = picture[..., :3] @ np.array([0.299, 0.587, 0.114]) if picture.shape[2] >= 3 else picture[..., 0]
    return np.rint(np.nan_to_num(picture * (255 / white)).clip(0, 255)).astype(np.uint8, order="C")
