"""Our model, MediaPipe and dlib behind one interface, so that the same code measures each."""

import contextlib
import importlib
import importlib.util
import json
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from edgeruntime import FernmarkError, Tracker
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.model import DEFAULT_MIN_SIZE, data_of
from edgeruntime.inference.pose import View
from edgeruntime.model.geometry import Box
from edgeruntime.sources.pictures import read_picture
from fernmark.benchmarks import mediapipe_worker
from fernmark.benchmarks.figures import Bench, Figure
from fernmark_trainer import shapes
from fernmark_trainer.findings import Seen
from fernmark_trainer.parallel import run_all

Clip = Iterable[tuple[np.ndarray, float]]  # grey frames and their times
_DLIB_SMALLEST = 80  # pixels: its detector's window


class Sighting(NamedTuple):
    """A peer's face."""

    box: Box
    confidence: float | None = None
    pose: dict[str, float] | None = None
    eyes_open: tuple[float, float] | None = None
    occlusion: np.ndarray | None = None
    points: np.ndarray | None = None


class Contestant(Protocol):
    def detect(self, pictures: Sequence[Path], for_eyes: bool = False) -> Sequence[Sequence[Seen]]:
        """Each picture's faces. Nothing at all if `for_eyes` and it cannot read them."""

    def follow(self, clip: Clip, min_size: int = DEFAULT_MIN_SIZE) -> Sequence[Sequence[Seen]]:
        """Each frame's faces."""


class Ours:
    def __init__(self, bench: Bench) -> None:
        self._model = bench.model

    def detect(self, pictures: Sequence[Path], for_eyes: bool = False) -> Sequence[Sequence[Seen]]:
        return run_all(lambda path: self._model.detect(read_picture(path)), pictures)

    def follow(self, clip: Clip, min_size: int = DEFAULT_MIN_SIZE) -> Sequence[Sequence[Seen]]:
        tracker = Tracker(self._model, min_size=min_size)
        return [tracker.update(gray, time) for gray, time in clip]


class MediaPipe:
    """It gets photographs in colour, and has no setting for the smallest face."""

    def __init__(self, bench: Bench) -> None:
        self._python, self._task = bench.mediapipe_python, bench.folder("faces").parent / "teacher/face_landmarker.task"

    def detect(self, pictures: Sequence[Path], for_eyes: bool = False) -> Sequence[Sequence[Seen]]:
        if for_eyes and not self._task.is_file():
            return []
        rgbs = (read_picture(path, colour=True)[..., ::-1] for path in pictures)
        return self._ask("eyes" if for_eyes else "stills", rgbs)

    def follow(self, clip: Clip, min_size: int = DEFAULT_MIN_SIZE) -> Sequence[Sequence[Seen]]:
        return self._ask("clip", (np.dstack([gray] * 3) for gray, _ in clip))

    def _ask(self, mode: str, pictures: Iterable[np.ndarray]) -> list[list[Sighting]]:
        command = [str(word) for word in (self._python, "-P", mediapipe_worker.__file__, mode, self._task)]
        pipe, answers = subprocess.PIPE, []
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process,
        ):
            assert process.stdin is not None
            assert process.stdout is not None
            for rgb in pictures:
                process.stdin.write(b"%d %d\n" % rgb.shape[:2] + rgb.tobytes())
                process.stdin.flush()
                if not (line := process.stdout.readline()):
                    break
                answers.append([Sighting(**face) for face in json.loads(line)])
            else:
                return answers
        raise FernmarkError(f"{self._python} cannot run mediapipe (see docs/benchmarks.md)")


class Dlib:
    """It gives only points, so its pose and eyes are our own measures of those."""

    def __init__(self, bench: Bench) -> None:
        dlib = importlib.import_module("dlib")
        self._detector, self._predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(str(bench.dlib_model))
        self._measures = Measures(data_of(bench.model))

    def detect(self, pictures: Sequence[Path], for_eyes: bool = False) -> list[list[Sighting]]:
        return [self._faces(read_picture(path), DEFAULT_MIN_SIZE) for path in pictures]

    def follow(self, clip: Clip, min_size: int = DEFAULT_MIN_SIZE) -> list[list[Sighting]]:
        return [self._faces(gray, min_size) for gray, _ in clip]

    def _faces(self, gray: np.ndarray, min_size: int) -> list[Sighting]:
        """The picture is enlarged until the detector can see faces as small as we look for."""
        doublings, faces = int(np.ceil(np.log2(_DLIB_SMALLEST / min_size))), []
        for box in self._detector(gray, doublings):
            points = np.array([(point.x, point.y) for point in self._predictor(gray, box).parts()], float)
            pose, eyes = self._measures.pose(points, View(*gray.shape)), self._measures.eyes_open(points)
            faces.append(Sighting(shapes.bounds(shapes.as_complex(points)), None, pose, eyes, None, points))
        return faces


def available_peers(bench: Bench) -> dict[str, Contestant]:
    """Peers take minutes, so they run only when `--mediapipe` asks for them; dlib then joins if it is installed."""
    if bench.mediapipe_python is None:
        return {}
    peers: dict[str, Contestant] = {"MediaPipe": MediaPipe(bench)}
    if importlib.util.find_spec("dlib") and bench.dlib_model.exists():
        peers["dlib"] = Dlib(bench)
    return peers


def side_by_side(
    measure: Callable[[Contestant], Iterable[Figure]], ours: Contestant, peers: dict[str, Contestant]
) -> Iterator[Figure]:
    """Our figures, each with those that the peers can give in its note. More is better unless the goal is a limit."""
    theirs = run_all(lambda peer: {figure.name: figure.value for figure in measure(peer)}, peers.values())
    for figure in measure(ours):
        notes, sign = [], -1 if figure.goal.startswith("<") else 1
        for name, values in zip(peers, theirs, strict=True):
            if np.isfinite(value := values.get(figure.name, np.nan)):
                notes.append(f"{name} {value:.3g}" + " **wins**" * bool(sign * (value - figure.value) > 0))
        yield figure._replace(note="; ".join(filter(None, [*notes, figure.note])))
