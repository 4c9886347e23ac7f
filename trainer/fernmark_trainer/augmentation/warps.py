"""Changes of shape: a turned head, another person's proportions, closed eyes. Labels move with the pixels."""

import cv2
import numpy as np

from edgeruntime.model.scheme import Indices
from fernmark_trainer.survey import Survey

_GRID = 24  # the warp is computed on a coarse grid and interpolated
_REACH = 0.2  # face units over which a landmark's displacement spreads
_YAW, _PITCH = 0.22, 0.16  # standard deviations, in radians
_MIX, _STRETCH = 0.3, 0.05


def altered_shape(shape: np.ndarray, survey: Survey, rng: np.random.Generator) -> np.ndarray:
    """A plausible neighbour of an upright (n,) shape in face units."""
    other = survey.normalised[rng.integers(len(survey.normalised))]
    altered = shape + rng.normal(0, _MIX) * (other - survey.mean)
    if survey.depths is not None:
        yaw, pitch = np.clip(rng.normal(size=2), -2, 2) * (_YAW, _PITCH)
        altered = altered.real * np.cos(yaw) + 1j * altered.imag * np.cos(pitch)
        altered += survey.depths * (np.sin(yaw) + 1j * np.sin(pitch))
    return altered + altered.conj() * complex(*rng.normal(0, _STRETCH / 2, 2))


def smooth_warp(source: np.ndarray, target: np.ndarray, side: int, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """A warp that takes (n,) `source` near `target`, in the pixels of a square canvas with `unit` pixels a face unit.

    Returns (side, side) complex64, the place that each pixel shows, and where the source points really land: the
    warp is smooth, so it does not tear closed lips apart, and therefore misses the target slightly.
    """
    reach = np.float32(_REACH * unit)
    knots = target.astype(np.complex64)

    def kernel(places: np.ndarray) -> np.ndarray:
        distances = np.abs(places.astype(np.complex64)[:, None] - knots) / reach
        return (1 + distances) * np.exp(-distances)

    pulls = np.linalg.solve(
        kernel(knots) + 0.01 * np.eye(len(knots)), np.stack([(source - target).real, (source - target).imag], 1)
    )
    pulls = pulls.astype(np.float32)
    axis = (np.arange(_GRID) + 0.5) * side / _GRID - 0.5
    coarse = (kernel((axis + 1j * axis[:, None]).ravel()) @ pulls).reshape(_GRID, _GRID, 2)
    field = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_LINEAR)
    landed = target.astype(np.complex64)
    for _ in range(6):
        pull = cv2.remap(
            field, landed.view(np.float32).reshape(1, -1, 2), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        landed += 0.7 * (source - pull.view(np.complex64).ravel() - landed)
    return field.view(np.complex64)[..., 0] + pixel_grid(side), landed


def pixel_grid(side: int) -> np.ndarray:
    axis = np.arange(side, dtype=np.float32)
    return axis + np.complex64(1j) * axis[:, None]


def close_eye(canvas: np.ndarray, shape: np.ndarray, eye: Indices, amount: float) -> None:
    """Draw the upper lid down over `amount` of the eye, in the picture and in the (n,) shape. The face is upright."""
    ring = shape[list(eye)]
    half = len(ring) // 2
    upper, lower = (lid[np.argsort(lid.real)] for lid in (ring[: half + 1], np.append(ring[half:], ring[0])))
    width = np.ptp(ring.real)
    left, top = int(ring.real.min()), int(ring.imag.min() - 0.5 * width)
    right, bottom = int(ring.real.max()) + 2, int(ring.imag.max()) + 3
    if min(left, top) < 0 or max(right, bottom) > len(canvas) or width < 6:
        return

    def drop(xs: np.ndarray) -> np.ndarray:
        gap = np.interp(xs, lower.real, lower.imag) - np.interp(xs, upper.real, upper.imag)
        return amount * np.maximum(gap, 0)

    xs, ys = np.arange(left, right, dtype=float), np.arange(top, bottom, dtype=float)[:, None]
    lid, fall = np.interp(xs, upper.real, upper.imag), drop(xs)
    crease, lashes = lid - 0.4 * width, lid + fall - 0.1 * width  # the skin between them stretches; lashes just move
    pulled = fall * np.clip((ys - crease) / (lashes - crease), 0, 1) * (ys <= lid + fall + 0.5)
    maps = (np.broadcast_to(axis, pulled.shape).astype(np.float32) for axis in (xs, ys - pulled))
    canvas[top:bottom, left:right] = cv2.remap(canvas, *maps, cv2.INTER_LINEAR)
    shape[list(eye[1:half])] += 1j * drop(ring[1:half].real)
