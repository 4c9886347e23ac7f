"""The loaded model, as users see it."""

import os
from collections.abc import Sequence

import numpy as np

from edgeruntime.detection.grouping import Boxes
from edgeruntime.inference.checks import MIN_FACE_SIZE, check_search, checked_box, checked_gray
from edgeruntime.inference.engine import Engine
from edgeruntime.inference.face import Face
from edgeruntime.inference.pose import DEFAULT_FIELD_OF_VIEW, View
from edgeruntime.inference.starts import MAX_STARTS
from edgeruntime.inference.vetting import is_part_of_another
from edgeruntime.kernels.protocol import Backend
from edgeruntime.model.arrays import ModelData
from edgeruntime.model.fmk import DEFAULT_MODEL, read_model, write_model
from edgeruntime.model.scheme import Scheme

DEFAULT_MIN_SIZE = 48
DEFAULT_MIN_CONFIDENCE = 0.1
_THUMBNAIL_SHARE = 0.2  # of a picture's longer side: a face so large is its subject, however few pixels it has


class Model:
    """A checked model with its kernels. Threads may share one."""

    def __init__(self, data: ModelData, backend: str | Backend = "auto") -> None:
        self._engine, self._scheme = Engine(data, backend), data.reported_scheme

    @property
    def scheme(self) -> Scheme:
        """What each of a face's points means."""
        return self._scheme

    @property
    def backend(self) -> str:
        """The kernels in use: "numpy" or "numba"."""
        return self._engine.backend.name

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a .fmk file, atomically."""
        write_model(self._engine.data, path)

    def locate(self, gray: np.ndarray, box: Sequence[float] | np.ndarray, starts: int | None = None) -> Face:
        """Fit one face. `box` is (x0, y0, x1, y1) from any usual detector, and may overhang.

        The usual five starts are more accurate; `starts=1` is the fastest. Without a face, the confidence is low.
        """
        gray = checked_gray(gray)
        engine = self._engine
        starts = engine.data.starts if starts is None else starts
        if starts not in range(1, MAX_STARTS + 1):
            raise ValueError(f"starts must be a whole number from 1 to {MAX_STARTS}, not {starts!r}")
        return engine.face(gray, engine.locate(gray, checked_box(box), int(starts)), View(*gray.shape))

    def detect(
        self,
        gray: np.ndarray,
        min_size: float | None = None,
        max_faces: int | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        field_of_view: float = DEFAULT_FIELD_OF_VIEW,
    ) -> list[Face]:
        """Find, fit and verify the faces at least `min_size` pixels wide. Returns the largest first.

        By default that is 48, and less in a thumbnail. `field_of_view` is in degrees across the picture's longer side,
        and scales `pose["z"]`.
        """
        gray = checked_gray(gray)
        if min_size is None:
            min_size = min(max(_THUMBNAIL_SHARE * max(gray.shape), MIN_FACE_SIZE), DEFAULT_MIN_SIZE)
        check_search(min_size, max_faces, min_confidence, field_of_view)
        engine, known, fits = self._engine, Boxes(), []
        for candidate in engine.search(gray, min_size):
            if fit := engine.verify(gray, candidate, known, min_size, min_confidence):
                fits.append(fit)
                known.add(fit.box)
        fits = [fit for fit in fits if not is_part_of_another(fit, known)]  # the part may have come before its face
        fits.sort(key=lambda fit: fit.box[0] - fit.box[2])
        return [engine.face(gray, fit, View(gray.shape[0], gray.shape[1], field_of_view)) for fit in fits[:max_faces]]


def load_model(path: str | os.PathLike[str] | None = None, backend: str = "auto") -> Model:
    """Load a .fmk file, or the packaged model. `backend` is "auto", "numpy" or "numba".

    Raises ModelFormatError if the file is truncated, altered, foreign or from a newer release.
    """
    return Model(read_model(DEFAULT_MODEL if path is None else path), backend)


def engine_of(model: Model) -> Engine:
    """For fernmark's own code. Unlike `Model`, the engine may change in any release."""
    return model._engine


def data_of(model: Model) -> ModelData:
    """For fernmark's own code: the model's arrays."""
    return model._engine.data
