"""Saving drawings and crops among a user's files.

Each is marked with digests of its photograph's path and of its own pixels. So only an unedited picture made from the
same photograph is ever replaced.
"""

import collections
import hashlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError, require
from edgeruntime.files import write_atomically
from edgeruntime.sources.pictures import pillow, read_picture

_PHOTOGRAPH, _PIXELS = "fernmark photograph", "fernmark pixels"


def marked_png(picture: np.ndarray, photograph: Path) -> bytes:
    """A PNG file of (H, W, 3) BGR uint8 that was made from the photograph."""
    marks = require("PIL.PngImagePlugin", "video", "saving pictures").PngInfo()
    marks.add_text(_PHOTOGRAPH, _path_digest(photograph))
    marks.add_text(_PIXELS, _digest(picture.tobytes()))
    content = io.BytesIO()
    pillow().fromarray(picture[..., ::-1]).save(content, "PNG", pnginfo=marks, compress_level=1)
    return content.getvalue()


class PictureFolder:
    """Where pictures are saved. Each file there is looked at once, however many photographs share its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._untried: dict[str, Iterator[Path]] = {}  # by stem
        self._tried: dict[tuple[str, str | None], list[Path]] = collections.defaultdict(list)  # by stem and photograph

    def save(self, content: bytes, photograph: Path, tag: str) -> None:
        """Save what `marked_png` gave, under the photograph's name with `tag` after it."""
        write_atomically(self._place_for(photograph, photograph.stem + tag), content)

    def _place_for(self, photograph: Path, stem: str) -> Path:
        """The first numbered name that is free, or holds an unedited picture made from this photograph."""
        own = self._tried[stem, _path_digest(photograph)]
        for place in own:
            if _is_drawing_of(place, photograph):
                return place
        untried = self._untried.setdefault(stem, self._numbered(stem))
        while os.path.lexists(place := next(untried)) and not _is_drawing_of(place, photograph):
            self._tried[stem, _marks(place)[0]].append(place)
        own.append(place)
        return place

    def _numbered(self, stem: str) -> Iterator[Path]:
        yield self.path / f"{stem}.png"
        for copy in itertools.count(2):
            yield self.path / f"{stem}-{copy}.png"


def without_drawings(paths: list[Path], folders: list[Path]) -> list[Path]:
    """`paths`, less the drawings and crops of them that an earlier run left in `folders`."""
    if not folders:
        return paths
    photographs, places = set(map(_path_digest, paths)), {folder.resolve() for folder in folders}
    return [path for path in paths if path.parent.resolve() not in places or _marks(path)[0] not in photographs]


def _is_drawing_of(path: Path, photograph: Path) -> bool:
    of_photograph, of_pixels = _marks(path)
    if path.is_symlink() or of_photograph != _path_digest(photograph):
        return False
    try:
        return of_pixels == _digest(read_picture(path, colour=True).tobytes())
    except FernmarkError:
        return False


def _marks(path: Path) -> tuple[str | None, str | None]:
    if not path.is_file():
        return None, None
    try:
        with pillow().open(path, formats=["PNG"]) as image:
            return image.info.get(_PHOTOGRAPH), image.info.get(_PIXELS)
    except (OSError, ValueError, pillow().DecompressionBombError):
        return None, None


def _path_digest(path: Path) -> str:
    return _digest(os.fsencode(os.path.realpath(path)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
