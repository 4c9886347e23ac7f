"""A first pass over the data: check every picture, learn the shapes' statistics, and hold out validation faces."""

import dataclasses
import functools
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scheme import Scheme
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.common.random_streams import Stream
from fernmark_trainer.datasets import Dataset, DatasetError, LabelledFace
from fernmark_trainer.datasets.attributes import Attributes, collect_attributes
from fernmark_trainer.datasets.scheme_choice import INFERRED

MIN_FACES = 8
PORTRAIT_SIDE = 96
_MAX_VALIDATION_FACES = 1000
_FRONTAL_YAW = 30  # degrees
_TURNED_WEIGHTS = (25, 45), (1, 1.7)  # by degrees of yaw
_SAME_PHOTOGRAPH = 0.9  # correlation of two aligned faces' fine detail


@dataclass(frozen=True, eq=False)
class Survey:
    faces: tuple[LabelledFace, ...]
    scheme: Scheme
    shapes: np.ndarray  # (F, n) complex pixels; points without a label are filled in
    mean: np.ndarray  # (n,) complex face units
    normalised: np.ndarray  # (any, n) the training shapes and their mirror images, in face units
    depths: np.ndarray | None  # (n,) face units
    portrait: np.ndarray  # (PORTRAIT_SIDE, PORTRAIT_SIDE) uint8
    training: np.ndarray  # indices of faces
    validation: np.ndarray
    digest: str  # changes when the labels or the faces' pixels do
    is_frontal: np.ndarray  # (F,) bool; true of every face whose labels have no yaw
    frontal: np.ndarray  # like `normalised`, for those
    weights: np.ndarray  # (F,) each face's share of the copies, in any unit
    attributes: Attributes
    label_errors: np.ndarray  # (n,) face units: the mean error of the labels themselves, where their files state one

    @functools.cached_property
    def has_occlusion_labels(self) -> bool:
        return any(face.hidden is not None for face in self.faces)

    @functools.cached_property
    def attribute_mirror(self) -> tuple[list[int], np.ndarray]:
        return self.attributes.mirror()

    @functools.cached_property
    def _frontal_reach(self) -> float:
        return float(np.quantile(np.abs(self.frontal - self.mean).mean(axis=1), 0.98))

    def is_near_frontal(self, upright: np.ndarray) -> bool:
        """Of an (n,) shape in face units."""
        return bool(np.abs(upright - self.mean).mean() <= self._frontal_reach)


def survey(dataset: Dataset, validation_share: float, seed: int, mean: np.ndarray | None = None) -> Survey:
    """Raises DatasetError, naming every picture that cannot be used. `mean` is that of a model to build on."""
    if len(dataset) < MIN_FACES:
        raise DatasetError(f"training needs at least {MIN_FACES} faces, and the data has {len(dataset)}")
    labels = shapes.as_complex(np.array([face.points for face in dataset.faces]))
    yaws = np.array([face.attributes.get("yaw", 0) for face in dataset.faces])
    is_frontal = np.abs(yaws) <= max(_FRONTAL_YAW, np.quantile(np.abs(yaws), 0.3))
    mean = shapes.mean_shape(labels[is_frontal], dataset.scheme) if mean is None else mean
    labels = shapes.filled_in(labels, mean)
    results = run_all(lambda index: _aligned(dataset.faces[index], labels[index], mean), range(len(labels)))
    if faults := [result for result in results if isinstance(result, str)]:
        raise DatasetError(*dict.fromkeys(faults))
    aligned = np.array(results)
    del results

    held_out = _choose_validation(dataset.faces, aligned, validation_share, Stream.SPLIT.generator(seed))
    average, scheme = aligned[~held_out & is_frontal].mean(axis=0), dataset.scheme
    if scheme.name.startswith(INFERRED) and not np.corrcoef(average.ravel(), average[:, ::-1].ravel())[0, 1] > 0.6:
        scheme = dataclasses.replace(
            scheme, mirror=()
        )  # the points are symmetric but the face is not, as round one eye
    normalised = shapes.with_mirrors(shapes.normalise(mean, labels[~held_out]), scheme)
    frontal = shapes.with_mirrors(shapes.normalise(mean, labels[~held_out & is_frontal]), scheme)
    attributes, weights = collect_attributes(dataset.faces, labels, mean, scheme), _weights(dataset, labels, mean, yaws)
    extras = (
        scheme,
        [
            (face.box, *(own is None or own.tobytes() for own in (face.hidden, face.turned_away)))
            for face in dataset.faces
        ],
    )
    digest = hashlib.sha256(repr((extras, attributes.names)).encode())
    for part in (labels, aligned, weights, attributes.values):
        digest.update(np.ascontiguousarray(part).data)
    no_errors = np.zeros(len(mean))
    return Survey(
        dataset.faces,
        scheme,
        labels,
        mean,
        normalised,
        _depths(dataset, labels, mean, scheme, normalised),
        cv2.normalize(average + average[:, ::-1], None, 30, 220, cv2.NORM_MINMAX, cv2.CV_8U),
        np.flatnonzero(~held_out),
        np.flatnonzero(held_out),
        digest.hexdigest(),
        is_frontal,
        frontal,
        weights,
        attributes,
        np.mean([no_errors if face.label_errors is None else face.label_errors for face in dataset.faces], axis=0),
    )


def _weights(dataset: Dataset, labels: np.ndarray, mean: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """Unusual shapes get more copies. So do real turned heads, as most turned ones are made from frontal faces."""
    normalised = shapes.normalise(mean, labels)
    if yaws.any():
        turns = np.sin(np.radians(yaws))[:, None] ** np.arange(4)
        departures = np.abs(normalised - turns @ np.linalg.lstsq(turns, normalised, rcond=None)[0]).mean(axis=1)
        departures /= 1 + np.abs(yaws) / 45
    else:
        departures = np.abs(normalised - mean).mean(axis=1)
    departures += 1e-9
    is_real = np.array([face.made_from is None for face in dataset.faces])
    rarity = np.clip(departures / np.median(departures), 0.7, 2.1) * np.interp(np.abs(yaws) * is_real, *_TURNED_WEIGHTS)
    return rarity * [face.weight for face in dataset.faces]


def _depths(
    dataset: Dataset, labels: np.ndarray, mean: np.ndarray, scheme: Scheme, normalised: np.ndarray
) -> np.ndarray | None:
    """The labels' own, from the faces that look at the camera, or else what the shapes reveal.

    None if the data has no turned heads, since the model would then read every head as frontal.
    """
    factored = shapes.factor_depths(normalised, mean, scheme)
    level = [
        index
        for index, face in enumerate(dataset.faces)
        if face.depths is not None and max(abs(face.attributes.get(name, 0)) for name in ("yaw", "pitch")) < 12
    ]
    if factored is None or not level:
        return factored
    sizes = np.abs(shapes.fit_similarity(mean, labels[level])[0])
    depths = (np.array([dataset.faces[index].depths for index in level]) / sizes[:, None]).mean(axis=0)
    return (depths + depths[list(scheme.mirror)]) / 2


def _aligned(face: LabelledFace, shape: np.ndarray, mean: np.ndarray) -> np.ndarray | str:
    """The face upright in a small square, two face units wide, or what is wrong with it."""
    try:
        gray = face.read()
    except FernmarkError as error:
        return str(error)
    scale, centre = shapes.fit_similarity(mean, shape)
    if not (0 <= centre.real < gray.shape[1] and 0 <= centre.imag < gray.shape[0]):
        return f"{face.origin}: the points lie outside the {gray.shape[1]}x{gray.shape[0]} picture"
    step = scale * 2 / PORTRAIT_SIDE
    corner = centre - step * (1 + 1j) * (PORTRAIT_SIDE - 1) / 2
    to_picture = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(gray, to_picture, (PORTRAIT_SIDE,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _choose_validation(
    faces: tuple[LabelledFace, ...], aligned: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """(F,) bool. Faces from one photograph, and near-duplicates, stay on one side."""
    photographs = np.unique([_photograph(face, index) for index, face in enumerate(faces)], return_inverse=True)[1]
    details = np.array([_detail(picture) for picture in aligned])
    wanted = min(max(round(share * len(faces)), 3), _MAX_VALIDATION_FACES)
    held_out = np.zeros(len(faces), bool)
    order = rng.permutation(len(faces))
    for index in order[: 4 * wanted]:
        together, unvisited = held_out.copy(), [index]
        while unvisited and together.sum() <= 2 * wanted:
            detail = details[face := unvisited.pop()]
            alike = np.maximum(np.tensordot(details, detail), np.tensordot(details, detail[:, ::-1])) > _SAME_PHOTOGRAPH
            related = (alike | (photographs == photographs[face])) & ~together
            together |= related
            unvisited += np.flatnonzero(related).tolist()
        if together.sum() <= min(2 * wanted, len(faces) // 2):
            held_out = together
        if held_out.sum() >= wanted:
            return held_out
    held_out[order[:wanted]] = True  # the faces are too much alike to separate, as in frames of one video
    return held_out


def _photograph(face: LabelledFace, index: int) -> str:
    """300-W names the faces of one photograph `123_1`, `123_2`."""
    picture = face.made_from or face.picture
    if not isinstance(picture, Path):
        return str(index)
    return re.sub(r"(?<=\d)_\d\d?$", "", os.path.abspath(picture.with_suffix("")))


def _detail(aligned: np.ndarray) -> np.ndarray:
    small = cv2.resize(aligned, (24, 24), interpolation=cv2.INTER_AREA)[3:-3, 3:-3].astype(np.float32)
    detail = small - cv2.GaussianBlur(small, (0, 0), 2)
    return detail / (np.linalg.norm(detail) + 1e-6)
