"""Writing COCO keypoint files, a picture at a time, and never over someone's corrections."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime import __version__
from edgeruntime.errors import FernmarkError
from fernmark_trainer.datasets.schemes import IBUG_68
from fernmark_trainer.labelling.journal import Journal
from fernmark_trainer.labelling.points import ERRORS_FILE

Record = dict[str, Any]
_CATEGORY = {
    "id": 1,
    "name": "face",
    "supercategory": "",
    "keypoints": [str(point + 1) for point in range(IBUG_68.points)],
    "skeleton": [[start + 1, end + 1] for line in IBUG_68.outlines for start, end in itertools.pairwise(line)],
}


def check_replaceable(path: Path, journal: Journal) -> None:
    """Only a file that is exactly as labelling wrote it may be replaced unasked."""
    if path.exists() and not journal.wrote(_sha256(path)):
        raise FernmarkError(
            f"{path} is not as this command wrote it, and may hold corrections: choose another --out, or add --force"
        )


def write_coco(
    path: Path, pictures: Iterable[tuple[Record, list[Record]]], teacher_sha256: str, journal: Journal, force: bool
) -> None:
    """`pictures` gives each image's record and its annotations, without ids. The file appears whole or not at all."""
    info = {
        "description": f"Model-labelled by fernmark {__version__}, with MediaPipe's Face Landmarker as the teacher",
        "model_labelled": True,
        "teacher_sha256": teacher_sha256,
        "point_errors": np.loadtxt(ERRORS_FILE).tolist(),
    }
    target = path.resolve()
    partial = target.with_name(f".{target.name}.part")  # the journal's lock keeps other runs away from it
    images, identities = [], itertools.count(1)
    try:
        with partial.open("w", encoding="utf-8") as file:
            file.write(f'{{"info":{_json(info)},\n"licenses":[],\n"categories":[{_json(_CATEGORY)}],\n"annotations":[')
            for image_id, (image, annotations) in enumerate(pictures, 1):
                images.append(_json({"id": image_id, **image}))
                for annotation, identity in zip(annotations, identities, strict=False):
                    file.write(",\n" if identity > 1 else "\n")
                    file.write(_json({"id": identity, "image_id": image_id, **annotation}))
            file.write('],\n"images":[\n' + ",\n".join(images) + "]}\n")
            file.flush()
            os.fsync(file.fileno())
        journal.note_written(_sha256(partial))
        if not force:
            check_replaceable(path, journal)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
