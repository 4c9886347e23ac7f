"""Runs one face library in a process of its own: to measure its start and memory, or because it needs its own venv.

Each request on standard input is a line of JSON:

- `{"library": NAME, "options": {...}}` starts that library afresh.
- `{"shape": [...], "describe": BOOL}` is followed by a picture's bytes. The reply is a line of JSON with the CPU
  `seconds` of the library's call, the `count` of faces and, if asked for, a description of those `faces`.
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


def serve() -> None:
    library: Any = None
    for request in map(json.loads, sys.stdin.buffer):
        if "library" in request:
            library = LIBRARIES[request["library"]](**request["options"])
            continue
        shape = request["shape"]
        picture = np.frombuffer(sys.stdin.buffer.read(math.prod(shape)), np.uint8).reshape(shape)
        began = time.process_time()
        faces = library.find(picture)  # read-only, which spares MediaPipe a copy
        seconds = time.process_time() - began
        described = [library.describe(face, *shape[:2]) for face in faces] if request["describe"] else None
        print(json.dumps({"seconds": seconds, "count": len(faces), "faces": described}), flush=True)


if __name__ == "__main__":
    serve()
