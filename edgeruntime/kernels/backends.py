"""Choosing between the numpy kernels and their numba twins, and binding them to a model."""

import functools
import importlib.util
import sys
import threading
from typing import Any

from edgeruntime.errors import require
from edgeruntime.kernels.numpy_twins.backend import NumpyBackend
from edgeruntime.kernels.protocol import Backend
from edgeruntime.kernels.shared.estimators import Estimators
from edgeruntime.kernels.shared.program import new_scratch
from edgeruntime.model.arrays import ModelData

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
    from edgeruntime.kernels.numba_twins.backend import NumbaBackend

    return NumbaBackend()


class ModelKernels(threading.local):
    """A backend's kernels for one model, with its tables and the calling thread's scratch filled in."""

    def __init__(self, backend: Backend, model: ModelData, estimators: Estimators, tables: Any) -> None:
        self.backend, self.estimators, scratch = backend, estimators, new_scratch(model, estimators)
        self.fit, self.sample, self.estimate, self.step, self.describe = (
            functools.partial(kernel, tables, scratch)
            for kernel in (backend.fit, backend.sample, backend.estimate, backend.step, backend.describe)
        )


def bind(backend: Backend, model: ModelData) -> ModelKernels:
    estimators = Estimators(model)
    return ModelKernels(backend, model, estimators, backend.model_tables(model, estimators))
