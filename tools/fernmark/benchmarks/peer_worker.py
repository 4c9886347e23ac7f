"""A script that runs one face library in a process of its own. MediaPipe's venv has nothing of ours to import.

`peer_worker.py NAME FRAME.npy [MODEL]` finds the faces in one frame, prints its peak memory in KiB, and then, for each
line `clip FILE.npy` or `stills FILE.npz` on standard input, prints the CPU seconds and the points of each frame.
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


def mediapipe_mesh(still: bool = False) -> Finder:
    import mediapipe

    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=still, max_num_faces=3 if still else 1)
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


def _serve_mesh() -> None:
    for line in sys.stdin:
        kind, path = line.rstrip("\n").split(" ", 1)
        find, loaded, answers = mediapipe_mesh(kind == "stills"), np.load(path), []
        for picture in loaded.values() if kind == "stills" else loaded:
            rgb = picture if picture.ndim == 3 else np.dstack([picture] * 3)
            began = time.process_time()
            faces = find(rgb)
            seconds, (height, width) = time.process_time() - began, picture.shape[:2]
            points = [[(mark.x * width - 0.5, mark.y * height - 0.5) for mark in face.landmark] for face in faces]
            answers.append((seconds, points))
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
