"""WFLW's text lists: on each line the points, a box, six flags for the whole face, and the picture's path."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.files import read_text
from fernmark_trainer.datasets.context import MAX_LABEL_BYTES, Context, parse_number
from fernmark_trainer.datasets.records import LabelledFace

_FLAGS = 6
_FEWEST_NUMBERS = 4 + 4 + _FLAGS
# A path may hold spaces and commas, and may begin with digits, so numbers are taken off the front one by one.
_NUMBER = r'"?(?:[-+\u2212]?[0-9%s]*[0-9.](?:e[-+]?[0-9]+)?|[-+]?nan|[-+]?inf)"?'
_SEPARATED = re.compile(rf"({_NUMBER % '.,'})[\s;|]+", re.I), re.compile(rf"({_NUMBER % '.'})\s*,\s*", re.I)


def read(path: Path, context: Context) -> Iterator[LabelledFace]:
    lines = [
        (number, *_split(line.strip())) for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).split("\n"), 1)
    ]
    counts = [len(fields) for _, fields, _ in lines if len(fields) >= _FEWEST_NUMBERS]
    if not counts:
        raise ValueError("not a WFLW list: no line has points, a box, six flags and a path")
    usual = max(set(counts), key=counts.count)
    for number, fields, name in lines:
        if not fields or (len(fields) < 3 and len(name) < 200):
            continue  # empty, a title or a header
        origin = f"{path}, line {number}"
        with context.reading(origin):
            if len(fields) > usual and set(fields[usual - _FLAGS : usual]) <= {"0", "1"} and len(fields) == usual + 1:
                fields, name = fields[:usual], f"{fields[usual]} {name}"  # like "2024 trip/a.jpg"
            if len(fields) < _FEWEST_NUMBERS or len(fields) % 2:
                raise ValueError(
                    f"{len(fields)} numbers before {name[:30]!r}; WFLW has 196 coordinates, 4 for the box and 6 flags"
                )
            *coordinates, x0, y0, x1, y1 = map(parse_number, fields[:-_FLAGS])
            picture = context.picture(path, name.strip('",;'))
            yield LabelledFace(picture, np.reshape(coordinates, (-1, 2)), (x0, y0, x1, y1), origin=origin)


def _split(line: str) -> tuple[list[str], str]:
    """The leading numbers and the rest, by whichever separator finds more of them."""
    best: tuple[list[str], str] = [], line
    for pattern in _SEPARATED:
        fields, position = [], 0
        while match := pattern.match(line, position):
            fields.append(match[1])
            position = match.end()
        if len(fields) > len(best[0]):
            best = fields, line[position:]
    return best
