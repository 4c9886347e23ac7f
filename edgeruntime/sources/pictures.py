"""Reading photographs."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime.errors import FernmarkError, require
from edgeruntime.inference.checks import MAX_SIDE

PICTURE_ENDINGS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pnm", ".jp2"}
)
MAX_PICTURE_BYTES = 1 << 30


def opencv(purpose: str) -> Any:
    """OpenCV, told to keep quiet: its log lines, and FFmpeg's, would repeat our errors and can hold passwords."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_SIDE**2))
    return require("cv2", "video", purpose)


def ffmpeg_name(path: Path) -> str:
    """Absolute, or FFmpeg takes the `12:` of `12:30.mp4` for a protocol. OpenCV crashes on one that is not UTF-8."""
    if re.search("[\ud800-\udfff]", name := str(path.absolute())):
        raise FernmarkError(f"{path}: a video's path must be valid UTF-8: rename it")
    return name


def read_picture(path: str | os.PathLike[str], colour: bool = False, upright: bool = True) -> np.ndarray:
    """(H, W) grey or (H, W, 3) BGR uint8; `upright` turns it as its EXIF data says. Alpha is dropped."""
    cv2 = opencv("reading pictures")
    if os.path.getsize(path) > MAX_PICTURE_BYTES:
        raise FernmarkError(f"{os.fspath(path)}: larger than the limit of {MAX_PICTURE_BYTES >> 20} MiB for a picture")
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE)
    flags |= 0 if upright else cv2.IMREAD_IGNORE_ORIENTATION
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error:
        picture = None
    if picture is None or max(picture.shape) > MAX_SIDE:
        raise FernmarkError(f"{os.fspath(path)}: not a picture, damaged, or more than {MAX_SIDE} pixels on a side")
    if picture.dtype == np.uint8:
        return picture
    # Deep pictures often fill only 10 or 12 of their bits, so white is the end of the range in use.
    brightest = float(picture.max())
    white = max(brightest, 1.0) if picture.dtype.kind == "f" else max(255, (1 << int(brightest).bit_length()) - 1)
    return cv2.convertScaleAbs(picture, alpha=255 / white)


def is_picture(path: Path) -> bool:
    """By its name. Hidden files are not: macOS leaves a `._name.jpg` of metadata beside each picture."""
    return path.suffix.lower() in PICTURE_ENDINGS and not path.name.startswith(".")


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key under which `frame2` comes before `frame10`."""
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.as_posix()


def list_files(folder: Path) -> list[Path]:
    """Every file in and below `folder`, in natural order, without hidden files and folders. Follows links once."""
    found: list[Path] = []
    seen = {os.path.realpath(folder)}
    for root, folders, names in os.walk(folder, followlinks=True):
        real = {os.path.realpath(Path(root, name)): name for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for place, name in real.items() if place not in seen]
        seen.update(real)
        found += [Path(root, name) for name in names if not name.startswith(".")]
    return sorted(found, key=natural_order)


def list_pictures(folder: Path) -> list[Path]:
    return [path for path in list_files(folder) if is_picture(path)]
