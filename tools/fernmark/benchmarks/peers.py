"""Both backends beside dlib, MediaPipe Face Mesh and OpenCV's Haar detector, taking turns on one core."""

import contextlib
import dataclasses
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import edgeruntime
from edgeruntime import Face, FernmarkError
from edgeruntime.model.geometry import Box, overlap
from edgeruntime.sources.pictures import read_picture
from fernmark.benchmarks import peer_worker, scenes
from fernmark.benchmarks.accuracy import found_face
from fernmark.benchmarks.figures import Bench, Figure
from fernmark.benchmarks.timing import frame_times, interleaved, models_by_backend, one_core, one_start
from fernmark.benchmarks.tracking import follow
from fernmark_trainer.datasets import Dataset, LabelledFace
from fernmark_trainer.evaluation import Evaluation, evaluate

_CLIP_FRAMES, _ROUNDS = 600, 3
_GOALS: dict[str, dict[str, float]] = {
    "locate": {"numba": 20, "numpy": 2},
    "track": {"numba": 12, "numpy": 2.5},
    "detect": {"numba": 12, "numpy": 4},
}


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


def with_boxes_from(find: Any, dataset: Dataset, least_overlap: float = 0.3) -> dict[int, LabelledFace]:
    """The faces that a detector finds, by index, with its boxes. Its framing may differ, so 0.3 is overlap enough."""
    found = {}
    for index, face in enumerate(dataset.faces):
        best = max(find(face.read()), key=lambda box: overlap(box, scenes.label_box(face)), default=None)
        if best and overlap(best, scenes.label_box(face)) >= least_overlap:
            found[index] = dataclasses.replace(face, box=best)
    return found


class _Peers:
    def __init__(self, bench: Bench, folder: Path) -> None:
        self.bench, self.folder = bench, folder
        self.models, self.dlib, self.haar = models_by_backend(bench), Dlib(bench), peer_worker.haar_detector()
        clip = scenes.clip(bench.folder("video") / "webcam-talking.mp4", scenes.VGA)
        self.frames = [gray for (gray, _), _ in zip(clip, range(_CLIP_FRAMES), strict=False)]
        np.save(folder / "frame.npy", self.frames[0])

    @contextlib.contextmanager
    def worker(self, name: str) -> Iterator[tuple[subprocess.Popen, float, float]]:
        """A process that has given its first result, the seconds that took, and its peak MiB."""
        python = self.bench.mediapipe_python if name == "mediapipe" else sys.executable
        model = self.bench.dlib_model if name == "dlib" else self.bench.model_path
        command = [str(word) for word in (python, "-P", peer_worker.__file__, name, self.folder / "frame.npy", model)]
        ours = {} if name == "mediapipe" else {"PYTHONPATH": str(Path(edgeruntime.__file__).parents[1])}
        began, pipe = time.monotonic(), subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=os.environ | ours, text=True
        ) as process:
            assert process.stdout is not None
            if not (line := process.stdout.readline()):
                raise FernmarkError(f"{python} cannot run {name} (see docs/benchmarks.md)")
            yield process, time.monotonic() - began, int(line) / 1024

    def mesh(self, kind: str, pictures: list[np.ndarray]) -> list[tuple[float, list]]:
        """MediaPipe's CPU seconds and faces for each picture of a "clip", or of "stills"."""
        path = self.folder / ("clip.npy" if kind == "clip" else "stills.npz")
        np.save(path, pictures) if kind == "clip" else np.savez(path, *pictures)
        with self.worker("mediapipe") as (process, _, _):
            return json.loads(process.communicate(f"{kind} {path}\n")[0])

    def speed(self) -> Iterator[Figure]:
        def ratios(title: str, task: str, peer: str, times: dict[str, float]) -> Iterator[Figure]:
            for name in self.models:
                note = f"{1e3 * times[name]:.3f} ms; {peer} {1e3 * times[peer]:.2f} ms"
                yield Figure(
                    f"{title}, {name}: times as fast as {peer}",
                    times[peer] / times[name],
                    f">= {_GOALS[task][name]}",
                    note,
                )

        boxed = [(face.read(), face.box) for face in self.bench.common.faces[::2]]
        contestants = {name: one_start(model) for name, model in self.models.items()}
        yield from ratios(
            "`locate(starts=1)`", "locate", "dlib", interleaved(contestants | {"dlib": self.dlib.predict}, boxed)
        )
        detectors: dict[str, Any] = {name: model.detect for name, model in self.models.items()}
        yield from ratios(
            "`detect` at 640x480", "detect", "Haar", interleaved(detectors | {"Haar": self.haar}, self.frames[::30])
        )

        rounds: dict[str, list[np.ndarray]] = {name: [] for name in (*self.models, "MediaPipe")}
        for _ in range(_ROUNDS):
            for name, model in self.models.items():
                rounds[name].append(frame_times(model, self.frames))
            rounds["MediaPipe"].append(np.array([seconds for seconds, _ in self.mesh("clip", self.frames)[1:]]))
        frames = {name: np.median(own, axis=0) for name, own in rounds.items()}
        yield from ratios(
            "Tracked frame", "track", "MediaPipe", {name: float(own.mean()) for name, own in frames.items()}
        )
        spikes = {name: np.percentile(own, 99) / own.mean() for name, own in frames.items()}
        for name in self.models:
            yield Figure(
                f"99th-percentile frame over the mean, {name}",
                spikes[name],
                "<= 3",
                f"MediaPipe {spikes['MediaPipe']:.2f}",
            )

    def growth(self) -> Iterator[Figure]:
        face = self.bench.model.detect(self.frames[0])[0]
        tile = scenes.placed(self.frames[0], face.points, 64 + 70j, 70, size=(128, 140))[0]
        crowds = [np.zeros(self.frames[0].shape, np.uint8) for _ in range(2)]
        crowds[0][:140, :128], crowds[1][:280] = tile, np.tile(tile, (2, 5))
        room = scenes.cv2.resize(read_picture(self.bench.negatives[0]), scenes.VGA)
        rooms = room[:360], np.tile(room[:360], (3, 3))  # the same clutter
        padded = self.frames[0], np.pad(self.frames[0], ((0, 600), (0, 1280)))
        for name, model in self.models.items():
            one, ten = (np.median(frame_times(model, [crowd] * 90)) for crowd in crowds)
            yield Figure(f"Tracked frame with 10 faces over 1, {name}", ten / one, "<= 10")
            small, large = interleaved(
                {str(at): _on(model.detect, gray) for at, gray in enumerate(rooms)}, range(3)
            ).values()
            yield Figure(f"Search of 1920x1080 over 640x360, per pixel, {name}", large / small / 9, "<= 1.1")
            small, large = (np.median(frame_times(model, [gray] * 200, max_faces=1)) for gray in padded)
            yield Figure(f"A tracked face at 1920x1080 over 640x480, {name}", large / small, "<= 1.1")

    def footprint(self) -> Iterator[Figure]:
        costs = {}
        for name in (*self.models, "dlib", "mediapipe", "haar"):
            for _ in range(2):  # the second time, files are cached
                with self.worker(name) as (_, seconds, mebibytes):
                    costs[name] = seconds, mebibytes
        for title, index, style in (("Start to first result, {}, s", 0, ".2f"), ("Peak memory, {}, MiB", 1, ".0f")):
            others = {peer: costs[peer.lower()][index] for peer in ("dlib", "MediaPipe", "Haar")}
            for name in self.models:
                yield _beside(title.format(name), costs[name][index], others, style)
        assert self.bench.mediapipe_python is not None
        graphs = (
            self.bench.mediapipe_python.absolute()
            .parents[1]
            .glob("lib/*/site-packages/mediapipe/modules/face_*/*.tflite")
        )
        mesh = sum(
            file.stat().st_size for file in graphs if file.stem in ("face_landmark", "face_detection_short_range")
        )
        sizes = {"dlib": self.bench.dlib_model.stat().st_size / 1e6} | ({"MediaPipe": mesh / 1e6} if mesh else {})
        yield _beside("Model with its detector, MB", self.bench.model_path.stat().st_size / 1e6, sizes, ".3g")

    def accuracy(self) -> Iterator[Figure]:
        model, hard, common = self.bench.model, self.bench.hard, self.bench.common
        ours = {index: fit for index, face in enumerate(hard.faces) if (fit := found_face(model, face))}
        dlibs = {
            index: self.dlib.face(face.read(), face.box)
            for index, face in with_boxes_from(self.dlib.boxes, hard).items()
            if face.box
        }
        meshes = self._meshes(hard)
        found = {"dlib": len(dlibs), "MediaPipe": len(meshes), "Haar": len(with_boxes_from(self._haar_boxes, hard))}
        shares = {name: 100 * count / len(hard) for name, count in found.items()}
        yield _beside(
            "Faces of test-hard found, %", 100 * len(ours) / len(hard), shares, ".0f", ">= 93", lower_wins=False
        )

        def point_errors(fits: dict[int, Face], chosen: set[int]) -> np.ndarray:
            return Evaluation(
                hard.scheme, tuple(hard.faces[at] for at in chosen), tuple(fits[at] for at in chosen)
            ).point_errors

        both = ours.keys() & dlibs.keys()
        theirs = point_errors(dlibs, both).mean()
        yield _beside(
            f"Error on the {len(both)} of them that dlib also finds",
            point_errors(ours, both).mean(),
            {"dlib": theirs},
            ".2f",
            f"< {theirs:.2f}",
        )
        corners = {
            name: point_errors(fits, both & meshes.keys())[:, peer_worker.IBUG_CORNERS].mean()
            for name, fits in (("ours", ours), ("dlib", dlibs), ("MediaPipe", meshes))
        }
        yield _beside(
            "Error at the eye and mouth corners, where all three find the face", corners.pop("ours"), corners, ".2f"
        )
        for name, find in (("Haar", self._haar_boxes), ("dlib", self.dlib.boxes)):
            reboxed = with_boxes_from(find, common, 0.5)
            own, usual = (
                evaluate(model, Dataset(faces, common.scheme)).errors.mean()
                for faces in (tuple(reboxed.values()), tuple(common.faces[at] for at in reboxed))
            )
            yield Figure(
                f"Rise of the error on common with boxes from {name}, %",
                100 * (own / usual - 1),
                "<= 10",
                f"{len(reboxed)} faces found",
            )

    def jitter(self) -> Iterator[Figure]:
        clip = scenes.noisy_copies(
            scenes.placed(self.frames[0], self.bench.model.detect(self.frames[0])[0].points, 320 + 240j, 150)[0], 90, 0
        )
        ours = np.array([faces[0].points for faces in follow(self.bench.model, clip)[30:]])
        dlibs = np.array([self.dlib.face(gray, self.dlib.boxes(gray)[0]).points for gray in clip[30:]])
        meshes = np.array([faces[0] for _, faces in self.mesh("clip", clip)[30:]])
        others = {"dlib": scenes.jitter(dlibs, (36, 45)), "MediaPipe": scenes.jitter(meshes, (33, 263))}
        yield _beside(
            "Jitter on a still of the webcam clip (the peers do not smooth)",
            scenes.jitter(ours, (36, 45)),
            others,
            ".2f",
            "<= 0.15",
        )

    def _haar_boxes(self, gray: np.ndarray) -> list[Box]:
        return [(x, y, x + width, y + height) for x, y, width, height in np.reshape(self.haar(gray), (-1, 4)).tolist()]

    def _meshes(self, dataset: Dataset) -> dict[int, Face]:
        """MediaPipe's faces, from colour pictures. Only the corners have counterparts among iBUG's points."""
        pictures = [read_picture(str(face.picture), colour=True)[..., ::-1] for face in dataset.faces]
        found = {}
        for index, (_, meshes) in enumerate(self.mesh("stills", pictures)):
            for mesh in map(np.array, meshes):
                if overlap(Face(mesh).box, scenes.label_box(dataset.faces[index])) >= 0.3:
                    found[index] = Face(np.zeros((68, 2)))
                    found[index].points[list(peer_worker.IBUG_CORNERS)] = mesh[list(peer_worker.MESH_CORNERS)]
        return found


def measure(bench: Bench) -> Iterator[Figure]:
    if bench.mediapipe_python is None:
        raise FernmarkError(
            "this suite needs --mediapipe, a Python that has mediapipe 0.10.21 (see docs/benchmarks.md)"
        )
    if not hasattr(scenes.cv2, "CascadeClassifier"):
        raise FernmarkError(
            "this suite needs OpenCV 4, as 5 has no Haar detector: pip install 'opencv-python-headless<5'"
        )
    with tempfile.TemporaryDirectory() as folder:
        peers = _Peers(bench, Path(folder))
        with one_core():
            for part in (peers.speed, peers.growth, peers.footprint):
                yield from part()
        yield from peers.accuracy()
        yield from peers.jitter()


def _on(function: Any, argument: Any) -> Any:
    return lambda _: function(argument)


def _beside(
    name: str, value: float, peers: dict[str, float], style: str, goal: str = "", lower_wins: bool = True
) -> Figure:
    notes = (
        f"{peer} {own:{style}}" + " **wins**" * bool(own < value if lower_wins else own > value)
        for peer, own in peers.items()
    )
    return Figure(name, value, goal, "; ".join(notes))
