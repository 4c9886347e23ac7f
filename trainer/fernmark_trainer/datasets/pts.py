"""iBUG folders: a .pts file, 1-based, beside each picture."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.files import read_text
from edgeruntime.inference.face import Box
from edgeruntime.sources.pictures import is_picture
from fernmark_trainer.datasets.boxes import read_boxes
from fernmark_trainer.datasets.context import Context, parse_number, plain, split_fields
from fernmark_trainer.datasets.records import LabelledFace

log = logging.getLogger("fernmark")
_MAX_BYTES = 1 << 20


def read_folder(files: list[Path], context: Context) -> Iterator[LabelledFace]:
    """`files` are all those in and below the folder."""
    pictures: dict[str, list[Path]] = {}
    for file in filter(is_picture, files):
        for name in (file.with_suffix(""), file):  # face.pts, or face.jpg.pts
            pictures.setdefault(plain(str(name)), []).append(file)
    boxes: dict[Path, Box] = {}
    for table in files:
        if table.name.lower() == "boxes.csv":
            with context.reading(table):
                boxes |= read_boxes(
                    table, [file for file in files if is_picture(file) and table.parent in file.parents], context
                )

    unboxed = 0
    for file in files:
        if file.suffix.lower() == ".pts":
            with context.reading(file):
                alike = pictures.get(plain(str(file.with_suffix(""))), [])
                alike = [picture for picture in alike if picture.with_suffix("") == file.with_suffix("")] or alike
                if len(alike) != 1:
                    context.faults.append(
                        f"{file}: "
                        + (
                            f"both {alike[0].name} and {alike[1].name} could be its picture"
                            if alike
                            else "its picture is missing"
                        )
                    )
                points = read_pts(file)
                if len(alike) == 1:
                    unboxed += alike[0] not in boxes
                    yield LabelledFace(alike[0], points, boxes.get(alike[0]), origin=str(file))
    if unboxed and any(file.name.lower() == "boxes.csv" for file in files) and not context.faults:
        log.warning("%d labelled pictures have no row in boxes.csv", unboxed)


def read_pts(path: Path) -> np.ndarray:
    """(n, 2) 0-based pixels. Raises ValueError."""
    text = re.sub(r"#.*", "", read_text(path, _MAX_BYTES))
    declared = re.search(r"n[ _-]?points[\s:=,;\"]*([0-9]{1,9})", text, re.I)
    opening = text.rfind("{") + 1 or (declared.end() if declared else 0)
    first_line = text.count("\n", 0, opening) + 1
    points = []
    for number, line in enumerate(text[opening:].partition("}")[0].split("\n"), first_line):
        fields = split_fields(line.replace('"', " "))
        if fields and not re.match(r"version", fields[0], re.I):
            if len(fields) != 2:
                raise ValueError(f"line {number} is not an x and a y: {line.strip()[:40]!r}")
            try:
                points.append([parse_number(field) - 1 for field in fields])
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    if not points or (declared and int(declared[1]) != len(points)):
        raise ValueError(f"{len(points)} points" + (f", but n_points is {declared[1]}" if declared else ""))
    if "{" in text and "}" not in text and not text.endswith("\n"):
        raise ValueError("cut short: there is no closing }")
    return np.array(points)
