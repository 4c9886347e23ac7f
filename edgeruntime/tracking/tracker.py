"""Following faces from frame to frame."""

import itertools
import math

import numpy as np

from edgeruntime.inference.checks import check_gray, check_search
from edgeruntime.inference.face import Face, same_face
from edgeruntime.inference.model import DEFAULT_MIN_CONFIDENCE, DEFAULT_MIN_SIZE, Model

SEARCH_SECONDS = 0.2


class Tracker:
    """Fits each face from its last shape; the detector only looks for new ones."""

    def __init__(
        self,
        model: Model,
        min_size: float = DEFAULT_MIN_SIZE,
        max_faces: int | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    ) -> None:
        check_search(min_size, max_faces, min_confidence)
        self._model = model
        self._min_size, self._max_faces, self._min_confidence = min_size, max_faces or math.inf, min_confidence
        self._shapes: dict[int, np.ndarray] = {}
        self._ids = itertools.count(1)
        self._searched_at = -math.inf

    def update(self, gray: np.ndarray, time: float) -> list[Face]:
        """The faces in an (H, W) uint8 frame taken at `time` seconds, oldest track first."""
        check_gray(gray)
        model, faces = self._model, []
        previous, self._shapes = self._shapes, {}
        for identity, shape in previous.items():
            state = model.fitter.follow(gray, shape)
            face = model.readout.face(state, *gray.shape)
            believed = face.confidence is None or face.confidence >= self._min_confidence
            if believed and not any(same_face(face.box, other.box) for other in faces):
                faces.append(self._keep(identity, state, face))

        if len(faces) < len(previous) or not 0 <= time - self._searched_at < SEARCH_SECONDS:
            self._searched_at = time
            for candidate in model.candidates(gray, self._min_size):
                if len(faces) >= self._max_faces:
                    break
                known = [face.box for face in faces]
                found = model.verify(gray, candidate.frame, known, self._min_size, self._min_confidence)
                if found is not None:
                    faces.append(self._keep(next(self._ids), found, model.readout.face(found, *gray.shape)))
        return faces

    def _keep(self, identity: int, state: np.ndarray, face: Face) -> Face:
        self._shapes[identity] = self._model.fitter.shape(state)
        face.id = identity
        return face
