"""iBUG folders: a .pts file, 1-based, for each picture."""

import logging
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.files import read_text
from edgeruntime.model.geometry import Box
from edgeruntime.sources.pictures import is_picture
from fernmark_trainer.datasets.boxes import read_boxes
from fernmark_trainer.datasets.context import Context, parse_number, split_fields
from fernmark_trainer.datasets.pairing import Pictures
from fernmark_trainer.datasets.records import LabelledFace

log = logging.getLogger("fernmark")
_MAX_BYTES = 1 << 20


def read_folder(folder: Path, files: list[Path], context: Context) -> Iterator[LabelledFace]:
    """`files` are all those in and below the folder."""
    pictures = Pictures(folder, files, context.images)
    candidates = {file: pictures.candidates(file) for file in files if file.suffix.lower() == ".pts"}
    tables = [file for tree in pictures.trees.values() for file in tree if file.name.lower() == "boxes.csv"]
    boxes: dict[Path, Box] = {}
    for table in tables:
        with context.reading(table):
            boxes |= read_boxes(table, _pictures_of_table(table, pictures, candidates), context)

    unboxed = 0
    for file, alike in candidates.items():
        with context.reading(file):
            if len(alike) > 1:
                context.faults.append(f"{file}: both {alike[0]} and {alike[1]} could be its picture")
            elif not alike:
                context.faults.append(_missing(file, context))
            points = read_pts(file)
            if len(alike) == 1:
                unboxed += alike[0] not in boxes
                yield LabelledFace(alike[0], points, boxes.get(alike[0]), origin=str(file))
    if unboxed and tables and not context.faults:
        log.warning("%d labelled pictures have no row in boxes.csv", unboxed)


def _pictures_of_table(table: Path, pictures: Pictures, candidates: dict[Path, list[Path]]) -> dict[Path, Path]:
    """Those below the table, or whose labels are, each with the path that a row would give for it."""
    labelled = {picture for file, alike in candidates.items() if table.parent in file.parents for picture in alike}
    return {
        picture: picture.relative_to(table.parent if table.parent in picture.parents else root)
        for root, tree in pictures.trees.items()
        for picture in filter(is_picture, tree)
        if table.parent in picture.parents or picture in labelled
    }


def _missing(file: Path, context: Context) -> str:
    video = file.absolute().parent.parent / "vid.avi"
    if video.is_file() and not (frames := video.parent / "images").exists() and not context.images:  # 300-VW
        command = shlex.join(["ffmpeg", "-i", str(video), str(frames).replace("%", "%%") + "/%06d.png"])
        return f"{file.parent}: its pictures are still in a video: run mkdir {shlex.quote(str(frames))} && {command}"
    return f"{file}: its picture is missing{context.picture_hint}"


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
