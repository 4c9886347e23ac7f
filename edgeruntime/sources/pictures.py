"""Reading photographs."""

import contextlib
import functools
import os
import re
import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from edgeruntime.errors import FernmarkError, MissingExtraError, require
from edgeruntime.model.scales import MAX_SIDE
from edgeruntime.sources.base import fitted

_FORMATS = {  # by Pillow's names. It knows more, and would run Ghostscript for one of them.
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PPM": (".pgm", ".ppm", ".pnm"),
    "JPEG2000": (".jp2",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
}
PICTURE_ENDINGS = frozenset(ending for endings in _FORMATS.values() for ending in endings)
_EXIF_ORIENTATION = 0x0112
# What Pillow and its plugins raise for bad bytes.
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)
MAX_PICTURE_BYTES = 1 << 30


def opencv(purpose: str) -> Any:
    """OpenCV, told to keep quiet: its log lines, and FFmpeg's, would repeat our errors and can hold passwords."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    return require("cv2", "video", purpose)


@functools.cache
def pillow() -> Any:
    """Pillow's Image module, with our limit on size and without its warnings about odd metadata."""
    module = require("PIL.Image", "video", "reading pictures")
    module.init()
    module.MAX_IMAGE_PIXELS = MAX_SIDE**2
    warnings.filterwarnings("ignore", module=r"PIL\.")
    return module


def read_picture(path: str | os.PathLike[str], colour: bool = False, upright: bool = True) -> np.ndarray:
    """(H, W) grey or (H, W, 3) BGR uint8; `upright` turns it as its EXIF data says. Alpha is dropped.

    An animation gives its first frame.
    """
    name, too_large = os.fspath(path), pillow().DecompressionBombError
    if os.path.getsize(path) > MAX_PICTURE_BYTES:
        raise FernmarkError(f"{name}: larger than the limit of {MAX_PICTURE_BYTES >> 20} MiB for a picture")
    with open(path, "rb") as file:
        try:
            image = _open_image(file)
            _check_size(image.size)
            picture = _pixels(image, file, colour)
            return np.require(_turned(picture, image) if upright else picture, requirements=["C", "W"])
        except MissingExtraError as error:
            raise MissingExtraError(f"{name}: {error}") from None
        except MemoryError:
            raise FernmarkError(f"{name}: too large for this machine's memory") from None
        except too_large:
            raise FernmarkError(f"{name}: more than {MAX_SIDE} pixels on a side") from None
        except _DECODING_ERRORS:
            raise FernmarkError(f"{name}: not a picture, or damaged") from None


def resized(picture: np.ndarray, box: tuple[int, int] | None) -> np.ndarray:
    """Scaled to fit the width and height of `box`, if there is one."""
    if box is None:
        return picture
    image = pillow().fromarray(picture)
    return np.array(image.resize(fitted(image.width, image.height, box), pillow().Resampling.HAMMING))


def _check_size(size: tuple[int, int]) -> None:
    if max(size) > MAX_SIDE:
        raise pillow().DecompressionBombError


def _open_image(file: BinaryIO) -> Any:
    """By its content: a phone's HEIC is often named .jpg."""
    opening = file.read(32)
    file.seek(0)
    if opening[4:8] == b"ftyp":
        if b"avif" not in opening and b"avis" not in opening:
            # Not as a plugin, which works only with the Pillow of its own day. It comes out upright.
            heif = require("pillow_heif", "heic", "reading HEIC pictures").open_heif(file)
            _check_size(heif.size)
            return pillow().frombytes(heif.mode, heif.size, bytes(heif.data), "raw", heif.mode, heif.stride)
        if "AVIF" not in pillow().OPEN:  # before Pillow 11.3
            require("pillow_avif", "video", "reading AVIF pictures")
    return pillow().open(file, formats=[name for name in _FORMATS if name in pillow().OPEN])


def _pixels(image: Any, file: BinaryIO, colour: bool) -> np.ndarray:
    mode = "RGB" if colour else "L"
    is_deep_colour = image.mode in ("RGB", "RGBA") and re.search(r";16|, 65535\)", str(getattr(image, "tile", "")))
    image.draft(mode, image.size)  # for grey, a JPEG then decodes its luma alone
    image.load()
    if image.mode.startswith(("I", "F")):
        gray = _eight_bits(np.asarray(image))
        return np.dstack([gray] * 3) if colour else gray
    if is_deep_colour and np.asarray(image)[..., :3].max() < 128:
        # Pillow keeps only the upper 8 of 16 bits of colour, and here the picture lies in the lower ones.
        cv2 = opencv("reading deep colour pictures")
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION | (cv2.IMREAD_COLOR if colour else 0)
        file.seek(0)
        if (deep := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)) is not None:
            return _eight_bits(deep)
    converted = image if image.mode == mode else image.convert(mode)
    if colour:
        return np.frombuffer(converted.tobytes("raw", "BGR"), np.uint8).reshape(converted.height, converted.width, 3)
    return np.asarray(converted)


def _eight_bits(deep: np.ndarray) -> np.ndarray:
    """Deep pictures often fill only 10 or 12 of their bits, so white is the end of the range in use."""
    levels = np.nan_to_num(deep.astype(np.float32), posinf=0).clip(0)
    brightest = float(levels.max())
    white = max(brightest, 1.0) if deep.dtype.kind == "f" else max(255, (1 << int(brightest).bit_length()) - 1)
    return np.rint(levels * (255 / white)).astype(np.uint8)


def _turned(picture: np.ndarray, image: Any) -> np.ndarray:
    """Pillow is given the orientation alone, as it fails on broken metadata that viewers pass over."""
    with contextlib.suppress(*_DECODING_ERRORS):
        orientation = image.getexif().get(_EXIF_ORIENTATION, 1)
        if orientation != 1 and image.format != "TIFF":  # Pillow has turned a TIFF already
            bare = pillow().fromarray(picture)
            bare.getexif()[_EXIF_ORIENTATION] = orientation
            return np.array(require("PIL.ImageOps", "video", "reading pictures").exif_transpose(bare))
    return picture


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
