"""CSV tables with flat, named columns: one of faces, and one of events. docs/daemon.md lists the columns."""

import codecs
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from edgeruntime.inference.face import FIELDS, Face
from edgeruntime.inference.model import Model
from edgeruntime.inference.pose import POSE_FIELDS
from edgeruntime.sinks.base import Report
from edgeruntime.sources.pictures import PICTURE_ENDINGS

_COLUMNS = {  # of the fields that are several numbers, and the same ones for every model
    "box": ("box_x0", "box_y0", "box_x1", "box_y1"),
    "pose": tuple(f"pose_{name}" for name in POSE_FIELDS),
    "eyes_open": ("eye_open_left", "eye_open_right"),
    "irises": ("iris_left_x", "iris_left_y", "iris_right_x", "iris_right_y"),
    "gaze": ("gaze_yaw", "gaze_pitch"),
}
_FOR_EACH_POINT = {"points": ("x", "y"), "sigma": ("sigma",), "occlusion": ("occlusion",)}
_NAMED_BY_THE_MODEL = {"expressions": "expression", "attributes": "attribute"}
_JSON_KEY = re.compile(r'"[^"]*":')
_FORMULA_STARTS = tuple("=+-@'\" \t\r\n")


class _Table:
    name, description = "csv", "a table from fernmark with the same columns"

    def __init__(self, columns: Sequence[str], holds_names: bool = False) -> None:
        self._titles = ",".join(columns).encode()
        # Without a byte-order mark, Excel garbles names that are not ASCII.
        self.header = codecs.BOM_UTF8 * holds_names + self._titles + b"\n"

    def began(self, opening: bytes) -> bool:
        """A spreadsheet that saved it may have added the mark, quotes and other line endings."""
        return opening.removeprefix(codecs.BOM_UTF8).replace(b'"', b"").strip().splitlines()[:1] == [self._titles]


class FaceTable(_Table):
    """A row for each face and frame, or for each face of the `photographs`. What is null in JSON is an empty cell."""

    def __init__(self, model: Model, fields: Sequence[str] | None = None, photographs: bool = False) -> None:
        left_out = ("id", "closed_share") if photographs else ("id",)  # a tracked face's id is always there
        chosen = [field for field in fields or FIELDS if field not in left_out]
        chosen.sort(key=_FOR_EACH_POINT.__contains__)  # hundreds of columns would hide those after them
        columns = {field: names for field in chosen if (names := _columns(field, model))}
        self._widths = {field: len(names) for field, names in columns.items()}
        keys = ("image", "face") if photographs else ("frame", "time", "unix_time", "id", "events")
        super().__init__([*keys, *(name for names in columns.values() for name in names)], photographs)

    def lines(self, report: Report) -> bytes:
        return _rows([*_keys(report, face, place), *self._cells(face)] for place, face in enumerate(report.faces, 1))

    def _cells(self, face: Face) -> list[str]:
        """They are cut from the face's JSON, which is quick to make, so that the two agree to the last digit."""
        cells = []
        for field, width in self._widths.items():
            text = _JSON_KEY.sub("", face.to_json((field,))).strip("{}").replace("[", "").replace("]", "")
            numbers = [""] * width if text == "null" else text.replace("null", "").split(",")
            cells += numbers[0::2] + numbers[1::2] if field == "points" else numbers
        return cells


class EventTable(_Table):
    """A row for each event. Unlike a face's row, it can tell of someone who has left."""

    name = "events-csv"
    _KEYS = ("time", "id", "type", "duration", "eye")

    def __init__(self) -> None:
        super().__init__(["frame", "unix_time", *self._KEYS])

    def lines(self, report: Report) -> bytes:
        return _rows(
            [str(report.frame), _unix_time(report, event["time"]), *(str(event.get(key, "")) for key in self._KEYS)]
            for event in report.events
        )


def _columns(field: str, model: Model) -> Sequence[str]:
    if field in _FOR_EACH_POINT:
        return [f"{stem}_{point}" for stem in _FOR_EACH_POINT[field] for point in range(model.scheme.points)]
    if field in _NAMED_BY_THE_MODEL:
        any_face = model.locate(np.zeros((64, 64), np.uint8), (8, 8, 56, 56), starts=1)
        return [f"{_NAMED_BY_THE_MODEL[field]}_{name}" for name in getattr(any_face, field) or ()]
    return _COLUMNS.get(field, (field,))


def _keys(report: Report, face: Face, place: int) -> list[str]:
    if report.image is not None:
        return [_path_as_text(report.image), str(place)]
    events = " ".join(event["type"] for event in report.events if event["id"] == face.id)
    time = str(round(float(report.time), 6))
    return [str(report.frame), time, _unix_time(report, report.time), str(face.id), events]


def _unix_time(report: Report, time: float) -> str:
    return "" if report.unix_time is None else f"{report.unix_time + time - report.time:.3f}"


def _path_as_text(path: str) -> str:
    """With `./` before it, a name that would pass for a formula, a number or a date is text, and still the path."""
    is_plain = Path(path).suffix.lower() in PICTURE_ENDINGS and not path.startswith(_FORMULA_STARTS)
    text = path if is_plain or Path(path).is_absolute() else f"./{path}"
    return '"' + text.replace('"', '""') + '"'


def _rows(rows: Iterable[list[str]]) -> bytes:
    return "".join([",".join(row) + "\n" for row in rows]).encode(errors="backslashreplace")
