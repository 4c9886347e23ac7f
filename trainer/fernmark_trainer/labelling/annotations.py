"""One face as a COCO annotation. docs/labelling.md describes the fields."""

import math
from typing import Any

import numpy as np

from fernmark_trainer.labelling.canonical import IRISES, CanonicalFace
from fernmark_trainer.labelling.points import Jaw, hidden_by_head, read_blends, read_slides, slid
from fernmark_trainer.labelling.pose import angles, fit_rigidly, rotation
from fernmark_trainer.labelling.selection import Head
from fernmark_trainer.labelling.teacher import EXPRESSIONS

# From the eyeLook scores to degrees. Most of FairFace looks into the camera, so there the eyes undo the head's turn.
_DEGREES_ACROSS, _DEGREES_UP, _LEVEL_GAZE = 33.0, 45.0, 8.0
_NO_FAR_CHEEK = 65  # degrees of yaw; beyond it the outline is that of the nose and lips, and the far jaw is not on it


class Annotator:
    def __init__(self, canonical: CanonicalFace) -> None:
        self._canonical, self._jaw = canonical, Jaw(canonical)
        self._blends, self._slides = read_blends(), read_slides()

    def __call__(self, head: Head) -> dict[str, Any]:
        """Everything but the ids."""
        mesh = head.reading.mesh
        points = self._blends @ mesh + self._jaw.shifts(mesh, head.turn, head.scale)
        # What is hidden depends on the head's true yaw, which the mesh understates.
        further = fit_rigidly(mesh, self._canonical)[0] @ head.turn.T
        hidden = hidden_by_head(points @ further, mesh @ further, self._canonical.triangles, head.scale)
        if abs(yaw := angles(head.turn)[0]) > _NO_FAR_CHEEK:
            hidden[slice(9, 17) if yaw > 0 else slice(8)] = True
        points[:, :2] = slid(points, self._slides, head.turn, head.scale)
        states = np.where(hidden, 1, 2).tolist()
        places, box = points[:, :2].round(2).tolist(), bounds(points)
        return {
            "category_id": 1,
            "iscrowd": 0,
            "bbox": box,
            "area": round(box[2] * box[3], 1),
            "num_keypoints": len(points),
            "keypoints": [value for place, state in zip(places, states, strict=True) for value in (*place, state)],
            "occlusion_labelled": False,
            "depths": points[:, 2].round(2).tolist(),
            "irises": mesh[IRISES, :2].round(2).ravel().tolist(),
            "consistency": round(head.reading.consistency, 4),
            "attributes": {name: round(value, 3) for name, value in _attributes(head).items()},
        }


def bounds(points: np.ndarray) -> list[float]:
    """x, y, width and height."""
    return np.concatenate([points[:, :2].min(axis=0), np.ptp(points[:, :2], axis=0)]).round(2).tolist()


def _attributes(head: Head) -> dict[str, float]:
    scores = dict(zip(EXPRESSIONS, head.reading.expressions.tolist(), strict=True))
    gaze_yaw, gaze_pitch = _gaze(scores, head.turn)
    return {
        **dict(zip(("yaw", "pitch", "roll"), angles(head.turn), strict=True)),
        "gaze_yaw": gaze_yaw,
        "gaze_pitch": gaze_pitch,
        "eye_closed_left": scores["eyeBlinkRight"],
        "eye_closed_right": scores["eyeBlinkLeft"],
        **scores,
    }


def _gaze(scores: dict[str, float], turn: np.ndarray) -> tuple[float, float]:
    """The yaw and pitch that would point an unrolled head where the eyes look."""
    across = scores["eyeLookOutLeft"] + scores["eyeLookInRight"] - scores["eyeLookInLeft"] - scores["eyeLookOutRight"]
    up = scores["eyeLookUpLeft"] + scores["eyeLookUpRight"] - scores["eyeLookDownLeft"] - scores["eyeLookDownRight"]
    x, y, z = -(turn @ rotation(_DEGREES_ACROSS * across / 2, _DEGREES_UP * up / 2 + _LEVEL_GAZE, 0))[:, 2]
    return math.degrees(math.atan2(x, -z)), math.degrees(math.atan2(-y, math.hypot(x, z)))
