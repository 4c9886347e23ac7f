"""The result of a fit."""

import functools
import json
from typing import Any

import numpy as np

from edgeruntime.inference.measures import POSE_FIELDS, Measures, View
from edgeruntime.model.geometry import Box


class Face:
    """One face. What the model cannot supply is None. Pixels are 0-based, (0, 0) the centre of the top-left one.

    Pose and openness are worked out from the points when first asked for.
    """

    def __init__(
        self,
        points: np.ndarray,
        confidence: float | None = None,
        sigma: np.ndarray | None = None,
        occlusion: np.ndarray | None = None,
        id: int | None = None,
        measures: Measures | None = None,
        view: View | None = None,
        reported: np.ndarray | None = None,
    ) -> None:
        kept = slice(None) if reported is None else reported
        self.points = points[kept]  # (n, 2) pixels
        self.confidence = confidence  # the probability that this is a face whose visible points are right
        self.sigma = None if sigma is None else sigma[kept]  # (n,) the expected error along each axis, in pixels
        self.occlusion = None if occlusion is None else occlusion[kept]  # (n,) the probability that it is hidden
        self.id = id  # the same for as long as the face is tracked
        self.all_points = points  # more than `points`, for a model that reports only some of its own
        self._measures, self._view = measures, view

    @property
    def box(self) -> Box:
        """The bounds of the points, (x0, y0, x1, y1). Its width is the face's size."""
        axes = self.points.T
        (x0, y0), (x1, y1) = np.minimum.reduce(axes, 1).tolist(), np.maximum.reduce(axes, 1).tolist()
        return x0, y0, x1, y1

    @functools.cached_property
    def pose(self) -> dict[str, float] | None:
        """POSE_FIELDS, in degrees and centimetres."""
        return self._measures.pose(self.all_points, self._view) if self._measures and self._view else None

    @functools.cached_property
    def eyes_open(self) -> tuple[float, float] | None:
        """From 0 to 1: the eye on the image's left, then the one on its right."""
        return self._measures.eyes_open(self.all_points) if self._measures else None

    @functools.cached_property
    def mouth_open(self) -> float | None:
        return self._measures.mouth_open(self.all_points) if self._measures else None

    def to_json(self) -> str:
        """Pixels, degrees and centimetres have two decimals, and probabilities three."""
        count, pose = len(self.points), self.pose
        return _FACE % (
            "null" if self.id is None else self.id,
            _numbers(4, 2) % self.box,
            "null" if self.confidence is None else f"{self.confidence:.3f}",
            _pairs(count) % tuple(self.points.ravel().tolist()),
            "null" if self.sigma is None else _numbers(count, 2) % tuple(self.sigma.tolist()),
            "null" if self.occlusion is None else _numbers(count, 3) % tuple(self.occlusion.tolist()),
            "null" if pose is None else _POSE % pose,
            "null" if self.eyes_open is None else _numbers(2, 3) % self.eyes_open,
            "null" if self.mouth_open is None else f"{self.mouth_open:.3f}",
        )

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def __repr__(self) -> str:
        return f"Face(id={self.id}, box={tuple(round(edge, 1) for edge in self.box)}, confidence={self.confidence})"


# Filling templates is three times as fast as the json module, and a frame holds hundreds of numbers.
_FIELDS = ("id", "box", "confidence", "points", "sigma", "occlusion", "pose", "eyes_open", "mouth_open")
_FACE = "{" + ",".join(f'"{name}":%s' for name in _FIELDS) + "}"
_POSE = "{" + ",".join(f'"{name}":%({name}).2f' for name in POSE_FIELDS) + "}"


@functools.cache
def _numbers(count: int, decimals: int) -> str:
    return "[" + ",".join([f"%.{decimals}f"] * count) + "]"


@functools.cache
def _pairs(count: int) -> str:
    return "[" + ",".join([_numbers(2, 2)] * count) + "]"
