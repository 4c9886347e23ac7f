"""boxes.csv: a detector's box for each picture, in 0-based pixels."""

import logging
from pathlib import Path, PurePosixPath

from edgeruntime.model.geometry import Box
from fernmark_trainer.datasets.context import Context, parse_number, plain
from fernmark_trainer.datasets.table import Row, read_table

log = logging.getLogger("fernmark")
_SIZE_LAYOUTS = ("x y width height", "x y w h", "left top width height")
BOX_LAYOUTS = ("x0 y0 x1 y1", "xmin ymin xmax ymax", "left top right bottom", "x1 y1 x2 y2", *_SIZE_LAYOUTS)


def read_boxes(table: Path, pictures: dict[Path, Path], context: Context) -> dict[Path, Box]:
    """A row names its picture by path or, if that is unambiguous, by name with or without its ending.

    `pictures` gives each one's path as the table would have it.
    """
    rows = read_table(table, *BOX_LAYOUTS, expected="image,x0,y0,x1,y1 (or image,x,y,width,height)")
    names: dict[str, set[Path]] = {}
    for picture, relative in pictures.items():
        for name in (relative.name, relative.stem):
            names.setdefault(plain(name), set()).add(picture)
        names["/" + plain(relative.as_posix())] = {picture}

    boxes: dict[Path, Box] = {}
    strays = []
    for row in rows:
        number, name = row.line, row.picture
        written = PurePosixPath(plain(name))
        endings = ("/" + "/".join(written.parts[skipped:]) for skipped in range(len(written.parts)))
        matches = next((names[key] for key in (*endings, written.name) if key in names), set())
        if not matches:
            strays.append(f"line {number}, {name[:60]!r}")
            continue
        with context.reading(f"{table}, line {number}"):
            if len(matches) > 1:
                raise ValueError(f"{len(matches)} pictures are called {name!r}: give its folder and ending")
            if (box := box_in(row)) is None:
                raise ValueError("the box's four cells are empty")
            if boxes.setdefault(next(iter(matches)), box) != box:
                raise ValueError(f"a second, different box for {name!r}")
    if strays and not boxes:
        context.faults.append(f"{table}: no row gives a box for a picture in this folder ({strays[0]})")
    elif strays:
        log.warning("%s: %d rows name no picture in this folder and are ignored (%s)", table, len(strays), strays[0])
    return boxes


def box_in(row: Row) -> Box | None:
    """None if the table has no columns for a box, or the row leaves them all empty. Raises ValueError."""
    layout = next((layout for layout in BOX_LAYOUTS if set(layout.split()) <= set(row.columns)), "")
    cells = [row[column] for column in layout.split()]
    if not any(cells):
        return None
    x, y, across, down = map(parse_number, cells)
    return (x, y, x + across, y + down) if layout in _SIZE_LAYOUTS else (x, y, across, down)
