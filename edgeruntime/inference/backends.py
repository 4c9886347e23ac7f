"""Choosing between the numpy kernels and their numba twins."""

import importlib
import importlib.util
import sys
from types import ModuleType

from edgeruntime.errors import require

BACKENDS = ("auto", "numpy", "numba")


def resolve(backend: str) -> str:
    """The backend that a name stands for here. numba can abort a 32-bit ARM process, so "auto" avoids it there."""
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    if backend != "auto":
        return backend
    return "numba" if sys.maxsize > 2**32 and importlib.util.find_spec("numba") else "numpy"


def kernels(backend: str) -> list[ModuleType]:
    """The cascade, scan and read-out modules of "numpy" or "numba". The first import of numba's compiles them."""
    if backend == "numba":
        require("numba", "fast", "the numba backend")
    return [importlib.import_module(f"{__package__}.{name}_{backend}") for name in ("cascade", "scan", "readout")]
