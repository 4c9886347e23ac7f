"""`fernmark detect`."""

import argparse
import sys
from pathlib import Path

from edgeruntime import FernmarkError, load_model
from edgeruntime.daemon import settings
from edgeruntime.daemon.command import describe, log
from edgeruntime.drawing import draw_faces
from edgeruntime.sinks.base import Report
from edgeruntime.sources.pictures import list_pictures, pillow, read_picture
from fernmark.drawings import save_drawing, without_drawings

_WORTH_COMPILING = 30  # photographs; for fewer, numpy has finished before numba has loaded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="photographs, or folders of them")
    parser.add_argument("--draw", type=Path, metavar="DIR", help="save each one there as a PNG, with its faces drawn")
    settings.add_flags(parser, ("model", "backend", "min_size", "max_faces", "min_confidence", "fov"))


def run(arguments: argparse.Namespace) -> int:
    """A photograph that cannot be read gets its line on standard error, and the others are still done."""
    chosen = settings.from_arguments(arguments)
    pillow()  # if it is missing, say so once
    paths = [path for given in arguments.images for path in (list_pictures(given) if given.is_dir() else []) or [given]]
    model = load_model(
        chosen.model, "numpy" if chosen.backend == "auto" and len(paths) < _WORTH_COMPILING else chosen.backend
    )
    if arguments.draw:
        arguments.draw.mkdir(parents=True, exist_ok=True)
        paths = without_drawings(paths, arguments.draw)
    failures = 0
    for index, path in enumerate(paths):
        try:
            if path.is_dir():
                raise FernmarkError(f"{path}: no pictures in this folder")
            gray = read_picture(path)
        except (FernmarkError, OSError) as error:
            log.error("%s", describe(error))
            failures += 1
            continue
        faces = model.detect(gray, chosen.min_size, chosen.max_faces, chosen.min_confidence, chosen.fov)
        sys.stdout.write(Report(index, 0.0, gray.shape[1], gray.shape[0], faces, image=str(path)).json.decode() + "\n")
        sys.stdout.flush()
        if arguments.draw:
            drawn = draw_faces(read_picture(path, colour=True), faces, model.scheme)
            save_drawing(drawn, path, arguments.draw)
    return min(failures, 1)
