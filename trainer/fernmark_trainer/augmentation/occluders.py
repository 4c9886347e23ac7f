"""Things pasted over a face: real and drawn hands, objects, textures, and what people wear."""

from typing import NamedTuple

import cv2
import numpy as np

from edgeruntime.model.scheme import Scheme
from fernmark_trainer.augmentation import wear
from fernmark_trainer.augmentation.eyelids import ShutEye
from fernmark_trainer.augmentation.lighting import smooth_noise
from fernmark_trainer.augmentation.painting import resampled, to_bytes, to_pixels


class Materials(NamedTuple):
    textures: list[np.ndarray]  # uint8 photographs, or parts of them, without faces
    skins: list[np.ndarray]  # uint8 patches of cheek
    hands: tuple[np.ndarray, ...] = ()  # (H, W, 2) uint8, grey and alpha, with the wrist at the bottom edge
    things: tuple[np.ndarray, ...] = ()  # likewise, with a clear border
    shut_eyes: tuple[ShutEye, ...] = ()


def occlude(
    canvas: np.ndarray, shape: np.ndarray, unit: float, scheme: Scheme, materials: Materials, rng: np.random.Generator
) -> np.ndarray:
    """Paste one occluder on the upright face in `canvas`, in place. Returns (n,) bool: the points that it hides."""
    side, kind = len(canvas), rng.random()
    cover = np.zeros_like(canvas)
    centre = shape[rng.integers(len(shape))] + unit * complex(*rng.normal(0, 0.08, 2))
    has_eyes = bool(scheme.left_eye and scheme.right_eye)
    if kind < 0.27 and materials.hands:
        paint = _real_hand(cover, canvas, centre, unit, materials, rng)
    elif kind < 0.37:
        paint = _hand(cover, canvas, centre, unit, materials, rng)
    elif kind < 0.52 and has_eyes:
        paint = wear.dark_glasses(cover, canvas, shape, unit, scheme, texture(side, materials, rng), rng)
    elif kind < 0.63 and has_eyes:
        paint = wear.fringe(cover, canvas, shape, unit, rng)
    elif kind < 0.75 and materials.things:
        thing, turn = materials.things[rng.integers(len(materials.things))], np.exp(2j * np.pi * rng.random())
        paint = _cutout(cover, thing, centre, unit * rng.uniform(0.3, 0.7), turn, rng)
    else:
        _blob(cover, centre, unit, rng)
        paint = _plain(side, rng) if rng.random() < 0.2 else texture(side, materials, rng)
    return _paste(canvas, cover, paint, shape, rng)


def put_on_mask(
    canvas: np.ndarray, shape: np.ndarray, unit: float, scheme: Scheme, materials: Materials, rng: np.random.Generator
) -> np.ndarray:
    """Like `occlude`, for a scheme that has a mouth."""
    cover = np.zeros_like(canvas)
    paint = wear.mask(cover, canvas, shape, unit, scheme, texture(len(canvas), materials, rng), rng)
    return _paste(canvas, cover, paint, shape, rng)


def _paste(
    canvas: np.ndarray, cover: np.ndarray, paint: np.ndarray, shape: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    alpha = cv2.GaussianBlur(cover, (0, 0), 0.2 + 1.2 * rng.random() ** 2).astype(np.float32) / 255
    canvas[:] = cv2.blendLinear(paint, canvas, alpha, 1 - alpha)
    columns, rows = np.clip(np.rint([shape.real, shape.imag]), 0, len(canvas) - 1).astype(int)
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
    brightness = _skin_brightness(canvas, rng)
    _cast_shadow(canvas, cover, rng)
    relief = cv2.GaussianBlur(shading, (0, 0), rng.uniform(0.7, 2)) * (1 + 0.04 * smooth_noise(side, 30, rng))
    return to_bytes(np.sqrt(skin / skin.mean()) * relief * np.float32(brightness / 190))


def _cutout(
    cover: np.ndarray, cutout: np.ndarray, centre: complex, pixels: float, turn: complex, rng: np.random.Generator
) -> np.ndarray:
    """Lay an (H, W, 2) grey picture with alpha so that its area is about `pixels` squared. Returns the paint."""
    cutout = cutout[:, ::-1] if rng.random() < 0.5 else cutout
    rows, columns = np.nonzero(cutout[::3, ::3, 1] > 127)
    grip = rng.integers(max(len(rows) // 2, 1))  # in its upper half: a hand's fingers
    step = 3 * np.sqrt(len(rows)) / pixels / turn
    # Its edges repeat, which gives a hand an arm.
    paint, cover[:] = cv2.split(
        resampled(cutout, step, 3 * complex(columns[grip], rows[grip]) - step * centre, len(cover))
    )
    return paint


def _real_hand(
    cover: np.ndarray, canvas: np.ndarray, tip: complex, unit: float, materials: Materials, rng: np.random.Generator
) -> np.ndarray:
    side, hand = len(canvas), materials.hands[rng.integers(len(materials.hands))]
    outwards = (tip - (1 + 1j) * side / 2) / unit + 0.35j + complex(*rng.normal(0, 0.3, 2))
    paint = _cutout(cover, hand, tip, unit * rng.uniform(0.6, 1.0), np.exp(1j * np.angle(outwards)) / 1j, rng)
    level = cv2.mean(paint, cv2.compare(cover, np.array(200.0), cv2.CMP_GT))[0] + 1
    brightness = _skin_brightness(canvas, rng)
    _cast_shadow(canvas, cover, rng)
    return to_bytes(brightness * (1 + (paint / np.float32(level) - 1) * rng.uniform(0.5, 1.05)))


def _skin_brightness(canvas: np.ndarray, rng: np.random.Generator) -> np.float32:
    middle = slice(len(canvas) // 3, -len(canvas) // 3, 4)
    values = np.sort(canvas[middle, middle], axis=None)
    return np.float32(values[int(0.65 * len(values))] * np.exp(rng.normal(0.03, 0.17)))


def _cast_shadow(canvas: np.ndarray, cover: np.ndarray, rng: np.random.Generator) -> None:
    shadow = cv2.resize(cv2.GaussianBlur(cover[::4, ::4], (0, 0), 1.2), canvas.shape)
    canvas[:] = to_bytes(canvas * (1 - shadow * np.float32(rng.uniform(0, 0.75) / 255)))
