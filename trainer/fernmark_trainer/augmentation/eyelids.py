"""Shutting an open eye: by drawing its lid down, by squeezing it, or by grafting on another person's shut eye."""

from typing import NamedTuple

import cv2
import numpy as np

from edgeruntime.model.scheme import Indices
from fernmark_trainer.augmentation.painting import resampled, to_bytes

_SIDE, _WIDTH = 48, 24  # pixels of a donor's patch, and of the eye in it
_MIDDLE = (1 + 1j) * (_SIDE - 1) / 2


class ShutEye(NamedTuple):
    """On the picture's left, level, in the middle of a square."""

    patch: np.ndarray  # (_SIDE, _SIDE) uint8
    ring: np.ndarray  # its points, in eye widths from between its corners


def _axis(ring: np.ndarray) -> tuple[complex, complex]:
    """Between the corners, and from the outer corner to the inner."""
    return (ring[0] + ring[len(ring) // 2]) / 2, ring[len(ring) // 2] - ring[0]


def cut_out_eye(gray: np.ndarray, ring: np.ndarray) -> ShutEye:
    middle, along = _axis(ring)
    return ShutEye(resampled(gray, along / _WIDTH, middle - along / _WIDTH * _MIDDLE, _SIDE), (ring - middle) / along)


def graft_eye(canvas: np.ndarray, shape: np.ndarray, eye: Indices, donor: ShutEye) -> bool:
    """In the picture and in the (n,) shape. The donor's skin takes on the light of the skin round the eye.

    False if the eye is too small for it, or at the canvas's edge.
    """
    middle, along = _axis(shape[list(eye)])
    patch, ring = donor
    if along.real < 0:
        patch, ring, along = cv2.flip(patch, 1), -ring.conj(), -along
    side = 2 * int(abs(along))
    left, top = int(middle.real) - side // 2, int(middle.imag) - side // 2
    if side < 16 or min(left, top) < 0 or max(left, top) + side > len(canvas):
        return False
    step, corner = _WIDTH / along, complex(left, top) - middle
    graft = resampled(patch, step, _MIDDLE + step * corner, side).astype(np.float32) + 4
    places = (np.arange(side) + 1j * np.arange(side)[:, None] + corner) / along
    reach = np.hypot(places.real / 0.85, (places.imag + 0.03) / 0.55).astype(np.float32)
    own, skin = canvas[top : top + side, left : left + side], np.exp(-(((reach - 0.9) / 0.15) ** 2))
    lights = [cv2.GaussianBlur(each * skin, (0, 0), side / 7) + 1e-3 for each in (own + np.float32(4), graft)]
    opacity = np.clip((1 - reach) / 0.3, 0, 1)
    own[:] = to_bytes(own + opacity * (graft * lights[0] / lights[1] - 4 - own))
    shape[list(eye)] = middle + along * ring
    return True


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


def squeeze_eye(canvas: np.ndarray, shape: np.ndarray, eye: Indices, rng: np.random.Generator) -> None:
    """Screw the eye shut, as in a wink or a laugh: both lids close on a dark slit, and draw brow and cheek along."""
    ring, half = shape[list(eye)], len(eye) // 2
    upper, lower = (lid[np.argsort(lid.real)] for lid in (ring[: half + 1], np.append(ring[half:], ring[0])))
    middle, width = _axis(ring)[0], np.ptp(ring.real)
    left, top, side = int(middle.real - 1.3 * width), int(middle.imag - 1.3 * width), int(2.6 * width)
    if min(left, top) < 0 or max(left, top) + side > len(canvas) or width < 6:
        return
    xs, ys = np.arange(left, left + side, dtype=float), np.arange(top, top + side, dtype=float)[:, None]
    above, below = np.interp(xs, upper.real, upper.imag), np.interp(xs, lower.real, lower.imag)
    slit, thickness = above + (below - above) * rng.uniform(0.15, 0.65), width * rng.uniform(0.025, 0.09)
    pinch = width * rng.uniform(0, 0.09) * np.exp(-(((xs - middle.real) / (0.7 * width)) ** 2))
    gone = np.where(ys < slit, np.minimum(above - slit, 0) - pinch, np.maximum(below - slit, 0) + pinch)
    apart = np.abs(ys - slit)
    pulled = gone * np.minimum(apart / thickness, 1) * np.clip(1 - apart / width, 0, 1)
    # Several rows of the eye fall into one of the slit.
    maps = [
        [np.broadcast_to(axis, pulled.shape).astype(np.float32) for axis in (xs, ys + pulled * share)]
        for share in (0.92, 1.08)
    ]
    squeezed = sum(cv2.remap(canvas, *own, cv2.INTER_LINEAR).astype(np.float32) for own in maps) / 2
    crease = np.exp(-((apart / (1.3 * thickness)) ** 2) - ((xs - middle.real) / (width * rng.uniform(0.5, 0.8))) ** 4)
    canvas[top : top + side, left : left + side] = to_bytes(squeezed * (1 - rng.uniform(0.1, 0.6) * crease))
    shape[list(eye)] = ring.real + 1j * (0.15 * ring.imag + 0.85 * np.interp(ring.real, xs, slit))
