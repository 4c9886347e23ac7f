"""A face as JSON. It holds hundreds of numbers, and the json module would take longer than the fit."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_TABLED_PIXELS = 4096  # below this, coordinates are looked up in tables


@functools.cache
def _list(count: int, item: str) -> str:
    return "[" + ",".join([item] * count) + "]"


@functools.cache
def _object(names: tuple[str, ...], decimals: int) -> str:
    """The names are checked when a model is loaded, and need no escapes."""
    return "{" + ",".join(f'"{name}":%.{decimals}f' for name in names) + "}"


@functools.cache
def _tables(decimals: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight bytes for each whole number below `limit`, and for each fraction with a comma. Zeros are padding.

    The two lie at opposite ends of their bytes, so that a sum of two entries is a number's text.
    """
    fractions = [(b".%0*d," % (decimals, steps)).rjust(8, b"\0") for steps in range(10**decimals)]
    return np.arange(limit).astype("S8").view(np.uint64), np.array(fractions, "S8").view(np.uint64)


def _packed(values: np.ndarray, decimals: int, limit: int) -> np.ndarray | None:
    """Each value's text; None if one is negative, or not below `limit`."""
    steps = np.rint(values * 10**decimals).astype(np.intp)
    if int(np.maximum.reduce(steps.view(np.uintp), None)) >= limit * 10**decimals:  # negative ones are huge
        return None
    (wholes, fractions), (whole, fraction) = _tables(decimals, limit), np.divmod(steps, 10**decimals)
    return wholes.take(whole) + fractions.take(fraction)


def _text(packed: np.ndarray) -> str:
    return packed.tobytes().translate(None, b"\0").decode()


def _numbers(decimals: int, limit: int) -> Callable[[np.ndarray], str]:
    def write(values: np.ndarray) -> str:
        packed = _packed(values, decimals, limit)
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
    packed = _packed(points, 2, _TABLED_PIXELS) if len(points) > 8 else None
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
    "sigma": _numbers(2, _TABLED_PIXELS),
    "occlusion": _numbers(3, 2),
    "pose": _named(2),
    "eyes_open": lambda shares: f"[{shares[0]:.3f},{shares[1]:.3f}]".replace("nan", "null"),
    "mouth_open": "%.3f".__mod__,
    "closed_share": "%.3f".__mod__,
    "irises": _pairs,
    "gaze": _named(2),
    "expressions": _named(3),
    "attributes": _named(3),
}


def texts(face: object, fields: Sequence[str]) -> list[str]:
    return ["null" if (value := getattr(face, name)) is None else WRITERS[name](value) for name in fields]


@functools.lru_cache(128)
def _outline(fields: tuple[str, ...]) -> str:
    return "{" + ",".join(f'"{name}":%s' for name in fields) + "}"


def write(face: object, fields: Sequence[str]) -> str:
    fields = tuple(fields)
    return _outline(fields) % tuple(texts(face, fields))
