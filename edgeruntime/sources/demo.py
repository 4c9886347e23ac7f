"""A moving picture of the average training face. It needs only numpy."""

import math

import numpy as np

from edgeruntime.model.fmk import read_model
from edgeruntime.sources.base import DEFAULT_FPS, DEFAULT_SIZE, Capture, Frame, Frames

SECONDS = 6  # the motion then repeats
_BACKGROUND = 96


def demo_frames(portrait: np.ndarray | None, capture: Capture) -> Frames:
    """`portrait` is a model's: square, and two face units wide. Without one, the packaged model's is used."""
    portrait = read_model().portrait if portrait is None else portrait
    assert portrait is not None
    (width, height), fps = capture.size or DEFAULT_SIZE, capture.fps or DEFAULT_FPS
    sprite = _sprite(portrait)
    count = max(round(SECONDS * fps), 1)
    for index in range(count):
        phase = 2 * math.pi * index / fps / SECONDS
        centre = complex(width * (0.5 + 0.2 * math.sin(phase)), height * (0.5 + 0.08 * math.sin(2 * phase)))
        side = min(width, height) * (0.66 + 0.08 * math.cos(phase))
        gray = _paste(sprite, width, height, centre, side, 0.25 * math.sin(phase))
        yield Frame(gray, index / fps, progress=(index + 1) / count)


def _sprite(portrait: np.ndarray) -> np.ndarray:
    """The portrait four times as fine, so that nearest pixels do, and fading into the background."""
    fine: np.ndarray = portrait.astype(np.float32)
    for _ in range(4):
        doubled = np.pad(fine.repeat(2, axis=0), ((1, 1), (0, 0)), "edge")
        fine = ((doubled[:-2] + 2 * doubled[1:-1] + doubled[2:]) / 4).T
    axis = np.linspace(-1, 1, len(fine))
    opacity = np.clip((0.98 - np.hypot(axis, axis[:, None])) * 5, 0, 1)
    return np.rint(_BACKGROUND + opacity * (fine - _BACKGROUND)).astype(np.uint8)


def _paste(sprite: np.ndarray, width: int, height: int, centre: complex, side: float, roll: float) -> np.ndarray:
    gray = np.full((height, width), _BACKGROUND, np.uint8)
    left, top = max(int(centre.real - side / 2), 0), max(int(centre.imag - side / 2), 0)
    patch = gray[top : top + int(side), left : left + int(side)]
    xs = np.arange(patch.shape[1], dtype=np.float32) + (left - centre.real)
    ys = np.arange(patch.shape[0], dtype=np.float32)[:, None] + (top - centre.imag)
    cos, sin, middle = math.cos(roll) * len(sprite) / side, math.sin(roll) * len(sprite) / side, len(sprite) / 2
    columns = (cos * xs + (sin * ys + middle)).astype(np.int32).clip(0, len(sprite) - 1)
    rows = (-sin * xs + (cos * ys + middle)).astype(np.int32)
    patch[:] = sprite.take(rows * len(sprite) + columns, mode="clip")  # beyond its rows, the corners are background
    return gray
