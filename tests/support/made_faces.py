"""Faces whose fields a test chooses."""

import copy
import functools
from types import SimpleNamespace

import numpy as np

from edgeruntime import Face
from edgeruntime.events.watcher import Watcher
from edgeruntime.face.face import FIELDS, FaceType, set_eyes
from edgeruntime.face.fields import Source
from edgeruntime.face.vector import FaceVector
from edgeruntime.kernels.numpy_twins.backend import NumpyBackend
from edgeruntime.kernels.shared.face_vector import FACE_ONE
from edgeruntime.model.fmk import read_model
from tests.support.random_models import random_model


@functools.cache
def _type(points):
    return FaceType(read_model() if points == 68 else random_model(points=points))


def made_face(points, confidence=None, id=None, eyes_open=None, closed_share=None, **measured):
    """Every field that is not given is None. Most need 68 points."""
    points, kind = np.asarray(points, float), copy.copy(_type(len(points)))
    measured |= {"points": points, "box": [*points.min(axis=0), *points.max(axis=0)]}
    kind.fields, kind.eyes, numbers = (
        dict(kind.fields),
        SimpleNamespace(eyes_open=lambda *_: None, can_tell=True),
        np.zeros(kind.size),
    )
    for name, field in kind.fields.items():
        if (value := measured.get(name)) is None:
            kind.fields[name] = field._replace(source=None)
        elif name in ("points", "box", "pose", "mouth_open") and field.source:
            numbers[field.source.slots] = list(value.values()) if isinstance(value, dict) else np.ravel(value)
        else:  # the others go at the vector's end, as the model may have no place for them
            keys, values = (tuple(value), list(value.values())) if isinstance(value, dict) else ((), np.ravel(value))
            source = Source(slice(len(numbers), len(numbers) + len(values)), 1)
            kind.fields[name], numbers = field._replace(source=source, keys=keys), np.append(numbers, values)
    kind.size, kind._templates = len(numbers), {}
    numbers = np.rint(numbers * FACE_ONE) / FACE_ONE
    kernels = SimpleNamespace(describe=lambda *given: np.copyto(given[-1], numbers), backend=NumpyBackend)
    return Face(kind, FaceVector(kernels, kind.size, (None,) * 6), (0, 0), confidence, id, eyes_open, closed_share)


def changed_face(face, **changes):
    return made_face(**{name: getattr(face, name) for name in FIELDS} | changes)


class EyesTracker:
    """Like a `Tracker` on one face, whose frames are just how open its eyes are."""

    def __init__(self):
        self._watcher, self._face = Watcher(closed_after=1), made_face(np.eye(68, 2) * 100, 0.9, 1)

    def update(self, eyes, time):
        set_eyes(face := copy.copy(self._face), (eyes, eyes), None)
        self.events = []
        self._watcher.watch([face], time, self.events)
        return [face]
