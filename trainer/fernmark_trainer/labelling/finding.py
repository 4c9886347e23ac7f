"""Finding every face in a picture, and reading each twice: as it is, and in a mirror."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fernmark_trainer.labelling.teacher import Square, Teacher

_LEAST_SCORE = 0.4
_SMALLEST_TILE = 200  # pixels; the detector sees faces down to about a seventh of its tile
_MARGIN = 1.5  # the mesh network expects a square of this many times the face's size
_MOST_PLACINGS = 4
_SETTLED = 0.16  # of the square's side
_NOSE_TIP = 4
CONSISTENT = 0.02  # nearly all frontal faces are within this
# A profile reads better from a square that is smaller, and further towards the nose: shifts and scales to try.
_RETRIES = ((0.04, 0.88), (0.08, 1.0), (0.08, 0.9))


class Reading(NamedTuple):
    """All that the teacher says of one face."""

    mesh: np.ndarray  # (478, 3) pixels
    expressions: np.ndarray  # (51,)
    consistency: float  # the mean distance between the two passes, over the face's size
    presence: float  # the mesh network's logit
    score: float  # the detector's, from 0 to 1
    growth: float  # the face's size over the width of the detector's box
    drift: float  # from the detector's nose to the mesh's, over that width


class _Passes(NamedTuple):
    consistency: float
    presence: float
    plain: np.ndarray
    mirrored: np.ndarray


def read_faces(teacher: Teacher, picture: np.ndarray) -> list[Reading]:
    """Everything that might be a face in an RGB picture, trustworthy or not, and some faces twice."""
    return [_read(teacher, picture, *found) for found in _boxes(teacher, picture)]


def _tiles(height: int, width: int) -> Iterator[Square]:
    """The whole picture with a margin, for a face that fills it; then ever smaller tiles, which overlap by a third."""
    side = float(max(height, width))
    yield Square(complex(width - 1, height - 1) / 2, 1.5 * side)
    while True:
        counts = [max(1, math.ceil(1.5 * length / side - 0.5)) for length in (width, height)]
        xs, ys = (
            np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2]
            for length, count in zip((width, height), counts, strict=True)
        )
        yield from (Square(complex(x - 0.5, y - 0.5), side) for y in ys for x in xs)
        if (side := side / 2) < _SMALLEST_TILE:
            return


def _boxes(teacher: Teacher, picture: np.ndarray) -> Iterator[tuple[float, Square, complex]]:
    """The best score, the mean box and the mean nose of each group of detections."""
    found = [teacher.detect(picture, tile, _LEAST_SCORE) for tile in _tiles(*picture.shape[:2])]
    scores, boxes = (np.concatenate(parts) for parts in zip(*found, strict=True))
    while len(scores):
        centre, across, _ = boxes[scores.argmax()]
        widths = abs(boxes[:, 1])
        near = abs(boxes[:, 0] - centre) <= 0.25 * (widths + abs(across))
        group = near & (widths <= 1.6 * abs(across)) & (widths >= abs(across) / 1.6)
        group[scores.argmax()] = True
        centre, across, nose = np.average(boxes[group], axis=0, weights=scores[group])
        yield float(scores.max()), Square(centre, across), nose
        scores, boxes = scores[~group], boxes[~group]


def _read(teacher: Teacher, picture: np.ndarray, score: float, box: Square, nose: complex) -> Reading:
    leaning = ((nose - box.centre) / box.across).real
    square = Square(box.centre + 0.4 * leaning * box.across, _MARGIN * box.across)
    for placing in range(_MOST_PLACINGS):
        # The two kinds of pass take turns, so that neither has more say in where the square goes.
        mesh, _ = teacher.mesh(picture, square, mirrored=bool(placing % 2))
        before, square = square, _around(mesh)
        moved = abs(square.centre - before.centre) + abs(square.across - before.across) / 2
        if moved < _SETTLED * abs(square.across):
            break
    tries = [_both_ways(teacher, picture, square)]
    if tries[0].consistency > CONSISTENT:
        for shift, scale in _RETRIES:
            centre = square.centre + math.copysign(shift, leaning) * square.across
            tries.append(_both_ways(teacher, picture, Square(centre, scale * square.across)))
    tries.sort(key=lambda passes: passes.consistency)
    kept = [passes for passes in tries if passes.consistency <= 1.5 * tries[0].consistency] or tries
    consistency, presence, plain, mirrored = (np.mean(values, axis=0) for values in zip(*kept, strict=True))
    mesh = (plain + mirrored) / 2
    return Reading(
        mesh,
        (teacher.expressions(plain) + teacher.expressions(mirrored, mirrored=True)) / 2,
        float(consistency),
        float(presence),
        score,
        growth=face_size(mesh) / abs(box.across),
        drift=abs((complex(*mesh[_NOSE_TIP, :2]) - nose) / box.across),
    )


def _both_ways(teacher: Teacher, picture: np.ndarray, square: Square) -> _Passes:
    plain, presence = teacher.mesh(picture, square)
    mirrored, mirrored_presence = teacher.mesh(picture, square, mirrored=True)
    distance = np.linalg.norm((plain - mirrored)[:, :2], axis=1).mean()
    return _Passes(distance / face_size((plain + mirrored) / 2), (presence + mirrored_presence) / 2, plain, mirrored)


def face_size(mesh: np.ndarray) -> float:
    """The longer side of the mesh's bounds, with the eyes level, in pixels."""
    return abs(_around(mesh).across) / _MARGIN


def _around(mesh: np.ndarray) -> Square:
    places = mesh[:, 0] + 1j * mesh[:, 1]
    level = np.exp(1j * np.angle(places[263] - places[33]))
    upright = places / level
    low, high = complex(upright.real.min(), upright.imag.min()), complex(upright.real.max(), upright.imag.max())
    return Square((low + high) / 2 * level, _MARGIN * max((high - low).real, (high - low).imag) * level)
