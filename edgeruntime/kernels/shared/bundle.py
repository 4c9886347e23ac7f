"""Many arrays as one argument of a compiled call, which would otherwise unpack each of them every time.

A NamedTuple declares them. A field is `Annotated[np.ndarray, dtype, dimensions]`, or a NamedTuple of plain numbers,
which becomes an array of one record.
"""

from typing import Any

import numpy as np

ENTRY = 3  # an array's address, and the lengths of up to two axes


class Bundle(np.ndarray):
    """(arrays, ENTRY) int64: where each array lies. It keeps them alive."""

    arrays: list[np.ndarray]


def record_type(numbers: Any) -> np.dtype:
    """For a NamedTuple class of ints and floats."""
    return np.dtype([(name, "f8" if kind is float else "i8") for name, kind in numbers.__annotations__.items()])


def array_kinds(declaration: Any) -> list[tuple[np.dtype, int]]:
    """Each field's dtype and number of dimensions."""
    fields = declaration.__annotations__.values()
    return [getattr(field, "__metadata__", None) or (record_type(field), 1) for field in fields]


def bundled(tables: Any) -> Bundle:
    """Arrays of another type or layout than the declared one are copied."""
    bundle = np.zeros((len(tables), ENTRY), np.int64).view(Bundle)
    bundle.arrays = []
    for entry, table, (dtype, dimensions) in zip(bundle, tables, array_kinds(type(tables)), strict=True):
        array = np.require([table] if isinstance(table, tuple) else table, dtype, "C")
        if array.ndim != dimensions:
            raise TypeError(f"the kernels take {dimensions} dimensions, not an array of shape {array.shape}")
        entry[: 1 + dimensions] = array.ctypes.data, *array.shape
        bundle.arrays.append(array)
    return bundle
