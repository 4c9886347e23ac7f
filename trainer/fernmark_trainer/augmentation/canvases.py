"""Rendering faces to the small square pictures that training reads."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from edgeruntime.kernels import cascade_numba
from edgeruntime.model.scales import CROP_FACE, CROP_SIDE
from fernmark_trainer import shapes
from fernmark_trainer.augmentation import lighting, warps
from fernmark_trainer.augmentation.looks import restyle
from fernmark_trainer.augmentation.occluders import Materials, occlude
from fernmark_trainer.parallel import run_all
from fernmark_trainer.survey import Survey

CANVAS_SIDE, CANVAS_FACE = 192, 108  # pixels, and pixels to a face unit
_LARGEST_SOURCE_FACE = 220  # a larger face is reduced first, as sampling it directly would alias
OCCLUDED, WARPED = 0.5, 0.8  # shares of the copies


@dataclass(frozen=True, eq=False)
class Canvases:
    pictures: np.ndarray  # (M, levels * side, side) uint8
    truth: np.ndarray  # (M, n) complex64 pixels
    hidden: np.ndarray  # (M, n) bool

    def part(self, span: slice) -> "Canvases":
        """A view, not a copy."""
        return Canvases(self.pictures[span], self.truth[span], self.hidden[span])


class Renderer:
    """Renders for a model that reads the frame or, given its `smoothing` kernels, for one that reads a crop."""

    def __init__(self, survey: Survey, materials: Materials, smoothing: np.ndarray | None) -> None:
        self.survey, self.materials, self._smoothing = survey, materials, smoothing
        self.side, self.unit = (CANVAS_SIDE, CANVAS_FACE) if smoothing is None else (CROP_SIDE, CROP_FACE)
        self.levels = 1 if smoothing is None else len(smoothing)

    def empty(self, count: int) -> Canvases:
        points = self.survey.scheme.points
        return Canvases(
            np.empty((count, self.levels * self.side, self.side), np.uint8),
            np.zeros((count, points), np.complex64),
            np.zeros((count, points), bool),
        )

    def render(
        self, faces: np.ndarray, canvases: Canvases, seed: list[int], advance: Callable[[int], object],
        occluded: float = OCCLUDED, warped: float = WARPED, balance: float = 0,
    ) -> None:  # fmt: skip
        """Fill `canvases` with copies of `faces` in random order, so that any run of them is a fair sample.

        With `balance`, unusual shapes, which are the turned heads and strong expressions, get more copies.
        """
        survey, count, shuffler = self.survey, len(canvases.truth), np.random.default_rng(seed)
        order = shuffler.permutation(faces)[:count]
        departures = np.abs(shapes.normalise(survey.mean, survey.shapes[order]) - survey.mean).mean(axis=1) + 1e-9
        shares = np.clip(departures / np.median(departures), 0.7, 2.1) ** balance
        edges = np.rint(np.cumsum([0, *shares]) / shares.sum() * (count - len(order))).astype(int) + np.arange(
            len(order) + 1
        )
        all_slots = shuffler.permutation(count)

        def render_face(place: int) -> None:
            gray, shape = self.source(order[place])
            hidden = self.survey.faces[order[place]].hidden
            hidden = np.zeros(len(shape), bool) if hidden is None else hidden
            slots = all_slots[edges[place] : edges[place + 1]]
            for slot in slots:
                rng = np.random.default_rng([*seed, slot])
                canvas, canvases.truth[slot], canvases.hidden[slot] = self._copy(
                    gray, shape, hidden, occluded, warped, rng
                )
                canvases.pictures[slot] = self.with_levels(canvas)
            advance(len(slots))

        run_all(render_face, range(len(order)))

    def with_levels(self, canvas: np.ndarray) -> np.ndarray:
        return canvas if self._smoothing is None else cascade_numba.smooth(canvas, self._smoothing)

    def source(self, face: int) -> tuple[np.ndarray, np.ndarray]:
        """The part of a picture round its face, and the face's (n,) points in it."""
        gray, shape = self.survey.faces[face].read(), self.survey.shapes[face]
        scale, centre = shapes.fit_similarity(self.survey.mean, shape)
        left, top = (max(0, int(middle - 1.6 * abs(scale))) for middle in (centre.real, centre.imag))
        size = int(3.2 * abs(scale)) + 2
        gray, shape = gray[top : top + size, left : left + size], shape - complex(left, top)
        if (factor := _LARGEST_SOURCE_FACE / abs(scale)) < 0.8:
            gray = cv2.resize(gray, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            shape = (shape + 0.5 + 0.5j) * factor - 0.5 - 0.5j
        return gray, shape

    def _copy(
        self,
        gray: np.ndarray,
        shape: np.ndarray,
        hidden: np.ndarray,
        occluded: float,
        warped: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        survey, scheme = self.survey, self.survey.scheme
        if scheme.mirror and rng.random() < 0.5:
            mirror = list(scheme.mirror)
            gray, shape, hidden = cv2.flip(gray, 1), gray.shape[1] - 1 - shape[mirror].conj(), hidden[mirror]
        upright = shapes.normalise(survey.mean, shape)
        unit = self.unit * rng.uniform(0.9, 1.1)
        pose, middle = unit * np.exp(1j * rng.normal(0, 0.06)), (1 + 1j) * self.side / 2 + complex(*rng.random(2))
        target = middle + pose * warps.altered_shape(upright, survey, rng) if rng.random() < warped else None
        canvas, truth = self._draw(gray, shape, middle, pose, target)

        if rng.random() < 0.1 * warped:
            amount, wink = min(1.0, rng.uniform(0.5, 1.4)), rng.random() < 0.15
            for eye in [eye for eye in (scheme.left_eye, scheme.right_eye) if len(eye) >= 4]:
                if not (wink and rng.random() < 0.5):
                    warps.close_eye(canvas, truth, eye, amount)
        if warped:
            restyle(canvas, truth, unit, scheme, rng)
        if rng.random() < occluded:
            for _ in range(1 + (rng.random() < 0.15)):
                hidden = hidden | occlude(canvas, truth, unit, scheme, self.materials, rng)
        if rng.random() < 0.04:
            hidden = hidden | _cut_off(canvas, truth, unit, rng)
        return lighting.degrade(lighting.relight(canvas, rng), rng), truth, hidden

    def _draw(
        self, gray: np.ndarray, shape: np.ndarray, middle: complex, pose: complex, target: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A canvas with the face at `middle`, scaled by `pose` and perhaps warped towards `target`; and its points."""
        scale, centre = shapes.fit_similarity(self.survey.mean, shape)
        places, truth = warps.pixel_grid(self.side), middle + pose * (shape - centre) / scale
        if target is not None:
            places, truth = warps.smooth_warp(truth, target, self.side, abs(pose))
        places = (places - np.complex64(middle)) * np.complex64(scale / pose) + np.complex64(centre)
        lookup = places.view(np.float32).reshape(self.side, self.side, 2)
        return cv2.remap(gray, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), truth


def _cut_off(canvas: np.ndarray, shape: np.ndarray, unit: float, rng: np.random.Generator) -> np.ndarray:
    """As if the frame ended across the face: probes beyond it read its last row. Returns the points outside."""
    turns = int(rng.integers(4))
    view = np.rot90(canvas, turns)
    rows = ((shape - (1 + 1j) * (len(canvas) - 1) / 2) * (-1j) ** turns).imag + (len(canvas) - 1) / 2
    last = int(np.clip(rows.max() - unit * rng.uniform(-0.1, 0.3), len(canvas) // 2, len(canvas) - 1))
    view[last:] = view[last].copy()
    return rows > last + 0.5
