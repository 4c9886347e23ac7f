"""Reading dlib's shape_predictor files, without dlib.

The file is one run of integers. Each is a control byte (its length in the low bits, 0x80 for negative) and then its
magnitude, little-endian. A float is two of them: a mantissa and a power of two.
"""

import bz2
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeruntime import ModelFormatError

MAX_BYTES = 1 << 30
_CHUNK = 1 << 22
_STEPS = bytes(1 + (control & 0x0F) for control in range(256))
_NOT_FINITE = 32000  # as an exponent


class DlibStage(NamedTuple):
    pairs: np.ndarray  # (T, 2**d - 1, 2) pixels, breadth first; the left child is taken when first - second > threshold
    thresholds: np.ndarray  # (T, 2**d - 1) floats
    leaves: np.ndarray  # (T, 2**d, n, 2) box units
    anchors: np.ndarray  # (P,) landmarks
    offsets: np.ndarray  # (P, 2) box units


class DlibPredictor(NamedTuple):
    mean_shape: np.ndarray  # (n, 2) box units: (0, 0) is the top left of the box and (1, 1) its bottom right
    stages: list[DlibStage]


def read_predictor(path: Path) -> DlibPredictor:
    """A .dat or .dat.bz2 file. Raises ModelFormatError."""
    path.open("rb").close()
    try:
        with bz2.open(path) if path.suffix.lower() == ".bz2" else path.open("rb") as file:
            content = bytearray(file.read(3))
            if content != b"\x01\x01\x81" and content != b"\x01\x01\x82":  # version 1, then a matrix
                raise ValueError("it does not begin like one (dlib's detectors and networks also end in .dat)")
            while chunk := file.read(_CHUNK):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        return _parse(_Integers(_decode(content)))
    except (ValueError, EOFError, OSError) as error:
        raise ModelFormatError(f"{path}: not a dlib shape predictor, or damaged: {error}") from None


def _decode(content: bytearray) -> np.ndarray:
    """int32. Only finding where each integer begins needs a loop; numpy does the rest."""
    octets, decoded, first = np.frombuffer(content, np.uint8), [], 0
    while first < len(content):
        steps = content[first : first + _CHUNK].translate(_STEPS)
        marks, at, end = bytearray(len(steps)), 0, len(steps)
        while at < end:
            marks[at] = 1
            at += steps[at]
        if first + at > len(content):
            raise ValueError("it is cut short")
        starts = np.flatnonzero(marks) + first
        controls = octets[starts]
        lengths = controls & 0x7F
        if lengths.min() < 1 or lengths.max() > 4:
            raise ValueError("it holds something other than dlib's integers")
        values = np.zeros(len(starts), np.int32)
        for place in range(4):
            values |= (octets.take(starts + (1 + place), mode="clip") * (lengths > place)).astype(np.int32) << 8 * place
        decoded.append(np.where(controls > 0x7F, -values, values))
        first += at
    return np.concatenate(decoded)


class _Integers:
    def __init__(self, values: np.ndarray) -> None:
        self._values, self._at = values, 0

    def take(self, count: int) -> np.ndarray:
        if not 0 <= count <= len(self._values) - self._at:
            raise ValueError("it is cut short")
        self._at += count
        return self._values[self._at - count : self._at]

    def count(self) -> int:
        if (value := int(self.take(1)[0])) < 1:
            raise ValueError("it has an empty list")
        return value

    def peek(self) -> int:
        value = self.count()
        self._at -= 1
        return value


def _floats(pairs: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.ldexp(pairs[..., 0].astype(np.float32), pairs[..., 1])
    if pairs[..., 1].max() >= _NOT_FINITE or np.abs(values).max() > 1e5:
        raise ValueError("it holds a number that is infinite, NaN or absurdly large")
    return values


def _parse(integers: _Integers) -> DlibPredictor:
    _, rows, columns = (-integers.take(3)).tolist()
    if columns != 1 or rows % 2 or rows < 4:
        raise ValueError("its mean shape is not two or more points")
    mean_shape = _floats(integers.take(2 * rows).reshape(-1, 2, 2))
    forests = [_forest(integers, rows) for _ in range(integers.count())]
    anchors = [integers.take(integers.count()) for _ in range(integers.count())]
    offsets = [_floats(integers.take(4 * integers.count()).reshape(-1, 2, 2)) for _ in range(integers.count())]
    if not len(forests) == len(anchors) == len(offsets):
        raise ValueError("its lists of stages disagree")
    stages = [DlibStage(*forest, *pixels) for forest, *pixels in zip(forests, anchors, offsets, strict=True)]
    for stage in stages:
        if len(stage.anchors) != len(stage.offsets) or not 0 <= stage.pairs.min() <= stage.pairs.max() < len(
            stage.anchors
        ):
            raise ValueError("a split names a pixel that is not there")
    return DlibPredictor(mean_shape, stages)


def _forest(integers: _Integers, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """dlib's trees are complete and of one depth, so every tree takes the same number of integers."""
    trees, splits = integers.count(), integers.peek()
    table = integers.take(trees * (2 + 4 * splits + (splits + 1) * (2 + 2 * rows))).reshape(trees, -1)
    tests, leaves = (
        table[:, 1 : 1 + 4 * splits].reshape(trees, splits, 4),
        table[:, 2 + 4 * splits :].reshape(trees, splits + 1, -1),
    )
    if (
        (table[:, 0] != splits).any()
        or (table[:, 1 + 4 * splits] != splits + 1).any()
        or (leaves[..., :2] != (-rows, -1)).any()
    ):
        raise ValueError("its trees are not all alike")
    return tests[..., :2].copy(), _floats(tests[..., 2:]), _floats(leaves[..., 2:].reshape(trees, splits + 1, -1, 2, 2))
