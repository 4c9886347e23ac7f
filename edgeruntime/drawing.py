"""Drawing faces on pictures, for people to look at."""

from collections.abc import Sequence

import numpy as np

from edgeruntime.inference.face import Face
from edgeruntime.model.scheme import Scheme
from edgeruntime.sources.pictures import opencv

# BGR. Green and magenta stay apart for people who confuse red and green.
_VISIBLE, _HIDDEN = np.array([90, 230, 60]), np.array([200, 50, 255])
_FRACTION_BITS = 4
_UNSURE = 0.022  # sigma, in face widths, from which a point gets its circle


def draw_faces(picture: np.ndarray, faces: Sequence[Face], scheme: Scheme) -> np.ndarray:
    """A BGR copy of a grey or BGR picture. Points go from green to magenta as they are more likely hidden.

    An unsure point has a circle with a radius of its sigma.
    """
    cv2 = opencv("drawing")
    canvas = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture.copy()
    for face in faces:
        x0, y0, x1, _ = face.box
        size, one = x1 - x0, 1 << _FRACTION_BITS
        line, points = max(1, round(size / 300)), np.rint(face.points * one).astype(np.int32)
        outlines = [points[list(outline)] for outline in scheme.outlines]
        cv2.polylines(canvas, outlines, False, (210, 210, 210), line, cv2.LINE_AA, _FRACTION_BITS)
        for index, point in enumerate(points.tolist()):
            hidden = 0 if face.occlusion is None else np.clip(2.5 * face.occlusion[index] - 0.75, 0, 1)
            colour = (_VISIBLE + hidden * (_HIDDEN - _VISIBLE)).tolist()
            cv2.circle(canvas, point, round(one * max(0.9, size / 110)), colour, -1, cv2.LINE_AA, _FRACTION_BITS)
            if face.sigma is not None and face.sigma[index] > _UNSURE * size:
                cv2.circle(canvas, point, round(one * face.sigma[index]), colour, line, cv2.LINE_AA, _FRACTION_BITS)
        label = ("" if face.id is None else f"#{face.id} ") + (
            "" if face.confidence is None else f"{face.confidence:.2f}"
        )
        corner, scale = (round(x0), max(round(y0 - 0.08 * size), 12)), max(0.4, size / 350)
        for colour, thickness in (((0, 0, 0), line + 2), ((255, 255, 255), line)):
            cv2.putText(canvas, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness, cv2.LINE_AA)
    return canvas


def encode(picture: np.ndarray, ending: str) -> bytes:
    """The bytes of a `.png` or `.jpg` file."""
    return opencv("encoding pictures").imencode(ending, picture)[1].tobytes()
