"""The numbers that labels may carry for a whole face, as one table. NaN stands where a face has none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeruntime.model.outputs import EYE_CLOSED, IRIS_X, IRIS_Y, LOOK_PITCH, LOOK_YAW
from edgeruntime.model.scheme import Scheme
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets import LabelledFace

POSE = ("yaw", "pitch", "roll")
GAZE = ("gaze_yaw", "gaze_pitch")
_OTHER_SIDE = {"left": "right", "right": "left", "Left": "Right", "Right": "Left"}
_OPEN_SCORE, _SHUT_SCORE = 0.28, 0.62  # of a label's `eye_closed`: ARKit's scale reads narrow eyes as a little shut
_IRIS_SHOWS = 0.45  # of that score


def mirror_of(name: str) -> tuple[str, int]:
    """The attribute that takes this one's place in a mirrored picture, and its sign there."""
    other = re.sub(r"(?<![a-z])(left|right)(?![a-z])|(Left|Right)(?![a-z])", lambda side: _OTHER_SIDE[side[0]], name)
    return other, -1 if re.search(r"(^|_)(yaw|roll|x)(_|$)", name) else 1


class Attributes(NamedTuple):
    names: tuple[str, ...]  # closed under mirroring
    values: np.ndarray  # (F, A) float32

    def columns(self, *names: str) -> list[int]:
        """Empty unless the table has them all."""
        return [self.names.index(name) for name in names] if set(names) <= set(self.names) else []

    def mirror(self) -> tuple[list[int], np.ndarray]:
        """The permutation and the signs that mirror a row."""
        pairs = [mirror_of(name) for name in self.names]
        return [self.names.index(other) for other, _ in pairs], np.array([sign for _, sign in pairs], np.float32)


def collect_attributes(
    faces: Sequence[LabelledFace], labels: np.ndarray, mean: np.ndarray, scheme: Scheme
) -> Attributes:
    """Whatever depends on how the face lies in its picture is made relative to the (F, n) `labels`."""
    given = {name for face in faces for name in face.attributes}
    columns = {
        name: np.array([face.attributes.get(name, np.nan) for face in faces])
        for name in sorted(given | {mirror_of(name)[0] for name in given})
    }
    scales = shapes.fit_similarity(mean, labels)[0]
    if set(POSE) <= given:
        if set(GAZE) <= given:
            columns[LOOK_YAW], columns[LOOK_PITCH] = _in_the_head(*(columns[name] for name in (*POSE, *GAZE)))
        columns["roll"] = (columns["roll"] - np.degrees(np.angle(scales)) + 180) % 360 - 180
    for name in GAZE:
        columns.pop(name, None)
    if scheme.left_eye and scheme.right_eye and any(face.irises is not None for face in faces):
        irises = shapes.as_complex(np.array([np.full((2, 2), np.nan) if f.irises is None else f.irises for f in faces]))
        for side, eye in enumerate((scheme.left_eye, scheme.right_eye)):
            offsets = (irises[:, side] - shapes.eye_middle(labels, eye)) / scales
            is_shut = columns.get(EYE_CLOSED[side], 0 * offsets.real) > _IRIS_SHOWS
            columns[IRIS_X[side]], columns[IRIS_Y[side]] = np.where(is_shut, np.nan, shapes.as_rows(offsets))
    for name in columns.keys() & set(EYE_CLOSED):
        columns[name] = np.clip((columns[name] - _OPEN_SCORE) / (_SHUT_SCORE - _OPEN_SCORE), 0, 1)
    return Attributes(tuple(columns), np.array(list(columns.values()), np.float32).reshape(-1, len(faces)).T)


def _in_the_head(*degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a head's yaw, pitch and roll and its gaze's yaw and pitch, to the eyes' yaw and pitch against the head."""
    yaw, pitch, roll, gaze_yaw, gaze_pitch = np.radians(degrees)
    across = (np.sin(gaze_yaw) * np.cos(gaze_pitch) - 1j * np.sin(gaze_pitch)) * np.exp(-1j * roll)
    level = (np.cos(gaze_yaw) * np.cos(gaze_pitch) + 1j * across.real) * np.exp(-1j * yaw)
    upright = (level.real - 1j * across.imag) * np.exp(-1j * pitch)
    return np.degrees(np.arctan2(level.imag, upright.real)), np.degrees(np.arcsin(np.clip(upright.imag, -1, 1)))
