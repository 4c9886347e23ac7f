"""Labelled faces, whatever format they came from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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
    weight: float = 1  # against the other faces, in training
    attributes: Mapping[str, float] = field(default_factory=dict)  # such as yaw, or an expression's score
    turned_away: np.ndarray | None = None  # (n,) bool: what the head itself hides, where nothing else is labelled
    depths: np.ndarray | None = None  # (n,) pixels, away from the camera
    irises: np.ndarray | None = None  # (2, 2) pixels, image-left first
    label_errors: np.ndarray | None = None  # (n,) face widths: the mean error of whatever made the labels
    made_from: Path | None = None  # the photograph, if this picture is an altered copy of one

    @property
    def video(self) -> Path | None:
        """The folder into which `fernmark label` put a video's frames, if this face is from one of them."""
        picture = self.made_from or self.picture
        if isinstance(picture, Path) and re.search(r"-[0-9a-f]{8}/[0-9]{6,}\.jpg$", picture.as_posix()):
            return picture.parent.resolve()
        return None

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
