"""Test pictures and clips made from labelled faces and from photographs without faces."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from edgeruntime.model.geometry import Box
from edgeruntime.sources.base import Capture
from edgeruntime.sources.files import video_frames
from edgeruntime.sources.pictures import opencv, read_picture
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets import Dataset, LabelledFace

cv2 = opencv("this benchmark")
VGA = (640, 480)
Change = Callable[[LabelledFace, np.random.Generator], LabelledFace]


def changed(dataset: Dataset, change: Change) -> Dataset:
    """Each face has its own seed."""
    faces = (change(face, np.random.default_rng(index)) for index, face in enumerate(dataset.faces))
    return Dataset(tuple(faces), dataset.scheme)


def label_box(face: LabelledFace) -> Box:
    return shapes.bounds(shapes.as_complex(face.points))


def dimmed(face: LabelledFace, rng: np.random.Generator) -> LabelledFace:
    return dataclasses.replace(face, picture=lambda: np.rint(face.read() / 4).astype(np.uint8))


def scaled_to(width: float) -> Change:
    def change(face: LabelledFace, rng: np.random.Generator) -> LabelledFace:
        factor = width / np.ptp(face.points[:, 0])
        x0, y0, x1, y1 = (np.array(face.box) + 0.5) * factor - 0.5
        method = cv2.INTER_CUBIC if factor > 1 else cv2.INTER_AREA
        return LabelledFace(
            lambda: cv2.resize(face.read(), None, fx=factor, fy=factor, interpolation=method),
            (face.points + 0.5) * factor - 0.5,
            (x0, y0, x1, y1),
        )

    return change


def shifted_box(face: LabelledFace, rng: np.random.Generator) -> LabelledFace:
    box = np.array(face.box)
    x0, y0, x1, y1 = box + np.tile(rng.uniform(-0.15, 0.15, 2), 2) * (box[2] - box[0])
    return dataclasses.replace(face, box=(x0, y0, x1, y1))


def side_lit(face: LabelledFace, rng: np.random.Generator) -> LabelledFace:
    """The light falls from full to a quarter across the face."""
    (x0, _, x1, _), gains = label_box(face), rng.permutation([1, 0.25])

    def picture() -> np.ndarray:
        gray = face.read()
        return np.rint(gray * np.interp(np.arange(gray.shape[1]), [x0, x1], gains)).astype(np.uint8)

    return dataclasses.replace(face, picture=picture)


def patched(photographs: list[Path]) -> Change:
    """A quarter of the points go under a piece of a photograph with five lobes, a shape that training never draws."""

    def change(face: LabelledFace, rng: np.random.Generator) -> LabelledFace:
        shape = shapes.as_complex(face.points)
        centre = rng.choice(shape) + np.ptp(shape.real) * complex(*rng.normal(0, 0.05, 2))
        phase, photograph, corner = (
            rng.uniform(0, 2 * np.pi),
            photographs[rng.integers(len(photographs))],
            rng.random(2),
        )

        def reach(places: np.ndarray) -> np.ndarray:
            return np.abs(places - centre) / (1 + 0.18 * np.cos(5 * np.angle(places - centre) + phase))

        radius = np.quantile(reach(shape), 0.25)

        def picture() -> np.ndarray:
            gray = face.read()
            height, width = gray.shape
            texture = np.roll(
                cv2.resize(read_picture(photograph), (width, height)), (corner * gray.shape).astype(int), (0, 1)
            )
            return np.where(reach(np.arange(width) + 1j * np.arange(height)[:, None]) <= radius, texture, gray)

        return dataclasses.replace(face, picture=picture, hidden=reach(shape) <= radius)

    return change


def placed(
    gray: np.ndarray, points: np.ndarray, centre: complex, width: float, roll: float = 0, size: tuple[int, int] = VGA
) -> tuple[np.ndarray, np.ndarray]:
    """A frame with the face at `centre`, `width` pixels wide and rolled clockwise by degrees; and its (n,) points."""
    shape = shapes.as_complex(points)
    scale = width / np.ptp(shape.real) * np.exp(1j * np.radians(roll))
    shift = centre - scale * shape.mean()
    matrix = np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]])
    return cv2.warpAffine(gray, matrix, size, borderMode=cv2.BORDER_REPLICATE), scale * shape + shift


def noisy(gray: np.ndarray, rng: np.random.Generator, sigma: float = 3) -> np.ndarray:
    return np.rint(gray + sigma * rng.standard_normal(gray.shape, np.float32)).clip(0, 255).astype(np.uint8)


def noisy_copies(gray: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    return [noisy(gray, rng) for _ in range(count)]


def moving_clip(
    face: LabelledFace, seed: int, frames: int = 45, first: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At 30 fps, swaying by up to 1.5 face widths, 50 degrees and 30% of its size a second."""
    rng, gray = np.random.default_rng(seed), face.read()
    rates, reach = rng.uniform(0.15, 0.55, 4), rng.uniform(0.2, 1, 4) * rng.choice([-1, 1], 4) * (65, 35, 0.09, 15)
    for index in range(first, first + frames):
        across, down, zoom, roll = reach * np.sin(2 * np.pi * rates * index / 30)
        yield placed(gray, face.points, complex(320 + across, 240 + down), 150 * np.exp(zoom), roll)


def clip(path: Path, size: tuple[int, int] | None = None) -> Iterator[tuple[np.ndarray, float]]:
    return ((frame.gray, frame.time) for frame in video_frames(path, Capture(size)))


def beside(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The left half of one frame and the right half of another."""
    middle = left.shape[1] // 2
    return np.hstack([left[:, :middle], right[:, middle:]])


def jitter(points: np.ndarray, eye_corners: tuple[int, int]) -> float:
    """Of (frames, n, 2) points: their RMS distance from their mean places, in % of the outer-eye distance."""
    rest = points.mean(axis=0)
    span = np.linalg.norm(rest[eye_corners[0]] - rest[eye_corners[1]])
    return float(100 * np.sqrt(((points - rest) ** 2).sum(axis=2).mean()) / span)


def head(gray: np.ndarray, points: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """A square picture with a face `width` pixels wide in its middle, and an oval mask round the head."""
    side = 2 * round(width)
    axis = (np.arange(side) - side / 2) / width
    picture = placed(gray, points, (1 + 1j) * side / 2, width, size=(side, side))[0]
    return picture, np.hypot(axis / 0.62, (axis[:, None] + 0.15) / 0.8) < 1


def crossing(
    rear: tuple[np.ndarray, np.ndarray], front: tuple[np.ndarray, np.ndarray], seed: int
) -> Iterator[tuple[np.ndarray, complex, complex]]:
    """Someone passes before someone else, who was there first, at 5 px a frame. Each is a picture and its points.

    Gives each frame with the centres of the rear and the front face. Odd seeds go from right to left.
    """
    rng = np.random.default_rng(seed)
    width, direction = rng.uniform(80, 120), (-1) ** seed
    heads = head(*rear, width), head(*front, width * rng.uniform(1, 1.3))
    level, speed = rng.uniform(-15, 15), rng.choice([0, 0, -1.5])
    for index in (*range(-5, 0), *[0] * 15, *range(100)):  # the newcomer pauses, so that there is a second to find them
        centres = (
            complex(320 + direction * speed * (index - 45), 240),
            complex(320 + direction * (5 * index - 235), 240 + level),
        )
        frame = np.full((880, 1040), 100, np.uint8)  # with a margin that is cut off
        for (picture, mask), centre in zip(heads if index >= 0 else heads[:1], centres, strict=False):
            left, top = (round(middle) + 200 - len(picture) // 2 for middle in (centre.real, centre.imag))
            np.copyto(frame[top : top + len(picture), left : left + len(picture)], picture, where=mask)
        yield np.ascontiguousarray(frame[200:-200, 200:-200]), *centres
