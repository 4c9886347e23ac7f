"""Measuring what `detect` finds: the share of faces, their pose and their eyes. This needs no landmark labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from edgeruntime.model.geometry import Box, overlap
from edgeruntime.sources.pictures import natural_order
from fernmark_trainer.datasets.descriptions import ANGLES, GROUPINGS, DescribedFace
from fernmark_trainer.evaluation.metrics import mean_of_known

LEAST_OVERLAP = 0.3  # low, since data sets frame a face in different ways
YAW_BANDS = {"0-45": (0, 45), "45-60": (45, 60), "60+": (60, np.inf)}
SURE, WRONG_YAW = 0.5, 20  # a confidence, and degrees
_CENTRAL_WIDTH = 70  # pixels: a narrower face at the centre is a part of the real one


class Seen(Protocol):
    """What is measured of a `Face`, and of another library's result."""

    @property
    def box(self) -> Box: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def pose(self) -> Mapping[str, Any] | None: ...
    @property
    def eyes_open(self) -> tuple[float, float] | None: ...
    @property
    def occlusion(self) -> np.ndarray | None: ...


_Seen = TypeVar("_Seen", bound=Seen)


def face_meant(faces: Iterable[_Seen], box: Box | None, shape: Sequence[int]) -> _Seen | None:
    """The one that best overlaps `box` or, without a box, the first at the centre of an (H, W) picture; or None."""
    if box:
        best = max(faces, key=lambda face: overlap(face.box, box), default=None)
        return best if best and overlap(best.box, box) >= LEAST_OVERLAP else None
    height, width = shape[:2]
    for face in faces:
        x0, y0, x1, y1 = face.box
        if x1 - x0 > min(_CENTRAL_WIDTH, width / 3) and x0 < width / 2 < x1 and y0 < height / 2 < y1:
            return face
    return None


@dataclass(frozen=True, eq=False)
class Findings:
    """For each label, the face that was found there, or None. Shares are from 0 to 1."""

    labels: Sequence[DescribedFace]
    faces: Sequence[Seen | None]

    def where(self, is_kept: Callable[[DescribedFace], bool]) -> "Findings":
        kept = [index for index, label in enumerate(self.labels) if is_kept(label)]
        return Findings([self.labels[index] for index in kept], [self.faces[index] for index in kept])

    def turned(self, least: float, below: float = np.inf) -> "Findings":
        """Those whose true yaw, to either side, is in this range."""
        return self.where(lambda label: least <= abs(label.pose.get("yaw", np.nan)) < below)

    def grouped(self, grouping: str) -> dict[str, "Findings"]:
        """Names that differ only in letter case are one group, under its first spelling."""
        spellings = [label.groups[grouping] for label in self.labels if grouping in label.groups]
        names = {name.casefold(): name for name in reversed(spellings)}.values()
        in_order = sorted(names, key=lambda name: natural_order(Path(name)))
        return {name: self._in_group(grouping, name) for name in in_order}

    def _in_group(self, grouping: str, name: str) -> "Findings":
        return self.where(lambda label: label.groups.get(grouping, "").casefold() == name.casefold())

    @property
    def found(self) -> float | None:
        return mean_of_known([face is not None for face in self.faces])

    def angle_errors(self, angle: str) -> np.ndarray:
        """(F,) degrees; NaN for a face that was not found or has no such label."""
        read = np.array([face.pose[angle] if face and face.pose else np.nan for face in self.faces])
        true = np.array([label.pose.get(angle, np.nan) for label in self.labels])
        return np.abs((read - true + 180) % 360 - 180)

    def angle_error(self, angle: str) -> float | None:
        return mean_of_known(self.angle_errors(angle))

    @property
    def sure_but_wrong(self) -> float | None:
        """Of the faces turned by 45 degrees or more that get a high confidence, the share with a far wrong yaw."""
        turned = self.turned(45)
        is_sure = np.array([bool(face and (face.confidence or 0) > SURE) for face in turned.faces], bool)
        errors = turned.angle_errors("yaw")
        return mean_of_known(errors[is_sure & np.isfinite(errors)] > WRONG_YAW)

    def eyes_right(self, closed: bool) -> float | None:
        """Of the closed or the open pairs, the share read as such. A face not found, or with no eye read, is wrong."""
        faces = self.where(lambda label: label.closed == closed).faces
        if any(face and face.eyes_open is None for face in faces):
            return None  # the model has no eyes
        openings = [mean_of_known(face.eyes_open) if face and face.eyes_open else None for face in faces]
        return mean_of_known([opening is not None and (opening < 0.5) == closed for opening in openings])

    def figures(self) -> dict[str, Any]:
        """What the model or the labels cannot supply is None."""
        bands = {name: band for name, limits in YAW_BANDS.items() if (band := self.turned(*limits)).labels}
        groups = {
            grouping: {name: {"faces": len(group.labels), "found": group.found} for name, group in grouped.items()}
            for grouping in GROUPINGS
            if (grouped := self.grouped(grouping))
        }
        pose = self._angle_figures() | {
            "by_yaw": {
                name: {"faces": len(band.labels), "found": band.found, **band._angle_figures()}
                for name, band in bands.items()
            },
            "sure_but_wrong": self.sure_but_wrong,
        }
        eyes = {"closed_read_right": self.eyes_right(True), "open_read_right": self.eyes_right(False)}
        return {
            "faces": len(self.labels),
            "found": self.found,
            "found_by": groups or None,
            "pose": pose if any(label.pose for label in self.labels) else None,
            "eyes": eyes if any(label.closed is not None for label in self.labels) else None,
        }

    def _angle_figures(self) -> dict[str, Any]:
        return {f"{angle}_error": self.angle_error(angle) for angle in ANGLES}
