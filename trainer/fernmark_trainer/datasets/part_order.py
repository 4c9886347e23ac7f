"""Imglab parts without leading zeros have two orders: by number, as we train, and by spelling, as dlib does."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import ModelData
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets.records import Dataset, LabelledFace
from fernmark_trainer.datasets.scheme_choice import choose_scheme


def in_order_of(model: ModelData, dataset: Dataset) -> Dataset:
    """The data with its points in whichever order the model learnt, which its mean shape shows."""
    if not any(face.dlib_order for face in dataset.faces):
        return dataset
    mean = shapes.of_model(model)
    if model.reported is not None and dataset.scheme.points != len(mean):
        mean = mean[model.reported]
    if dataset.scheme.points != len(mean):
        return dataset
    by_number = [face for face in dataset.faces if face.dlib_order]
    if _likeness(mean, by_number) >= _likeness(mean, [_as_dlib_reads(face) for face in by_number]):
        return dataset
    faces = tuple(map(_as_dlib_reads, dataset.faces))
    return Dataset(faces, choose_scheme(None, shapes.as_complex(np.array([face.points for face in faces]))))


def _as_dlib_reads(face: LabelledFace) -> LabelledFace:
    if face.dlib_order is None:
        return face
    return dataclasses.replace(face, points=face.points[list(face.dlib_order)], dlib_order=None)


def _likeness(mean: np.ndarray, faces: list[LabelledFace]) -> float:
    """Greatest where each face is the `mean` shape, moved, turned and scaled."""
    labels = shapes.as_complex(np.array([face.points for face in faces]))
    labels = labels - labels.mean(axis=1, keepdims=True)
    return float((np.abs(labels @ mean.conj()) / np.linalg.norm(labels, axis=1)).mean())
