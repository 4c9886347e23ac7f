"""Which of the teacher's readings to trust."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fernmark_trainer.labelling.canonical import CanonicalFace
from fernmark_trainer.labelling.finding import Reading, face_size
from fernmark_trainer.labelling.journal import Entry
from fernmark_trainer.labelling.pose import angles, fit_head

_SMALLEST = 24  # pixels
_MOST_OUTSIDE = 0.08  # of the mesh's points
# The passes agree less as a head turns, while the labels stay usable: yaws, and the consistency demanded there.
_YAWS, _CONSISTENCIES = (30, 60), (0.03, 0.05)
_SIDEWAYS = 45  # degrees; from here the mesh network often denies that there is a face
_LIKELY = 0.6  # a detector's score


class Head(NamedTuple):
    """A face to be written as a label."""

    reading: Reading
    turn: np.ndarray  # (3, 3)
    scale: float  # pixels to a centimetre


def select(entry: Entry, canonical: CanonicalFace) -> tuple[list[Head], list[Reading]]:
    """The faces to label, the largest first, and the other likely faces, whose points cannot be trusted."""
    heads: list[Head] = []
    doubted: list[Reading] = []
    for reading in sorted(entry.readings, key=lambda reading: reading.consistency):
        if np.isfinite(reading.mesh).all() and not _among(reading, [head.reading for head in heads]):
            head = Head(reading, *fit_head(reading.mesh, canonical))
            if _is_trusted(head, entry):
                heads.append(head)
            elif (reading.score >= _LIKELY or (reading.presence > 0 and reading.growth > 0.75)) and not _among(
                reading, doubted
            ):
                doubted.append(reading)
    labelled = [head.reading for head in heads]
    return sorted(heads, key=lambda head: -head.scale), [each for each in doubted if not _among(each, labelled)]


def _is_trusted(head: Head, entry: Entry) -> bool:
    reading, yaw = head.reading, abs(angles(head.turn)[0])
    outside = ((reading.mesh[:, :2] < 0) | (reading.mesh[:, :2] > (entry.width, entry.height))).any(axis=1)
    if face_size(reading.mesh) < _SMALLEST or outside.mean() > _MOST_OUTSIDE:
        return False
    if reading.consistency > np.interp(yaw, _YAWS, _CONSISTENCIES):
        return False
    if reading.presence > 0:
        return reading.growth > 0.75 and reading.drift < 0.25
    # Then the detector must vouch for it. A bad fit to a profile is a small face on the cheek, behind the real nose.
    most_drift = 0.15 if reading.consistency <= _CONSISTENCIES[0] else 0.1
    return yaw >= _SIDEWAYS and reading.score >= 0.75 and reading.growth > 0.93 and reading.drift < most_drift


def _among(reading: Reading, others: Sequence[Reading]) -> bool:
    centre = reading.mesh[:, :2].mean(axis=0)
    return any(
        np.linalg.norm(centre - other.mesh[:, :2].mean(axis=0)) < 0.4 * face_size(other.mesh) for other in others
    )
