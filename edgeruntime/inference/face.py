"""The result of a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Box = tuple[float, float, float, float]


@dataclass(eq=False, slots=True)
class Face:
    """One face. What the model cannot supply is None. Pixels are 0-based, (0, 0) the centre of the top-left one."""

    points: np.ndarray  # (n, 2) pixels
    confidence: float | None = None  # the probability that this is a face whose visible points are right
    sigma: np.ndarray | None = None  # (n,) the expected error along each axis, in pixels
    occlusion: np.ndarray | None = None  # (n,) the probability that the point is hidden or outside the frame
    pose: dict[str, float] | None = None
    eyes_open: tuple[float, float] | None = None
    mouth_open: float | None = None
    id: int | None = None  # the same for as long as the face is tracked

    @property
    def box(self) -> Box:
        """The bounds of the points, (x0, y0, x1, y1). Its width is the face's size."""
        axes = self.points.T
        (x0, y0), (x1, y1) = axes.min(axis=1).tolist(), axes.max(axis=1).tolist()
        return x0, y0, x1, y1

    def to_dict(self) -> dict[str, Any]:
        """The same fields as JSON values: pixels and degrees to two decimals, probabilities to three."""
        return {
            "id": self.id,
            "box": _rounded(self.box, 2),
            "confidence": _rounded(self.confidence, 3),
            "points": _rounded(self.points, 2),
            "sigma": _rounded(self.sigma, 2),
            "occlusion": _rounded(self.occlusion, 3),
            "pose": self.pose and {name: round(value, 2) for name, value in self.pose.items()},
            "eyes_open": _rounded(self.eyes_open, 3),
            "mouth_open": _rounded(self.mouth_open, 3),
        }


def _rounded(values: Any, decimals: int) -> Any:
    return None if values is None else np.asarray(values).round(decimals).tolist()


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = _intersection(first, second)
    return shared and shared / (_area(first) + _area(second) - shared)


def same_face(first: Box, second: Box) -> bool:
    """Whether most of the smaller box lies in the larger: two real faces cannot both be seen like that."""
    return _intersection(first, second) > 0.5 * min(_area(first), _area(second))


def _intersection(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
