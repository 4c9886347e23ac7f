"""Forms for a fitted face's JSON, whose blanks a compiled backend fills without making the fields themselves."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import GAZE_FIELDS, POSE_FIELDS
from edgeruntime.inference.readings import Readings
from edgeruntime.kernels import fields as numbers
from edgeruntime.kernels.fields import Form
from edgeruntime.kernels.protocol import Backend, Describer
from edgeruntime.model import outputs as names
from edgeruntime.model.arrays import ModelData

_TWO_DECIMALS, _THREE_DECIMALS = chr(2), chr(3)
# A field follows whatever the user has done to those that it is worked out from.
_MADE_FROM = {
    "points": ("all_points",),
    "box": ("all_points", "points"),
    "pose": ("all_points",),
    "mouth_open": ("all_points",),
    "gaze": ("all_points", "pose"),
}
_REMEMBERED_FORMS = 128


class _Part(NamedTuple):
    """One field's share of a form."""

    text: str
    picks: Sequence[int] = ()
    cascades: Sequence[str] = ()


_NULL, _LEFT_OPEN = _Part("null"), _Part("%s")


class FaceForms:
    """Threads may share one."""

    def __init__(self, model: ModelData, measures: Measures, readings: Readings, describer: Describer) -> None:
        parts = _point_parts(model, measures) | _output_parts(model, measures, readings)
        self.describe = describer
        self.form_for = functools.lru_cache(_REMEMBERED_FORMS)(
            functools.partial(_form, parts, numbers.reading_cascades(model))
        )

    @classmethod
    def of(cls, model: ModelData, measures: Measures, readings: Readings, backend: Backend) -> "FaceForms | None":
        """None on a backend that cannot fill them."""
        describer = backend.describer(model, measures.gauges())
        return cls(model, measures, readings, describer) if describer else None


def _form(
    parts: dict[str, _Part], cascades: list[str], fields: tuple[str, ...], held: tuple[str, ...]
) -> tuple[Form, list[str]]:
    """For a face that has values for the `held` names already; and the fields for which the form leaves a `%s`."""
    compiled = {name: part for name, part in parts.items() if {name, *_MADE_FROM.get(name, ())}.isdisjoint(held)}
    chosen = [(name, compiled.get(name, _LEFT_OPEN)) for name in fields]
    needed = {cascade for _, part in chosen for cascade in part.cascades}
    form = Form(
        np.frombuffer(bytearray(_object((name, part.text) for name, part in chosen).encode()), np.uint8),
        np.array([pick for _, part in chosen for pick in part.picks], np.int32),
        np.array([index for index, cascade in enumerate(cascades) if cascade in needed], np.int32),
        any(name in ("pose", "gaze") and part.picks for name, part in chosen),
    )
    return form, [name for name in fields if name not in compiled]


def _point_parts(model: ModelData, measures: Measures) -> dict[str, _Part]:
    points = model.scheme.points
    reported = range(points) if model.reported is None else model.reported.tolist()

    def row(number: int) -> list[int]:
        return [numbers.POINT_ROWS + number * points + point for point in reported]

    pairs = [pick for pair in zip(row(numbers.X), row(numbers.Y), strict=True) for pick in pair]
    occluding = [names.OCCLUSION] if names.OCCLUSION in model.cascades else []
    occlusion = _Part(_list(len(reported), _THREE_DECIMALS), row(numbers.OCCLUSION), occluding)
    return {
        "box": _Part(_list(4, _TWO_DECIMALS), range(numbers.BOX, numbers.BOX + 4)),
        "points": _Part(_list(len(reported), _list(2, _TWO_DECIMALS)), pairs),
        "sigma": _Part(_list(len(reported), _TWO_DECIMALS), row(numbers.SIGMA)) if model.calibration else _NULL,
        "occlusion": occlusion if occluding or model.calibration else _NULL,
        "pose": _measure(POSE_FIELDS, numbers.POSE) if measures.has_pose else _NULL,
        "mouth_open": _Part(_THREE_DECIMALS, [numbers.MOUTH_OPEN]) if measures.mouth else _NULL,
    }


def _output_parts(model: ModelData, measures: Measures, readings: Readings) -> dict[str, _Part]:
    places = numbers.output_places(model)

    def reading(outputs: Sequence[str], part: _Part) -> _Part:
        if not (outputs and places.keys() >= set(outputs)):
            return _NULL
        return part._replace(cascades=[readings.cascade_of[name] for name in outputs])

    def named(outputs: Sequence[str]) -> _Part:
        text = _object((name, _THREE_DECIMALS) for name in outputs)
        return reading(outputs, _Part(text, [places[name] for name in outputs if name in places]))

    irises = _Part(_list(2, _list(2, _TWO_DECIMALS)), range(numbers.IRISES, numbers.IRISES + 4))
    gaze = _measure(GAZE_FIELDS, numbers.GAZE)
    return {
        "irises": reading((*names.IRIS_X, *names.IRIS_Y), irises) if measures.has_eye_corners else _NULL,
        "gaze": reading((names.LOOK_YAW, names.LOOK_PITCH), gaze) if measures.has_pose else _NULL,
        "expressions": named(readings.expressions),
        "attributes": named(readings.attributes),
    }


def _measure(keys: Sequence[str], first: int) -> _Part:
    return _Part(_object((key, _TWO_DECIMALS) for key in keys), range(first, first + len(keys)))


def _list(count: int, item: str) -> str:
    return "[" + ",".join([item] * count) + "]"


def _object(items: Iterable[tuple[str, str]]) -> str:
    return "{" + ",".join(f'"{name}":{text}' for name, text in items) + "}"
