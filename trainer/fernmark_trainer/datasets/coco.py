"""COCO keypoints, 0-based. v is 0 for a point without a label, 1 for a hidden one and 2 for a visible one.

COCO-WholeBody has the face in `face_kpts`, where v says only whether a point has a label.
"""

import dataclasses
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime.files import read_text
from fernmark_trainer.datasets.context import MAX_LABEL_BYTES, Context, parse_number
from fernmark_trainer.datasets.records import LabelledFace

log = logging.getLogger("fernmark")
_TOOLS_OWN = ("rotation", "track_id", "z_order")  # CVAT writes these among the attributes
_LIMBS = re.compile(r"shoulder|elbow|wrist|knee|ankle", re.I)


def read(path: Path, context: Context) -> Iterator[LabelledFace]:
    try:
        document = json.loads(read_text(path, MAX_LABEL_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    images = {_identity(image.get("id")): image for image in _records(document, "images")}
    faces, sparse, any_visible = [], 0, False
    for number, annotation in _face_annotations(document):
        image = images.get(_identity(annotation.get("image_id")))
        origin = f"{path}, annotation {annotation.get('id', number)}" + (
            f" ({image.get('file_name')})" if image else ""
        )
        with context.reading(origin):
            if image is None:
                raise ValueError(f"no image has the id {annotation.get('image_id')!r}")
            points, states = _keypoints(annotation["keypoints"], has_occlusion="face_kpts" not in annotation)
            if np.count_nonzero(states) < max(2, len(states) / 3):
                sparse += 1
                continue
            any_visible = any_visible or bool((states == 2).any())
            size = (
                (round(parse_number(image["width"])), round(parse_number(image["height"])))
                if image.get("width") and image.get("height")
                else None
            )
            picture = context.picture(path, str(image.get("file_name", "")))
            face = LabelledFace(picture, points, _box(annotation.get("bbox")), states == 1, origin, size)
            faces.append(_with_extras(face, annotation, document.get("info"), path))
    if sparse:
        log.warning("%s: %d faces have under a third of their points labelled and are left out", path, sparse)
    # Converters write 1 for every point of a data set that says nothing about occlusion.
    yield from faces if any_visible else (dataclasses.replace(face, hidden=None) for face in faces)


def _with_extras(face: LabelledFace, annotation: dict[str, Any], info: Any, path: Path) -> LabelledFace:
    """The fields that `fernmark label` adds. Attributes may come from any tool: those that are not numbers are left."""
    attributes, count = annotation.get("attributes"), len(face.points)
    numbers = {
        name: float(value)
        for name, value in (attributes.items() if isinstance(attributes, dict) else ())
        if type(value) in (int, float) and abs(value) < 1e6 and re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII)
    }
    irises, source = _numbers(annotation, "irises", 4), annotation.get("made_from")
    is_labelled = annotation.get("occlusion_labelled", True)
    return dataclasses.replace(
        face,
        hidden=face.hidden if is_labelled else None,
        turned_away=None if is_labelled else face.hidden,
        attributes={name: value for name, value in numbers.items() if name not in _TOOLS_OWN},
        depths=_numbers(annotation, "depths", count),
        irises=None if irises is None else irises.reshape(2, 2),
        label_errors=_numbers(info, "point_errors", count) if isinstance(info, dict) else None,
        made_from=path.parent / source if isinstance(source, str) and source.strip("./") else None,
    )


def _numbers(record: dict[str, Any], key: str, count: int) -> np.ndarray | None:
    if record.get(key) is None:
        return None
    if not isinstance(record[key], list) or len(record[key]) != count:
        raise ValueError(f"{key} is not a list of {count} numbers")
    return np.array([parse_number(value) for value in record[key]])


def _face_annotations(document: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    """Those that label a face, with their numbers from 1. `keypoints` and `bbox` are then the face's."""
    annotations = _records(document, "annotations")
    categories = document.get("categories")
    bodies = {
        _identity(category.get("id"))
        for category in (categories if isinstance(categories, list) else ())
        if isinstance(category, dict) and _LIMBS.search(str(category.get("keypoints")))
    }
    is_whole_body = any("face_kpts" in annotation for annotation in annotations)
    faces = []
    for number, annotation in enumerate(annotations, 1):
        if is_whole_body:
            is_face = str(annotation.get("face_valid", True)).lower() in ("true", "1")
            annotation = annotation | {"keypoints": annotation.get("face_kpts"), "bbox": annotation.get("face_box")}
        else:
            is_face = _identity(annotation.get("category_id")) not in bodies
        if is_face and annotation.get("keypoints") and annotation.get("iscrowd") not in (1, "1"):
            faces.append((number, annotation))
    if annotations and not faces and not is_whole_body:
        if bodies:
            raise ValueError("its keypoints are of bodies, not faces; COCO-WholeBody has the faces of COCO's pictures")
        raise ValueError("it has no keypoints, only boxes or outlines: export the labels as COCO keypoints")
    return faces


def _records(document: Any, key: str) -> list[dict[str, Any]]:
    records = document.get(key) if isinstance(document, dict) else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"not a COCO keypoint file: it has no list of {key}")
    return records


def _identity(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).strip().removesuffix(".0")


def _keypoints(values: Any, has_occlusion: bool) -> tuple[np.ndarray, np.ndarray]:
    flat = np.array(values, object).ravel()
    if len(flat) % 3:
        raise ValueError(f"{len(flat)} keypoint values, which are not triples of x, y and v")
    triples = flat.reshape(-1, 3)
    states = np.array([parse_number(state) for state in triples[:, 2]])
    if not has_occlusion:
        states = (states > 0).astype(float)
    if not np.isin(states, (0, 1, 2)).all():
        raise ValueError("a keypoint's v is not 0, 1 or 2")
    points = np.full((len(states), 2), np.nan)
    points[states > 0] = np.reshape([parse_number(value) for value in triples[states > 0, :2].flat], (-1, 2))
    return points, states


def _box(values: Any) -> tuple[float, float, float, float] | None:
    if not values:
        return None
    if not isinstance(values, list) or len(values) != 4:
        raise ValueError("bbox is not four numbers")
    x, y, width, height = map(parse_number, values)
    return (x, y, x + width, y + height) if width or height else None
