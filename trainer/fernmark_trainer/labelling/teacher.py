"""Running the three networks of MediaPipe's Face Landmarker, each on one square of a picture."""

import hashlib
import io
import threading
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgeruntime.errors import FernmarkError, require
from fernmark_trainer.labelling.canonical import read_canonical_face

MAX_TEACHER_BYTES = 64 << 20
EXPRESSIONS = """
    browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight cheekPuff cheekSquintLeft cheekSquintRight
    eyeBlinkLeft eyeBlinkRight eyeLookDownLeft eyeLookDownRight eyeLookInLeft eyeLookInRight eyeLookOutLeft
    eyeLookOutRight eyeLookUpLeft eyeLookUpRight eyeSquintLeft eyeSquintRight eyeWideLeft eyeWideRight jawForward
    jawLeft jawOpen jawRight mouthClose mouthDimpleLeft mouthDimpleRight mouthFrownLeft mouthFrownRight mouthFunnel
    mouthLeft mouthLowerDownLeft mouthLowerDownRight mouthPressLeft mouthPressRight mouthPucker mouthRight
    mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper mouthSmileLeft mouthSmileRight mouthStretchLeft
    mouthStretchRight mouthUpperUpLeft mouthUpperUpRight noseSneerLeft noseSneerRight
    """.split()  # noqa: SIM905
# The mesh points that the expression network reads, in its order.
_EXPRESSIVE = [
    int(point)
    for point in """
    0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84 87 88 91 93 95 103 105
    107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158 159 160 161 162 163 168 172 173 176 178 181
    185 191 195 197 234 246 249 251 263 267 269 270 276 282 283 284 285 288 291 293 295 296 297 300 308 310 311 312 314
    317 318 321 323 324 332 334 336 338 356 361 362 365 373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390
    397 398 400 402 405 409 415 454 466 468 469 470 471 472 473 474 475 476 477
    """.split()  # noqa: SIM905
]
_DETECTOR, _MESH, _SCORER = "face_detector.tflite", "face_landmarks_detector.tflite", "face_blendshapes.tflite"
_GEOMETRY = "geometry_pipeline_metadata_landmarks.binarypb"
_DETECTOR_SIDE, _MESH_SIDE = 128, 256
# The detector answers for two anchors in each cell of a 16 x 16 grid, then for six in each of an 8 x 8 one.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) * _DETECTOR_SIDE / cells, each, axis=0)
        for cells, each in ((16, 2), (8, 6))
    ]
)


class Square(NamedTuple):
    """A part of a picture. Places are x + iy in pixels."""

    centre: complex
    across: complex  # from its left edge to its right

    def cut(self, picture: np.ndarray, side: int) -> np.ndarray:
        """(side, side, 3). The picture's edge is repeated beyond it."""
        fine = max(1, round(abs(self.across) / side))  # sample finely and average, or large faces would alias
        step = self.across / (side * fine)
        corner = self.centre - step * (side * fine - 1) / 2 * (1 + 1j)
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part = cv2.warpAffine(picture, matrix, (side * fine,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return part if fine == 1 else cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA)

    def place(self, points: np.ndarray, side: int) -> np.ndarray:
        """From (..., 2) pixels of a cut, whose edges are at whole numbers, to the picture's x + iy."""
        return self.centre + self.across * ((points[..., 0] + 1j * points[..., 1]) / side - (0.5 + 0.5j))


class Teacher:
    """Threads may share one. Pictures are (H, W, 3) RGB uint8."""

    def __init__(self, path: Path) -> None:
        self._litert = require("ai_edge_litert.interpreter", "label", "labelling")
        self._local = threading.local()
        with path.open("rb") as file:
            content = file.read(MAX_TEACHER_BYTES)
        self.sha256 = hashlib.sha256(content).hexdigest()
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as parts:
                self._models = {name: parts.read(name) for name in (_DETECTOR, _MESH, _SCORER)}
                self.canonical = read_canonical_face(parts.read(_GEOMETRY))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, StopIteration):
            raise FernmarkError(
                f"{path}: not MediaPipe's face_landmarker.task, or damaged: docs/labelling.md says where to get it"
            ) from None
        twins = [name.replace(*(("Left", "Right") if "Left" in name else ("Right", "Left"))) for name in EXPRESSIONS]
        self._expression_mirror = [EXPRESSIONS.index(twin) for twin in twins]

    def detect(self, picture: np.ndarray, square: Square, least_score: float) -> tuple[np.ndarray, np.ndarray]:
        """(n,) scores, and (n, 3) complex: each box's centre, its width along the face's level, and the nose."""
        boxes, logits = self._run(_DETECTOR, square.cut(picture, _DETECTOR_SIDE).astype(np.float32) / 127.5 - 1)
        scores = 1 / (1 + np.exp(-logits.ravel().clip(-50, 50)))
        kept = scores >= least_score
        boxes = boxes[0, kept].reshape(-1, 8, 2)  # centre, size, two eyes, nose, mouth, two ears
        places = square.place(boxes + _ANCHORS[kept, None], _DETECTOR_SIDE)
        # In profile the eyes coincide, so the line from them to the mouth has a say in which way is level.
        level = places[:, 3] - places[:, 2] - 1j * (places[:, 5] - places[:, 2:4].mean(axis=1))
        width = boxes[:, 1].mean(axis=1) * abs(square.across) / _DETECTOR_SIDE
        return scores[kept], np.stack([places[:, 0], width * np.exp(1j * np.angle(level)), places[:, 4]], axis=1)

    def mesh(self, picture: np.ndarray, square: Square, mirrored: bool = False) -> tuple[np.ndarray, float]:
        """(478, 3) in the picture's pixels, and the logit that a face is present. A mirrored pass is mirrored back."""
        part = square.cut(picture, _MESH_SIDE)
        points, presence, _ = self._run(_MESH, (cv2.flip(part, 1) if mirrored else part).astype(np.float32) / 255)
        points = points.reshape(-1, 3).astype(float)
        if mirrored:
            points = points[self.canonical.mirror] * [-1, 1, 1] + [_MESH_SIDE, 0, 0]
        places = square.place(points, _MESH_SIDE)
        depths = points[:, 2] * abs(square.across) / _MESH_SIDE
        return np.stack([places.real, places.imag, depths], axis=1), float(presence.item())

    def expressions(self, mesh: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """(51,) from 0 to 1, in the order of EXPRESSIONS. A mirrored pass is mirrored back."""
        if mirrored:
            return self.expressions(mesh[self.canonical.mirror] * [-1, 1, 1])[self._expression_mirror]
        return self._run(_SCORER, mesh[_EXPRESSIVE, :2].astype(np.float32))[0][1:]  # the first is "neutral"

    def _run(self, name: str, values: np.ndarray) -> list[np.ndarray]:
        networks: dict[str, Any] = vars(self._local)
        if name not in networks:
            network = self._litert.Interpreter(model_content=self._models[name], num_threads=1)
            network.allocate_tensors()
            exits = [port["index"] for port in network.get_output_details()]
            networks[name] = network, network.get_input_details()[0]["index"], exits
        network, entry, exits = networks[name]
        network.set_tensor(entry, values[None])
        network.invoke()
        return [network.get_tensor(index) for index in exits]
