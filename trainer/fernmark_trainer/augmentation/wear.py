"""What people wear over their faces: dark glasses, masks and fringes.

Each function fills `cover` with 255 where the thing lies, and returns its paint. The face is upright.
"""

import cv2
import numpy as np

from edgeruntime.model.scheme import Scheme
from fernmark_trainer.augmentation.lighting import smooth_noise
from fernmark_trainer.augmentation.painting import to_bytes, to_pixels

_TURNS = np.linspace(0, 2 * np.pi, 28, endpoint=False)


def dark_glasses(
    cover: np.ndarray,
    canvas: np.ndarray,
    shape: np.ndarray,
    unit: float,
    scheme: Scheme,
    reflection: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Round, square or drop-shaped lenses, which darken the eyes or mirror a scene, in a thin or thick frame."""
    side = len(cover)
    left, right = (shape[list(eye)].mean() for eye in (scheme.left_eye, scheme.right_eye))
    span, shift = right - left, unit * complex(rng.normal(0, 0.012), rng.uniform(-0.005, 0.05))
    squareness, droop = rng.uniform(0.45, 1), rng.uniform(0, 0.3)
    across, down = (np.sign(wave) * np.abs(wave) ** squareness for wave in (np.cos(_TURNS), np.sin(_TURNS)))
    width, height = rng.uniform(0.38, 0.5), unit * rng.uniform(0.085, 0.18)
    lenses = [
        to_pixels(
            eye
            + shift
            + span * (0.04 * out + width * across)
            + 1j * height * down * (1 + droop * out * across * (down > 0))
        )
        for eye, out in ((left, -1), (right, 1))
    ]
    cv2.fillPoly(cover, lenses[:1], 255)
    cv2.fillPoly(cover, lenses[1:], 255)
    slope = np.clip((np.arange(side, dtype=np.float32)[:, None] - left.imag) / height, -1, 1.5)
    paint = canvas * np.float32(rng.uniform(0, 0.3) * (rng.random() < 0.6)) * (1 + rng.uniform(0, 0.7) * slope)
    shine = rng.uniform(0.3, 0.9) if rng.random() < 0.25 else rng.uniform(0, 0.25)
    paint += rng.uniform(3, 40) + shine * 255 * (reflection / np.float32(255)) ** rng.uniform(1, 3)
    paint = to_bytes(paint)
    ends = [shape[shape.real.argmin()].real + 1j * left.imag, shape[shape.real.argmax()].real + 1j * right.imag]
    bars = np.array(
        [[ends[0], left - 0.45 * span], [left + 0.35 * span, right - 0.35 * span], [right + 0.45 * span, ends[1]]]
    )
    lines, thickness = [*lenses, *to_pixels(bars + shift - 0.4j * height)], int(rng.integers(1, 6))
    cv2.polylines(cover, lines, True, 255, thickness)
    cv2.polylines(paint, lines, True, rng.uniform(90, 240) if rng.random() < 0.3 else rng.uniform(0, 50), thickness)
    return paint


def mask(
    cover: np.ndarray,
    canvas: np.ndarray,
    shape: np.ndarray,
    unit: float,
    scheme: Scheme,
    pattern: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """From the nose to under the chin, or a scarf that goes on down: pale, black or patterned, with straps."""
    mouth = shape[list(scheme.mouth)].mean()
    eyes = shape[[*scheme.left_eye, *scheme.right_eye]].mean() if scheme.left_eye else mouth - 0.48j * unit
    top = mouth + (eyes - mouth) * (rng.uniform(0.65, 1) if rng.random() < 0.93 else 0.25)
    cheeks = top.imag + unit * rng.uniform(0.03, 0.18)
    below = np.append(shape[shape.imag > cheeks], mouth + unit * np.array([-0.2 + 0.25j, 0.2 + 0.25j]))
    corners = np.array([below.real.min(), below.real.max()]) + 1j * cheeks
    rim = np.append(below, corners) - mouth
    width = rng.uniform(0.62, 0.85) if rng.random() < 0.2 else rng.uniform(0.88, 1.1)
    rim = mouth + rim.real * width + 1j * rim.imag * np.where(rim.imag > 0, rng.uniform(0.95, 1.45), 1)
    # It stands off from the lips, which shows on a turned head.
    front = mouth + (mouth - corners.mean()).real * rng.uniform(0.2, 0.9)
    outline = [rim, top + unit * np.array([-0.06, 0.06]), front + unit * np.array([-0.18j, 0.12j])]
    if rng.random() < 0.1:
        outline.append(corners + 1j * unit * rng.uniform(0.8, 1.3))
    cv2.fillConvexPoly(cover, cv2.convexHull(to_pixels(np.concatenate(outline))), 255)
    ears = corners + unit * np.array([-0.06 - 0.14j, 0.06 - 0.14j])
    cv2.polylines(cover, list(to_pixels(np.stack([rim[-2:], ears], axis=1))), False, 255, int(rng.integers(1, 4)))

    kind = rng.random()
    if kind < 0.58:  # paper is brighter than any skin, whatever the exposure
        skin = canvas[np.clip(round(top.imag), 0, len(canvas) - 1), len(canvas) // 3 : -len(canvas) // 3]
        cloth: float | np.ndarray = min(float(np.percentile(skin, 75)) * rng.uniform(1.05, 1.6) + 35, 300)
    else:
        cloth = rng.uniform(8, 55) if kind < 0.78 else rng.uniform(55, 190) if kind < 0.88 else pattern
    paint = to_bytes(cloth * _mask_shading(len(cover), complex(front.real, top.imag), unit, rng))
    if rng.random() < 0.15:
        valve = to_pixels(np.array([front + unit * complex(rng.normal(0, 0.15), rng.normal(0, 0.05))]))[0].tolist()
        for share in (1, 0.75):
            cv2.circle(paint, valve, round(unit * 0.12 * share), rng.uniform(0, 255), -1)
    return paint


def _mask_shading(side: int, top: complex, unit: float, rng: np.random.Generator) -> np.ndarray:
    """(side, side) about 1: a dome, with pleats or a seam down the middle."""
    xs = (np.arange(side, dtype=np.float32) - np.float32(top.real)) / np.float32(unit)
    ys = (np.arange(side, dtype=np.float32)[:, None] - np.float32(top.imag)) / np.float32(unit)
    shade = 1 - rng.uniform(0, 1) ** 2 * (xs - rng.normal(0, 0.15)) ** 2 - rng.uniform(0, 0.65) ** 2 * ys
    if rng.random() < 0.6:
        phase = (ys - 0.35) * (1 + rng.uniform(0, 2.5) * xs**2) * rng.uniform(35, 70) + smooth_noise(side, 5, rng)
        pleats = np.sin(phase)
        shade += rng.uniform(0, 0.1) * pleats * pleats * pleats
    else:
        shade += rng.normal(0, 0.1) * np.tanh(xs * 40)
    return shade + rng.uniform(0.01, 0.06) * smooth_noise(side, 12, rng)


def fringe(
    cover: np.ndarray, canvas: np.ndarray, shape: np.ndarray, unit: float, rng: np.random.Generator
) -> np.ndarray:
    """Strands as dark as the person's own hair, down to the brows or swept over an eye."""
    side, centre = len(cover), complex(shape.real.mean(), shape.imag.min())
    row, column = int(np.clip(centre.imag - 0.45 * unit, 2, side - 3)), int(np.clip(centre.real, 21, side - 22))
    crown = canvas[row - 2 : row + 3, column - 20 : column + 20]
    tone = float(np.percentile(crown, 35)) if rng.random() < 0.6 else rng.uniform(8, 70)
    sweep = rng.normal(0, 0.45) if rng.random() < 0.55 else 0.0
    xs = (np.arange(side, dtype=np.float32) - np.float32(centre.real)) / np.float32(unit)
    ys = (np.arange(side, dtype=np.float32)[:, None] - np.float32(centre.imag)) / np.float32(unit)
    lanes = (xs - sweep * (ys + 0.5) ** 2) / (1 + 0.4 * np.clip(ys, -0.9, 1))
    index = np.clip(lanes * 60 + 64, 0, 127).astype(np.intp)
    strands = np.convolve(rng.standard_normal(128), [0.5, 0.7, 0.5], "same").astype(np.float32).take(index)
    tips = rng.uniform(0.02, 0.15) + sweep * np.clip(xs, -0.5, 0.5) + rng.uniform(0.005, 0.05) * strands
    cover[(ys < tips + rng.uniform(0, 0.6) * xs**2) & (np.hypot(xs / 0.62, (ys - 0.1) / 0.7) < 1)] = 255
    return to_bytes((tone + 5) * (1 + rng.uniform(0.08, 0.3) * strands + 0.15 * smooth_noise(side, 7, rng)))
