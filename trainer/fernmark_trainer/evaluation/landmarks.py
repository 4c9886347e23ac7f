"""The error of fitted landmarks against labelled ones."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from edgeruntime import Face, FernmarkError, Model, load_model
from edgeruntime.api.model import data_of
from edgeruntime.model.geometry import Box, same_face
from edgeruntime.model.scheme import Scheme
from fernmark_trainer.common import shapes
from fernmark_trainer.common.parallel import run_all
from fernmark_trainer.datasets import Dataset, DatasetError, LabelledFace
from fernmark_trainer.datasets.descriptions import DescribedFace
from fernmark_trainer.datasets.part_order import in_order_of
from fernmark_trainer.evaluation import metrics
from fernmark_trainer.evaluation.given_points import GivenPoints
from fernmark_trainer.evaluation.metrics import mean_of_known

_Label = TypeVar("_Label", LabelledFace, DescribedFace)
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Fits beside their labels. Errors are in percent; points without a label, or labelled hidden, do not count."""

    scheme: Scheme
    labels: tuple[LabelledFace, ...]
    fits: tuple[Face | GivenPoints, ...]
    whole: "Evaluation | None" = None  # all the labels, when the model reports only some points: they set the scale

    @functools.cached_property
    def truth(self) -> np.ndarray:
        return shapes.as_complex(np.array([face.points for face in self.labels]))

    @functools.cached_property
    def hidden(self) -> np.ndarray:
        """(F, n) bool: the points that are labelled as hidden."""
        none = np.zeros(self.truth.shape[1], bool)
        return np.array([none if face.hidden is None else face.hidden for face in self.labels], bool)

    @functools.cached_property
    def counted(self) -> np.ndarray:
        """(F, n) bool. A hidden point's label is a guess, so it counts only in a face that has no other."""
        known = np.isfinite(self.truth)
        visible = known & ~self.hidden
        return np.where(visible.any(axis=1, keepdims=True), visible, known)

    @functools.cached_property
    def _all_distances(self) -> np.ndarray:
        return np.abs(shapes.as_complex(np.array([face.points for face in self.fits])) - self.truth)

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """(F, n) pixels; NaN where a point does not count."""
        return np.where(self.counted, self._all_distances, np.nan)

    @functools.cached_property
    def widths(self) -> np.ndarray:
        xs = (self.whole or self).truth.real
        return np.nanmax(xs, axis=1) - np.nanmin(xs, axis=1)

    @functools.cached_property
    def _pupil_distances(self) -> np.ndarray | None:
        labelled = self.whole or self
        return shapes.pupil_distances(labelled.truth, labelled.scheme)

    @functools.cached_property
    def _percent_per_pixel(self) -> np.ndarray:
        """(F, 1) against the distance between the pupils or, where that is not labelled, its stand-in."""
        pupils = self._pupil_distances
        stand_in = shapes.PUPILS_IN_FACE_UNITS * np.maximum(self.widths, 1)
        return 100 / (stand_in if pupils is None else np.where(pupils > 0, pupils, stand_in))[:, None]

    @functools.cached_property
    def point_errors(self) -> np.ndarray:
        """(F, n); NaN where a point does not count."""
        return self.distances * self._percent_per_pixel

    @property
    def errors(self) -> np.ndarray:
        """(F,)"""
        return np.nanmean(self.point_errors, axis=1)

    @property
    def error_unit(self) -> str:
        """What errors are a percentage of."""
        has_eyes = self._pupil_distances is not None
        return "inter-pupil distance" if has_eyes else f"{shapes.PUPILS_IN_FACE_UNITS} of the labels' width"

    @property
    def within_90_percent_circle(self) -> float | None:
        """The share of points, from 0 to 1, that lie within 2.146 sigma of their labels. None without sigma."""
        if self.fits[0].sigma is None:
            return None
        radii = metrics.CIRCLE_OF_90 * np.array([face.sigma for face in self.fits])
        return mean_of_known((self.distances <= radii)[np.isfinite(self.distances)])

    def figures(self) -> dict[str, Any]:
        """What the model or the labels cannot supply is None."""
        scheme, errors = self.scheme, self.errors
        leaves_out_hidden = (self.counted != np.isfinite(self.truth)).any()
        with_hidden = np.nanmean(self._all_distances * self._percent_per_pixel, axis=1).mean()
        return {
            "faces": len(errors),
            "error": float(errors.mean()),
            "error_unit": self.error_unit,
            "error_with_hidden_points": float(with_hidden) if leaves_out_hidden else None,
            "error_inter_ocular": self._inter_ocular_error(),
            "median_error": float(np.median(errors)),
            "failure_rate": metrics.failure_rate(errors),
            "auc": metrics.area_under_error_curve(errors),
            "error_by_part": {
                name: mean_of_known(self.point_errors[:, points]) for name, points in scheme.points_by_part().items()
            },
            "occlusion": self._occlusion_figures(),
            "calibration": self._calibration_figures(),
        }

    def _inter_ocular_error(self) -> float | None:
        if not (self.scheme.left_eye and self.scheme.right_eye):
            return None
        spans = np.abs(self.truth[:, self.scheme.left_eye[0]] - self.truth[:, self.scheme.right_eye[0]])
        return mean_of_known(100 * np.nanmean(self.distances, axis=1) / np.where(spans > 0, spans, np.nan))

    def _occlusion_figures(self) -> dict[str, float | None] | None:
        if self.fits[0].occlusion is None:
            return None
        scores = np.array([face.occlusion for face in self.fits])
        labelled = np.array([face.hidden is not None for face in self.labels])
        judged = np.isfinite(self.truth) & labelled[:, None] & metrics.without_jaw(self.scheme)
        return {"flagged": float((scores > 0.5).mean())} | metrics.occlusion_figures(
            scores[judged], self.hidden[judged]
        )

    def _calibration_figures(self) -> dict[str, float | None] | None:
        if self.fits[0].sigma is None:
            return None
        known, sizes = np.isfinite(self.distances), np.maximum(self.widths, 1)[:, None]
        sigmas, distances = np.array([face.sigma for face in self.fits]) / sizes, self.distances / sizes
        confidences = np.array([face.confidence for face in self.fits])
        by_point = [metrics.spearman(s[k], d[k]) for s, d, k in zip(sigmas.T, distances.T, known.T, strict=True)]
        return {
            "within_90_percent_circle": self.within_90_percent_circle,
            "sigma_spearman": metrics.spearman(sigmas[known], distances[known]),
            "sigma_spearman_within_landmark": mean_of_known(np.array(by_point, float)),
            "mean_confidence": float(confidences.mean()),
            "confidence_auc": metrics.roc_auc(confidences, self.errors <= metrics.FAILURE),
        }


def evaluate(model: Model, dataset: Dataset, starts: int | None = None) -> Evaluation:
    """Fit each face from its box or, without one, from the packaged model's `detect` box or its labels' bounds."""
    dataset, kept = in_order_of(data_of(model), dataset), data_of(model).reported
    if kept is not None and dataset.scheme.points == data_of(model).scheme.points:
        faces = (
            dataclasses.replace(
                face, points=face.points[kept], hidden=None if face.hidden is None else face.hidden[kept]
            )
            for face in dataset.faces
        )
        whole = Evaluation(data_of(model).scheme, dataset.faces, ())
        return dataclasses.replace(_fit_all(model, tuple(faces), starts), whole=whole)
    if dataset.scheme.points != model.scheme.points:
        raise FernmarkError(f"the model has {model.scheme.points} points, but the data has {dataset.scheme.points}")
    return _fit_all(model, dataset.faces, starts)


def _fit_all(model: Model, faces: tuple[LabelledFace, ...], starts: int | None) -> Evaluation:
    packaged = load_model(backend=model.backend) if any(face.box is None for face in faces) else model

    def fit(face: LabelledFace, gray: np.ndarray) -> Face:
        return model.locate(gray, face.box or _detected_box(packaged, gray, face), starts)

    return Evaluation(model.scheme, faces, tuple(for_each_picture(fit, faces)))


def for_each_picture(function: Callable[[_Label, np.ndarray], _Result], labels: Sequence[_Label]) -> list[_Result]:
    """Call `function` with each label and its picture, on every core. Raises DatasetError with every fault."""

    def attempt(label: _Label) -> _Result | FernmarkError:
        try:
            return function(label, label.read())
        except FernmarkError as error:
            return error.with_traceback(None)  # which would keep the picture in memory
        except (OSError, ValueError) as error:
            return FernmarkError(f"{label.origin}: {error}")

    results = run_all(attempt, labels)
    if faults := [str(result) for result in results if isinstance(result, FernmarkError)]:
        raise DatasetError(*dict.fromkeys(faults))
    return [result for result in results if not isinstance(result, FernmarkError)]


def _detected_box(packaged: Model, gray: np.ndarray, face: LabelledFace) -> Box:
    own = shapes.bounds(shapes.as_complex(face.points))
    found = packaged.detect(gray, max(24, 0.6 * (own[2] - own[0])))
    return next((other.box for other in found if same_face(other.box, own)), own)
