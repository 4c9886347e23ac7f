"""Lending the packaged detector to another model."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import Detector, ModelData


def borrowed_detector(packaged: ModelData, placement: np.ndarray) -> Detector:
    assert packaged.detector is not None
    return dataclasses.replace(packaged.detector, placement=placement)


def borrowed_detector_note(packaged: ModelData) -> dict[str, str]:
    return {"origin": "borrowed from fernmark's packaged model", "license": packaged.metadata["license"]}
