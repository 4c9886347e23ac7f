"""A face as JSON. It holds hundreds of numbers, and the json module would take longer than the fit."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_WHOLE_PIXELS = 2048  # below this, coordinates are put together from tables


@functools.cache
def _list(count: int, item: str) -> str:
    return "[" + ",".join([item] * count) + "]"


@functools.cache
def _object(names: tuple[str, ...], decimals: int) -> str:
    """The names are checked when a model is loaded, and need no escapes."""
    return "{" + ",".join(f'"{name}":%.{decimals}f' for name in names) + "}"


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eight bytes of text for each number, with zeros where nothing is written, so that parts can be added."""

    def packed(texts: list[str]) -> np.ndarray:
        return np.array([text.encode() for text in texts], "S8").view(np.uint64)

    return (
        packed([str(whole).rjust(4, "\0") for whole in range(_WHOLE_PIXELS)]),
        packed([f"\0\0\0\0.{hundredths:02}," for hundredths in range(100)]),
        packed([f"{thousandths / 1000:.3f}," for thousandths in range(1001)]),
    )


def _hundredths(values: np.ndarray) -> np.ndarray | None:
    """Each value's text, with a comma after it; None if one is beyond the tables."""
    wholes, hundredths = np.divmod(np.rint(values * 100).astype(np.intp), 100)
    if not np.maximum.reduce(wholes.view(np.uintp), None) < _WHOLE_PIXELS:  # negative ones are huge
        return None
    return _tables()[0].take(wholes) + _tables()[1].take(hundredths)


def _text(packed: np.ndarray) -> str:
    return packed.tobytes().translate(None, b"\0").decode()


def _pixels(values: np.ndarray) -> str:
    packed = _hundredths(values)
    return _list(len(values), "%.2f") % tuple(values.tolist()) if packed is None else f"[{_text(packed)[:-1]}]"


_NEXT_PAIR = np.array(b"],[", "S8").view(np.uint64)
_NO_COMMA = np.array(b"\0\0\0\0\0\0\0,", "S8").view(np.uint64)


def _pairs(points: np.ndarray) -> str:
    packed = _hundredths(points) if len(points) > 8 else None
    if packed is None:
        return _list(len(points), "[%.2f,%.2f]") % tuple(points.ravel().tolist())
    rows = np.empty((len(points), 3), np.uint64)
    rows[:, :2], rows[:, 2] = packed, _NEXT_PAIR
    rows[:, 1] -= _NO_COMMA
    return f"[[{_text(rows)[:-2]}]"


def _chances(values: np.ndarray) -> str:
    return f"[{_text(_tables()[2].take(np.rint(values * 1000).astype(np.intp)))[:-1]}]"


def _named(decimals: int) -> Callable[[dict[str, float]], str]:
    return lambda values: _object(tuple(values), decimals) % tuple(values.values())


WRITERS: dict[str, Callable[[Any], str]] = {
    "id": str,
    "box": "[%.2f,%.2f,%.2f,%.2f]".__mod__,
    "confidence": "%.3f".__mod__,
    "points": _pairs,
    "sigma": _pixels,
    "occlusion": _chances,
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
