"""Lending the packaged detector to another model."""

import dataclasses

import numpy as np

from edgeruntime.model.arrays import Detector, ModelData
from edgeruntime.model.scales import SCORE_BITS

_MIN_SCORE = 60 << SCORE_BITS  # higher than its own, as the borrower has not learned to veto its mistakes


def borrowed_detector(packaged: ModelData, placement: np.ndarray) -> Detector:
    assert packaged.detector is not None
    return dataclasses.replace(packaged.detector, placement=placement, min_score=_MIN_SCORE)


def borrowed_detector_note(packaged: ModelData) -> dict[str, str]:
    return {"origin": "borrowed from fernmark's packaged model", "license": packaged.metadata["license"]}
