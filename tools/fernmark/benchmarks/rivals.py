"""dlib in this process, and any face library in a process of its own."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import edgeruntime
from edgeruntime import Face, FernmarkError
from edgeruntime.model.geometry import Box
from fernmark.benchmarks import peer_worker, scenes
from fernmark.benchmarks.figures import Bench


class Dlib:
    def __init__(self, bench: Bench) -> None:
        if not importlib.util.find_spec("dlib") or not bench.dlib_model.exists():
            raise FernmarkError("this suite needs dlib and its 68-point model (see docs/benchmarks.md)")
        self._dlib = importlib.import_module("dlib")
        self._detector, self._predictor = (
            self._dlib.get_frontal_face_detector(),
            self._dlib.shape_predictor(str(bench.dlib_model)),
        )

    def predict(self, item: tuple[np.ndarray, Box]) -> Any:
        return self._predictor(item[0], self._dlib.rectangle(*map(int, item[1])))

    def face(self, gray: np.ndarray, box: Box) -> Face:
        return Face(np.array([(point.x, point.y) for point in self.predict((gray, box)).parts()], float))

    def boxes(self, gray: np.ndarray) -> list[Box]:
        return [(box.left(), box.top(), box.right(), box.bottom()) for box in self._detector(gray)]


def check_rivals(bench: Bench) -> None:
    """Refuse at once what would otherwise fail minutes later."""
    if bench.mediapipe_python is None:
        raise FernmarkError(
            "this suite needs --mediapipe, a Python that has mediapipe 0.10.21 (see docs/benchmarks.md)"
        )
    if not hasattr(scenes.cv2, "CascadeClassifier"):
        raise FernmarkError(
            "this suite needs OpenCV 4, as 5 has no Haar detector: pip install 'opencv-python-headless<5'"
        )


@dataclass
class Worker:
    """A process that has given its first result. Only MediaPipe's takes further pictures."""

    process: Any
    folder: Path
    seconds: float  # to that result
    mebibytes: float  # its peak until then

    def meshes(self, kind: str, pictures: Sequence[np.ndarray]) -> list[list]:
        """The faces' points in each picture of a "clip", or of "stills"."""
        return self._ask(kind, 3 if kind == "stills" else 1, pictures)

    def times(self, frames: Sequence[np.ndarray], max_faces: int) -> tuple[np.ndarray, np.ndarray]:
        """The CPU seconds and the number of faces for each frame of a clip but the first."""
        seconds, counts = np.transpose(self._ask("times", max_faces, frames)[1:])
        return seconds, counts

    def _ask(self, kind: str, max_faces: int, pictures: Sequence[np.ndarray]) -> list:
        path = self.folder / "pictures.npz"
        np.savez(path, *pictures)
        print(kind, max_faces, path, file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise FernmarkError("MediaPipe stopped before it answered")
        return json.loads(line)


@contextlib.contextmanager
def worker(bench: Bench, name: str, frame: np.ndarray) -> Iterator[Worker]:
    """`name` is "mediapipe", "dlib", "haar" or one of our backends. `frame` is the first that it looks at."""
    python = bench.mediapipe_python if name == "mediapipe" else sys.executable
    model = bench.dlib_model if name == "dlib" else bench.model_path
    ours = {} if name == "mediapipe" else {"PYTHONPATH": str(Path(edgeruntime.__file__).parents[1])}
    with tempfile.TemporaryDirectory() as folder:
        np.save(first := Path(folder, "frame.npy"), frame)
        command = [str(word) for word in (python, "-P", peer_worker.__file__, name, first, model)]
        began, pipe = time.monotonic(), subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=os.environ | ours, text=True
        ) as process:
            assert process.stdout is not None
            if not (line := process.stdout.readline()):
                raise FernmarkError(f"{python} cannot run {name} (see docs/benchmarks.md)")
            yield Worker(process, Path(folder), time.monotonic() - began, int(line) / 1024)
