"""Footprint, accuracy and jitter beside dlib, MediaPipe Face Mesh and OpenCV's Haar detector."""

import dataclasses
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from benchmarks import scenes
from benchmarks.bench import Bench
from benchmarks.peers.haar_peer import Haar
from benchmarks.peers.mediapipe_peer import IBUG_CORNERS, MESH_CORNERS
from benchmarks.processes import mebibytes
from benchmarks.suites.accuracy import found_face
from benchmarks.suites.tracking import follow
from benchmarks.worker_process import start_worker
from edgeruntime import Face
from edgeruntime.model.geometry import overlap
from edgeruntime.sources.pictures import read_picture
from fernmark.bench.figures import Figure
from fernmark.bench.timing import models_by_backend, one_core
from fernmark_trainer.datasets import Dataset, LabelledFace
from fernmark_trainer.evaluation.given_points import GivenPoints
from fernmark_trainer.evaluation.landmarks import Evaluation, evaluate


def with_boxes_from(find: Any, dataset: Dataset, least_overlap: float = 0.3) -> dict[int, LabelledFace]:
    """The faces that a detector finds, by index, with its boxes. Its framing may differ, so 0.3 is overlap enough."""
    found = {}
    for index, face in enumerate(dataset.faces):
        best = max(find(face.read()), key=lambda box: overlap(box, scenes.label_box(face)), default=None)
        if best and overlap(best, scenes.label_box(face)) >= least_overlap:
            found[index] = dataclasses.replace(face, box=best)
    return found


class _Peers:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.models = bench, models_by_backend(bench.model_path)
        self.dlib, self.haar = bench.dlib, Haar()
        self.frame = next(scenes.clip(bench.folder("video") / "webcam-talking.mp4", scenes.VGA))[0]

    def mesh(self, rgbs: list[np.ndarray], **options: object) -> list[list[np.ndarray]]:
        """The (468, 2) points of each picture's faces."""
        with start_worker(self.bench.mediapipe_python) as worker:
            return [
                [np.array(face["points"]) for face in faces] for faces in worker.faces("MediaPipe", rgbs, **options)
            ]

    def first_result(self, library: str, **options: object) -> tuple[float, float]:
        """Seconds from a new process's start to its first result, and its peak MiB until then."""
        is_mediapipe = library == "MediaPipe"
        picture = np.dstack([self.frame] * 3) if is_mediapipe else self.frame
        began = time.monotonic()
        with start_worker(self.bench.mediapipe_python if is_mediapipe else None) as worker:
            worker.times(library, [picture], **options)
            return time.monotonic() - began, mebibytes(worker.process, "VmHWM")

    def footprint(self) -> Iterator[Figure]:
        for _ in range(2):  # the second time, files are cached
            ours = {
                name: self.first_result("fernmark", model=self.bench.model_path, backend=name) for name in self.models
            }
            theirs = {
                "dlib": self.first_result("dlib", model=self.bench.dlib_model),
                "MediaPipe": self.first_result("MediaPipe", max_faces=1),
                "Haar": self.first_result("Haar"),
            }
        for title, index, style in (("Start to first result, {}, s", 0, ".2f"), ("Peak memory, {}, MiB", 1, ".0f")):
            others = {peer: costs[index] for peer, costs in theirs.items()}
            for name in self.models:
                yield _beside(title.format(name), ours[name][index], others, style)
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
            index: GivenPoints(self.dlib.points(face.read(), face.box))
            for index, face in with_boxes_from(self.dlib.boxes, hard).items()
            if face.box
        }
        meshes = self._meshes(hard)
        found = {"dlib": len(dlibs), "MediaPipe": len(meshes), "Haar": len(with_boxes_from(self.haar.find, hard))}
        shares = {name: 100 * count / len(hard) for name, count in found.items()}
        yield _beside(
            "Faces of test-hard found, %", 100 * len(ours) / len(hard), shares, ".0f", ">= 93", lower_wins=False
        )

        def point_errors(fits: Mapping[int, Face | GivenPoints], chosen: set[int]) -> np.ndarray:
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
            name: point_errors(fits, both & meshes.keys())[:, IBUG_CORNERS].mean()
            for name, fits in (("ours", ours), ("dlib", dlibs), ("MediaPipe", meshes))
        }
        yield _beside(
            "Error at the eye and mouth corners, where all three find the face", corners.pop("ours"), corners, ".2f"
        )
        for name, find in (("Haar", self.haar.find), ("dlib", self.dlib.boxes)):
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
            scenes.placed(self.frame, self.bench.model.detect(self.frame)[0].points, 320 + 240j, 150)[0], 90, 0
        )
        ours = np.array([faces[0].points for faces in follow(self.bench.model, clip)[30:]])
        dlibs = np.array([self.dlib.find(gray)[0] for gray in clip[30:]])
        meshes = np.array([faces[0] for faces in self.mesh([np.dstack([gray] * 3) for gray in clip], max_faces=1)[30:]])
        others = {"dlib": scenes.jitter(dlibs, (36, 45)), "MediaPipe": scenes.jitter(meshes, (33, 263))}
        yield _beside(
            "Jitter on a still of the webcam clip (the peers do not smooth)",
            scenes.jitter(ours, (36, 45)),
            others,
            ".2f",
            "<= 0.15",
        )

    def _meshes(self, dataset: Dataset) -> dict[int, GivenPoints]:
        """MediaPipe's faces, from colour pictures. Only the corners have counterparts among iBUG's points."""
        pictures = [read_picture(str(face.picture), colour=True)[..., ::-1] for face in dataset.faces]
        found = {}
        for index, meshes in enumerate(self.mesh(pictures, stills=True, max_faces=3)):
            for mesh in meshes:
                if overlap(GivenPoints(mesh).box, scenes.label_box(dataset.faces[index])) >= 0.3:
                    points = np.zeros((68, 2))
                    points[list(IBUG_CORNERS)] = mesh[list(MESH_CORNERS)]
                    found[index] = GivenPoints(points)
        return found


def measure(bench: Bench) -> Iterator[Figure]:
    bench.check_peers()
    peers = _Peers(bench)
    with one_core():
        yield from peers.footprint()
    yield from peers.accuracy()
    yield from peers.jitter()


def _beside(
    name: str, value: float, peers: dict[str, float], style: str, goal: str = "", lower_wins: bool = True
) -> Figure:
    notes = (
        f"{peer} {own:{style}}" + " **wins**" * bool(own < value if lower_wins else own > value)
        for peer, own in peers.items()
    )
    return Figure(name, value, goal, "; ".join(notes))
