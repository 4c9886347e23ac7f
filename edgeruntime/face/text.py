"""A face as JSON or as a row of a table, through one `%` template: the json module would take longer than the fit."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.face.fields import Field, json_object
from edgeruntime.face.vector import Vector
from edgeruntime.kernels.shared.face_vector import LONGEST_TEXT

_BYTE = np.dtype(np.uint8)


class Style(NamedTuple):
    null: str
    value: Callable[[Field, Sequence[str]], str]  # from the texts of a field's numbers
    missing: Callable[[Field], str]
    whole: Callable[[Sequence[str], Sequence[str]], str]  # from the fields' texts and names


JSON = Style("null", lambda field, texts: field.form.in_json(texts, field.keys), lambda field: "null", json_object)
CSV = Style(
    "",
    lambda field, texts: ",".join(texts),
    lambda field: "," * (len(field.columns) - 1),
    lambda texts, names: ",".join(texts),
)


class Template:
    """Its text has a blank for each measured number and, once those are filled, for each given field."""

    def __init__(self, table: dict[str, Field], size: int, style: Style, names: Sequence[str], has_gaze: bool) -> None:
        self.parts, self._style, self._given = 0, style, []
        picks, texts = [np.zeros(0, np.intp)], {}
        for name in dict.fromkeys(names):
            if name not in table:
                raise ValueError(f"a face has no field {name!r}: choose from {', '.join(table)}")
            field = table[name]
            if field.is_given:
                self._given.append((name, field, f"%.{field.decimals}f"))
                texts[name] = "%%s"
            elif field.source and (has_gaze or name != "gaze"):
                slots = np.arange(size)[field.source.slots]
                picks.append(slots[list(field.columns.values())] if style is CSV else slots)
                self.parts |= field.source.parts
                texts[name] = style.value(field, [f"%.{field.decimals}f"] * len(slots))
            elif field.columns or style is JSON:
                texts[name] = style.missing(field)
        self._text = np.array(bytearray(style.whole(list(texts.values()), list(texts)).encode()))
        self._slots = np.concatenate(picks).astype(np.int32)

    def filled(self, vector: Vector, face: object) -> str:
        style, given = self._style, []
        for name, field, blank in self._given:
            value = getattr(face, name)
            if isinstance(value, tuple):
                given.append(style.value(field, [style.null if math.isnan(own) else blank % own for own in value]))
            else:
                given.append(style.missing(field) if value is None else blank % value)
        text = np.empty(len(self._text) + LONGEST_TEXT * len(self._slots), _BYTE)
        length = vector.backend.write_text(self._text, self._slots, vector.numbers(self.parts), text)
        return text[:length].tobytes().decode() % tuple(given)
