"""What the readers share: collecting faults, finding pictures, and reading numbers."""

import contextlib
import functools
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from edgeruntime.errors import FernmarkError, MissingExtraError

MAX_LABEL_BYTES = 1 << 30
_PICTURE_FOLDERS = (".", "images", "../images", "..", "WFLW_images", "../WFLW_images", "../../WFLW_images")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Context:
    def __init__(self, images: Path | None) -> None:
        self.faults: list[str] = []
        self.images = images
        self.picture_hint = f" from {images}" if images else " (--images names their folder)"
        self._roots = functools.cache(self._picture_roots)
        self._listing = functools.cache(_listing)

    @contextlib.contextmanager
    def reading(self, origin: object) -> Iterator[None]:
        """Note a fault and go on, so that the user hears of all at once. A ValueError gets `origin` before it."""
        try:
            yield
        except MissingExtraError:
            raise
        except FernmarkError as error:
            self.faults.append(str(error))
        except OSError as error:
            self.faults.append(f"{origin}: {error.strerror or error}")
        except (ValueError, OverflowError) as error:
            self.faults.append(f"{origin}: {error}")

    def picture(self, labels: Path, name: str) -> Path:
        """The picture that a label file names, whatever the separators and letter case. Raises ValueError.

        A full path from another machine is tried with ever fewer of its folders.
        """
        name = name.strip().replace("\\", "/")
        parts = [part for part in name.split("/") if part]
        is_full = bool(re.match(r"/|[A-Za-z]:", name))
        if is_full and os.path.isfile(name):
            return Path(name)
        for skipped in range(len(parts) if is_full else min(len(parts), 1)):
            for root in self._roots(labels):
                if (found := self._descend(root, parts[skipped:])) and found.is_file():
                    return found
        raise ValueError(f"the picture {name!r} is missing{self.picture_hint}")

    def _picture_roots(self, labels: Path) -> list[Path]:
        """With the subset's folder: CVAT has `images/train` for `annotations/person_keypoints_train.json`."""
        roots = [self.images] if self.images else [labels.parent / folder for folder in _PICTURE_FOLDERS]
        words = labels.stem.split("_")
        subsets = ["_".join(words[first:]) for first in range(1, len(words))]
        named = [self._descend(root, [subset]) for subset in subsets for root in roots if subset]
        # CVAT's name for a task without a subset, which still holds when the label file has been renamed.
        unnamed = [root / "default" for root in roots]
        return [root for root in (*roots, *named, *unnamed) if root and root.is_dir()]

    def _descend(self, place: Path, parts: list[str]) -> Path | None:
        for part in parts:
            if not os.path.exists(place / part):
                alike = self._listing(place).get(plain(part), [])
                if len(alike) != 1:
                    return None
                part = alike[0]
            place = place / part
        return place


def plain(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/")).casefold()


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder) if folder.is_dir() else ():
        names.setdefault(plain(name), []).append(name)
    return names


def parse_number(written: object) -> float:
    """A finite number, with a decimal point or comma. Raises ValueError."""
    if type(written) in (int, float) and abs(written) < 1e300:  # type: ignore[arg-type]
        return float(written)  # type: ignore[arg-type]
    text = re.sub(r"[\s'\"]", "", unicodedata.normalize("NFKC", str(written))).replace("\u2212", "-")
    if "," in text and "." in text:  # the earlier mark groups thousands
        text = text.replace(min(",", ".", key=text.index), "")
    text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise ValueError(f"{str(written)[:40]!r} is not a finite number")
    return float(text)


def split_fields(line: str) -> list[str]:
    """Split at white space or semicolons or, where there are too few of those, at commas."""
    fields = [field.strip(",") for field in re.split(r"[\s;|]+", line.strip()) if field.strip(",")]
    return (
        fields
        if len(fields) > line.count(",") / 2 + 0.5
        else [field.strip() for field in line.split(",") if field.strip()]
    )
