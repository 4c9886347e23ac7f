"""Synthetic occluders: textures, plain colours, hands of skin from other faces, masks and dark glasses."""

from typing import NamedTuple

import cv2
import numpy as np

from edgeruntime.model.scheme import Scheme
from fernmark_trainer.augmentation.lighting import smooth_noise


class Materials(NamedTuple):
    textures: list[np.ndarray]  # uint8 photographs, or parts of them, without faces
    skins: list[np.ndarray]  # uint8 patches of cheek


def occlude(
    canvas: np.ndarray, shape: np.ndarray, unit: float, scheme: Scheme, materials: Materials, rng: np.random.Generator
) -> np.ndarray:
    """Paste one occluder on the upright face in `canvas`, in place. Returns (n,) bool: the points that it hides."""
    side, kind = len(canvas), rng.random()
    cover = np.zeros_like(canvas)
    centre = shape[rng.integers(len(shape))] + unit * complex(*rng.normal(0, 0.08, 2))
    if kind < 0.38:
        paint = _hand(cover, canvas, centre, unit, materials, rng)
    elif kind < 0.42 and scheme.left_eye and scheme.right_eye:
        paint = _glasses(cover, shape, unit, scheme, rng)
    elif kind < 0.46 and scheme.mouth:
        _mask(cover, shape, unit, scheme, rng)
        paint = _plain(side, rng)
    else:
        _blob(cover, centre, unit, rng)
        paint = _plain(side, rng) if kind < 0.53 else texture(side, materials, rng)
    alpha = cv2.GaussianBlur(cover, (0, 0), 0.2 + 1.2 * rng.random() ** 2).astype(np.float32) / 255
    canvas[:] = cv2.blendLinear(paint, canvas, alpha, 1 - alpha)
    columns, rows = np.clip(np.rint([shape.real, shape.imag]), 0, side - 1).astype(int)
    return cover[rows, columns] > 127


def texture(side: int, materials: Materials, rng: np.random.Generator) -> np.ndarray:
    """(side, side) uint8: part of a photograph or, now and then, noise or streaks like hair."""
    if materials.textures and rng.random() < 0.88:
        photograph = np.rot90(materials.textures[rng.integers(len(materials.textures))], int(rng.integers(4)))
        size = max(1, int(min(photograph.shape) * rng.uniform(0.2, 1)))
        top, left = (rng.integers(length - size + 1) for length in photograph.shape)
        return cv2.resize(photograph[top : top + size, left : left + size], (side, side))
    streaks = cv2.resize(rng.standard_normal(rng.integers(3, (20, 90)), np.float32), (side, side))
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 40), 1.2)
    pattern = cv2.warpAffine(streaks, turn, (side, side), borderMode=cv2.BORDER_REFLECT) + smooth_noise(side, 5, rng)
    return to_bytes(rng.uniform(20, 200) * (1 + rng.uniform(0.1, 0.4) * pattern))


def _plain(side: int, rng: np.random.Generator) -> np.ndarray:
    return to_bytes(rng.uniform(5, 250) + rng.uniform(0, 18) * smooth_noise(side, int(rng.integers(3, 14)), rng))


def _blob(cover: np.ndarray, centre: complex, unit: float, rng: np.random.Generator) -> None:
    """An ellipse, a rectangle, a bar, or the edge of something large."""
    kind, turn = rng.random(), np.exp(1j * rng.uniform(0, 2 * np.pi))
    width, height = unit * rng.uniform(0.12, 0.4, 2)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    if kind < 0.45:
        outline = np.exp(1j * np.linspace(0, 2 * np.pi, 24, endpoint=False))
    elif kind < 0.75:
        outline = corners * 0.9
        turn = turn if rng.random() < 0.6 else 1
    elif kind < 0.87:
        outline, width, height = corners, 2 * unit, height / 2.5
    else:
        outline, width, height = corners + 1, unit, unit * rng.uniform(0.3, 1)
        turn = np.exp(1j * (np.angle(centre - (1 + 1j) * len(cover) / 2) + rng.normal(0, 0.3)))
    cv2.fillPoly(cover, [to_pixels(centre + turn * (outline.real * width + 1j * outline.imag * height))], 255)


def _hand(
    cover: np.ndarray, canvas: np.ndarray, tip: complex, unit: float, materials: Materials, rng: np.random.Generator
) -> np.ndarray:
    """Fingers, a palm and a forearm, each shaded like a cylinder, about as bright as the face. Returns the paint."""
    side = len(canvas)
    outwards = (tip - (1 + 1j) * side / 2) / unit + 0.25j + complex(*rng.normal(0, 0.28, 2))
    back = np.exp(1j * np.angle(outwards))  # from the fingertips to the wrist
    finger = unit * rng.uniform(0.1, 0.17)
    reach = finger * rng.uniform(2.5, 5)
    knuckles = tip + back * (reach - unit * rng.uniform(0.05, 0.3))
    limbs = [(knuckles + back * 3 * finger, knuckles + back * 3 * unit, 3.2 * finger)]
    limbs.append((knuckles + back * 1.3 * finger, knuckles + back * 2.5 * finger, 4.2 * finger))
    spread, pointing, curl = (
        abs(rng.normal(0, 0.1)),
        rng.random() < 0.2,
        rng.normal(0, 0.9 if rng.random() < 0.4 else 0.1),
    )
    for place in rng.permutation(4) - 1.5:
        root, along = knuckles + 1j * back * place * finger * 0.97, -back * np.exp(-1j * place * spread)
        length = reach * (
            rng.uniform(0.1, 0.4) if pointing and place > -1 else rng.uniform(0.95, 1.05) - 0.08 * place**2
        )
        joint = root + along * length * 0.55
        limbs += [(root, joint, finger), (joint, joint + along * np.exp(1j * curl) * length * 0.45, 0.92 * finger)]
    if rng.random() < 0.5:
        root = knuckles + back * 2.5 * finger
        limbs.append(
            (root, root - back * np.exp(1j * rng.choice([-1, 1]) * rng.uniform(0.6, 1.2)) * 4.5 * finger, finger)
        )

    shading, edge = np.full((side, side), 160, np.uint8), rng.uniform(0.45, 0.95)
    for start, end, width in limbs:
        ends = to_pixels(np.array([start, end])).tolist()
        cv2.line(cover, *ends, 255, max(1, round(width)))
        for share, light in ((1, edge), (0.8, (2 + edge) / 3), (0.5, 1)):
            cv2.line(shading, *ends, 200 * light, max(1, round(width * share)))
    skin = cv2.resize(materials.skins[rng.integers(len(materials.skins))], (side, side)).astype(np.float32) + 20
    brightness = np.percentile(canvas[side // 3 : -side // 3 : 4, side // 3 : -side // 3 : 4], 65) * np.exp(
        rng.normal(0.08, 0.17)
    )
    shadow = cv2.resize(cv2.GaussianBlur(cover[::4, ::4], (0, 0), 1.2), (side, side))
    canvas[:] = to_bytes(canvas * (1 - shadow * np.float32(rng.uniform(0, 0.75) / 255)))
    relief = cv2.GaussianBlur(shading, (0, 0), rng.uniform(0.7, 2)) * (1 + 0.04 * smooth_noise(side, 30, rng))
    return to_bytes(np.sqrt(skin / skin.mean()) * relief * np.float32(brightness / 190))


def _glasses(cover: np.ndarray, shape: np.ndarray, unit: float, scheme: Scheme, rng: np.random.Generator) -> np.ndarray:
    eyes = np.array([shape[list(eye)].mean() for eye in (scheme.left_eye, scheme.right_eye)])
    eyes += unit * complex(rng.normal(0, 0.01), rng.uniform(0, 0.04))
    axes = (round(abs(eyes[1] - eyes[0]) * rng.uniform(0.36, 0.48)), round(unit * rng.uniform(0.1, 0.18)))
    for eye in to_pixels(eyes).tolist():
        cv2.ellipse(cover, eye, axes, np.degrees(np.angle(eyes[1] - eyes[0])), 0, 360, 255, -1)
    frame = eyes.mean() + (eyes - eyes.mean()) * 2.1 - 0.05j * unit
    cv2.line(cover, *to_pixels(frame).tolist(), 255, int(rng.integers(2, 5)))
    glints = np.maximum(smooth_noise(len(cover), 16, rng), 0) ** 2
    return to_bytes(rng.uniform(5, 60) + rng.uniform(0, 25) * glints)


def _mask(cover: np.ndarray, shape: np.ndarray, unit: float, scheme: Scheme, rng: np.random.Generator) -> None:
    mouth = shape[list(scheme.mouth)].mean()
    top = mouth - 1j * unit * rng.uniform(0.15, 0.42)
    below = shape[shape.imag > top.imag + 0.12 * unit]
    rim = mouth + unit * np.array([-0.35 - 0.1j, 0.35 - 0.1j, -0.2 + 0.25j, 0.2 + 0.25j])
    outline = np.concatenate([[top], rim, mouth + (below - mouth) * rng.uniform(0.85, 1.08)])
    cv2.fillConvexPoly(cover, cv2.convexHull(to_pixels(outline)), 255)


def to_pixels(places: np.ndarray) -> np.ndarray:
    return np.rint(np.stack([places.real, places.imag], axis=-1)).astype(np.int32)


def to_bytes(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(picture, 0))
