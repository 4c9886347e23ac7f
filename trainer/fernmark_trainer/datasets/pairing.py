"""Which picture belongs to each .pts file."""

import collections
from pathlib import Path

from edgeruntime.sources.pictures import is_picture, list_files
from fernmark_trainer.datasets.context import plain

_LABEL_FOLDERS = frozenset({"annot", "annots", "annotation", "annotations", "label", "labels", "landmarks", "pts"})
_PICTURE_FOLDERS = frozenset({"image", "images", "img", "imgs", "frames", "pictures", "photos"})


class Pictures:
    """The pictures for one folder of labels. `files` are all those in and below it; `images` is the user's folder."""

    def __init__(self, folder: Path, files: list[Path], images: Path | None) -> None:
        self._folder = folder
        self.trees = {folder: files}  # each folder that is searched, and its files
        for root in [images] if images else _neighbours(folder):
            self.trees[root] = list_files(root)
        self._label_names = collections.Counter(plain(file.stem) for file in files if file.suffix.lower() == ".pts")
        self._beside, self._placed, self._named = (collections.defaultdict[str, list[Path]](list) for _ in range(3))
        for root, tree in self.trees.items():
            for picture in filter(is_picture, tree):
                for name in (picture.with_suffix(""), picture):  # face.pts, or face.jpg.pts
                    if root == folder:
                        self._beside[plain(str(name))].append(picture)
                    self._placed[_place(name.relative_to(root))].append(picture)
                    if root == images:
                        self._named[plain(name.name)].append(picture)

    def candidates(self, labels: Path) -> list[Path]:
        """Those beside the file; else those at the same place in a folder of pictures; else those of its name.

        A name alone counts only if no other .pts file has it: every video of a set has its own frame 000001.
        """
        name = labels.with_suffix("")
        beside = self._beside.get(plain(str(name)), [])
        found = (
            [picture for picture in beside if picture.with_suffix("") == name]
            or beside
            or self._placed.get(_place(name.relative_to(self._folder)))
            or (self._named.get(plain(name.name), []) if self._label_names[plain(name.name)] == 1 else [])
        )
        return list({picture.resolve(): picture for picture in found}.values())  # the trees may overlap


def _place(relative: Path) -> str:
    """`001/annot/7` and `001/images/7` are both at `001/7`."""
    folders = [part for part in map(plain, relative.parent.parts) if part not in _LABEL_FOLDERS | _PICTURE_FOLDERS]
    return "/".join([*folders, plain(relative.name)])


def _neighbours(folder: Path) -> list[Path]:
    """The `images` beside a folder that is called `annot`, and the like."""
    folder = folder.resolve()
    if plain(folder.name) not in _LABEL_FOLDERS:
        return []
    return sorted(other for other in folder.parent.iterdir() if plain(other.name) in _PICTURE_FOLDERS)
