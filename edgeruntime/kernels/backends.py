"""Choosing between the numpy kernels and their numba twins."""

import importlib.util
import sys

from edgeruntime.errors import require
from edgeruntime.kernels.backend_numpy import NumpyBackend
from edgeruntime.kernels.protocol import Backend

BACKENDS = ("auto", "numpy", "numba")


def resolve(backend: str) -> str:
    """The backend that a name stands for here. numba can abort a 32-bit ARM process, so "auto" avoids it there."""
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    if backend != "auto":
        return backend
    # find_spec would fail on a module that another thread is still importing.
    is_installed = sys.modules["numba"] if "numba" in sys.modules else importlib.util.find_spec("numba")
    return "numba" if sys.maxsize > 2**32 and is_installed else "numpy"


def load_backend(backend: str) -> Backend:
    """The first use of numba's compiles its kernels, or reads them from its cache."""
    if resolve(backend) == "numpy":
        return NumpyBackend()
    require("numba", "fast", "the numba backend")
    from edgeruntime.kernels.backend_numba import NumbaBackend

    return NumbaBackend()
