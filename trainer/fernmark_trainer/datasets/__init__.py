"""Reading labelled faces: one call for every format. docs/datasets.md describes them."""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scheme import Scheme
from edgeruntime.model.validation import MAX_POINTS
from edgeruntime.sources.pictures import list_files
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets import coco, cofw, imglab, pts, unread, wflw
from fernmark_trainer.datasets.context import Context
from fernmark_trainer.datasets.records import Dataset, DatasetError, LabelledFace
from fernmark_trainer.datasets.scheme_choice import choose_scheme

__all__ = ["Dataset", "DatasetError", "LabelledFace", "load_dataset"]

_READERS: dict[str, Callable[[Path, Context], Iterator[LabelledFace]]] = {
    ".xml": imglab.read,
    ".json": coco.read,
    ".mat": cofw.read,
    ".txt": wflw.read,
}
_FARTHEST = 1e5  # pixels
_SNIFFED_FILES = 20


def load_dataset(
    *paths: str | os.PathLike[str],
    scheme: Scheme | str | os.PathLike[str] | None = None,
    images: str | os.PathLike[str] | None = None,
    weights: Sequence[float] | None = None,
) -> Dataset:
    """Read folders of .pts files, imglab .xml, COCO .json, COFW .mat or WFLW .txt files into one data set.

    `scheme` is a built-in scheme's name or a TOML file; by default it follows from the points. `images` is where the
    pictures are, when not beside their labels. `weights`, one for each path, say how much a face from there
    counts in training. Raises DatasetError with every fault that it finds.
    """
    context = Context(None if images is None else Path(images))
    if context.images and not context.images.is_dir():
        raise DatasetError(f"{context.images}: no such folder of pictures")
    faces: list[LabelledFace] = []
    if weights is not None and (len(weights) != len(paths) or not all(0 < weight < 1e6 for weight in weights)):
        raise DatasetError(f"give one weight above 0 for each of the {len(paths)} sources")
    for path, weight in dict(zip(map(Path, paths), weights or [1] * len(paths), strict=True)).items():
        first_fault, found = len(context.faults), []
        with context.reading(path):
            found = list(_read(path, context))
        if not found and (message := _unread_format(path)):
            context.faults[first_fault:] = [message]
        elif not found and len(context.faults) == first_fault:
            context.faults.append(f"{path}: no labelled faces")
        faces += [dataclasses.replace(face, weight=weight) for face in found]

    counts = collections.Counter(len(face.points) for face in faces)
    usual = counts.most_common(1)[0][0] if faces else 0
    context.faults += [f"{face.origin}: {fault}" for face in faces if (fault := _fault(face, usual))]
    if context.faults or not faces:
        raise DatasetError(*dict.fromkeys(context.faults or ["no data was named"]))
    return Dataset(tuple(faces), choose_scheme(scheme, shapes.as_complex(np.array([face.points for face in faces]))))


def _read(path: Path, context: Context) -> Iterator[LabelledFace]:
    if path.is_dir():
        files = list_files(path)
        if any(file.suffix.lower() == ".pts" for file in files):
            return pts.read_folder(path, files, context)
        readable = [file for file in files if file.suffix.lower() in _READERS]
        others = [file for file in readable if file.parent == path] or [
            file for file in readable if file.parent.parent == path and file.parent.name.lower() == "annotations"
        ]
        if len(others) != 1:
            names = f"; name one of {', '.join(str(file.relative_to(path)) for file in others[:5])}" if others else ""
            raise FernmarkError(f"{path}: no .pts files in this folder{names}")
        path = others[0]
    if path.stat().st_size == 0 and path.is_file():
        raise FernmarkError(f"{path}: the file is empty")
    if path.suffix.lower() not in _READERS:
        raise FernmarkError(
            f"{path}: labels are a folder of .pts files, or a file ending in {', '.join(_READERS)}; "
            "unpack an archive, and export other formats as COCO keypoints"
        )
    return _READERS[path.suffix.lower()](path, context)


def _unread_format(path: Path) -> str | None:
    """A folder is in such a format if most of its first label files are."""
    files = list_files(path) if path.is_dir() else [path]
    if any(file.suffix.lower() == ".pts" for file in files):
        return None
    labels = [file for file in files if file == path or file.suffix.lower() in unread.ENDINGS]
    messages = [message for file in labels[:_SNIFFED_FILES] if (message := unread.unread_format(file))]
    return messages[0] if 2 * len(messages) > len(labels[:_SNIFFED_FILES]) else None


def _fault(face: LabelledFace, usual: int) -> str:
    if len(face.points) != usual:
        return f"{len(face.points)} points, where the other faces have {usual}"
    if not 2 <= usual <= MAX_POINTS:
        return f"{usual} points; a model has from 2 to {MAX_POINTS}"
    x0, y0, x1, y1 = shapes.bounds(shapes.as_complex(face.points))
    if max(-x0, -y0, x1, y1, *map(abs, face.box or ())) > _FARTHEST:
        return "a coordinate is far outside any picture"
    if max(x1 - x0, y1 - y0) < 2:
        return "the points lie within 2 pixels of each other: coordinates must be pixels, not fractions of the picture"
    if (box := face.box) and not (box[2] - box[0] >= 1 and box[3] - box[1] >= 1):
        return f"the box {tuple(round(edge, 1) for edge in box)} is empty"
    if box and (box[0] > x1 or box[1] > y1 or box[2] < x0 or box[3] < y0):
        return f"the box {tuple(round(edge, 1) for edge in box)} does not touch the points"
    return ""
