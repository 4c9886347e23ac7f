"""Labelled faces, whatever format they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.geometry import Box
from edgeruntime.model.scheme import Scheme
from edgeruntime.sources.pictures import read_picture


class DatasetError(FernmarkError):
    """Everything that is wrong with a data set, a line for each fault."""

    def __init__(self, *faults: str) -> None:
        self.faults = faults
        super().__init__(
            faults[0] if len(faults) == 1 else "\n  ".join([f"{len(faults)} faults in the data:", *faults])
        )


@dataclass(frozen=True, eq=False)
class LabelledFace:
    picture: Path | Callable[[], np.ndarray]  # a file, or a function that returns (H, W) uint8
    points: np.ndarray  # (n, 2) 0-based pixels; NaN where a point has no label
    box: Box | None = None  # a detector's
    hidden: np.ndarray | None = None  # (n,) bool, where the data set labels occlusion
    origin: str = ""  # where the label is written, for messages
    picture_size: tuple[int, int] | None = None  # the width and height that the labeller saw, where the file says
    dlib_order: tuple[int, ...] | None = None  # indices into `points`, where dlib reads the file in another order

    def read(self) -> np.ndarray:
        """(H, W) uint8, the way up that the labels have it. Raises FernmarkError."""
        try:
            if callable(self.picture):
                return self.picture()
            gray = read_picture(self.picture)
            if self.picture_size in (None, gray.shape[::-1]):
                return gray
            stored = read_picture(self.picture, upright=False)  # some labelling tools ignore EXIF rotation
        except (OSError, ValueError) as error:
            raise FernmarkError(f"{self.origin}: {error}") from None
        if self.picture_size != stored.shape[::-1]:
            raise FernmarkError(
                f"{self.origin}: labelled at {self.picture_size}, but {self.picture} is {gray.shape[::-1]}"
            )
        return stored


@dataclass(frozen=True, eq=False)
class Dataset:
    faces: tuple[LabelledFace, ...]
    scheme: Scheme

    def __len__(self) -> int:
        return len(self.faces)
