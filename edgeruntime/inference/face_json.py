"""A face as JSON. It holds hundreds of numbers, and the json module would take longer than the fit."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_TABLED_PIXELS = 1300  # below this, coordinates are looked up in a table of 1 MB
_SMALL_TABLE = 66_000  # entries; half that memory, and enough for a frame of 640 pixels


@functools.cache
def _list(count: int, item: str) -> str:
    return "[" + ",".join([item] * count) + "]"


@functools.cache
def _object(names: tuple[str, ...], decimals: int) -> str:
    """The names are checked when a model is loaded, and need no escapes."""
    return "{" + ",".join(f'"{name}":%.{decimals}f' for name in names) + "}"


@functools.cache
def _texts(decimals: int, count: int) -> np.ndarray:
    """Eight bytes for each multiple of a unit in that decimal place: its text and a comma, with zeros as padding."""
    places = [place for place in range(6) if place != 6 - decimals]
    texts = np.zeros((count, 8), np.uint8)
    texts[:, 6 - decimals], texts[:, 7] = ord("."), ord(",")
    for power, place in enumerate([6, *reversed(places)]):
        digits = (np.arange(min(-(-count // 10**power), 10), dtype=np.uint8) + ord("0")).repeat(min(10**power, count))
        texts[:, place] = np.resize(digits, count)
        if power > decimals:
            texts[: 10**power, place] = 0  # no leading zeros
    return texts.view(np.uint64).ravel()


def _packed(values: np.ndarray, decimals: int, count: int) -> np.ndarray | None:
    """Each value's text; None if one is beyond the table."""
    steps = np.rint(values * 10**decimals).astype(np.intp)
    largest = int(np.maximum.reduce(steps.view(np.uintp), None))  # negative ones are huge
    if largest >= count:
        return None
    return _texts(decimals, _SMALL_TABLE if largest < _SMALL_TABLE < count else count).take(steps)


def _text(packed: np.ndarray) -> str:
    return packed.tobytes().translate(None, b"\0").decode()


def _numbers(decimals: int, count: int) -> Callable[[np.ndarray], str]:
    def write(values: np.ndarray) -> str:
        packed = _packed(values, decimals, count)
        return (
            _list(len(values), f"%.{decimals}f") % tuple(values.tolist())
            if packed is None
            else f"[{_text(packed)[:-1]}]"
        )

    return write


@functools.cache
def _between_pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows for the texts of x and y with the brackets after them; and what takes the comma off each y."""
    rows = np.zeros((count, 3), np.uint64)
    rows[:, 2] = np.array(b"],[", "S8").view(np.uint64)
    return rows, np.array([b"", b"\0" * 7 + b","], "S8").view(np.uint64)


def _pairs(points: np.ndarray) -> str:
    packed = _packed(points, 2, 100 * _TABLED_PIXELS) if len(points) > 8 else None
    if packed is None:
        return _list(len(points), "[%.2f,%.2f]") % tuple(points.ravel().tolist())
    template, commas = _between_pairs(len(points))
    rows = template.copy()
    np.subtract(packed, commas, out=rows[:, :2])
    return f"[[{_text(rows)[:-2]}]"


def _named(decimals: int) -> Callable[[dict[str, float]], str]:
    return lambda values: _object(tuple(values), decimals) % tuple(values.values())


WRITERS: dict[str, Callable[[Any], str]] = {
    "id": str,
    "box": "[%.2f,%.2f,%.2f,%.2f]".__mod__,
    "confidence": "%.3f".__mod__,
    "points": _pairs,
    "sigma": _numbers(2, 10_000),
    "occlusion": _numbers(3, 1001),
    "pose": _named(2),
    "eyes_open": lambda shares: f"[{shares[0]:.3f},{shares[1]:.3f}]".replace("nan", "null"),
    "mouth_open": "%.3f".__mod__,
    "closed_share": "%.3f".__mod__,
    "irises": _pairs,
    "gaze": _named(2),
    "expressions": _named(3),
    "attributes": _named(3),
}


def write(face: object, fields: Sequence[str]) -> str:
    parts = [
        f'"{name}":{"null" if (value := getattr(face, name)) is None else WRITERS[name](value)}' for name in fields
    ]
    return "{" + ",".join(parts) + "}"
