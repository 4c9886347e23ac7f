"""dlib's imglab XML, 0-based. It has no occlusion for single points."""

import logging
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fernmark_trainer.datasets.context import MAX_LABEL_BYTES, Context, parse_number
from fernmark_trainer.datasets.records import LabelledFace

log = logging.getLogger("fernmark")


def read(path: Path, context: Context) -> Iterator[LabelledFace]:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise ValueError(f"larger than the limit of {MAX_LABEL_BYTES >> 20} MiB")
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"not valid XML: {error}") from None
    if _tag(root) != "dataset":
        raise ValueError(f"not dlib's imglab XML, which begins with <dataset>, not <{_tag(root)}>")
    first_names: list[str] = []
    bare = 0
    for image in _below(root, "image"):
        about = _attributes(image)
        for number, element in enumerate(_below(image, "box"), 1):
            origin, box = f"{path}, {about.get('file', 'an image')}, box {number}", _attributes(element)
            parts = [_attributes(part) for part in _below(element, "part")]
            bare += not parts
            if not parts or box.get("ignore", "0").lower() in ("1", "true"):
                continue
            with context.reading(origin):
                names, points, dlib_order = _points(parts)
                first_names = first_names or names
                if len(names) == len(first_names) and names != first_names:
                    raise ValueError("its parts have other names than the first face's")
                left, top, width, height = (_number(box, name) for name in ("left", "top", "width", "height"))
                size = (
                    (round(_number(about, "width")), round(_number(about, "height")))
                    if {"width", "height"} <= about.keys()
                    else None
                )
                picture = context.picture(path, about.get("file", ""))
                corners = left, top, left + width - 1, top + height - 1
                yield LabelledFace(picture, points, corners, origin=origin, picture_size=size, dlib_order=dlib_order)
    if bare:
        log.warning("%s: %d boxes have no parts and are left out", path, bare)


def _points(parts: list[dict[str, str]]) -> tuple[list[str], np.ndarray, tuple[int, ...] | None]:
    """In the order of their names: by value where all are numbers, and otherwise by spelling.

    dlib always goes by spelling (0, 1, 10, 11, 2). Where that differs, its order is returned too.
    """
    names = written = [part.get("name", "") for part in parts]
    if all(name.isdecimal() for name in names):
        names = [name.lstrip("0").zfill(9) for name in names]
    if len(set(names)) < len(names):
        raise ValueError("two parts have the same name")
    order = sorted(range(len(names)), key=names.__getitem__)
    dlib_order = sorted(range(len(order)), key=lambda place: written[order[place]])
    points = np.array([[_number(parts[index], axis) for axis in "xy"] for index in order])
    return sorted(names), points, None if dlib_order == sorted(dlib_order) else tuple(dlib_order)


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _below(element: ElementTree.Element, tag: str) -> list[ElementTree.Element]:
    return [child for child in element.iter() if _tag(child) == tag]


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in element.attrib.items()}


def _number(attributes: dict[str, str], name: str) -> float:
    if name not in attributes:
        raise ValueError(f"the attribute {name} is missing")
    return parse_number(attributes[name])
