"""A script that runs one face library in a process of its own. MediaPipe's venv has nothing of ours to import.

`peer_worker.py NAME FRAME.npy [MODEL]` finds the faces in one frame, prints its peak memory in KiB, and then, for each
line `KIND MAX_FACES FILE.npz` on standard input, prints MediaPipe's answer for each picture: the faces' points for the
kinds `clip` and `stills`, and for `times` the CPU seconds and the number of faces.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Finder = Callable[[np.ndarray], Any]
MESH_CORNERS = (33, 133, 362, 263, 61, 291)  # of the eyes and the mouth
IBUG_CORNERS = (36, 39, 42, 45, 48, 54)


def mediapipe_mesh(still: bool = False, max_faces: int = 1) -> Finder:
    import mediapipe

    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=still, max_num_faces=max_faces)
    return lambda rgb: mesh.process(rgb).multi_face_landmarks or []


def dlib_pipeline(model: str) -> Finder:
    import dlib

    detector, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(model)
    return lambda gray: [predictor(gray, box) for box in detector(gray)]


def haar_detector() -> Finder:
    import cv2

    cv2.setNumThreads(1)
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    return lambda gray: cascade.detectMultiScale(gray, 1.1, 3, minSize=(48, 48))


def fernmark_detect(backend: str, model: str) -> Finder:
    from edgeruntime import load_model

    return load_model(model, backend).detect


def _points(faces: Any, height: int, width: int) -> list:
    return [[(mark.x * width - 0.5, mark.y * height - 0.5) for mark in face.landmark] for face in faces]


def _serve_mesh() -> None:
    for line in sys.stdin:
        kind, max_faces, path = line.rstrip("\n").split(" ", 2)
        find, answers = mediapipe_mesh(kind == "stills", int(max_faces)), []
        for picture in np.load(path).values():
            rgb = picture if picture.ndim == 3 else np.dstack([picture] * 3)
            rgb.flags.writeable = False  # which spares MediaPipe a copy
            began = time.process_time()
            faces = find(rgb)
            seconds = time.process_time() - began
            answers.append([seconds, len(faces)] if kind == "times" else _points(faces, *picture.shape[:2]))
        print(json.dumps(answers), flush=True)


def main(name: str, frame: str, model: str = "") -> None:
    gray = np.load(frame)
    if name == "mediapipe":
        mediapipe_mesh()(np.dstack([gray] * 3))
    else:
        (
            dlib_pipeline(model)
            if name == "dlib"
            else haar_detector()
            if name == "haar"
            else fernmark_detect(name, model)
        )(gray)
    print(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0], flush=True)
    _serve_mesh()


if __name__ == "__main__":
    main(*sys.argv[1:])
