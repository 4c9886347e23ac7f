"""A script for MediaPipe's own venv, which has nothing of ours to import.

`mediapipe_worker.py MODE TASK` reads pictures from standard input, each a line "HEIGHT WIDTH" and then its RGB bytes,
and prints a line of JSON with the faces of each. MODE is `stills` or `clip` for Face Mesh, or `eyes` for the Face
Landmarker, since only that reads blinks. TASK is the Landmarker's file; without it, Face Mesh gives no pose.
"""

import json
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_MAX_FACES = 4
Finder = Callable[[np.ndarray], list[dict[str, Any]]]


def angles(canonical: np.ndarray, points: np.ndarray) -> dict[str, float]:
    """Of the rotation that best lays one (n, 3) shape on the other, with fernmark's signs. y is down and z away."""
    left, _, right = np.linalg.svd((points - points.mean(axis=0)).T @ (canonical - canonical.mean(axis=0)))
    (x0, _, _), (y0, _, _), (z0, z1, z2) = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    turns = np.degrees([np.arctan2(z0, np.hypot(z1, z2)), -np.arctan2(z1, z2), np.arctan2(y0, x0)])
    return dict(zip(("yaw", "pitch", "roll"), turns.tolist(), strict=True))


def _canonical_face(task: str) -> np.ndarray:
    from mediapipe.modules.face_geometry.protos.geometry_pipeline_metadata_pb2 import GeometryPipelineMetadata

    with zipfile.ZipFile(task) as archive:
        metadata = GeometryPipelineMetadata.FromString(archive.read("geometry_pipeline_metadata_landmarks.binarypb"))
    return np.reshape(metadata.canonical_mesh.vertex_buffer, (-1, 5))[:, :3] * (1, -1, -1)


def _in_pixels(marks: Any, rgb: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    return np.array([(mark.x * width - 0.5, mark.y * height - 0.5, mark.z * width) for mark in marks])


def _box(points: np.ndarray) -> list[float]:
    return [*points.min(axis=0)[:2], *points.max(axis=0)[:2]]


def _face_mesh(is_still: bool, task: str) -> Finder:
    import mediapipe

    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=is_still, max_num_faces=_MAX_FACES)
    canonical = _canonical_face(task) if Path(task).is_file() else None

    def find(rgb: np.ndarray) -> list[dict[str, Any]]:
        shapes = [_in_pixels(face.landmark, rgb) for face in mesh.process(rgb).multi_face_landmarks or []]
        return [
            {"box": _box(shape), "pose": None if canonical is None else angles(canonical, shape)} for shape in shapes
        ]

    return find


def _face_landmarker(task: str) -> Finder:
    import mediapipe

    vision, base = mediapipe.tasks.vision, mediapipe.tasks.BaseOptions(model_asset_path=task)
    landmarker = vision.FaceLandmarker.create_from_options(
        vision.FaceLandmarkerOptions(base, num_faces=_MAX_FACES, output_face_blendshapes=True)
    )

    def find(rgb: np.ndarray) -> list[dict[str, Any]]:
        result = landmarker.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, rgb))
        scores = [{shape.category_name: shape.score for shape in face} for face in result.face_blendshapes]
        return [
            {"box": _box(_in_pixels(marks, rgb)), "eyes_open": [1 - own["eyeBlinkRight"], 1 - own["eyeBlinkLeft"]]}
            for marks, own in zip(result.face_landmarks, scores, strict=True)
        ]

    return find


def main(mode: str, task: str) -> None:
    find = _face_landmarker(task) if mode == "eyes" else _face_mesh(mode == "stills", task)
    while line := sys.stdin.buffer.readline():
        height, width = map(int, line.split())
        rgb = np.frombuffer(sys.stdin.buffer.read(3 * height * width), np.uint8).reshape(height, width, 3)
        print(json.dumps(find(rgb)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
