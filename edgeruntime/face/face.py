"""A face, as users get it."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from edgeruntime.inference import face_json
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import View
from edgeruntime.model.geometry import Box

FIELDS = tuple(face_json.WRITERS)
_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """Like `functools.cached_property`, without the lock that costs Python 3.11 a microsecond."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self._compute(instance)
        setattr(instance, self._name, value)  # asking for its `__dict__` would make one
        return value


class Face:
    """One face. What the model cannot supply is None. Pixels are 0-based, (0, 0) the centre of the top-left one."""

    closed_share: float | None = None  # of the last minute that a tracked face spent with its eyes closed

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

    @lazy
    def pose(self) -> dict[str, float] | None:
        """`yaw`, `pitch` and `roll` in degrees, and `x`, `y` and `z` in centimetres."""
        return self._measures.pose(self.all_points, self._view) if self._measures and self._view else None

    @lazy
    def eyes_open(self) -> tuple[float, float] | None:
        """From 0 to 1: the eye on the image's left, then the one on its right. NaN for an eye that is covered."""
        return self._measures.eyes_open(self.all_points) if self._measures else None

    @lazy
    def mouth_open(self) -> float | None:
        return self._measures.mouth_open(self.all_points) if self._measures else None

    @lazy
    def irises(self) -> np.ndarray | None:
        """(2, 2) pixels: their centres, image-left first."""
        return None

    @lazy
    def gaze(self) -> dict[str, float] | None:
        """`yaw` and `pitch` of the eyes' direction in degrees, head included. None while neither eye shows."""
        return None

    @lazy
    def expressions(self) -> dict[str, float] | None:
        """From 0 to 1, under ARKit's names; left is the person's."""
        return None

    @lazy
    def attributes(self) -> dict[str, float] | None:
        """Whatever else the model learned from its labels."""
        return None

    def crop_transform(self, size: int = 112) -> np.ndarray:
        """(2, 3): from the picture to an upright square of `size` pixels, as `cv2.warpAffine` takes it."""
        if self._measures is None:
            raise ValueError("only a face that a model has fitted has a crop")
        return self._measures.crop_transform(self.all_points, size)

    def to_json(self, fields: Sequence[str] = FIELDS) -> str:
        """Pixels, degrees and centimetres have two decimals, and shares and probabilities three."""
        return face_json.write(self, fields)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def __repr__(self) -> str:
        return f"Face(id={self.id}, box={tuple(round(edge, 1) for edge in self.box)}, confidence={self.confidence})"
