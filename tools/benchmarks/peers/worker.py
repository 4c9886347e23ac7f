"""Runs one face library in a process of its own: to measure its start and memory, or because it needs its own venv.

Each request on standard input is a line of JSON:

- `{"library": NAME, "options": {...}}` starts that library afresh.
- `{"shapes": [...], "describe": BOOL}` is followed by those pictures' bytes. The reply is a line of JSON that has, for
  each picture, the CPU `seconds` of the library's call, the `count` of faces and, if asked for, those `faces`.
"""

import json
import math
import sys
import time
from typing import Any

import numpy as np

from benchmarks.peers.dlib_peer import Dlib
from benchmarks.peers.haar_peer import Haar
from benchmarks.peers.mediapipe_peer import FaceLandmarker, FaceMesh


class Fernmark:
    def __init__(self, model: str, backend: str) -> None:
        from edgeruntime import load_model

        self.find = load_model(model, backend).detect


LIBRARIES = {"fernmark": Fernmark, "dlib": Dlib, "Haar": Haar, "MediaPipe": FaceMesh, "Landmarker": FaceLandmarker}


def _read_picture(shape: list[int]) -> np.ndarray:
    """It is read-only, which spares MediaPipe a copy."""
    return np.frombuffer(sys.stdin.buffer.read(math.prod(shape)), np.uint8).reshape(shape)


def _reply(library: Any, picture: np.ndarray, describe: bool) -> dict[str, Any]:
    began = time.process_time()
    faces = library.find(picture)
    seconds = time.process_time() - began
    described = [library.describe(face, *picture.shape[:2]) for face in faces] if describe else None
    return {"seconds": seconds, "count": len(faces), "faces": described}


def serve() -> None:
    library = None
    for request in map(json.loads, sys.stdin.buffer):
        if "library" in request:
            library = LIBRARIES[request["library"]](**request["options"])
        else:
            pictures = [_read_picture(shape) for shape in request["shapes"]]
            print(json.dumps([_reply(library, picture, request["describe"]) for picture in pictures]), flush=True)


if __name__ == "__main__":
    serve()
