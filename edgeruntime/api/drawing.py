"""Drawing faces on pictures, for people to look at."""

import math
from collections.abc import Sequence

import numpy as np

from edgeruntime.api.checks import checked_image
from edgeruntime.face.face import Face, type_of
from edgeruntime.sources.pictures import opencv

# BGR. Green and magenta stay apart for people who confuse red and green.
_VISIBLE, _HIDDEN = np.array([90, 230, 60]), np.array([200, 50, 255])
_IRIS, _GAZE = (255, 220, 0), (0, 220, 255)
_IRIS_RADIUS, _GAZE_LENGTH = 0.035, 0.6  # face widths
_EYE_SHOWS = 0.25  # of `eyes_open`
_FRACTION_BITS = 4
_UNSURE = 0.022  # sigma, in face widths, from which a point gets its circle


def draw(picture: np.ndarray, faces: Sequence[Face]) -> np.ndarray:
    """A BGR copy of a grey or BGR picture, with the faces on it.

    Points go from green to magenta as they are more likely hidden. An unsure point has a circle with a radius of its
    sigma. An open eye has a ring on its iris, and a line to where it looks.
    """
    cv2 = opencv("drawing")
    image = checked_image(picture)
    canvas = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.shape[2] == 1 else image.copy()
    for face in faces:
        x0, y0, x1, _ = face.box
        size, one = x1 - x0, 1 << _FRACTION_BITS
        line, points = max(1, round(size / 300)), np.rint(face.points * one).astype(np.int32)
        outlines = [points[list(outline)] for outline in type_of(face).scheme.outlines]
        cv2.polylines(canvas, outlines, False, (210, 210, 210), line, cv2.LINE_AA, _FRACTION_BITS)
        occlusion, sigma = (np.zeros(len(points)) if own is None else own for own in (face.occlusion, face.sigma))
        colours = _VISIBLE + np.clip(2.5 * occlusion - 0.75, 0, 1)[:, None] * (_HIDDEN - _VISIBLE)
        for point, colour, error in zip(points.tolist(), colours.tolist(), sigma.tolist(), strict=True):
            cv2.circle(canvas, point, round(one * max(0.9, size / 110)), colour, -1, cv2.LINE_AA, _FRACTION_BITS)
            if error > _UNSURE * size:
                cv2.circle(canvas, point, round(one * error), colour, line, cv2.LINE_AA, _FRACTION_BITS)
        _draw_eyes(canvas, face, size, line)
        label = ("" if face.id is None else f"#{face.id} ") + (
            "" if face.confidence is None else f"{face.confidence:.2f}"
        )
        left, bottom, scale = round(x0), max(round(y0 - 0.08 * size), 12), max(0.4, size / 350)
        for colour, shift in (((0, 0, 0), line), ((255, 255, 255), 0)):  # a shadow: OpenCV 5 sets thicker text wider
            corner = left + shift, bottom + shift
            cv2.putText(canvas, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, line, cv2.LINE_AA)
    return canvas


def _draw_eyes(canvas: np.ndarray, face: Face, size: float, line: int) -> None:
    if face.irises is None:
        return
    cv2, one = opencv("drawing"), 1 << _FRACTION_BITS
    style = line, cv2.LINE_AA, _FRACTION_BITS
    for iris, share in zip(face.irises, face.eyes_open or (1, 1), strict=True):
        if not share >= _EYE_SHOWS:  # a covered one is NaN
            continue
        centre = np.rint(iris * one).astype(int).tolist()
        cv2.circle(canvas, centre, round(one * _IRIS_RADIUS * size), _IRIS, *style)
        if face.gaze:
            yaw, pitch = math.radians(face.gaze["yaw"]), math.radians(face.gaze["pitch"])
            tip = iris + _GAZE_LENGTH * size * np.array([math.sin(yaw) * math.cos(pitch), -math.sin(pitch)])
            cv2.line(canvas, centre, np.rint(tip * one).astype(int).tolist(), _GAZE, *style)


def encode(picture: np.ndarray, ending: str) -> bytes:
    """The bytes of a `.png` or `.jpg` file."""
    return opencv("encoding pictures").imencode(ending, picture)[1].tobytes()
