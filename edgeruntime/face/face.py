"""A face, as users get it."""

import functools
import json
import operator
from collections.abc import Sequence
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np

from edgeruntime.face import text
from edgeruntime.face.alignment import Alignment
from edgeruntime.face.eyes import EyeReader, EyesOpen
from edgeruntime.face.fields import field_table
from edgeruntime.face.vector import Vector
from edgeruntime.kernels.shared import face_vector as slots
from edgeruntime.kernels.shared.estimators import Estimators
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.geometry import Box
from edgeruntime.model.scales import UNIT

_Value = TypeVar("_Value")
_IRIS_SHOWS = 0.25  # of an eye's opening
_REMEMBERED_TEMPLATES = 64


class Pose(TypedDict):
    """Degrees, and centimetres from the camera."""

    yaw: float
    pitch: float
    roll: float
    x: float
    y: float
    z: float


class Gaze(TypedDict):
    """Degrees, with the head's turn included."""

    yaw: float
    pitch: float


class FaceType:
    """What all the faces of one model share. It is small, and goes with a face that is pickled."""

    def __init__(self, model: ModelData, mirrored: bool = False) -> None:
        estimators, self.scheme, self.points = Estimators(model), model.reported_scheme, model.scheme.points
        self.fields, self.size = (
            field_table(model, estimators, mirrored),
            slots.outputs_at(self.points) + len(model.outputs),
        )
        self.eyes, self.alignment = EyeReader(model, estimators), Alignment(model)
        self.head_parts = sum(own.parts for name in ("box", "pose", "mouth_open") if (own := self.fields[name].source))
        self._templates: dict[tuple[Any, ...], text.Template] = {}

    def has(self, name: str) -> bool:
        """Whether the model can supply a field that is measured, or `eyes_open`."""
        return self.eyes.can_tell if name == "eyes_open" else self.fields[name].source is not None

    def template(self, style: text.Style, names: tuple[str, ...], has_gaze: bool) -> text.Template:
        if (template := self._templates.get(key := (style, names, has_gaze))) is None:
            if len(self._templates) >= _REMEMBERED_TEMPLATES:
                self._templates.clear()
            template = self._templates[key] = text.Template(self.fields, self.size, *key)
        return template

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_templates": {}}


class _Measured(Generic[_Value]):
    """A field of the vector, in the form that the table gives it."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    def __get__(self, face: "Face", owner: type) -> _Value:
        if face is None:
            return self
        field = face._type.fields[self._name]
        source = field.source
        return source and field.form.in_python(face._vector.numbers(source.parts)[source.slots], field.keys)  # type: ignore[return-value]


class Face:
    """One face, read-only. What the model cannot supply is None. Pixels count from the centre of the top-left one."""

    __slots__ = (
        "__weakref__", "_closed_share", "_confidence", "_eyes_open", "_frame", "_id", "_is_lifeless", "_rest", "_stir",
        "_type", "_vector",
    )  # fmt: skip

    box = _Measured[Box]()  # the bounds of the points; its width is the face's size
    points = _Measured[np.ndarray]()  # (n, 2) pixels
    sigma = _Measured[np.ndarray | None]()  # (n,) the expected error along each axis, in pixels
    occlusion = _Measured[np.ndarray | None]()  # (n,) the probability that each point is hidden
    pose = _Measured[Pose | None]()
    mouth_open = _Measured[float | None]()  # from 0 to 1
    irises = _Measured[np.ndarray | None]()  # (2, 2) pixels: their centres, the picture's left first
    expressions = _Measured[dict[str, float] | None]()  # from 0 to 1, under ARKit's names; left is the person's
    attributes = _Measured[dict[str, float] | None]()  # whatever else the model learned from its labels
    _gaze = _Measured[Gaze | None]("gaze")

    def __init__(
        self, type: FaceType, vector: Vector, frame: tuple[int, int], confidence: float | None,
        id: int | None = None, eyes_open: EyesOpen | None = None, closed_share: float | None = None, stir: int = -1,
    ) -> None:  # fmt: skip
        """Faces come from a `Model` or a `Tracker`. `frame` is the picture's height and width."""
        self._type, self._vector, self._frame, self._confidence = type, vector, frame, confidence
        self._id, self._eyes_open, self._closed_share, self._is_lifeless = id, eyes_open, closed_share, False
        self._stir = stir
        self._rest: dict[str, float] | None = None

    @property
    def id(self) -> int | None:
        """The same for as long as the face is tracked."""
        return self._id

    @property
    def confidence(self) -> float | None:
        """The probability that this is a face whose visible points are right."""
        return self._confidence

    @property
    def eyes_open(self) -> EyesOpen | None:
        """From 0 to 1: the eye on the picture's left, then the one on its right. NaN for one that cannot be seen."""
        if self._eyes_open is None:
            self._eyes_open = self._type.eyes.eyes_open(self._vector, None, self._frame)
        return self._eyes_open

    @property
    def closed_share(self) -> float | None:
        """The share of the last minute that a tracked face spent with its eyes closed."""
        return self._closed_share

    @property
    def gaze(self) -> Gaze | None:
        """None while neither eye shows."""
        return self._gaze if shows_an_iris(self) else None

    def crop_transform(self, size: int = 112) -> np.ndarray:
        """(2, 3): from the picture to an upright square of `size` pixels, as `cv2.warpAffine` takes it."""
        return self._type.alignment.crop_transform(all_points(self), size)

    def to_json(self, fields: Sequence[str] | None = None) -> str:
        """Pixels, degrees and centimetres have two decimals, and shares and probabilities three."""
        return as_text(self, text.JSON, FIELDS if fields is None else tuple(fields))

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def __repr__(self) -> str:
        return f"Face(id={self.id}, box={tuple(round(edge, 1) for edge in self.box)}, confidence={self.confidence})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, has every field worked out, and no model."""
        self._vector.numbers(
            functools.reduce(operator.or_, (own.source.parts for own in self._type.fields.values() if own.source))
        )
        given = self.confidence, self.id, self.eyes_open, self.closed_share
        return Face, (self._type, self._vector, self._frame, *given)


# The rest is for fernmark's own code.

FIELDS = (
    *("id", "box", "confidence", "points", "sigma", "occlusion", "pose"),
    *("eyes_open", "mouth_open", "closed_share", "irises", "gaze", "expressions", "attributes"),
)


def type_of(face: Face) -> FaceType:
    return face._type


def vector_of(face: Face) -> Vector:
    return face._vector


def head_readings(face: Face) -> tuple[float, float, float, float]:
    """The box's height, yaw, pitch and `mouth_open`, or 0 for what is not known, at the cost of one kernel call."""
    numbers = face._vector.numbers(face._type.head_parts)[: slots.MOUTH_OPEN + 1].tolist()
    height = numbers[slots.BOX + 3] - numbers[slots.BOX + 1]
    return height, numbers[slots.POSE], numbers[slots.POSE + 1], numbers[slots.MOUTH_OPEN]


def unfiltered_smile(face: Face) -> float:
    """From 0 to 1, or 0 if that is not known. Warming up the filter for it would cost nine times as much."""
    field = face._type.fields["expressions"]
    if field.source is None:
        return 0.0
    shares = face._vector.anew(1).numbers(field.source.parts)[field.source.slots].tolist()
    return sum(share for name, share in zip(field.keys, shares, strict=True) if name.startswith("mouthSmile")) / 2


def shows_an_iris(face: Face) -> bool:
    left, right = face.eyes_open or (1, 1)
    return left >= _IRIS_SHOWS or right >= _IRIS_SHOWS


def all_points(face: Face) -> np.ndarray:
    """(n, 2) pixels: more than `points`, for a model that reports only some of its own."""
    return face._vector.numbers(slots.POINTS_PART)[slots.POINTS : slots.sigma_at(face._type.points)].reshape(-1, 2)


def mouth_cover(face: Face) -> float:
    """The mean occlusion of the points round the mouth's opening, or 0 if that is not known."""
    ring, occlusion = list(face._type.scheme.mouth), face.occlusion
    return float(occlusion[ring].mean()) if ring and occlusion is not None else 0.0


def lids_stir(face: Face) -> float | None:
    """From 0 to 1: how sure it is that the pixels at the lids have just changed, and not those of the whole face."""
    return None if face._stir < 0 else face._stir / UNIT


def set_eyes(face: Face, eyes_open: EyesOpen, closed_share: float | None) -> None:
    """Give a face what its past has shown of its eyes, before any user has it."""
    face._eyes_open, face._closed_share = eyes_open, closed_share


def set_rest(face: Face, rest: dict[str, float]) -> None:
    face._rest = rest


def rest_of(face: Face) -> dict[str, float] | None:
    """What its readings are at its owner's rest, if that has been set."""
    return face._rest


def set_lifeless(face: Face) -> None:
    face._is_lifeless = True


def is_lifeless(face: Face) -> bool:
    """Whether a tracked face has kept so still for so long that it is probably a picture."""
    return face._is_lifeless


def as_text(face: Face, style: text.Style, names: tuple[str, ...]) -> str:
    template = face._type.template(style, names, "gaze" in names and shows_an_iris(face))
    return template.filled(face._vector, face)
