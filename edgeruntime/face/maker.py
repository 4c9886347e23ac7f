"""A face that is worked out from its fit, each field when it is first read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeruntime.inference import face_json
from edgeruntime.inference.face import FIELDS, Face, lazy
from edgeruntime.inference.fit import Fit
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import View, gaze_of
from edgeruntime.model import outputs as names
from edgeruntime.model.scales import PIXEL

if TYPE_CHECKING:
    from edgeruntime.inference.engine import Engine

_IRIS_SHOWS = 0.25  # of an eye's opening
_PIXELS = np.array(1 / PIXEL)
_IRISES, _LOOK = (*names.IRIS_X, *names.IRIS_Y), (names.LOOK_YAW, names.LOOK_PITCH)


class FittedFace(Face):
    _measures: Measures
    _view: View
    _read: dict[str, float]  # the outputs of the cascades that have run

    def __init__(self, engine: "Engine", fit: Fit, shape: np.ndarray, view: View, id: int | None) -> None:
        """`shape` is the fit's own or a smoothed one: (2n,) Q16."""
        self._engine, self._fit, self._shape, self._view, self._measures = engine, fit, shape, view, engine.measures
        self.id, self.confidence, self._read = id, fit.confidence, {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, is a plain face with every field filled in."""
        return Face, (self.points,), {name: getattr(self, name) for name in (*FIELDS, "all_points") if name != "box"}

    def to_json(self, fields: Sequence[str] = FIELDS) -> str:
        """A compiled backend writes the fields that nobody has read or set, as only those cannot have been changed."""
        forms, fit = self._engine.forms, self._fit
        if forms is None:
            return face_json.write(self, fields)
        assert fit.pixels is not None
        fields = tuple(fields)
        if "gaze" in fields and not self._shows_an_iris():
            vars(self).setdefault("gaze", None)
        form, others = forms.form_for(fields, tuple(vars(self)))
        own_texts = tuple(face_json.texts(self, others))  # first, as it refuses a name that is no field
        text = forms.describe(form, fit.state, self._shape, fit.pixels, fit.place, self._view, fit.readout.tables)
        return face_json.write(self, fields) if text is None else text % own_texts

    @lazy
    def all_points(self) -> np.ndarray:
        return (self._shape * _PIXELS).reshape(2, -1).T

    @lazy
    def points(self) -> np.ndarray:
        kept = self._engine.data.reported
        return (self._shape.astype(float) * _PIXELS).reshape(2, -1).T if kept is None else self.all_points[kept]

    @lazy
    def sigma(self) -> np.ndarray | None:
        sigma = self._fit.readout.sigma(self._fit.state)
        return None if sigma is None else self._reported(sigma)

    @lazy
    def occlusion(self) -> np.ndarray | None:
        return None if self._all_occlusion is None else self._reported(self._all_occlusion)

    @lazy
    def eyes_open(self) -> tuple[float, float] | None:
        engine, fit = self._engine, self._fit
        if engine.lids.are_learned and fit.pixels is not None:
            return engine.lids.eyes_open(engine.lids.read(fit), fit, self._view[:2])
        return self._measures.eyes_open(self.all_points, self._all_occlusion)

    @lazy
    def irises(self) -> np.ndarray | None:
        read = self._of(_IRISES)
        if read is None or (middles := self._measures.eye_middles(self._fit.state)) is None:
            return None
        turn = complex(self._fit.place.cos, self._fit.place.sin) / PIXEL
        centres = middles[0] + turn * complex(read[0], read[2]), middles[1] + turn * complex(read[1], read[3])
        return np.array(centres).view(float).reshape(2, 2)

    @lazy
    def gaze(self) -> dict[str, float] | None:
        if not self._shows_an_iris() or (look := self._of(_LOOK)) is None or self.pose is None:
            return None
        return gaze_of(self.pose, *look)

    @lazy
    def expressions(self) -> dict[str, float] | None:
        wanted = self._engine.readings.expressions
        shares = zip(wanted, self._of(wanted) or (), strict=True)
        return {name: 0.0 if share < 0 else 1.0 if share > 1 else share for name, share in shares} or None

    @lazy
    def attributes(self) -> dict[str, float] | None:
        wanted = self._engine.readings.attributes
        return dict(zip(wanted, self._of(wanted) or (), strict=True)) if wanted else None

    @lazy
    def _all_occlusion(self) -> np.ndarray | None:
        learned = self._engine.readings.occlusion_of(self._fit)
        if learned is None:
            rows = self._fit.readout.sigma_and_occlusion(self._fit.state, self._view.height, self._view.width)
            return None if rows is None else rows[1]
        (x0, y0, x1, y1), (height, width, _) = self._fit.box, self._view
        if min(x0, y0) < -0.5 or x1 >= width - 0.5 or y1 >= height - 0.5:
            xs, ys = self._engine.data.layout.axes(self._fit.state) / PIXEL + 0.5
            return np.where((xs < 0) | (xs >= width) | (ys < 0) | (ys >= height), 1.0, learned)
        return learned.copy()  # the caller may change it

    def _shows_an_iris(self) -> bool:
        left, right = self.eyes_open or (1, 1)
        return left >= _IRIS_SHOWS or right >= _IRIS_SHOWS

    def _reported(self, values: np.ndarray) -> np.ndarray:
        kept = self._engine.data.reported
        return values if kept is None else values[kept]

    def _of(self, wanted: Sequence[str]) -> list[float] | None:
        """These outputs, if the model has them all. Each cascade runs once."""
        read, readings, fit = self._read, self._engine.readings, self._fit
        assert fit.pixels is not None
        for name in wanted:
            if name not in read:
                if (cascade := readings.cascade_of.get(name)) is None:
                    return None
                read |= readings.named(cascade, readings.values(cascade, fit.pixels, fit.state, fit.place).tolist())
        return [read[name] for name in wanted]
