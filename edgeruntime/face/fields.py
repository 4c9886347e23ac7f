"""The table of a face's fields. Python, the JSON and the CSV all come from it; docs/api.md says what each means."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.kernels.shared import face_vector as slots
from edgeruntime.kernels.shared.estimators import Estimators
from edgeruntime.kernels.shared.face_tables import can_open, output_slots, pose_projector
from edgeruntime.model import outputs as names
from edgeruntime.model.arrays import ModelData

POSE_KEYS, GAZE_KEYS = ("yaw", "pitch", "roll", "x", "y", "z"), ("yaw", "pitch")


class Form(NamedTuple):
    """How a field's numbers are arranged. Both functions take its keys too."""

    name: str  # in this module, by which it is pickled
    in_python: Callable[[np.ndarray, Sequence[str]], Any]
    in_json: Callable[[Sequence[str], Sequence[str]], str]  # from their texts

    def __reduce__(self) -> str:
        return self.name


def json_object(texts: Sequence[str], keys: Sequence[str]) -> str:
    """Names are checked when a model is loaded, and need no escapes."""
    return "{" + ",".join([f'"{key}":{text}' for key, text in zip(keys, texts, strict=True)]) + "}"


def _read_only(numbers: np.ndarray) -> np.ndarray:
    numbers.setflags(write=False)
    return numbers


def _json_list(texts: Sequence[str], keys: Sequence[str]) -> str:
    return f"[{','.join(texts)}]"


def _json_pairs(texts: Sequence[str], keys: Sequence[str]) -> str:
    return _json_list([f"[{x},{y}]" for x, y in zip(texts[::2], texts[1::2], strict=True)], keys)


NUMBER = Form("NUMBER", lambda numbers, keys: numbers.item(), lambda texts, keys: texts[0])
TUPLE = Form("TUPLE", lambda numbers, keys: tuple(numbers.tolist()), _json_list)
ARRAY = Form("ARRAY", lambda numbers, keys: _read_only(numbers), _json_list)
PAIRS = Form("PAIRS", lambda numbers, keys: _read_only(numbers).reshape(-1, 2), _json_pairs)
OBJECT = Form("OBJECT", lambda numbers, keys: dict(zip(keys, numbers.tolist(), strict=True)), json_object)


class Source(NamedTuple):
    """Where a field's numbers lie in the face vector, and the parts of it that must be filled first."""

    slots: np.ndarray | slice
    parts: int


class Field(NamedTuple):
    form: Form
    decimals: int
    columns: dict[str, int]  # in a CSV table: each one's title, and which of the field's numbers it holds
    source: Source | None = None  # None if the model cannot supply it, or if it is given
    keys: tuple[str, ...] = ()  # of an object
    is_given: bool = False  # to the face by whoever makes it, and not measured


def field_table(model: ModelData, estimators: Estimators, mirrored: bool) -> dict[str, Field]:
    """In a `mirrored` picture, the person's left and right have changed places."""
    scheme, points, output_at = model.scheme, model.scheme.points, output_slots(model, estimators)
    reported = np.arange(points) if model.reported is None else model.reported
    has_eyes, has_pose = bool(scheme.left_eye and scheme.right_eye), pose_projector(model)[1] > 0
    has_occlusion = bool(model.calibration) or names.OCCLUSION in model.cascades
    outputs = [own.name for own in model.outputs if own.cascade != names.VERIFIER]
    seen_as = {name: name for name in outputs if name in names.EXPRESSIONS}
    if mirrored:
        seen_as = {name: names.other_side(name) for name in seen_as if names.other_side(name) in seen_as}
    attributes = [name for name in outputs if name not in names.EXPRESSIONS | names.BUILT_IN]

    def run(first: int, count: int, parts: int, outputs: Sequence[str] = ()) -> Source | None:
        estimated = output_parts(estimators, outputs)
        return None if estimated is None else Source(slice(first, first + count), parts | estimated)

    def for_each_point(
        stems: Sequence[str], first: int, parts: int, is_there: bool = True
    ) -> tuple[dict, Source | None]:
        width = len(stems)
        columns = {f"{stem}_{at}": width * at + axis for axis, stem in enumerate(stems) for at in range(len(reported))}
        picks = (first + width * reported.astype(np.intp)[:, None] + np.arange(width)).ravel()
        whole = slice(first, first + width * points)
        return columns, Source(whole if model.reported is None else picks, parts) if is_there else None

    def learned(stem: str, keys: Sequence[str], outputs: Sequence[str]) -> Field:
        source = Source(
            np.array([output_at[name] for name in outputs], np.intp), output_parts(estimators, outputs) or 0
        )
        return Field(OBJECT, 3, _titles(keys, stem), source if keys else None, tuple(keys))

    pose = run(slots.POSE, 6, slots.POSE_PART) if has_pose else None
    mouth = run(slots.MOUTH_OPEN, 1, slots.MOUTH_PART) if can_open(scheme.mouth) else None
    irises = (
        run(slots.IRISES, 4, slots.EYES_PART | slots.IRISES_PART, names.IRIS_X + names.IRIS_Y) if has_eyes else None
    )
    gaze = run(slots.GAZE, 2, slots.POSE_PART | slots.GAZE_PART, names.LOOK) if has_pose else None
    return {
        "id": Field(NUMBER, 0, {"id": 0}, is_given=True),
        "box": Field(TUPLE, 2, _titles(("x0", "y0", "x1", "y1"), "box"), run(slots.BOX, 4, slots.BOX_PART)),
        "confidence": Field(NUMBER, 3, {"confidence": 0}, is_given=True),
        "points": Field(PAIRS, 2, *for_each_point("xy", slots.POINTS, slots.POINTS_PART)),
        "sigma": Field(
            ARRAY, 2, *for_each_point(["sigma"], slots.sigma_at(points), slots.SIGMA_PART, bool(model.calibration))
        ),
        "occlusion": Field(
            ARRAY,
            3,
            *for_each_point(["occlusion"], slots.occlusion_at(points), slots.OCCLUSION_PART, has_occlusion),
        ),
        "pose": Field(OBJECT, 2, _titles(POSE_KEYS, "pose"), pose, POSE_KEYS),
        "eyes_open": Field(TUPLE, 3, _titles(("left", "right"), "eye_open"), is_given=True),
        "mouth_open": Field(NUMBER, 3, {"mouth_open": 0}, mouth),
        "closed_share": Field(NUMBER, 3, {"closed_share": 0}, is_given=True),
        "irises": Field(PAIRS, 2, _titles(("left_x", "left_y", "right_x", "right_y"), "iris"), irises),
        "gaze": Field(OBJECT, 2, _titles(GAZE_KEYS, "gaze"), gaze, GAZE_KEYS),
        "expressions": learned("expression", list(seen_as), list(seen_as.values())),
        "attributes": learned("attribute", attributes, attributes),
    }


def output_parts(estimators: Estimators, outputs: Sequence[str]) -> int | None:
    """The parts of the face vector that hold these outputs. None if the model lacks one."""
    cascades = {own.name: own.cascade for own in estimators.outputs if own.cascade != names.VERIFIER}
    if not cascades.keys() >= set(outputs):
        return None
    return sum({slots.ESTIMATOR_PART << estimators.index(cascades[name]) for name in outputs})


def _titles(keys: Sequence[str], stem: str) -> dict[str, int]:
    return {f"{stem}_{key}": at for at, key in enumerate(keys)}
