"""Refit blends.txt and point_errors.txt.

Run `python -m fernmark_trainer.labelling.fit_blends TEACHER FIT_ON [REPORT_ON ...]`.

The sets are faces that people labelled with the 68 iBUG points.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeruntime.files import write_atomically
from edgeruntime.sources.pictures import read_picture
from fernmark_trainer.datasets import LabelledFace, load_dataset
from fernmark_trainer.labelling.canonical import VERTICES, CanonicalFace
from fernmark_trainer.labelling.finding import read_faces
from fernmark_trainer.labelling.points import BLENDS_FILE, ERRORS_FILE, Jaw
from fernmark_trainer.labelling.pose import fit_head
from fernmark_trainer.labelling.teacher import Teacher
from fernmark_trainer.parallel import in_order
from fernmark_trainer.schemes import IBUG_68

_NEAREST = 12
_RIDGE = 0.004  # square centimetres; it keeps weights small, and so points near the skin at any turn
Pair = tuple[np.ndarray, np.ndarray]  # a (478, 3) mesh and the same face's (68, 2) labels


def fit_blends(pairs: Sequence[Pair], canonical: CanonicalFace) -> np.ndarray:
    """(68, 478), mirror-symmetric. Each row sums to 1."""
    jaw, twins = Jaw(canonical), list(IBUG_68.mirror)
    meshes, targets = [], []
    for mesh, labels in pairs:
        turn, scale = fit_head(mesh, canonical)
        target = labels - jaw.shifts(mesh, turn, scale)[:, :2]
        meshes += [mesh[:, :2] / scale, mesh[canonical.mirror, :2] / scale]
        targets += [target / scale, target[twins] / scale]
    skin, wanted = np.array(meshes)[:, :VERTICES], np.array(targets)
    blends = np.zeros((68, 478))
    for point in range(68):
        offsets = skin - wanted[:, point, None]
        nearest = np.linalg.norm(offsets, axis=2).mean(axis=0).argsort()[:_NEAREST]
        design = offsets[:, nearest].transpose(0, 2, 1).reshape(-1, _NEAREST)
        weights = np.linalg.solve(design.T @ design / len(skin) + _RIDGE * np.eye(_NEAREST), np.ones(_NEAREST))
        blends[point, nearest] = weights / weights.sum()
    return (blends + blends[twins][:, canonical.mirror]) / 2


def as_table(blends: np.ndarray) -> str:
    rows = [f"{point} {vertex} {blends[point, vertex]:.4f}\n" for point, vertex in np.argwhere(abs(blends) > 1e-4)]
    return "".join(["# iBUG point, mesh vertex, weight. Written by fit_blends.py.\n", *rows])


def nme_interpupil(pairs: Sequence[Pair], blends: np.ndarray, canonical: CanonicalFace) -> np.ndarray:
    """Each face's error, in percent of the distance between the centres of its eyes."""
    jaw, errors = Jaw(canonical), []
    for mesh, labels in pairs:
        points = blends @ mesh + jaw.shifts(mesh, *fit_head(mesh, canonical))
        between = np.linalg.norm(labels[36:42].mean(axis=0) - labels[42:48].mean(axis=0))
        errors.append(100 * np.linalg.norm(points[:, :2] - labels, axis=1).mean() / between)
    return np.array(errors)


def error_table(pairs: Sequence[Pair], blends: np.ndarray, canonical: CanonicalFace) -> str:
    jaw, errors = Jaw(canonical), []
    for mesh, labels in pairs:
        points = blends @ mesh + jaw.shifts(mesh, *fit_head(mesh, canonical))
        errors.append(np.linalg.norm(points[:, :2] - labels, axis=1) / np.ptp(labels[:, 0]))
    means = np.mean(errors, axis=0)
    rows = [f"{error:.4f}\n" for error in (means + means[list(IBUG_68.mirror)]) / 2]
    return "".join(
        ["# Each point's mean distance from people's labels, in face widths. Written by fit_blends.py.\n", *rows]
    )


def read_pairs(teacher: Teacher, faces: Sequence[LabelledFace]) -> list[Pair]:
    """Leaves out the faces that the teacher does not find."""

    def pair(face: LabelledFace) -> Pair | None:
        assert isinstance(face.picture, Path)
        readings = read_faces(teacher, read_picture(face.picture, colour=True)[..., ::-1].copy())
        distances = [np.linalg.norm(each.mesh[:, :2].mean(axis=0) - face.points.mean(axis=0)) for each in readings]
        if not distances or min(distances) > np.ptp(face.points, axis=0).max() / 4:
            return None
        return readings[np.argmin(distances)].mesh, face.points

    return [found for found in in_order(pair, faces) if found]


def main(teacher_file: str, fit_on: str, *report_on: str) -> None:
    teacher = Teacher(Path(teacher_file))
    pairs = read_pairs(teacher, load_dataset(fit_on).faces)
    blends = fit_blends(pairs, teacher.canonical)
    write_atomically(ERRORS_FILE, error_table(pairs, blends, teacher.canonical).encode())
    write_atomically(BLENDS_FILE, as_table(blends).encode())
    for path in report_on:
        faces = load_dataset(path).faces
        errors = nme_interpupil(read_pairs(teacher, faces), blends, teacher.canonical)
        print(f"{path}: found {len(errors)} of {len(faces)} faces, with an error of {errors.mean():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
