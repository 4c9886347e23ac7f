"""boxes.csv: a detector's box for each picture, in 0-based pixels."""

import csv
import io
import logging
import re
from pathlib import Path, PurePosixPath

from edgeruntime.files import read_text
from edgeruntime.model.geometry import Box
from fernmark_trainer.datasets.context import MAX_LABEL_BYTES, Context, parse_number, plain

log = logging.getLogger("fernmark")
_PICTURE_COLUMNS = ("image", "filename", "file", "picture", "imagename", "imagepath", "path", "name")
_CORNER_COLUMNS = ("x0 y0 x1 y1", "xmin ymin xmax ymax", "left top right bottom", "x1 y1 x2 y2")
_SIZE_COLUMNS = ("x y width height", "x y w h", "left top width height")
_HEADER_LINES = 50


def read_boxes(table: Path, pictures: dict[Path, Path], context: Context) -> dict[Path, Box]:
    """A row names its picture by path or, if that is unambiguous, by name with or without its ending.

    `pictures` gives each one's path as the table would have it.
    """
    text = read_text(table, MAX_LABEL_BYTES)
    delimiter, header, columns, are_sizes = _find_header(text)
    names: dict[str, set[Path]] = {}
    for picture, relative in pictures.items():
        for name in (relative.name, relative.stem):
            names.setdefault(plain(name), set()).add(picture)
        names["/" + plain(relative.as_posix())] = {picture}

    boxes: dict[Path, Box] = {}
    strays = []
    for number, row in _rows(text, delimiter):
        if number <= header[0] or row == header[1] or not any(row):
            continue
        name, *cells = ((row[column:] or [""])[0] for column in columns)
        written = PurePosixPath(plain(name))
        endings = ("/" + "/".join(written.parts[skipped:]) for skipped in range(len(written.parts)))
        matches = next((names[key] for key in (*endings, written.name) if key in names), set())
        if not matches:
            strays.append(f"line {number}, {name[:60]!r}")
            continue
        with context.reading(f"{table}, line {number}"):
            if len(matches) > 1:
                raise ValueError(f"{len(matches)} pictures are called {name!r}: give its folder and ending")
            if any(row[len(header[1]) :]):
                raise ValueError("more cells than the header has (are there decimal commas without quotes?)")
            x, y, across, down = map(parse_number, cells)
            box = (x, y, x + across, y + down) if are_sizes else (x, y, across, down)
            if boxes.setdefault(next(iter(matches)), box) != box:
                raise ValueError(f"a second, different box for {name!r}")
    if strays and not boxes:
        context.faults.append(f"{table}: no row gives a box for a picture in this folder ({strays[0]})")
    elif strays:
        log.warning("%s: %d rows name no picture in this folder and are ignored (%s)", table, len(strays), strays[0])
    return boxes


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None


def _find_header(text: str) -> tuple[str, tuple[int, list[str]], list[int], bool]:
    """The delimiter, the header's line number and cells, the five columns to read, and whether they end in a size."""
    top = "\n".join(text.split("\n", _HEADER_LINES)[:_HEADER_LINES])
    for delimiter in ",;\t| ":
        for number, row in _rows(top, delimiter):
            cells = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in row]
            picture = next((name for name in _PICTURE_COLUMNS if name in cells), None)
            for layout in (*_CORNER_COLUMNS, *_SIZE_COLUMNS):
                if picture and set(layout.split()) <= set(cells):
                    if twice := [name for name in (picture, *layout.split()) if cells.count(name) > 1]:
                        raise ValueError(f"two columns are called {twice[0]}")
                    return (
                        delimiter,
                        (number, row),
                        [cells.index(name) for name in (picture, *layout.split())],
                        layout in _SIZE_COLUMNS,
                    )
    raise ValueError("no header line: it must name the columns image,x0,y0,x1,y1 (or image,x,y,width,height)")
